//! The key under which a tuning file stores a product.
//!
//! The key is a stored format, which `docs/tuning.md` defines: a problem must keep its key in
//! every release. A new field adds a word only where its value differs from what earlier releases assumed.

use itertools::Itertools;

use super::count::magnitude;
use super::problem::{Alias, Operand, Product, Structure};
use crate::plan::Request;
use crate::plan::source::Types;
use crate::{DType, Precision, Uplo};

impl Product {
    pub(super) fn stored_key(&self, request: Request) -> String {
        // A swap changes only which of the caller's buffers is which argument.
        let Self { types, x, y, c, inner_lens, mirror, alias, usual_count, is_swapped: _ } = *self;
        let precision = match request.precision {
            Precision::Full => None,
            Precision::Tf32 => (types.input.real() == DType::F32).then(|| "tf32".into()),
        };
        let (Types { input, output, number }, [m, n, k]) = (types, self.sizes());
        let inner = &inner_lens[..self.inner_axes()];
        let is_saturating = *self == self.usually(0);
        let whole = [
            Some(format!("product {m}x{n}x{k}")),
            Some(format!("{input} to {output} in {number}")),
            precision,
            Some(if is_saturating {
                "count many".into()
            } else {
                format!("count {}", magnitude(usual_count))
            }),
            (!inner.is_empty()).then(|| format!("inner axes {}", inner.iter().join(" "))),
            structure_word(mirror).map(|word| format!("plus its {word} mirror")),
            alias_words(alias).map(String::from),
        ];
        let operands = [("x", x), ("y", y), ("c", c)]
            .map(|(name, operand)| format!("{name}: {}", operand_words(operand, inner.len())));
        format!("{}; {}", whole.into_iter().flatten().join(", "), operands.join("; "))
    }
}

fn operand_words(operand: Operand, inner_axes: usize) -> String {
    // The sizes are the product's.
    let Operand {
        rows: _,
        cols: _,
        row_stride,
        col_stride,
        item_stride,
        inner_strides,
        alignment,
        structure,
        triangle,
        conjugate,
        is_indirect,
    } = operand;
    let strides =
        [&[row_stride, col_stride], &inner_strides[..inner_axes], &[item_stride]].concat();
    let triangle = triangle.map(|uplo| if uplo == Uplo::Lower { "lower" } else { "upper" });
    let options = [
        structure_word(structure),
        triangle,
        conjugate.then_some("conjugate"),
        is_indirect.then_some("indirect"),
    ];
    let options = options.into_iter().flatten().map(|word| format!(", {word}")).join("");
    format!("strides {}, aligned {alignment}{options}", strides.iter().join(" "))
}

fn structure_word(structure: Structure) -> Option<&'static str> {
    match structure {
        Structure::General => None,
        Structure::Symmetric => Some("symmetric"),
        Structure::Hermitian => Some("hermitian"),
        Structure::Triangular => Some("triangular"),
        Structure::UnitTriangular => Some("unit triangular"),
    }
}

fn alias_words(alias: Alias) -> Option<&'static str> {
    match alias {
        Alias::Distinct => None,
        Alias::YIsX => Some("y is x"),
        Alias::CIsX => Some("c is x"),
        Alias::CIsY => Some("c is y"),
    }
}
