//! The solvers that are formulas over other routines. Each is written once, as a fused program.

use crate::{Side, Uplo};

/// A matrix norm, with NumPy's meaning of each order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Norm {
    /// The largest sum of the moduli in a column.
    One,
    /// The largest singular value.
    Two,
    /// The largest sum of the moduli in a row.
    Infinity,
    /// The root of the sum of the squared moduli.
    Frobenius,
    /// The smallest sum of the moduli in a column.
    MinusOne,
    /// The smallest singular value.
    MinusTwo,
    /// The smallest sum of the moduli in a row.
    MinusInfinity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Formula {
    Hegv(Uplo),
    /// It takes `rcond` as its α.
    Pinv,
    /// Its α is a relative tolerance, or the negative of an absolute one.
    MatrixRank,
    Cond(Norm),
    Gecon(Norm),
    Polar(Side),
    Expm,
    MatrixPower(i32),
    CholeskyUpdate(Uplo),
    CholeskyDowndate(Uplo),
}
