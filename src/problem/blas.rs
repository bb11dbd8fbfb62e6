//! Which routine is meant, with its options, and the shapes that it takes.

use crate::{Error, Result};

/// The side of the product on which the structured matrix stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// A·B
    Left,
    /// B·A
    Right,
}

/// The triangle that is stored, diagonal included. It refers to the view as passed: the lower
/// triangle of `a.t()` is the upper triangle of `a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Uplo {
    /// Elements whose row is at least their column.
    Lower,
    /// Elements whose row is at most their column.
    Upper,
}

impl Uplo {
    pub(crate) fn flipped(self) -> Self {
        match self {
            Self::Lower => Self::Upper,
            Self::Upper => Self::Lower,
        }
    }

    pub(crate) fn holds(self, row: usize, col: usize) -> bool {
        match self {
            Self::Lower => row >= col,
            Self::Upper => row <= col,
        }
    }
}

/// The diagonal of a triangular matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Diag {
    /// As stored.
    NonUnit,
    /// All ones, whatever is stored.
    Unit,
}

/// What one result of a reduction covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Over {
    /// One matrix. The output has a 1×1 matrix for each item.
    EachItem,
    /// All matrices. The output has one element.
    Batch,
}

/// How a matrix equals its reflection in the diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Symmetry {
    Symmetric,
    Hermitian,
}

/// What a matrix's stored triangle stands for. The values are the kernels' codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Structure {
    General,
    Symmetric,
    Hermitian,
    Triangular,
    UnitTriangular,
}

impl From<Diag> for Structure {
    fn from(diag: Diag) -> Self {
        if diag == Diag::Unit { Self::UnitTriangular } else { Self::Triangular }
    }
}

/// A routine of the form C = α·product + β·C. A routine with one input has it as both A and B.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Level3 {
    Gemm,
    Gemv,
    Symm(Symmetry, Side, Uplo),
    Trmm(Side, Uplo, Diag),
    /// C is B.
    TrmmInPlace(Side, Uplo, Diag),
    RankK(Symmetry, Uplo),
    Rank2k(Symmetry, Uplo),
}

impl Level3 {
    /// What the routine calls A, B and C.
    pub(crate) fn operand_names(self) -> [&'static str; 3] {
        match self {
            Self::Gemv => ["a", "x", "y"],
            Self::TrmmInPlace(..) => ["a", "b", "b"],
            Self::RankK(..) => ["a", "a", "c"],
            _ => ["a", "b", "c"],
        }
    }

    /// The part of C that is written, if not all.
    pub(crate) fn written_triangle(self) -> Option<Uplo> {
        match self {
            Self::RankK(_, uplo) | Self::Rank2k(_, uplo) => Some(uplo),
            _ => None,
        }
    }

    /// The length of each sum, if the rows and columns of A, B and C fit together.
    pub(crate) fn depth(self, [a, b, c]: [[usize; 2]; 3]) -> Result<usize> {
        let ([m, n], k) = (c, a[1]);
        let (depth, needed) = match self {
            Self::Gemm => (k, [[m, k], [k, n], c]),
            Self::Gemv => (k, [[m, k], [k, 1], [m, 1]]),
            Self::Symm(_, side, _) | Self::Trmm(side, ..) | Self::TrmmInPlace(side, ..) => {
                let order = if side == Side::Left { m } else { n };
                (order, [[order, order], c, c])
            }
            Self::RankK(..) | Self::Rank2k(..) => (k, [[m, k], [m, k], [m, m]]),
        };
        let (names, shapes) = (self.operand_names(), [a, b, c]);
        match [2, 0, 1].into_iter().find(|&operand| shapes[operand] != needed[operand]) {
            None => Ok(depth),
            Some(operand) => {
                let [rows, cols] = needed[operand];
                let reason = match operand {
                    2 => String::new(),
                    _ => format!(" for `{}` of {m}×{n} and sums of {depth} terms", names[2]),
                };
                let requirement = format!("must be {rows}×{cols}{reason}");
                Err(Error::shape(names[operand], &shapes[operand], requirement))
            }
        }
    }
}

/// An elementwise change to y.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Update {
    /// y = α
    Fill,
    /// y = α + y
    Shift,
    /// y = x
    Copy,
    /// y = α·x + β·y
    Axpby,
}

/// A reduction of many elements to one. The values are the kernel's codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reduction {
    Sum,
    Dot,
    Norm,
}
