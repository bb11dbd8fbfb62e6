use std::ffi::{c_int, c_void};
use std::ptr;

use anyhow::{Context, Result, ensure};
use manymat::{Any, Buffer, DType, Float, Queue, c32, c64};

use super::nvidia::{self, Session, address, call, data_type};
use super::{
    BlasGemm, Matrix, Operands, Peer, cublas_solvers, cublas_workloads, solvers, time_on_device,
    workloads,
};

type Pointer = *const c_void;
#[rustfmt::skip]
type GemmStridedBatchedEx = unsafe extern "C" fn(
    nvidia::Pointer, c_int, c_int, c_int, c_int, c_int, Pointer,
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
    pub session: Session,
    /// Looked up once, since few small products are timed with the host's part.
    gemm: GemmStridedBatchedEx,
}

impl Cublas {
    pub fn load(queue: &Queue) -> Result<Self> {
        let files = [
            "libcublas.so.13",
            "libcublas.so.12",
            "libcublas.so",
            "cublas64_13.dll",
            "cublas64_12.dll",
        ];
        let session = Session::open(
            queue,
            "cuBLAS",
            &files,
            ["cublasCreate_v2", "cublasSetStream_v2", "cublasDestroy_v2"],
        )?;
        // SAFETY: these are the functions' types.
        let gemm = unsafe {
            call!(session.library, "cublasSetMathMode", session.handle, FULL_PRECISION_SUMS)?;
            *session.library.get("cublasGemmStridedBatchedEx")?
        };
        Ok(Self { session, gemm })
    }

    /// `buffers` are those that the matrices name.
    pub fn gemm(&self, gemm: &BlasGemm, wide: [c64; 2], buffers: [&Buffer<Any>; 3]) -> Result<()> {
        let dtype = buffers[0].dtype();
        let types = data_type(dtype).zip(data_type(buffers[2].dtype()));
        let (input, output) = types.context("cuBLAS lacks the type")?;
        let start = |matrix: Matrix| {
            let buffer = buffers[matrix.buffer];
            address(buffer).wrapping_byte_add(matrix.offset * buffer.dtype().size())
        };
        // A real scalar is the first half of a complex one.
        let narrow = wide.map(c32::from_c64);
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
                self.session.handle, a.transpose as c_int, b.transpose as c_int, m, n, k, alpha,
                start(a), input, a.leading as c_int, a.item_stride as i64,
                start(b), input, b.leading as c_int, b.item_stride as i64, beta,
                start(c), output, c.leading as c_int, c.item_stride as i64,
                count, compute, DEFAULT_ALGORITHM,
            )
        };
        ensure!(status == 0, "cublasGemmStridedBatchedEx gave status {status}");
        Ok(())
    }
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
        let Some(gemm) = gemm.filter(|_| data_type(input).is_some()) else {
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
        operands: &mut workloads::Operands<'_>,
    ) -> Result<Option<f64>> {
        cublas_workloads::time(self, queue, operands)
    }

    fn time_solver(
        &self,
        queue: &Queue,
        operands: &mut solvers::Operands<'_>,
    ) -> Result<Option<f64>> {
        cublas_solvers::time(&self.session, queue, operands)
    }
}
