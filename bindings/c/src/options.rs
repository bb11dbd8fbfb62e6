//! The enumerations of the interface. Those that cuBLAS or cuSOLVER also has have the same values there.

use std::ffi::c_int;

use manymat::lapack::{self, Op};
use manymat::{Diag, Side, Specialize, Uplo, View};

use crate::argument::arguments;
use crate::status::Failure;

macro_rules! enumerations {
    ($($Name:ident -> $Checked:ty { $($constant:ident = $code:literal => $value:expr),+ })*) => {
        arguments! {$(
            $Name(c_int) -> $Checked = |code, name| match code {
                $($code => Ok($value),)+
                _ => Err(Failure::invalid(
                    name,
                    format!("is {code}, which is not a valid manymat{}_t", stringify!($Name)),
                )),
            };
        )*}

        #[cfg(test)]
        pub const ENUMERATIONS: &[(&str, &[(&str, c_int)])] =
            &[$((stringify!($Name), &[$((stringify!($constant), $code)),+])),*];
    };
}

enumerations! {
    Operation -> Op { OP_N = 0 => Op::Plain, OP_T = 1 => Op::Transpose, OP_C = 2 => Op::Adjoint }
    FillMode -> Uplo { FILL_MODE_LOWER = 0 => Uplo::Lower, FILL_MODE_UPPER = 1 => Uplo::Upper }
    SideMode -> Side { SIDE_LEFT = 0 => Side::Left, SIDE_RIGHT = 1 => Side::Right }
    DiagType -> Diag { DIAG_NON_UNIT = 0 => Diag::NonUnit, DIAG_UNIT = 1 => Diag::Unit }
    EigMode -> bool { EIG_MODE_NOVECTOR = 0 => false, EIG_MODE_VECTOR = 1 => true }
    Norm -> lapack::Norm {
        NORM_ONE = 0 => lapack::Norm::One,
        NORM_TWO = 1 => lapack::Norm::Two,
        NORM_INFINITY = 2 => lapack::Norm::Infinity,
        NORM_FROBENIUS = 3 => lapack::Norm::Frobenius
    }
    Specialization -> Specialize {
        SPECIALIZE_BY_SIZE = 0 => Specialize::BySize,
        SPECIALIZE_ALWAYS = 1 => Specialize::Always,
        SPECIALIZE_NEVER = 2 => Specialize::Never
    }
}

/// The shape of A in memory, given the shape of op(A).
pub fn stored_shape(op: Op, [rows, cols]: [usize; 2]) -> [usize; 2] {
    if op == Op::Plain { [rows, cols] } else { [cols, rows] }
}

/// op(A).
pub fn applied<T>(op: Op, a: View<'_, T>) -> View<'_, T> {
    match op {
        Op::Plain => a,
        Op::Transpose => a.t(),
        Op::Adjoint => a.adjoint(),
    }
}

/// The triangle of op(A) that corresponds to the triangle `uplo` of A.
pub fn triangle(op: Op, uplo: Uplo) -> Uplo {
    if (op == Op::Plain) == (uplo == Uplo::Lower) { Uplo::Lower } else { Uplo::Upper }
}

/// The shape of a square matrix that multiplies an m×n matrix from `side`.
pub fn square_shape(side: Side, [m, n]: [usize; 2]) -> [usize; 2] {
    if side == Side::Left { [m, m] } else { [n, n] }
}
