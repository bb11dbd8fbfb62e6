//! The products of half types, and those whose element types are arguments.

use manymat::{DType, blas, c32, c64, f16};

use crate::argument::{Leading, Size, Stride, UntypedIn, UntypedOut};
use crate::export::export;
use crate::handle::Handle;
use crate::options::{Compute, ComputeType, DataType, GemmAlgo, Operation, applied, stored_shape};
use crate::scalar::UntypedScalar;
use crate::status::{Failure, Result, Status};

/// The type of α and β. It is an error if no routine has this combination of types.
fn scalar_type([a, b, c]: [DType; 3], Compute(real, _): Compute) -> Result<DType> {
    let is_supported = match real {
        DType::F16 => [a, b, c] == [DType::F16; 3],
        _ => !real.is_integer() && a == b && a.scalar() == c.scalar() && a.scalar().real() == real,
    };
    if !is_supported {
        let message =
            format!("there is no product of {a} and {b} into {c} that computes in {real}");
        return Err(Failure::new(Status::NotSupported, message));
    }
    Ok(if a.is_complex() { a } else { real })
}

export! {
    /// gemm for element types that are arguments. A and B have the same type. C has that type too, except that
    /// MANYMAT_R_16F, MANYMAT_R_16BF and MANYMAT_R_32F may be mixed. alpha and beta have the precision of
    /// compute_type, and are complex if the matrices are. Half types are always summed in single precision. The
    /// FAST compute types allow TF32, and algo has no effect.
    fn GemmStridedBatchedEx(
        handle: Handle, transa: Operation, transb: Operation, m: Size, n: Size, k: Size,
        alpha: UntypedScalar,
        a: UntypedIn, type_a: DataType, lda: Leading, stride_a: Stride,
        b: UntypedIn, type_b: DataType, ldb: Leading, stride_b: Stride,
        beta: UntypedScalar, c: UntypedOut, type_c: DataType, ldc: Leading, stride_c: Stride,
        count: Size, compute_type: ComputeType, algo: GemmAlgo,
    ) {
        let (scalar_type, ()) = (scalar_type([type_a, type_b, type_c], compute_type)?, algo);
        // SAFETY: the header documents that the scalars have this type.
        let [alpha, beta] = [alpha, beta].map(|scalar| unsafe {
            match scalar_type {
                DType::F16 => scalar.read::<f16>(),
                DType::F32 => scalar.read::<f32>(),
                DType::F64 => scalar.read::<f64>(),
                DType::C32 => scalar.read::<c32>(),
                _ => scalar.read::<c64>(),
            }
        });
        let mut call = handle.call(count)?;
        if let Compute(_, Some(precision)) = compute_type {
            call.queue = call.queue.with_precision(precision);
        }
        let a = call.matrices(a.of(type_a), stored_shape(transa, [m, k]), lda, stride_a)?;
        let b = call.matrices(b.of(type_b), stored_shape(transb, [k, n]), ldb, stride_b)?;
        let mut c = call.matrices(c.of(type_c), [m, n], ldc, stride_c)?;
        let (a, b) = (applied(transa, a.view()?), applied(transb, b.view()?));
        Ok(blas::gemm(&call.queue, alpha?, a, b, beta?, c.view_mut()?)?)
    }

    /// gemm in which the matrices, alpha and beta are all MANYMAT_R_16F. The sums are in single precision.
    fn HgemmStridedBatched(
        handle: Handle, transa: Operation, transb: Operation, m: Size, n: Size, k: Size,
        alpha: UntypedScalar,
        a: UntypedIn, lda: Leading, stride_a: Stride, b: UntypedIn, ldb: Leading, stride_b: Stride,
        beta: UntypedScalar, c: UntypedOut, ldc: Leading, stride_c: Stride, count: Size,
    ) {
        // SAFETY: the header documents that the scalars have this type.
        let (alpha, beta) = unsafe { (alpha.read::<f16>()?, beta.read::<f16>()?) };
        let call = handle.call(count)?;
        let a = call.matrices(a.of(DType::F16), stored_shape(transa, [m, k]), lda, stride_a)?;
        let b = call.matrices(b.of(DType::F16), stored_shape(transb, [k, n]), ldb, stride_b)?;
        let mut c = call.matrices(c.of(DType::F16), [m, n], ldc, stride_c)?;
        let (a, b) = (applied(transa, a.view()?), applied(transb, b.view()?));
        Ok(blas::gemm(&call.queue, alpha, a, b, beta, c.view_mut()?)?)
    }
}
