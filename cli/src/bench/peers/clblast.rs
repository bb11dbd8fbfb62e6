use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::ptr;

use anyhow::{Context, Result, ensure};
use libloading::Library;
use manymat::{DType, Float, Queue, c32, c64, interop};

use super::{BlasGemm, Matrix, Operands, Peer, open, time_on_device};

type Handle = *mut c_void;
#[rustfmt::skip]
type GemmStridedBatched<T> = unsafe extern "C" fn(
    c_int, c_int, c_int, usize, usize, usize, T,
    Handle, usize, usize, usize, Handle, usize, usize, usize, T, Handle, usize, usize, usize,
    usize, *mut Handle, *mut Handle,
) -> c_int;

const COL_MAJOR: c_int = 102;
/// `CLBlastTransposeNo`. Yes and conjugate follow it.
const NO_TRANSPOSE: c_int = 111;
/// CLBlast puts the batch on a launch's third axis, which NVIDIA limits to this.
const MAX_ITEMS: usize = 65_535;

pub struct Clblast {
    /// It keeps OpenCL programs in static storage, so it stays loaded.
    library: ManuallyDrop<Library>,
    queue: Handle,
}

impl Clblast {
    pub fn load(queue: &Queue) -> Result<Self> {
        let needs_opencl = || format!("CLBlast needs an OpenCL device, not {}", queue.device());
        let queue = interop::opencl_queue(queue).with_context(needs_opencl)?;
        let library =
            open(&["libclblast.so.1", "libclblast.so", "libclblast.dylib", "clblast.dll"])?;
        Ok(Self { library: ManuallyDrop::new(library), queue })
    }

    fn call<T: Float>(&self, name: &str, gemm: &BlasGemm, operands: &Operands) -> Result<()> {
        let memory = |matrix: Matrix| {
            interop::opencl_memory(&operands.buffers[matrix.buffer]).unwrap_or(ptr::null_mut())
        };
        let [alpha, beta] = operands.case.scalars().map(T::from_c64);
        let ([a, b, c], [m, n, k], mut queue) = (gemm.matrices, gemm.sizes, self.queue);
        for first in (0..gemm.count).step_by(MAX_ITEMS) {
            let start = |matrix: Matrix| matrix.offset + first * matrix.item_stride;
            // SAFETY: that is the function's type, and the matrices lie within the queue's live buffers.
            #[rustfmt::skip]
            let status = unsafe {
                self.library.get::<GemmStridedBatched<T>>(name)?(
                    COL_MAJOR, NO_TRANSPOSE + a.transpose as c_int, NO_TRANSPOSE + b.transpose as c_int, m, n, k, alpha,
                    memory(a), start(a), a.leading, a.item_stride,
                    memory(b), start(b), b.leading, b.item_stride, beta,
                    memory(c), start(c), c.leading, c.item_stride,
                    MAX_ITEMS.min(gemm.count - first), &mut queue, ptr::null_mut(),
                )
            };
            ensure!(status == 0, "{name} gave status {status}");
        }
        Ok(())
    }
}

impl Peer for Clblast {
    fn name(&self) -> &'static str {
        "clblast"
    }

    fn time(&self, queue: &Queue, operands: &mut Operands) -> Result<Option<f64>> {
        let Some(gemm) = BlasGemm::of(operands) else { return Ok(None) };
        type Call = fn(&Clblast, &str, &BlasGemm, &Operands) -> Result<()>;
        let (name, call): (_, Call) = match operands.case.input {
            _ if operands.case.input != operands.case.output => return Ok(None),
            DType::F32 => ("CLBlastSgemmStridedBatched", Self::call::<f32>),
            DType::F64 => ("CLBlastDgemmStridedBatched", Self::call::<f64>),
            DType::C32 => ("CLBlastCgemmStridedBatched", Self::call::<c32>),
            DType::C64 => ("CLBlastZgemmStridedBatched", Self::call::<c64>),
            _ => return Ok(None),
        };
        time_on_device(queue, operands, |operands| call(self, name, &gemm, operands)).map(Some)
    }
}
