//! Items that share X, as one wide product. A tile then spans items, however few columns each has.

use std::fmt;

use manymat_device::Source;

use super::Tensor;
use crate::plan::Hardware;

use crate::plan::blas::Variant;
use crate::plan::blas::problem::{Alias, Operand, Product, Structure};

/// A kernel for so many items takes any number.
const ANY_COUNT: usize = 1 << 40;

/// A tiling of the wide product.
pub(super) struct Abreast(pub(super) Tensor);

/// `count` items side by side, if their Ys and their Cs follow each other as columns do.
pub(super) fn widened(product: &Product, count: usize) -> Option<Product> {
    let (Product { x, y, c, .. }, n) = (product, product.c.cols);
    let step = |operand: &Operand, stride: isize| match n {
        1 => Some(operand.item_stride),
        _ => (stride.checked_mul(n as isize) == Some(operand.item_stride)).then_some(stride),
    };
    let cols = n.saturating_mul(count);
    let mut wide = *product;
    wide.y = Operand { rows: cols, row_stride: step(y, y.row_stride)?, item_stride: 0, ..*y };
    wide.c = Operand { cols, col_stride: step(c, c.col_stride)?, item_stride: 0, ..*c };
    let is_plain = [y, c].iter().all(|operand| operand.structure == Structure::General)
        && product.alias != Alias::CIsX
        && product.inner_axes() == 0;
    (x.is_shared() && !y.is_shared() && is_plain && wide.c.lines_are_cols())
        .then(|| wide.usually(1))
}

/// What the kernel is made for.
pub(super) fn widest(product: &Product) -> Option<Product> {
    widened(product, ANY_COUNT)
}

impl Variant for Abreast {
    fn source(&self, product: &Product, device: &Hardware) -> Source {
        self.0.source(&widest(product).unwrap_or(*product), device)
    }

    fn groups(&self, product: &Product, count: usize) -> usize {
        self.0.groups(product, count)
    }

    fn as_run(&self, product: &Product, count: usize) -> Option<(Product, usize)> {
        Some((widened(product, count)?, 1))
    }
}

impl fmt::Display for Abreast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "items side by side, {}", self.0)
    }
}
