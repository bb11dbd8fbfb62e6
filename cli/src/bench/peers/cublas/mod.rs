//! cuBLAS as a peer.

mod api;
mod solvers;
mod workloads;

use std::ffi::{c_int, c_void};
use std::ptr;

use anyhow::Result;
use manymat::{Any, Buffer, DType, Float, Queue, c32, c64};

use self::api::{Algorithm, Api, Compute, Handle, Math};
use super::library::open;
use super::nvidia::{DataType, address, enter_context};
use super::{BlasGemm, Matrix, Operands, Peer, time_on_device};
use crate::bench;

pub struct Cublas {
    api: Api,
    handle: Handle,
    /// Keeps the handle's stream and context alive.
    _queue: Queue,
}

impl Cublas {
    pub fn load(queue: &Queue) -> Result<Self> {
        let stream = enter_context(queue, "cuBLAS")?;
        let (api, mut handle) = (Api(open(api::FILES)?), Handle(ptr::null_mut()));
        // SAFETY: the stream is alive, and its context is current.
        unsafe {
            api.create(&mut handle)?;
            api.set_stream(handle, stream)?;
            api.set_math_mode(handle, Math::DisallowReducedPrecisionReduction)?;
        }
        Ok(Self { api, handle, _queue: queue.clone() })
    }

    /// Enqueues `gemm` with the scalars α and β, on the `buffers` that its matrices refer to.
    fn gemm(&self, gemm: &BlasGemm, scalars: [c64; 2], buffers: [&Buffer<Any>; 3]) -> Result<()> {
        let dtype = buffers[0].dtype();
        let (input, output) = (DataType::of(dtype)?, DataType::of(buffers[2].dtype())?);
        let start = |matrix: Matrix| -> *mut c_void {
            let buffer = buffers[matrix.buffer];
            address(buffer).wrapping_byte_add(matrix.offset * buffer.dtype().size()).cast()
        };
        // A pointer to a complex number also points to its real part, so these serve the real types too.
        let single = scalars.map(c32::from_c64);
        let (compute, [alpha, beta]): (_, [*const c_void; 2]) = match dtype.real() {
            DType::F64 => (Compute::F64, scalars.each_ref().map(|z| ptr::from_ref(z).cast())),
            _ => (Compute::F32, single.each_ref().map(|z| ptr::from_ref(z).cast())),
        };
        let ([a, b, c], [m, n, k]) = (gemm.matrices, gemm.sizes.map(|size| size as c_int));
        // SAFETY: the matrices lie within live buffers of the handle's context.
        #[rustfmt::skip]
        let outcome = unsafe {
            self.api.gemm_strided_batched(
                self.handle, a.transpose, b.transpose, m, n, k, alpha,
                start(a), input, a.leading as c_int, a.item_stride as i64,
                start(b), input, b.leading as c_int, b.item_stride as i64, beta,
                start(c), output, c.leading as c_int, c.item_stride as i64,
                gemm.count.try_into()?, compute, Algorithm::Default,
            )
        };
        outcome
    }
}

impl Drop for Cublas {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again.
        drop(unsafe { self.api.destroy(self.handle) });
    }
}

impl Peer for Cublas {
    fn name(&self) -> &'static str {
        "cublas"
    }

    fn time(&self, queue: &Queue, operands: &mut Operands) -> Result<Option<f64>> {
        // With cuBLAS 13.0, a benchmark that includes large batches of vector results ends in a segfault.
        let gemm = BlasGemm::of(operands).filter(|gemm| !gemm.sizes[..2].contains(&1));
        // cuBLAS's output must have the type of its inputs, or the type that it computes in.
        let (input, output) = (operands.case.input, operands.case.output);
        let Some(gemm) = gemm.filter(|_| [input, input.scalar()].contains(&output)) else {
            return Ok(None);
        };
        let call = |Operands { case, buffers, .. }: &mut Operands| {
            self.gemm(&gemm, case.scalars(), buffers.each_ref())
        };
        time_on_device(queue, operands, call).map(Some)
    }

    fn time_workload(
        &self,
        queue: &Queue,
        operands: &mut bench::workloads::Operands<'_>,
    ) -> Result<Option<f64>> {
        workloads::time(self, queue, operands)
    }

    fn time_solver(
        &self,
        queue: &Queue,
        operands: &mut bench::solvers::Operands<'_>,
    ) -> Result<Option<f64>> {
        solvers::time(self, queue, operands)
    }
}
