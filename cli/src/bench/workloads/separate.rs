//! Workloads as a user would write them with `blas` and `lapack` alone.

use anyhow::{Context, Result};
use manymat::{Any, Batch, Buffer, Order, Queue, Uplo, View, ViewMut, blas, c64, lapack};

use super::samples::NOISE;
use super::{Operands, Workload};

const ONE: c64 = c64::ONE;
const ZERO: c64 = c64::ZERO;

type Views<'a, const READ: usize, const WRITTEN: usize> =
    ([View<'a, Any>; READ], [ViewMut<'a, Any>; WRITTEN]);

fn views<'a, const READ: usize, const WRITTEN: usize>(
    operands: &'a mut Operands<'_>,
) -> Result<Views<'a, READ, WRITTEN>> {
    let (read, written) = operands.views()?;
    read.try_into().ok().zip(written.try_into().ok()).context("the operands are another workload's")
}

fn temporary(queue: &Queue, of: &Operands<'_>, [rows, cols]: [usize; 2]) -> Result<Batch<Any>> {
    let buffer = Buffer::zeros_of(queue, of.cell.dtype, of.count() * rows * cols)?;
    Ok(Batch::from_buffer(buffer, [of.count(), rows, cols], Order::ColMajor)?)
}

/// The seconds of the separate calls, or `None` for a ragged batch, which they cannot take.
pub fn time(queue: &Queue, operands: &mut Operands<'_>) -> Result<Option<f64>> {
    let (seconds, _) = match operands.cell.workload {
        Workload::Kalman => kalman(queue, operands)?,
        Workload::Galerkin => galerkin(queue, operands)?,
        Workload::GroupGemm => operands.time(queue, |queue, operands| {
            let ([a, b], [c]) = views(operands)?;
            Ok(blas::gemm(queue, ONE, a, b, ZERO, c)?)
        })?,
        Workload::RaggedGemm | Workload::RaggedInvert => return Ok(None),
    };
    Ok(Some(seconds))
}

/// Unlike the fused program, this does not look for missing measurements.
fn kalman(queue: &Queue, operands: &mut Operands<'_>) -> Result<(f64, f64)> {
    let [m, n] = operands.cell.sample.operands[1].shape(0);
    let new = |shape| temporary(queue, operands, shape);
    let (mut fx, mut fp, mut residual) = (new([n, 1])?, new([n, n])?, new([m, 1])?);
    let (mut hp, mut innovation, mut gain) = (new([m, n])?, new([m, m])?, new([m, n])?);
    operands.time(queue, |queue, operands| {
        let ([f, h, z], [mut x, mut p]) = views(operands)?;
        blas::gemv(queue, ONE, f, x.view(), ZERO, &mut fx)?;
        blas::gemm(queue, ONE, f, p.view(), ZERO, &mut fp)?;
        blas::gemm(queue, ONE, &fp, f.adjoint(), ZERO, &mut p)?;
        blas::add_to_diagonal(queue, NOISE.into(), &mut p)?;

        blas::gemm(queue, ONE, h, p.view(), ZERO, &mut hp)?;
        blas::gemm(queue, ONE, &hp, h.adjoint(), ZERO, &mut innovation)?;
        blas::add_to_diagonal(queue, NOISE.into(), &mut innovation)?;
        blas::copy(queue, &hp, &mut gain)?;
        drop(lapack::posv(queue, Uplo::Lower, &mut innovation, &mut gain)?);

        blas::copy(queue, z, &mut residual)?;
        blas::gemv(queue, -ONE, h, &fx, ONE, &mut residual)?;
        blas::copy(queue, &fx, &mut x)?;
        blas::gemv(queue, ONE, gain.view().adjoint(), &residual, ONE, x)?;
        Ok(blas::gemm(queue, -ONE, gain.view().adjoint(), &hp, ONE, p)?)
    })
}

fn galerkin(queue: &Queue, operands: &mut Operands<'_>) -> Result<(f64, f64)> {
    let mut kq = temporary(queue, operands, operands.cell.sample.operands[6].shape(0))?;
    operands.time(queue, |queue, operands| {
        let ([kx, ky, kz, ax, ay, az, q], [mut sum]) = views(operands)?;
        for (k, a, beta) in [(kx, ax, ZERO), (ky, ay, ONE), (kz, az, ONE)] {
            blas::gemm(queue, ONE, k, q, ZERO, &mut kq)?;
            blas::gemm(queue, ONE, &kq, a, beta, &mut sum)?;
        }
        Ok(())
    })
}
