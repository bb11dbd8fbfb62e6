//! CLBlast's batched gemm as a peer.

use std::ffi::{c_int, c_void};
use std::ptr;

use anyhow::{Context, Result};
use libloading::Library;
use manymat::{Queue, interop};

use super::library::{Scalar, functions, open};
use super::{BlasGemm, Matrix, Operands, Peer, time_on_device};
use crate::bench::for_field;

/// `cl_mem`, `cl_command_queue` or `cl_event`.
type Object = *mut c_void;

/// `CLBlastLayoutColMajor`
const COL_MAJOR: c_int = 102;
/// `CLBlastTransposeNo`. The values for a transpose and a conjugate transpose follow it.
const NO_TRANSPOSE: c_int = 111;
/// CLBlast puts the batch on the third axis of its launch, which NVIDIA's driver limits to this length.
const MAX_ITEMS: usize = 65_535;

struct Api(&'static Library);

functions! { Api:
    fn gemm_strided_batched<T>(
        layout: c_int, transa: c_int, transb: c_int, m: usize, n: usize, k: usize, alpha: T,
        a: Object, a_offset: usize, lda: usize, stride_a: usize,
        b: Object, b_offset: usize, ldb: usize, stride_b: usize, beta: T,
        c: Object, c_offset: usize, ldc: usize, stride_c: usize,
        count: usize, queue: *mut Object, event: *mut Object
    ) = ("CLBlast{}gemmStridedBatched", T::LETTER);
}

pub struct Clblast {
    api: Api,
    queue: Object,
}

impl Clblast {
    pub fn load(queue: &Queue) -> Result<Self> {
        let needs_opencl = || format!("CLBlast needs an OpenCL device, not {}", queue.device());
        let queue = interop::opencl_queue(queue).with_context(needs_opencl)?;
        let files = ["libclblast.so.1", "libclblast.so", "libclblast.dylib", "clblast.dll"];
        Ok(Self { api: Api(open(&files)?), queue })
    }
}

impl Peer for Clblast {
    fn name(&self) -> &'static str {
        "clblast"
    }

    fn time(&self, queue: &Queue, operands: &mut Operands) -> Result<Option<f64>> {
        let Some(gemm) = BlasGemm::of_one_field(operands) else { return Ok(None) };
        let call = |operands: &mut Operands| {
            for_field!(operands.case.input, multiply(self, &gemm, operands))
        };
        time_on_device(queue, operands, call).map(Some)
    }
}

fn multiply<T: Scalar>(clblast: &Clblast, gemm: &BlasGemm, operands: &Operands) -> Result<()> {
    let memory = |matrix: Matrix| {
        interop::opencl_memory(&operands.buffers[matrix.buffer]).unwrap_or(ptr::null_mut())
    };
    let [alpha, beta] = operands.case.scalars().map(T::from_c64);
    let ([a, b, c], [m, n, k], mut queue) = (gemm.matrices, gemm.sizes, clblast.queue);
    let [transa, transb] = [a, b].map(|matrix| NO_TRANSPOSE + matrix.transpose as c_int);
    for first in (0..gemm.count).step_by(MAX_ITEMS) {
        let start = |matrix: Matrix| matrix.offset + first * matrix.item_stride;
        // SAFETY: the matrices lie within live buffers of the queue's context.
        #[rustfmt::skip]
        let outcome = unsafe {
            clblast.api.gemm_strided_batched(
                COL_MAJOR, transa, transb, m, n, k, alpha,
                memory(a), start(a), a.leading, a.item_stride,
                memory(b), start(b), b.leading, b.item_stride, beta,
                memory(c), start(c), c.leading, c.item_stride,
                MAX_ITEMS.min(gemm.count - first), &mut queue, ptr::null_mut(),
            )
        };
        outcome?;
    }
    Ok(())
}
