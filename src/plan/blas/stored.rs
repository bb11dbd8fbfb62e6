//! The names of problems and implementations in a tuning file.
//!
//! This text is a file format, which `docs/tuning.md` specifies, so a problem must keep its key in every
//! release. A new field may add to a key only if its value is not the one that earlier releases implied.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::choose::{self, Candidate};
use super::count::magnitude;
use super::problem::{Alias, Operand, Product, Structure};
use crate::plan::Hardware;
use crate::plan::source::Types;
use crate::plan::{Implementation, Policy, Request};
use crate::{DType, Precision, Result, Uplo};

/// Identifies an implementation across releases, whatever its position in the list of candidates.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Name {
    /// The path and its tiling, as `explain` prints them.
    pub(crate) implementation: String,
    /// A digest of the macros that each of its kernels is compiled with.
    pub(crate) constants: String,
}

impl Request {
    /// The request without its policy, path and index. A tuning winner is stored for what remains.
    pub(crate) fn unforced(self) -> Self {
        Self { policy: Policy::Auto, path: None, index: 0, has_index: false, ..self }
    }
}

impl Product {
    pub(crate) fn key(&self, request: Request) -> String {
        // A swap changes only which of the caller's buffers is which argument.
        let Self { types, x, y, c, inner_lens, mirror, alias, usual_count, is_swapped: _ } = *self;
        let Request { policy: _, path: _, index: _, has_index: _, precision } = request;
        let precision = match precision {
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

    /// All the implementations that `request` allows, best first, each with its name.
    pub(crate) fn named<'a>(
        &'a self,
        device: &'a Hardware,
        request: Request,
    ) -> Result<impl Iterator<Item = (Implementation, Name)> + 'a> {
        let with_name = move |candidate: Candidate| {
            let implementation = candidate.describe();
            let sources = candidate.variant.iter().flat_map(|variant| {
                let first = variant.split().map(|split| split.tiling.source(&split.slices, device));
                first.into_iter().chain([variant.source(self, device)])
            });
            let constants = sources.map(|source| source.digest_of_constants()).join(" ");
            let name = Name { implementation: implementation.to_string(), constants };
            (implementation, name)
        };
        Ok(choose::candidates(self, device, request)?.map(with_name))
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
    } = operand;
    let strides =
        [&[row_stride, col_stride], &inner_strides[..inner_axes], &[item_stride]].concat();
    let triangle = triangle.map(|uplo| if uplo == Uplo::Lower { "lower" } else { "upper" });
    let options = [structure_word(structure), triangle, conjugate.then_some("conjugate")];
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
