//! faer as a peer, looped over the batch on all cores of the host.

use anyhow::Result;
use faer::linalg::matmul::matmul_with_conj;
use faer::traits::ComplexField;
use faer::{Accum, Conj, MatMut, MatRef, Par, Scale};
use manymat::{Float, Order, Queue, View, ViewMut, c64};
use rayon::prelude::*;

use super::{BlasGemm, Matrix, Operands, Peer, Transpose, faer_solvers, solvers};
use crate::bench::{for_field, timing};

/// A task of the thread pool has at least this many elements of C, which hides the cost of scheduling it.
pub(super) const TASK_ELEMENTS: usize = 1 << 14;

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

/// Times the product on copies in host memory. The transfers are not timed.
fn time<T: Float + ComplexField>(
    queue: &Queue,
    gemm: &BlasGemm,
    operands: &mut Operands,
) -> Result<f64> {
    let scalars = operands.case.scalars().map(T::from_c64);
    let mut seconds = 0.0;
    operands.verify(queue, |operands| {
        let [a, b, c] = operands.buffers.each_ref().map(|buffer| {
            View::from_parts(buffer, 0, [buffer.len(), 1], [1, 0])?
                .typed::<T>()?
                .to_vec(queue, Order::ColMajor)
        });
        let (inputs, mut c) = ([a?, b?], c?);
        multiply(gemm, scalars, &inputs, &mut c);
        let mut on_device =
            ViewMut::from_parts(&mut operands.buffers[2], 0, [c.len(), 1], [1, 0])?.typed()?;
        on_device.write(queue, Order::ColMajor, &c)?;
        seconds = timing::on_host(&mut c, |_| (), |c| multiply(gemm, scalars, &inputs, c));
        Ok(())
    })?;
    Ok(seconds)
}

fn multiply<T: Float + ComplexField>(
    gemm: &BlasGemm,
    [alpha, beta]: [T; 2],
    inputs: &[Vec<T>; 2],
    results: &mut [T],
) {
    let ([a, b, c], [m, n, k]) = (gemm.matrices, gemm.sizes);
    let input = |matrix: Matrix, item: usize, rows, cols| {
        let start = &inputs[matrix.buffer][matrix.offset + item * matrix.item_stride..];
        match matrix.transpose {
            Transpose::No => {
                MatRef::from_column_major_slice_with_stride(start, rows, cols, matrix.leading)
            }
            _ => MatRef::from_row_major_slice_with_stride(start, rows, cols, matrix.leading),
        }
    };
    let conj = |matrix: Matrix| {
        if matrix.transpose == Transpose::Conjugate { Conj::Yes } else { Conj::No }
    };
    let accum = if beta.to_c64() == c64::ZERO { Accum::Replace } else { Accum::Add };
    let item_len = c.item_stride.max(c.leading * n);
    let items = results[c.offset..][..gemm.count * item_len].par_chunks_mut(item_len).enumerate();
    items.with_min_len(TASK_ELEMENTS.div_ceil(item_len)).for_each(|(item, result)| {
        let mut result = MatMut::from_column_major_slice_with_stride_mut(result, m, n, c.leading);
        if accum == Accum::Add {
            result *= Scale(beta);
        }
        matmul_with_conj(
            result,
            accum,
            input(a, item, m, k),
            conj(a),
            input(b, item, k, n),
            conj(b),
            alpha,
            Par::Seq,
        );
    });
}
