//! LIBXSMM 1 as a peer. It generates a kernel for the product once, and that is called for each item.

use std::ffi::c_int;

use anyhow::Result;
use libloading::Library;
use manymat::{DType, Queue, c64};

use super::host::time_gemm;
use super::library::{Scalar, function, open};
use super::{BlasGemm, Operands, Peer, Transpose};

/// `LIBXSMM_GEMM_FLAG_TRANS_B`
const TRANSPOSE_B: c_int = 2;
/// `LIBXSMM_GEMM_PREFETCH_NONE`. The items are consecutive, so the hardware prefetches them.
const NO_PREFETCH: c_int = 0;

type Kernel<T> = unsafe extern "C" fn(a: *const T, b: *const T, c: *mut T, ...);
#[rustfmt::skip]
type Dispatch<T> = unsafe extern "C" fn(
    m: c_int, n: c_int, k: c_int, lda: &c_int, ldb: &c_int, ldc: &c_int,
    alpha: &T, beta: &T, flags: &c_int, prefetch: &c_int,
) -> Option<Kernel<T>>;

pub struct Libxsmm(&'static Library);

impl Libxsmm {
    pub fn load() -> Result<Self> {
        Ok(Self(open(&["libxsmm.so.1", "libxsmm.1.dylib"])?))
    }

    fn time_as<T: Scalar>(
        &self,
        queue: &Queue,
        gemm: &BlasGemm,
        operands: &mut Operands,
    ) -> Result<Option<f64>> {
        let name = format!("libxsmm_{}mmdispatch", T::LETTER.to_ascii_lowercase());
        let ([m, n, k], [a, b, c]) = (gemm.sizes.map(|size| size as c_int), gemm.matrices);
        let [lda, ldb, ldc] = gemm.matrices.map(|matrix| matrix.leading as c_int);
        let [alpha, beta] = operands.case.scalars().map(T::from_c64);
        let flags = if b.transpose == Transpose::No { 0 } else { TRANSPOSE_B };
        // SAFETY: the type follows the library's header, and the function only reads its arguments.
        let kernel = unsafe {
            let dispatch = function::<Dispatch<T>>(self.0, &name)?;
            dispatch(m, n, k, &lda, &ldb, &ldc, &alpha, &beta, &flags, &NO_PREFETCH)
        };
        let Some(kernel) = kernel else { return Ok(None) };
        let seconds = time_gemm(queue, operands, (gemm, 1), |task| {
            let ([in_a, in_b], in_c) = (task.inputs.map(<[T]>::as_ptr), task.c.as_mut_ptr());
            for item in 0..task.count {
                let [at_a, at_b, at_c] = [a, b, c].map(|matrix| item * matrix.item_stride);
                // SAFETY: the task has this item, and the kernel is for its sizes and leading dimensions.
                unsafe { kernel(in_a.add(at_a), in_b.add(at_b), in_c.add(at_c)) };
            }
        });
        seconds.map(Some)
    }
}

impl Peer for Libxsmm {
    fn name(&self) -> &'static str {
        "libxsmm"
    }

    /// Its kernels are real, do not transpose A, and have α = 1 and a β of zero or one.
    fn time(&self, queue: &Queue, operands: &mut Operands) -> Result<Option<f64>> {
        let [alpha, beta] = operands.case.scalars();
        let has_scalars = alpha == c64::ONE && [c64::ZERO, c64::ONE].contains(&beta);
        let gemm = BlasGemm::of_one_field(operands);
        let gemm = gemm.filter(|gemm| has_scalars && gemm.matrices[0].transpose == Transpose::No);
        match (gemm, operands.case.input) {
            (Some(gemm), DType::F32) => self.time_as::<f32>(queue, &gemm, operands),
            (Some(gemm), DType::F64) => self.time_as::<f64>(queue, &gemm, operands),
            _ => Ok(None),
        }
    }
}
