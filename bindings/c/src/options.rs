//! The enumerations of the interface. Those that cuBLAS or cuSOLVER also has have the same values there.

use std::ffi::c_int;

use manymat::lapack::{self, Op};
use manymat::ops::Causal;
use manymat::{DType, Diag, Precision, Side, Specialize, Uplo, View};

use crate::argument::arguments;
use crate::status::Failure;

/// Declares enumerations. The codes after a `|` are accepted too, but have no constant in the enumeration.
macro_rules! enumerations {
    ($($Name:ident -> $Checked:ty {
        $($constant:ident = $code:literal $(| $other_code:literal)* $(=> $value:expr)?),+
    })*) => {
        arguments! {$(
            $Name(c_int) -> $Checked = |code, name| match code {
                $(
                    #[allow(unreachable_patterns, unused_parens)]
                    $code $(| $other_code)* => Ok(($($value)?)),
                )+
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
    PointerMode -> Location {
        POINTER_MODE_HOST = 0 => Location::Host,
        POINTER_MODE_DEVICE = 1 => Location::Device
    }
    Math -> Precision {
        DEFAULT_MATH = 0 => Precision::Full,
        TENSOR_OP_MATH = 1 | 17 => Precision::Tf32,
        PEDANTIC_MATH = 2 | 18 => Precision::Full,
        TF32_TENSOR_OP_MATH = 3 | 19 => Precision::Tf32,
        FP32_EMULATED_BF16X9_MATH = 4 | 20 => Precision::Full,
        // This flag may be added to any mode. Sums are never rounded to a half type, so it changes nothing.
        MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16 => Precision::Full
    }
    DataType -> DType {
        R_16F = 2 => DType::F16,
        R_16BF = 14 => DType::BF16,
        R_32F = 0 => DType::F32,
        R_64F = 1 => DType::F64,
        C_32F = 4 => DType::C32,
        C_64F = 5 => DType::C64,
        R_8I = 3 => DType::I8,
        R_32I = 10 => DType::I32
    }
    // cuBLAS also takes a data type as the compute type.
    ComputeType -> Compute {
        COMPUTE_16F = 64 | 2 => Compute(DType::F16, None),
        COMPUTE_16F_PEDANTIC = 65 => Compute(DType::F16, None),
        COMPUTE_32F = 68 | 0 | 4 => Compute(DType::F32, None),
        COMPUTE_32F_PEDANTIC = 69 => Compute(DType::F32, Some(Precision::Full)),
        COMPUTE_32F_FAST_16F = 74 => Compute(DType::F32, Some(Precision::Tf32)),
        COMPUTE_32F_FAST_16BF = 75 => Compute(DType::F32, Some(Precision::Tf32)),
        COMPUTE_32F_FAST_TF32 = 77 => Compute(DType::F32, Some(Precision::Tf32)),
        COMPUTE_32F_EMULATED_16BFX9 = 78 => Compute(DType::F32, Some(Precision::Full)),
        COMPUTE_64F = 70 | 1 | 5 => Compute(DType::F64, None),
        COMPUTE_64F_PEDANTIC = 71 => Compute(DType::F64, None),
        COMPUTE_32I = 72 | 10 => Compute(DType::I32, None),
        COMPUTE_32I_PEDANTIC = 73 => Compute(DType::I32, None)
    }
    GemmAlgo -> () {
        GEMM_DEFAULT = -1, GEMM_DFALT = -1, GEMM_ALGO0 = 0, GEMM_ALGO1 = 1, GEMM_ALGO2 = 2, GEMM_ALGO3 = 3,
        GEMM_ALGO4 = 4, GEMM_ALGO5 = 5, GEMM_ALGO6 = 6, GEMM_ALGO7 = 7, GEMM_ALGO8 = 8, GEMM_ALGO9 = 9,
        GEMM_ALGO10 = 10, GEMM_ALGO11 = 11, GEMM_ALGO12 = 12, GEMM_ALGO13 = 13, GEMM_ALGO14 = 14, GEMM_ALGO15 = 15,
        GEMM_ALGO16 = 16, GEMM_ALGO17 = 17, GEMM_ALGO18 = 18, GEMM_ALGO19 = 19, GEMM_ALGO20 = 20, GEMM_ALGO21 = 21,
        GEMM_ALGO22 = 22, GEMM_ALGO23 = 23, GEMM_DEFAULT_TENSOR_OP = 99, GEMM_DFALT_TENSOR_OP = 99,
        GEMM_ALGO0_TENSOR_OP = 100, GEMM_ALGO1_TENSOR_OP = 101, GEMM_ALGO2_TENSOR_OP = 102,
        GEMM_ALGO3_TENSOR_OP = 103, GEMM_ALGO4_TENSOR_OP = 104, GEMM_ALGO5_TENSOR_OP = 105,
        GEMM_ALGO6_TENSOR_OP = 106, GEMM_ALGO7_TENSOR_OP = 107, GEMM_ALGO8_TENSOR_OP = 108,
        GEMM_ALGO9_TENSOR_OP = 109, GEMM_ALGO10_TENSOR_OP = 110, GEMM_ALGO11_TENSOR_OP = 111,
        GEMM_ALGO12_TENSOR_OP = 112, GEMM_ALGO13_TENSOR_OP = 113, GEMM_ALGO14_TENSOR_OP = 114,
        GEMM_ALGO15_TENSOR_OP = 115, GEMM_AUTOTUNE = 999
    }
    Causality -> Option<Causal> {
        CAUSAL_NONE = 0 => None,
        CAUSAL_TOP_LEFT = 1 => Some(Causal::TopLeft),
        CAUSAL_BOTTOM_RIGHT = 2 => Some(Causal::BottomRight)
    }
}

arguments! {
    /// A math mode, together with the code that `GetMathMode` returns for it.
    MathMode(c_int) -> (c_int, Precision) = |code, name, handle| {
        // SAFETY: it is not a pointer.
        Ok((code, unsafe { Math(code).check(name, handle) }?))
    };
}

/// Where a handle's scalars are. The values are those of `PointerMode`.
#[derive(Clone, Copy, Default)]
pub enum Location {
    #[default]
    Host = 0,
    Device = 1,
}

/// The type of the real parts of α and β, and the precision of the products unless the math mode decides that.
#[derive(Clone, Copy)]
pub struct Compute(pub DType, pub Option<Precision>);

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
