//! MKL's compact routines as a peer. Each thread packs a block of matrices that fits in its cache, runs the routine
//! on it, and unpacks the results. All three steps are timed.

mod api;
mod block;
mod solvers;

use std::ffi::c_int;

use anyhow::Result;
use libloading::Library;
use manymat::interop::bindings::select;
use manymat::{DType, Queue, c64};

use self::api::{AVX512_FORMAT, Api, COL_MAJOR, NO_TRANSPOSE, SEQUENTIAL};
use self::block::{Block, MAX_LANES, Strided};
use super::host::{GemmTask, ScratchPool, time_gemm};
use super::library::{Scalar, function, open};
use super::{BlasGemm, Operands, Peer, Transpose};

pub struct Mkl {
    library: &'static Library,
    /// The packing formats to try. On AMD's processors MKL recommends SSE's, although that of AVX-512 is often faster.
    formats: Vec<c_int>,
}

impl Mkl {
    pub fn load() -> Result<Self> {
        let library = open(&["libmkl_rt.so.3", "libmkl_rt.so.2", "mkl_rt.3.dll", "mkl_rt.2.dll"])?;
        // SAFETY: the types follow the library's headers, and these functions have no preconditions.
        let mut formats = unsafe {
            function::<unsafe extern "C" fn(c_int) -> c_int>(library, "MKL_Set_Threading_Layer")?(
                SEQUENTIAL,
            );
            vec![function::<unsafe extern "C" fn() -> c_int>(library, "mkl_get_format_compact")?()]
        };
        formats.extend(select("host:avx512").is_ok().then_some(AVX512_FORMAT));
        formats.dedup();
        Ok(Self { library, formats })
    }

    /// The least of the seconds that `time` gives for each packing format.
    fn in_best_format(&self, mut time: impl FnMut(c_int) -> Result<f64>) -> Result<f64> {
        self.formats.iter().try_fold(f64::INFINITY, |best, &format| Ok(best.min(time(format)?)))
    }

    fn time_gemm<T: Scalar>(
        &self,
        queue: &Queue,
        gemm: &BlasGemm,
        operands: &mut Operands,
    ) -> Result<f64> {
        let (api, [m, n, k]) = (Api::<T>::new(self.library)?, gemm.sizes);
        let scalars = operands.case.scalars().map(T::from_c64);
        self.in_best_format(|format| {
            let pool = ScratchPool::new(|| Block::new(&api, format, (m * n).max(m.max(n) * k)))?;
            time_gemm(queue, operands, (gemm, MAX_LANES), |task| {
                pool.with(|block| multiply((&api, format), gemm, scalars, task, block));
            })
        })
    }
}

impl Peer for Mkl {
    fn name(&self) -> &'static str {
        "mkl"
    }

    fn time(&self, queue: &Queue, operands: &mut Operands) -> Result<Option<f64>> {
        match (BlasGemm::of_one_field(operands), operands.case.input) {
            (Some(gemm), DType::F32) => self.time_gemm::<f32>(queue, &gemm, operands).map(Some),
            (Some(gemm), DType::F64) => self.time_gemm::<f64>(queue, &gemm, operands).map(Some),
            _ => Ok(None),
        }
    }

    fn time_solver(
        &self,
        queue: &Queue,
        operands: &mut super::solvers::Operands<'_>,
    ) -> Result<Option<f64>> {
        solvers::time(self, queue, operands)
    }
}

fn multiply<T: Scalar>(
    (api, format): (&Api<T>, c_int),
    gemm: &BlasGemm,
    [alpha, beta]: [T; 2],
    task: GemmTask<'_, T>,
    block: &mut Block<'_, T>,
) {
    let [m, n, k] = gemm.sizes;
    let layouts @ [a, b, c] =
        [(0, [m, k]), (1, [k, n]), (2, [m, n])].map(|(operand, [rows, cols])| {
            let matrix = gemm.matrices[operand];
            let shape = if matrix.transpose == Transpose::No { [rows, cols] } else { [cols, rows] };
            Strided { shape, leading: matrix.leading, item_stride: matrix.item_stride }
        });
    let [transa, transb, _] = gemm.matrices.map(|matrix| NO_TRANSPOSE + matrix.transpose as c_int);
    let [lda, ldb, ldc] = layouts.map(|layout| layout.shape[0] as c_int);
    let [m, n, k] = gemm.sizes.map(|size| size as c_int);
    for first in (0..task.count).step_by(block.capacity) {
        let count = block.capacity.min(task.count - first);
        let results = &mut task.c[first * c.item_stride..];
        // SAFETY: the task has these items, and the block was made for their sizes.
        #[rustfmt::skip]
        let () = unsafe {
            block.pack(0, &task.inputs[0][first * a.item_stride..], a, count);
            block.pack(1, &task.inputs[1][first * b.item_stride..], b, count);
            if beta.to_c64() != c64::ZERO {
                block.pack(2, results, c, count);
            }
            let [in_a, in_b, in_c] = block.pointers();
            (api.gemm)(
                COL_MAJOR, transa, transb, m, n, k, alpha, in_a, lda, in_b, ldb, beta, in_c, ldc,
                format, count as c_int,
            );
            block.unpack(2, results, c, count);
        };
    }
}
