//! The declarations of `cusolverDn.h` that the benchmarks use. They are the same in CUDA 12 and 13, except that
//! early releases of 12 lack `cusolverDnXsyevBatched`.

use std::ffi::{c_int, c_void};

use libloading::Library;

use crate::bench::peers::library::functions;
use crate::bench::peers::nvidia::{DataType, FillMode, PointerArray, Stream};

pub const FILES: &[&str] = &[
    "libcusolver.so.12",
    "libcusolver.so.11",
    "libcusolver.so",
    "cusolver64_12.dll",
    "cusolver64_11.dll",
];

pub struct Api(pub &'static Library);

macro_rules! opaque_pointers {
    ($($Name:ident = $c_name:literal),*) => {$(
        #[doc = $c_name]
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $Name(*mut c_void);

        impl $Name {
            pub const NULL: Self = Self(std::ptr::null_mut());
        }
    )*};
}
opaque_pointers!(
    Handle = "`cusolverDnHandle_t`",
    Params = "`cusolverDnParams_t`",
    SyevjInfo = "`syevjInfo_t`",
    GesvdjInfo = "`gesvdjInfo_t`"
);

/// `cusolverEigMode_t`
#[repr(C)]
pub enum EigMode {
    Vectors = 1,
}

functions! { Api:
    fn create(handle: *mut Handle) = "cusolverDnCreate";
    fn destroy(handle: Handle) = "cusolverDnDestroy";
    fn set_stream(handle: Handle, stream: Stream) = "cusolverDnSetStream";
    fn create_params(params: *mut Params) = "cusolverDnCreateParams";
    fn create_syevj_info(params: *mut SyevjInfo) = "cusolverDnCreateSyevjInfo";
    fn create_gesvdj_info(params: *mut GesvdjInfo) = "cusolverDnCreateGesvdjInfo";
    fn syev_size(
        handle: Handle, params: Params, jobz: EigMode, uplo: FillMode, n: i64,
        a_type: DataType, a: *const c_void, lda: i64, w_type: DataType, w: *const c_void, compute: DataType,
        device_bytes: *mut usize, host_bytes: *mut usize, count: i64
    ) = "cusolverDnXsyevBatched_bufferSize";
    fn syev(
        handle: Handle, params: Params, jobz: EigMode, uplo: FillMode, n: i64,
        a_type: DataType, a: *mut c_void, lda: i64, w_type: DataType, w: *mut c_void, compute: DataType,
        device_work: *mut u8, device_bytes: usize, host_work: *mut u8, host_bytes: usize, infos: *mut c_int, count: i64
    ) = "cusolverDnXsyevBatched";
}

functions! { Api:
    fn potrf<T>(
        handle: Handle, uplo: FillMode, n: c_int, a: PointerArray<T>, lda: c_int, infos: *mut c_int, count: c_int
    ) = ("cusolverDn{}potrfBatched", T::LETTER);
    fn potrs<T>(
        handle: Handle, uplo: FillMode, n: c_int, nrhs: c_int, a: PointerArray<T>, lda: c_int,
        b: PointerArray<T>, ldb: c_int, info: *mut c_int, count: c_int
    ) = ("cusolverDn{}potrsBatched", T::LETTER);
    fn orgqr_size<T>(
        handle: Handle, m: c_int, n: c_int, k: c_int, a: *const T, lda: c_int, tau: *const T, lwork: *mut c_int
    ) = ("cusolverDn{}{}gqr_bufferSize", T::LETTER, T::spelling("or", "un"));
    fn orgqr<T>(
        handle: Handle, m: c_int, n: c_int, k: c_int, a: *mut T, lda: c_int, tau: *const T,
        work: *mut T, lwork: c_int, info: *mut c_int
    ) = ("cusolverDn{}{}gqr", T::LETTER, T::spelling("or", "un"));
    fn syevj_size<T>(
        handle: Handle, jobz: EigMode, uplo: FillMode, n: c_int, a: *const T, lda: c_int, w: *const T::Part,
        lwork: *mut c_int, params: SyevjInfo, count: c_int
    ) = ("cusolverDn{}{}evjBatched_bufferSize", T::LETTER, T::spelling("sy", "he"));
    fn syevj<T>(
        handle: Handle, jobz: EigMode, uplo: FillMode, n: c_int, a: *mut T, lda: c_int, w: *mut T::Part,
        work: *mut T, lwork: c_int, infos: *mut c_int, params: SyevjInfo, count: c_int
    ) = ("cusolverDn{}{}evjBatched", T::LETTER, T::spelling("sy", "he"));
    fn gesvdj_size<T>(
        handle: Handle, jobz: EigMode, m: c_int, n: c_int, a: *const T, lda: c_int, s: *const T::Part,
        u: *const T, ldu: c_int, v: *const T, ldv: c_int, lwork: *mut c_int, params: GesvdjInfo, count: c_int
    ) = ("cusolverDn{}gesvdjBatched_bufferSize", T::LETTER);
    fn gesvdj<T>(
        handle: Handle, jobz: EigMode, m: c_int, n: c_int, a: *mut T, lda: c_int, s: *mut T::Part,
        u: *mut T, ldu: c_int, v: *mut T, ldv: c_int,
        work: *mut T, lwork: c_int, infos: *mut c_int, params: GesvdjInfo, count: c_int
    ) = ("cusolverDn{}gesvdjBatched", T::LETTER);
    fn gesvda_size<T>(
        handle: Handle, jobz: EigMode, rank: c_int, m: c_int, n: c_int,
        a: *const T, lda: c_int, stride_a: i64, s: *const T::Part, stride_s: i64,
        u: *const T, ldu: c_int, stride_u: i64, v: *const T, ldv: c_int, stride_v: i64,
        lwork: *mut c_int, count: c_int
    ) = ("cusolverDn{}gesvdaStridedBatched_bufferSize", T::LETTER);
    fn gesvda<T>(
        handle: Handle, jobz: EigMode, rank: c_int, m: c_int, n: c_int,
        a: *const T, lda: c_int, stride_a: i64, s: *mut T::Part, stride_s: i64,
        u: *mut T, ldu: c_int, stride_u: i64, v: *mut T, ldv: c_int, stride_v: i64,
        work: *mut T, lwork: c_int, infos: *mut c_int, host_residuals: *mut f64, count: c_int
    ) = ("cusolverDn{}gesvdaStridedBatched", T::LETTER);
}
