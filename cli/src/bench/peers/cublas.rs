use std::ffi::{c_int, c_void};
use std::ptr;

use anyhow::{Context, Result, ensure};
use libloading::Library;
use manymat::{Buffer, DType, Float, Queue, c32, c64, interop};

use super::{BlasGemm, Matrix, Operands, Peer, open, time_on_device};

type Handle = *mut c_void;
type Pointer = *const c_void;
#[rustfmt::skip]
type GemmStridedBatchedEx = unsafe extern "C" fn(
    Handle, c_int, c_int, c_int, c_int, c_int, Pointer,
    Pointer, c_int, c_int, i64, Pointer, c_int, c_int, i64, Pointer, Pointer, c_int, c_int, i64,
    c_int, c_int, c_int,
) -> c_int;

/// `CUBLAS_COMPUTE_32F`, which does not use tf32, and `CUBLAS_COMPUTE_64F`.
const COMPUTE_32F: c_int = 68;
const COMPUTE_64F: c_int = 70;
const DEFAULT_ALGORITHM: c_int = -1;
/// `CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION`: the parts of a split sum of halves meet in f32.
const FULL_PRECISION_SUMS: c_int = 16;

pub struct Cublas {
    handle: Handle,
    gemm: GemmStridedBatchedEx,
    library: Library,
    /// Keeps the context, and the stream that the handle uses.
    _queue: Queue,
}

fn check(call: &str, status: c_int) -> Result<()> {
    ensure!(status == 0, "{call} gave status {status}");
    Ok(())
}

impl Cublas {
    pub fn load(queue: &Queue) -> Result<Self> {
        let needs_cuda = || format!("cuBLAS needs a CUDA device, not {}", queue.device());
        let stream = interop::cuda_stream(queue).with_context(needs_cuda)?;
        let library = open(&[
            "libcublas.so.13",
            "libcublas.so.12",
            "libcublas.so",
            "cublas64_13.dll",
            "cublas64_12.dll",
        ])?;
        let driver = open(&["libcuda.so.1", "nvcuda.dll"])?;
        let (mut context, mut handle) = (ptr::null_mut(), ptr::null_mut());
        type Call<A, B> = unsafe extern "C" fn(A, B) -> c_int;
        type CallOfOne<A> = unsafe extern "C" fn(A) -> c_int;
        // SAFETY: these are the functions' types, and the stream is live. cuBLAS works in the
        // thread's current context, so that becomes the stream's.
        let gemm = unsafe {
            check(
                "cuStreamGetCtx",
                driver.get::<Call<Handle, *mut Handle>>("cuStreamGetCtx")?(stream, &mut context),
            )?;
            check("cuCtxSetCurrent", driver.get::<CallOfOne<Handle>>("cuCtxSetCurrent")?(context))?;
            check(
                "cublasCreate",
                library.get::<CallOfOne<*mut Handle>>("cublasCreate_v2")?(&mut handle),
            )?;
            check(
                "cublasSetStream",
                library.get::<Call<Handle, Handle>>("cublasSetStream_v2")?(handle, stream),
            )?;
            let set_math_mode = library.get::<Call<Handle, c_int>>("cublasSetMathMode")?;
            check("cublasSetMathMode", set_math_mode(handle, FULL_PRECISION_SUMS))?;
            *library.get("cublasGemmStridedBatchedEx")?
        };
        Ok(Self { handle, gemm, library, _queue: queue.clone() })
    }

    fn call(
        &self,
        gemm: &BlasGemm,
        [input, output]: [c_int; 2],
        operands: &Operands,
    ) -> Result<()> {
        let dtype = operands.case.input;
        let address = |buffer: &Buffer<_>| interop::cuda_pointer(buffer).unwrap_or(ptr::null_mut());
        let start = |matrix: Matrix| {
            let buffer = &operands.buffers[matrix.buffer];
            address(buffer).wrapping_byte_add(matrix.offset * buffer.dtype().size())
        };
        // A real scalar is the first half of a complex one.
        let (wide, narrow) = (operands.case.scalars(), operands.case.scalars().map(c32::from_c64));
        let (compute, [alpha, beta]): (_, [Pointer; 2]) = match dtype.real() {
            DType::F64 => (COMPUTE_64F, wide.each_ref().map(|z| ptr::from_ref::<c64>(z).cast())),
            _ => (COMPUTE_32F, narrow.each_ref().map(|z| ptr::from_ref(z).cast())),
        };
        let ([a, b, c], [m, n, k]) = (gemm.matrices, gemm.sizes.map(|size| size as c_int));
        let count = gemm.count.try_into()?;
        // SAFETY: the matrices lie within live buffers of the handle's context.
        #[rustfmt::skip]
        let status = unsafe {
            (self.gemm)(
                self.handle, a.transpose as c_int, b.transpose as c_int, m, n, k, alpha,
                start(a), input, a.leading as c_int, a.item_stride as i64,
                start(b), input, b.leading as c_int, b.item_stride as i64, beta,
                start(c), output, c.leading as c_int, c.item_stride as i64,
                count, compute, DEFAULT_ALGORITHM,
            )
        };
        check("cublasGemmStridedBatchedEx", status)
    }
}

/// `cudaDataType`
fn data_type(dtype: DType) -> Option<c_int> {
    let codes = [
        (DType::F32, 0),
        (DType::F64, 1),
        (DType::F16, 2),
        (DType::C32, 4),
        (DType::C64, 5),
        (DType::BF16, 14),
    ];
    codes.into_iter().find(|(known, _)| *known == dtype).map(|(_, code)| code)
}

impl Peer for Cublas {
    fn name(&self) -> &'static str {
        "cublas"
    }

    fn time(&self, queue: &Queue, operands: &mut Operands) -> Result<Option<f64>> {
        // With cuBLAS 13.0, benchmarks that hold large batches of vector results end in a segfault.
        let gemm = BlasGemm::of(operands).filter(|gemm| !gemm.sizes[..2].contains(&1));
        let (input, output) = (operands.case.input, operands.case.output);
        // Its output has the inputs' type, or that of their arithmetic.
        let gemm = gemm.filter(|_| [input, input.scalar()].contains(&output));
        let (Some(gemm), Some(input), Some(output)) = (gemm, data_type(input), data_type(output))
        else {
            return Ok(None);
        };
        time_on_device(queue, operands, |operands| self.call(&gemm, [input, output], operands))
            .map(Some)
    }
}

impl Drop for Cublas {
    fn drop(&mut self) {
        // SAFETY: that is the function's type, and the handle is not used again.
        unsafe {
            if let Ok(destroy) =
                self.library.get::<unsafe extern "C" fn(Handle) -> c_int>("cublasDestroy_v2")
            {
                destroy(self.handle);
            }
        }
    }
}
