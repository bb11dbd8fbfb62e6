//! The compact solvers, on real, square matrices.
//!
//! MKL's compact LU does not pivot. It is given matrices whose rows are already in pivot order, which is not timed.
//! Its results are then those of a pivoted routine, although it has done less work.

use std::ffi::c_int;

use anyhow::Result;
use manymat::{Batch, DType, Field, Order, Queue, c64, lapack};
use manymat_testkit::solvers::{Case, Solver};

use super::Mkl;
use super::api::{Api, COL_MAJOR, LEFT, LOWER, NO_TRANSPOSE, NON_UNIT, UNIT, UPPER};
use super::block::{Block, MAX_LANES, Strided};
use crate::bench::peers::host::{ScratchPool, SolverArrays};
use crate::bench::peers::library::Scalar;
use crate::bench::solvers::Operands;

pub fn time(mkl: &Mkl, queue: &Queue, operands: &mut Operands<'_>) -> Result<Option<f64>> {
    use Solver::*;
    let Case { solver, dtype, sizes: [m, n, _], .. } = operands.cell.sample;
    let has_routine = matches!(solver, Trsm | Potrf | Getrf | Gesv | Invert | Geqrf);
    match dtype {
        _ if !has_routine || m != n || !operands.cell.is_column_major() => Ok(None),
        DType::F32 => time_as::<f32>(mkl, queue, operands).map(Some),
        DType::F64 => time_as::<f64>(mkl, queue, operands).map(Some),
        _ => Ok(None),
    }
}

fn time_as<T: Scalar + Field>(
    mkl: &Mkl,
    queue: &Queue,
    operands: &mut Operands<'_>,
) -> Result<f64> {
    let (api, mut arrays) = (Api::<T>::new(mkl.library)?, SolverArrays::<T>::new(queue, operands)?);
    let case @ Case { sizes: [n, _, nrhs], .. } = &arrays.case.clone();
    let uses_lu = matches!(case.solver, Solver::Getrf | Solver::Gesv | Solver::Invert);
    let pivots = uses_lu.then(|| interchange_rows(queue, &mut arrays)).transpose()?;
    mkl.in_best_format(|format| {
        let pool = ScratchPool::new(|| Block::new(&api, format, n * n.max(nrhs)))?;
        let seconds = arrays
            .time(MAX_LANES, |task| pool.with(|block| solve((&api, format), case, task, block)));
        pivots.iter().for_each(|pivots| account_for_interchanges(pivots, &mut arrays));
        arrays.verify(queue, operands).map(|()| seconds)
    })
}

/// Applies the row interchanges of our LU to the inputs A and B, and returns the pivots.
fn interchange_rows<T: Scalar + Field>(
    queue: &Queue,
    arrays: &mut SolverArrays<T>,
) -> Result<Vec<i32>> {
    let (count, n) = (arrays.case.count(), arrays.case.sizes[0]);
    let mut factors = Batch::from_slice(queue, [count, n, n], Order::ColMajor, &arrays.inputs[0])?;
    let mut pivots = Batch::<i32>::zeros(queue, [count, n, 1], Order::ColMajor)?;
    lapack::getrf(queue, &mut factors, &mut pivots)?.check(queue)?;
    let pivots = pivots.to_vec(queue, Order::ColMajor)?;
    for slot in (0..2).filter(|&slot| arrays.case.uses()[slot].is_read) {
        for (matrix, pivots) in
            arrays.inputs[slot].chunks_mut(arrays.lens[slot]).zip(pivots.chunks(n))
        {
            for column in matrix.chunks_mut(n) {
                (0..n).for_each(|row| column.swap(row, pivots[row] as usize - 1));
            }
        }
    }
    Ok(pivots)
}

/// Turns the results for P·A into those for A. They gain the pivots, or for an inverse are multiplied by P.
fn account_for_interchanges<T: Scalar>(pivots: &[i32], arrays: &mut SolverArrays<T>) {
    let (n, [a, _, _, list]) = (arrays.case.sizes[0], &mut arrays.results);
    if arrays.case.solver != Solver::Invert {
        return list
            .iter_mut()
            .zip(pivots)
            .for_each(|(to, &row)| *to = T::from_c64(f64::from(row).into()));
    }
    for (inverse, pivots) in a.chunks_mut(n * n).zip(pivots.chunks(n)) {
        for (col, &other) in pivots.iter().enumerate().rev() {
            (0..n).for_each(|row| inverse.swap(col * n + row, (other as usize - 1) * n + row));
        }
    }
}

/// MKL's statuses are ignored, because a failure shows when the results are verified.
fn solve<T: Scalar>(
    (api, format): (&Api<T>, c_int),
    case: &Case,
    [a, b, _, tau]: [&mut [T]; 4],
    block: &mut Block<'_, T>,
) {
    let ([n, _, nrhs], uses) = (case.sizes, case.uses());
    let (total, mut info) = (a.len() / (n * n), 0);
    let [of_a, of_b, of_tau] = [n, nrhs, 1].map(|cols| Strided::dense(n, cols));
    let [n, nrhs, work_len] = [n, nrhs, block.len()].map(|size| size as c_int);
    for first in (0..total).step_by(block.capacity) {
        let (items, a) = (block.capacity.min(total - first), &mut a[first * of_a.item_stride..]);
        // SAFETY: the task has these items, and the block was made for their sizes.
        #[rustfmt::skip]
        let () = unsafe {
            block.pack(0, a, of_a, items);
            if uses[1].is_read {
                block.pack(1, &b[first * of_b.item_stride..], of_b, items);
            }
            let ([in_a, in_b, work], count, one) = (block.pointers(), items as c_int, T::from_c64(c64::ONE));
            let substitute = |uplo, diag| {
                (api.trsm)(COL_MAJOR, LEFT, uplo, NO_TRANSPOSE, diag, n, nrhs, one, in_a, n, in_b, n, format, count);
            };
            match case.solver {
                Solver::Trsm => substitute(LOWER, NON_UNIT),
                Solver::Potrf => (api.potrf)(COL_MAJOR, LOWER, n, in_a, n, &mut info, format, count),
                Solver::Geqrf => (api.geqrf)(COL_MAJOR, n, n, in_a, n, in_b, work, work_len, &mut info, format, count),
                _ => (api.getrfnp)(COL_MAJOR, n, n, in_a, n, &mut info, format, count),
            }
            match case.solver {
                Solver::Gesv => {
                    substitute(LOWER, UNIT);
                    substitute(UPPER, NON_UNIT);
                }
                Solver::Invert => (api.getrinp)(COL_MAJOR, n, in_a, n, work, work_len, &mut info, format, count),
                Solver::Geqrf => block.unpack(1, &mut tau[first * of_tau.item_stride..], of_tau, items),
                _ => {}
            }
            if uses[0].is_written {
                block.unpack(0, a, of_a, items);
            }
            if uses[1].is_written {
                block.unpack(1, &mut b[first * of_b.item_stride..], of_b, items);
            }
        };
    }
}
