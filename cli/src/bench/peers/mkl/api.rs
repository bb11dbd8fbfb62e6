//! MKL's compact routines in one real type, as `mkl_compact.h` declares them.

use std::ffi::c_int;

use anyhow::Result;
use libloading::Library;

use crate::bench::peers::library::{Scalar, function};

pub const COL_MAJOR: c_int = 102;
/// `MKL_NOTRANS`. The values for a transpose and a conjugate transpose follow it.
pub const NO_TRANSPOSE: c_int = 111;
pub const UPPER: c_int = 121;
pub const LOWER: c_int = 122;
pub const NON_UNIT: c_int = 131;
pub const UNIT: c_int = 132;
pub const LEFT: c_int = 141;
/// `MKL_COMPACT_AVX512`
pub const AVX512_FORMAT: c_int = 183;
/// `MKL_THREADING_SEQUENTIAL`
pub const SEQUENTIAL: c_int = 1;

/// Every routine starts with the layout, and ends with the packing format and the number of matrices.
macro_rules! routines {
    ($($name:ident($($parameter:ident: $Type:ty),*);)*) => {
        pub struct Api<T> {
            $(pub $name: unsafe extern "C" fn(layout: c_int, $($parameter: $Type,)* format: c_int, count: c_int),)*
        }

        impl<T: Scalar> Api<T> {
            pub fn new(library: &'static Library) -> Result<Self> {
                let name = |routine| format!("mkl_{}{routine}_compact", T::LETTER.to_ascii_lowercase());
                // SAFETY: the declarations follow the library's header.
                unsafe { Ok(Self { $($name: function(library, &name(stringify!($name)))?),* }) }
            }
        }
    };
}

routines! {
    gepack(rows: c_int, cols: c_int, a: *const *const T, lda: c_int, packed: *mut T, ld: c_int);
    geunpack(rows: c_int, cols: c_int, a: *const *mut T, lda: c_int, packed: *const T, ld: c_int);
    gemm(
        transa: c_int, transb: c_int, m: c_int, n: c_int, k: c_int, alpha: T, a: *const T, lda: c_int,
        b: *const T, ldb: c_int, beta: T, c: *mut T, ldc: c_int
    );
    trsm(
        side: c_int, uplo: c_int, trans: c_int, diag: c_int, m: c_int, n: c_int, alpha: T, a: *const T, lda: c_int,
        b: *mut T, ldb: c_int
    );
    potrf(uplo: c_int, n: c_int, a: *mut T, lda: c_int, info: *mut c_int);
    getrfnp(m: c_int, n: c_int, a: *mut T, lda: c_int, info: *mut c_int);
    getrinp(n: c_int, a: *mut T, lda: c_int, work: *mut T, lwork: c_int, info: *mut c_int);
    geqrf(m: c_int, n: c_int, a: *mut T, lda: c_int, tau: *mut T, work: *mut T, lwork: c_int, info: *mut c_int);
}
