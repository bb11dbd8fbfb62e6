//! Folding the batch into N. Items that share X make one wide product, whose tiles span several items
//! however few columns each has.

use crate::plan::blas::problem::{Alias, Operand, Product, Structure};

/// A kernel that is compiled for this many items can run any number.
pub(super) const ANY_COUNT: usize = 1 << 40;

/// `count` items as one product. This needs each item's Y and C to continue the previous item's at the
/// same stride as its own columns.
pub(super) fn folded(product: &Product, count: usize) -> Option<Product> {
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
        && product.inner_axes() == 0
        && !(y.is_indirect || c.is_indirect);
    (x.is_shared() && !y.is_shared() && is_plain && wide.c.lines_are_cols())
        .then(|| wide.usually(1))
}
