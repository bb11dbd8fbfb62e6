use std::fmt;

/// A routine of `manymat::blas`. A reduction has one variant for each item, and one for the whole batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum Routine {
    Gemm,
    Gemv,
    Symm,
    Hemm,
    Trmm,
    TrmmInto,
    Syrk,
    Herk,
    Syr2k,
    Her2k,
    Fill,
    SetIdentity,
    AddToDiagonal,
    Copy,
    Axpby,
    Dot,
    DotOverBatch,
    Norm,
    NormOverBatch,
}

use Routine::*;

impl Routine {
    /// The routines of the product engine.
    pub const PRODUCTS: [Self; 10] =
        [Gemm, Gemv, Symm, Hemm, Trmm, TrmmInto, Syrk, Herk, Syr2k, Her2k];
    /// The housekeeping routines: fills, copies and reductions.
    pub const HOUSEKEEPING: [Self; 9] =
        [Fill, SetIdentity, AddToDiagonal, Copy, Axpby, Dot, DotOverBatch, Norm, NormOverBatch];

    /// Whether A is symmetric, Hermitian or triangular, and can be applied from either side.
    pub fn has_side(self) -> bool {
        matches!(self, Symm | Hemm | Trmm | TrmmInto)
    }

    /// Whether A is triangular.
    pub fn has_diag(self) -> bool {
        matches!(self, Trmm | TrmmInto)
    }

    /// Whether it writes only one triangle of C.
    pub fn is_rank_update(self) -> bool {
        matches!(self, Syrk | Herk | Syr2k | Her2k)
    }

    /// Whether it has one result for the whole batch.
    pub fn is_over_batch(self) -> bool {
        matches!(self, DotOverBatch | NormOverBatch)
    }

    pub(crate) fn is_reduction(self) -> bool {
        matches!(self, Dot | Norm) || self.is_over_batch()
    }

    /// Whether it reads A, and whether it reads B.
    pub fn inputs(self) -> [bool; 2] {
        match self {
            Fill | SetIdentity | AddToDiagonal => [false, false],
            Trmm | Syrk | Herk | Copy | Axpby | Norm | NormOverBatch => [true, false],
            _ => [true, true],
        }
    }
}

impl fmt::Display for Routine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&snake_case(self))
    }
}

/// The name of an enum's variant in snake case, which is the name of the function that it stands for.
pub(crate) fn snake_case(variant: &impl fmt::Debug) -> String {
    let mut name = String::new();
    for letter in format!("{variant:?}").chars() {
        name.extend((letter.is_uppercase() && !name.is_empty()).then_some('_'));
        name.push(letter.to_ascii_lowercase());
    }
    name
}
