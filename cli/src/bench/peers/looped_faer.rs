//! faer as a peer, looped over the batch on all cores of the host.

use anyhow::Result;
use faer::linalg::matmul::matmul_with_conj;
use faer::traits::ComplexField;
use faer::{Accum, Conj, MatMut, MatRef, Par, Scale};
use manymat::{Float, Queue, c64};

use super::host::{GemmTask, time_gemm};
use super::{BlasGemm, Matrix, Operands, Peer, Transpose, faer_solvers, solvers};
use crate::bench::for_field;

pub struct LoopedFaer;

impl Peer for LoopedFaer {
    fn name(&self) -> &'static str {
        "faer"
    }

    fn time(&self, queue: &Queue, operands: &mut Operands) -> Result<Option<f64>> {
        let Some(gemm) = BlasGemm::of_one_field(operands) else { return Ok(None) };
        for_field!(operands.case.input, time(queue, &gemm, operands)).map(Some)
    }

    fn time_solver(
        &self,
        queue: &Queue,
        operands: &mut solvers::Operands<'_>,
    ) -> Result<Option<f64>> {
        faer_solvers::time(queue, operands)
    }
}

fn time<T: Float + ComplexField>(
    queue: &Queue,
    gemm: &BlasGemm,
    operands: &mut Operands,
) -> Result<f64> {
    let scalars = operands.case.scalars().map(T::from_c64);
    time_gemm(queue, operands, (gemm, 1), |task| multiply(gemm, scalars, task))
}

fn multiply<T: Float + ComplexField>(
    gemm: &BlasGemm,
    [alpha, beta]: [T; 2],
    task: GemmTask<'_, T>,
) {
    let ([a, b, c], [m, n, k]) = (gemm.matrices, gemm.sizes);
    let input = |factor: usize, item: usize, rows, cols| {
        let Matrix { transpose, leading, item_stride, .. } = gemm.matrices[factor];
        let start = &task.inputs[factor][item * item_stride..];
        match transpose {
            Transpose::No => {
                MatRef::from_column_major_slice_with_stride(start, rows, cols, leading)
            }
            _ => MatRef::from_row_major_slice_with_stride(start, rows, cols, leading),
        }
    };
    let [conj_a, conj_b] =
        [a, b].map(|it| if it.transpose == Transpose::Conjugate { Conj::Yes } else { Conj::No });
    let accum = if beta.to_c64() == c64::ZERO { Accum::Replace } else { Accum::Add };
    for item in 0..task.count {
        let start = &mut task.c[item * c.item_stride..];
        let mut result = MatMut::from_column_major_slice_with_stride_mut(start, m, n, c.leading);
        if accum == Accum::Add {
            result *= Scale(beta);
        }
        let (a, b) = (input(0, item, m, k), input(1, item, k, n));
        matmul_with_conj(result, accum, a, conj_a, b, conj_b, alpha, Par::Seq);
    }
}
