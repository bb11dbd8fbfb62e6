//! Other libraries' batched routines, timed on the same operands and checked in the same way.

mod clblast;
mod cublas;
mod cusolver;
mod faer_solvers;
mod host;
mod library;
mod libxsmm;
mod looped_faer;
mod mkl;
mod nvidia;
mod own;

use std::fmt;

use anyhow::{Context, Result};
use manymat::Queue;
use manymat_testkit::{FLOATS, Placement};

use super::operands::Operands;
use super::row::{PeerTimes, Row};
use super::{solvers, workloads};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum PeerName {
    /// NVIDIA's cuBLAS, on a CUDA device
    Cublas,
    /// NVIDIA's cuSOLVER, on a CUDA device
    Cusolver,
    /// CLBlast, on an OpenCL device
    Clblast,
    /// faer, looped over the batch on all cores of the host
    Faer,
    /// LIBXSMM 1's generated gemm kernel, looped in the same way
    Libxsmm,
    /// MKL's compact routines on all cores of the host, with their packing and unpacking
    Mkl,
    /// manymat's own gemm with β ≠ 0: the baseline for the other routines
    Gemm,
    /// manymat's own separate calls: the baseline for fused programs and a user's kernel
    Separate,
    /// manymat's own kernels on the device opencl:cpu
    OpenclCpu,
    /// manymat's own host device on one thread
    OneThread,
}

pub trait Peer {
    fn name(&self) -> &'static str;

    /// Verifies the peer's gemm on these operands and returns its seconds, or `None` if it lacks the type or
    /// the layout.
    fn time(&self, _: &Queue, _: &mut Operands) -> Result<Option<f64>> {
        Ok(None)
    }

    /// The same for trsm or a routine of `lapack`. A solver that the peer lacks gives `None`.
    fn time_solver(&self, _: &Queue, _: &mut solvers::Operands<'_>) -> Result<Option<f64>> {
        Ok(None)
    }

    /// The same for a whole workload.
    fn time_workload(&self, _: &Queue, _: &mut workloads::Operands<'_>) -> Result<Option<f64>> {
        Ok(None)
    }
}

/// Marks an error as that of the named peer. It leaves the peer out of a cell, and does not fail the run.
#[derive(Debug)]
pub struct PeerFailure(&'static str);

impl fmt::Display for PeerFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

/// Times a cell with each of `peers`. A peer that fails adds its error to the cell's `outcomes`.
pub fn time_each<'a>(
    peers: impl IntoIterator<Item = &'a Box<dyn Peer>>,
    outcomes: &mut Vec<Result<Row>>,
    mut time: impl FnMut(&dyn Peer) -> Result<Option<f64>>,
) -> PeerTimes {
    let mut times = PeerTimes::new();
    for peer in peers {
        match time(peer.as_ref()).context(PeerFailure(peer.name())) {
            Ok(seconds) => times.extend(seconds.map(|seconds| (peer.name(), seconds))),
            Err(error) => outcomes.push(Err(error)),
        }
    }
    times
}

impl PeerName {
    /// Whether the peer is timed with β ≠ 0 even if the cell has β = 0.
    pub fn needs_beta(self) -> bool {
        matches!(self, Self::Gemm)
    }

    pub fn load(self, queue: &Queue) -> Result<Box<dyn Peer>> {
        Ok(match self {
            Self::Cublas => Box::new(cublas::Cublas::load(queue)?),
            Self::Cusolver => Box::new(cusolver::Cusolver::load(queue)?),
            Self::Clblast => Box::new(clblast::Clblast::load(queue)?),
            Self::Faer => Box::new(looped_faer::LoopedFaer),
            Self::Libxsmm => Box::new(libxsmm::Libxsmm::load()?),
            Self::Mkl => Box::new(mkl::Mkl::load()?),
            Self::Gemm => Box::new(own::Gemm),
            Self::Separate => Box::new(own::SeparateCalls),
            Self::OpenclCpu => Box::new(own::OpenClCpu::load()?),
            Self::OneThread => Box::new(own::OneThread::load(queue)?),
        })
    }
}

/// Verifies and times a peer that works on the queue's own buffers.
fn time_on_device(
    queue: &Queue,
    operands: &mut Operands,
    call: impl Fn(&mut Operands) -> Result<()>,
) -> Result<f64> {
    operands.verify(queue, &call)?;
    let calls = |operands: &mut Operands, times| (0..times).try_for_each(|_| call(operands));
    operands.clock.time(queue, operands, |_| Ok(()), calls)
}

/// The values are those of `cublasOperation_t`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub enum Transpose {
    No,
    Yes,
    Conjugate,
}

/// A column-major operand, as BLAS takes it.
#[derive(Clone, Copy)]
struct Matrix {
    /// Which of the cell's buffers holds it.
    buffer: usize,
    transpose: Transpose,
    offset: usize,
    leading: usize,
    item_stride: usize,
}

/// A cell's gemm in BLAS's terms. A row-major C is computed as Cᵀ = BᵀAᵀ.
struct BlasGemm {
    sizes: [usize; 3],
    count: usize,
    matrices: [Matrix; 3],
}

impl BlasGemm {
    /// Like [`of`](Self::of), for a peer that needs A, B and C all in f32, f64, c32 or c64.
    fn of_one_field(operands: &Operands) -> Option<Self> {
        let (input, output) = (operands.case.input, operands.case.output);
        Self::of(operands).filter(|_| input == output && FLOATS[..4].contains(&input))
    }

    /// `None` if BLAS cannot describe the layout.
    fn of(operands: &Operands) -> Option<Self> {
        let ([m, n, k], is_transposed) =
            (operands.case.sizes, operands.placements[2].strides[1] != 1);
        let matrix = |buffer: usize| {
            let Placement { shape, strides, offset, conjugate, .. } = &operands.placements[buffer];
            let mut axes = [(shape[1], strides[1]), (shape[2], strides[2])];
            if is_transposed {
                axes.reverse();
            }
            let conjugate = *conjugate && operands.case.input.is_complex();
            let (transpose, leading) = match axes {
                [(rows, 1), (_, leading)] if leading >= rows as isize && !conjugate => {
                    (Transpose::No, leading)
                }
                [(_, leading), (_, 1)] if conjugate => (Transpose::Conjugate, leading),
                [(_, leading), (_, 1)] => (Transpose::Yes, leading),
                _ => return None,
            };
            let item_stride = if shape[0] == 1 { 0 } else { strides[0] as usize };
            Some(Matrix {
                buffer,
                transpose,
                offset: *offset,
                leading: leading as usize,
                item_stride,
            })
        };
        let (a, b, c, count) = (matrix(0)?, matrix(1)?, matrix(2)?, operands.case.count());
        let (sizes, matrices) =
            if is_transposed { ([n, m, k], [b, a, c]) } else { ([m, n, k], [a, b, c]) };
        (c.transpose == Transpose::No).then_some(Self { sizes, count, matrices })
    }
}
