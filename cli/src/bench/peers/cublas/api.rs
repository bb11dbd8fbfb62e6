//! The declarations of `cublas_api.h` that the benchmarks use. They are the same in CUDA 12 and 13.

use std::ffi::{c_int, c_void};

use libloading::Library;

use crate::bench::peers::Transpose;
use crate::bench::peers::library::functions;
use crate::bench::peers::nvidia::{DataType, FillMode, PointerArray, Stream};

pub const FILES: &[&str] =
    &["libcublas.so.13", "libcublas.so.12", "libcublas.so", "cublas64_13.dll", "cublas64_12.dll"];

pub struct Api(pub &'static Library);

/// `cublasHandle_t`
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Handle(pub *mut c_void);

/// `cublasSideMode_t`
#[repr(C)]
pub enum Side {
    Left = 0,
}

/// `cublasDiagType_t`
#[repr(C)]
pub enum Diag {
    NonUnit = 0,
}

/// `cublasComputeType_t`. `F32` does not use tf32.
#[repr(C)]
pub enum Compute {
    F32 = 68,
    F64 = 70,
}

/// `cublasGemmAlgo_t`
#[repr(C)]
pub enum Algorithm {
    Default = -1,
}

/// `cublasMath_t`
#[repr(C)]
pub enum Math {
    /// When a product of halves is split along k, the partial sums are added in f32.
    DisallowReducedPrecisionReduction = 16,
}

functions! { Api:
    fn create(handle: *mut Handle) = "cublasCreate_v2";
    fn destroy(handle: Handle) = "cublasDestroy_v2";
    fn set_stream(handle: Handle, stream: Stream) = "cublasSetStream_v2";
    fn set_math_mode(handle: Handle, mode: Math) = "cublasSetMathMode";
    fn gemm_strided_batched(
        handle: Handle, transa: Transpose, transb: Transpose, m: c_int, n: c_int, k: c_int, alpha: *const c_void,
        a: *const c_void, a_type: DataType, lda: c_int, stride_a: i64,
        b: *const c_void, b_type: DataType, ldb: c_int, stride_b: i64, beta: *const c_void,
        c: *mut c_void, c_type: DataType, ldc: c_int, stride_c: i64,
        count: c_int, compute: Compute, algorithm: Algorithm
    ) = "cublasGemmStridedBatchedEx";
}

functions! { Api:
    fn gemm_grouped<T>(
        handle: Handle, transa: *const Transpose, transb: *const Transpose,
        m: *const c_int, n: *const c_int, k: *const c_int, alpha: *const T,
        a: PointerArray<T>, lda: *const c_int, b: PointerArray<T>, ldb: *const c_int, beta: *const T,
        c: PointerArray<T>, ldc: *const c_int, group_count: c_int, group_sizes: *const c_int
    ) = ("cublas{}gemmGroupedBatched", T::LETTER);
    fn trsm<T>(
        handle: Handle, side: Side, uplo: FillMode, trans: Transpose, diag: Diag, m: c_int, n: c_int,
        alpha: *const T, a: PointerArray<T>, lda: c_int, b: PointerArray<T>, ldb: c_int, count: c_int
    ) = ("cublas{}trsmBatched", T::LETTER);
    fn getrf<T>(
        handle: Handle, n: c_int, a: PointerArray<T>, lda: c_int, pivots: *mut c_int, infos: *mut c_int, count: c_int
    ) = ("cublas{}getrfBatched", T::LETTER);
    fn getrs<T>(
        handle: Handle, trans: Transpose, n: c_int, nrhs: c_int, a: PointerArray<T>, lda: c_int,
        pivots: *const c_int, b: PointerArray<T>, ldb: c_int, host_info: *mut c_int, count: c_int
    ) = ("cublas{}getrsBatched", T::LETTER);
    fn getri<T>(
        handle: Handle, n: c_int, a: PointerArray<T>, lda: c_int, pivots: *const c_int,
        c: PointerArray<T>, ldc: c_int, infos: *mut c_int, count: c_int
    ) = ("cublas{}getriBatched", T::LETTER);
    fn matinv<T>(
        handle: Handle, n: c_int, a: PointerArray<T>, lda: c_int,
        c: PointerArray<T>, ldc: c_int, infos: *mut c_int, count: c_int
    ) = ("cublas{}matinvBatched", T::LETTER);
    fn geqrf<T>(
        handle: Handle, m: c_int, n: c_int, a: PointerArray<T>, lda: c_int, tau: PointerArray<T>,
        host_info: *mut c_int, count: c_int
    ) = ("cublas{}geqrfBatched", T::LETTER);
    fn gels<T>(
        handle: Handle, trans: Transpose, m: c_int, n: c_int, nrhs: c_int, a: PointerArray<T>, lda: c_int,
        b: PointerArray<T>, ldb: c_int, host_info: *mut c_int, infos: *mut c_int, count: c_int
    ) = ("cublas{}gelsBatched", T::LETTER);
}
