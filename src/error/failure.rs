//! The wording of [`Error::Matrix`](crate::Error::Matrix), which the bindings share.

use crate::problem::fused::{BAD_INDEX, NO_SPECTRUM, NO_SQUARE_ROOT, NOT_FINITE, TOO_MANY_STEPS};

/// Names a matrix by its batch index, as in "matrix [1, 1]", "matrix 4" or, without batch axes, "the matrix".
pub fn matrix_name(index: &[usize]) -> String {
    match index {
        [] => "the matrix".into(),
        [only] => format!("matrix {only}"),
        _ => format!("matrix {index:?}"),
    }
}

/// The end of the message, such as " (1 of 6 matrices failed)". It is empty for a single matrix.
pub fn failure_count(failures: usize, count: usize) -> String {
    if count > 1 { format!(" ({failures} of {count} matrices failed)") } else { String::new() }
}

/// Converts a row-major position in a batch to an index along each of the axes `batch`, as `numpy.unravel_index` does.
pub fn batch_index(item: usize, batch: &[usize]) -> Vec<usize> {
    let stride = |axis: usize| batch[axis + 1..].iter().product::<usize>();
    (0..batch.len()).map(|axis| item / stride(axis) % batch[axis]).collect()
}

/// What a positive `info` means. That depends on the routine that wrote it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Failure {
    /// A Cholesky pivot is not positive.
    NotPositiveDefinite,
    /// A pivot of an LU factorisation, or a diagonal element of a triangular matrix, is zero.
    Singular,
    /// The same or an overflow, for inverses of differing orders, where `info` alone cannot tell which.
    SingularOrOverflow,
    /// A column of QR's factor R is not finite.
    QrOverflow,
    /// `gels` found a dependent column.
    RankDeficient,
    /// The input is not finite, which is the only failure of `gelsd`.
    NotFinite,
    /// Some eigenvalues or singular values were not found.
    NoConvergence,
    /// Sylvester's equation has no unique solution.
    CommonEigenvalue,
    /// A matrix has no principal square root in its own type.
    NoSquareRoot,
    /// The B of a generalised eigenvalue problem is not positive definite.
    IndefiniteB,
    /// A solver, a loop or an index of a fused program failed.
    InFusedProgram,
}

impl Failure {
    /// Completes a sentence that starts with the name of a matrix. `order` is min(m, n), where that is known.
    pub fn reason(self, info: i32, order: Option<usize>) -> String {
        match self {
            _ if info == TOO_MANY_STEPS => "did not leave a while_loop within its max_steps".into(),
            _ if info == NO_SPECTRUM => {
                "has no eigenvalues or singular values: it is not finite, or they overflowed".into()
            }
            _ if info == BAD_INDEX => "computed an index that is out of range or not a whole number".into(),
            _ if info == NO_SQUARE_ROOT => Self::NoSquareRoot.reason(1, None),
            _ if info == NOT_FINITE || order.is_some_and(|order| info as usize > order) => {
                "has a result that is not finite: it overflowed, or an operand is not finite".into()
            }
            Self::NotPositiveDefinite => {
                format!("is not positive definite: pivot {info} is zero, negative or not finite")
            }
            Self::Singular => format!("is singular: pivot {info} is zero or not finite"),
            Self::SingularOrOverflow => {
                format!("is singular or not finite, or its inverse overflowed: info is {info}")
            }
            Self::QrOverflow => format!("is not finite, or column {info} of its R overflowed"),
            Self::RankDeficient => {
                format!(
                    "is rank-deficient: diagonal element {info} of R is negligible or not finite"
                )
            }
            Self::NotFinite => "contains a NaN or an infinity".into(),
            Self::NoConvergence if order == Some(info as usize) => {
                "is not finite, or its values overflowed, or the QR iteration did not converge"
                    .into()
            }
            Self::NoConvergence => {
                format!("did not converge: the QR iteration did not find {info} of its values")
            }
            Self::CommonEigenvalue => {
                "has no unique solution of Sylvester's equation: an eigenvalue of A cancels one of B, or \
                 they are not finite Schur forms"
                    .into()
            }
            Self::NoSquareRoot => {
                "has no square root: it is real with a negative eigenvalue, or has a defective eigenvalue of zero, \
                 or is not finite"
                    .into()
            }
            Self::IndefiniteB => format!("of `b` {}", Self::NotPositiveDefinite.reason(info, None)),
            Self::InFusedProgram => format!("failed in a factorisation or solve, at diagonal element {info}"),
        }
    }
}
