//! The workloads that cuBLAS has routines for.

use std::ffi::c_int;

use anyhow::Result;
use manymat::{Buffer, DType, Queue, c64};

use super::Cublas;
use crate::bench::peers::library::Scalar;
use crate::bench::peers::nvidia::address;
use crate::bench::peers::{BlasGemm, Matrix, Transpose};
use crate::bench::workloads::{Operands, Workload};

pub fn time(cublas: &Cublas, queue: &Queue, operands: &mut Operands<'_>) -> Result<Option<f64>> {
    let (seconds, _) = match (operands.cell.workload, operands.cell.dtype) {
        (Workload::Galerkin, _) => galerkin(cublas, queue, operands)?,
        (Workload::GroupGemm, _) => {
            let gemm = dense([operands.cell.sample.operands[0].shape(0)[0]; 3], operands.count());
            operands.time(queue, |_, Operands { buffers, .. }| {
                cublas.gemm(&gemm, [c64::ONE, c64::ZERO], [0, 1, 2].map(|slot| &buffers[slot]))
            })?
        }
        (Workload::RaggedGemm, DType::F32) => grouped::<f32>(cublas, queue, operands)?,
        (Workload::RaggedGemm, DType::F64) => grouped::<f64>(cublas, queue, operands)?,
        _ => return Ok(None),
    };
    Ok(Some(seconds))
}

fn dense(sizes @ [m, n, k]: [usize; 3], count: usize) -> BlasGemm {
    let matrices = [(0, m, k), (1, k, n), (2, m, n)].map(|(buffer, leading, cols)| Matrix {
        buffer,
        transpose: Transpose::No,
        offset: 0,
        leading,
        item_stride: leading * cols,
    });
    BlasGemm { sizes, count, matrices }
}

/// The Qs of the whole batch form one wide matrix, so each K·Q is a single large gemm.
fn galerkin(cublas: &Cublas, queue: &Queue, operands: &mut Operands<'_>) -> Result<(f64, f64)> {
    let ([basis, quantities], count) =
        (operands.cell.sample.operands[6].shape(0), operands.count());
    let kq = Buffer::zeros_of(queue, operands.cell.dtype, basis * quantities * count)?;
    let left = dense([basis, quantities * count, basis], 1);
    let right = dense([basis, quantities, quantities], count);
    operands.time(queue, |_, Operands { buffers, .. }| {
        (0..3).try_for_each(|axis| {
            let beta = if axis == 0 { c64::ZERO } else { c64::ONE };
            cublas.gemm(&left, [c64::ONE, c64::ZERO], [&buffers[axis], &buffers[6], &kq])?;
            cublas.gemm(&right, [c64::ONE, beta], [&kq, &buffers[3 + axis], &buffers[7]])
        })
    })
}

/// cuBLAS's grouped gemm, with the repeats of each item of the sample as one group. This favours cuBLAS, because
/// sizes drawn anew for every item would make more groups.
fn grouped<T: Scalar>(
    Cublas { api, handle, .. }: &Cublas,
    queue: &Queue,
    operands: &mut Operands<'_>,
) -> Result<(f64, f64)> {
    let (sample, repeats) = (&operands.cell.sample, operands.repeats);
    let groups = sample.count();
    let pointer_array = |slot: usize| {
        let (operand, mut start) =
            (&sample.operands[slot], address(&operands.buffers[slot]) as usize);
        let (sample_bytes, mut addresses) = (operand.len() * size_of::<T>(), Vec::new());
        for [rows, cols] in (0..groups).map(|item| operand.shape(item)) {
            addresses.extend((0..repeats).map(|repeat| (start + repeat * sample_bytes) as u64));
            start += rows * cols * size_of::<T>();
        }
        Buffer::from_slice(queue, &addresses)
    };
    let arrays = [pointer_array(0)?, pointer_array(1)?, pointer_array(2)?];
    let [m, n, k] = [[0, 0], [1, 1], [0, 1]].map(|[slot, axis]| {
        Vec::from_iter((0..groups).map(|item| sample.operands[slot].shape(item)[axis] as c_int))
    });
    let (plain, sizes) = (vec![Transpose::No; groups], vec![c_int::try_from(repeats)?; groups]);
    let [alpha, beta] = [c64::ONE, c64::ZERO].map(|value| vec![T::from_c64(value); groups]);
    let [a, b, c] = arrays.each_ref().map(|array| address(array).cast_const().cast());
    let [m, n, k, sizes] = [&m, &n, &k, &sizes].map(|list| list.as_ptr());
    let (plain, alpha, beta) = (plain.as_ptr(), alpha.as_ptr(), beta.as_ptr());
    let (handle, groups) = (*handle, groups as c_int);
    // SAFETY: each list has an entry for each group, and the matrices lie within live buffers of the handle's
    // context.
    operands.time(queue, |_, _| unsafe {
        api.gemm_grouped(
            handle, plain, plain, m, n, k, alpha, a, m, b, k, beta, c, m, groups, sizes,
        )
    })
}
