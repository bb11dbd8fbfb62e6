//! Running the reference over a batch on all cores, for the [reference device](super::device).
//!
//! Each task copies a range of items out in double precision, computes, and copies the results back.

pub(crate) mod fused;
mod matrices;

use std::ops::Range;

use faer::MatRef;
use manymat_device::process::with_thread_pool;
use matrices::Copied;
use rayon::prelude::*;

use crate::problem::blas::{Level3, Reduction, Update};
use crate::problem::lapack::{Slots, Solver};
pub(crate) use crate::problem::matrices::Matrices;
use crate::reference::{self, lapack, level3, scaled};
use crate::view::with_float;
use crate::{DType, Float, Over, Result, c64};

/// About how many elements of an operand one task takes.
const TASK_ELEMENTS: usize = 1 << 13;

/// Runs `work` for each of `count` tasks, and collects the results.
fn in_parallel<R: Send>(
    count: usize,
    work: impl Fn(usize) -> Result<R> + Send + Sync,
) -> Result<Vec<R>> {
    with_thread_pool(|| (0..count).into_par_iter().map(work).collect())
}

/// Divides the items of `operands` into ranges, and collects the result of `task` for each.
fn run_tasks<'a, R: Send>(
    operands: impl IntoIterator<Item = &'a Matrices<'a>>,
    task: impl Fn(Range<usize>) -> Result<R> + Send + Sync,
) -> Result<Vec<R>> {
    let largest = operands.into_iter().max_by_key(|operand| operand.len());
    let (count, len) = largest.map_or((0, 0), |operand| (operand.count(), operand.len()));
    let items = TASK_ELEMENTS.div_ceil(len.max(1));
    in_parallel(count.div_ceil(items), |index| task(index * items..count.min((index + 1) * items)))
}

/// Runs `work` for each of `count` items of differing sizes.
pub(crate) fn for_each_item(
    count: usize,
    work: impl Fn(usize) -> Result<()> + Send + Sync,
) -> Result<()> {
    in_parallel(count, work).map(drop)
}

/// Evaluates `$body` with `$W` bound to `c64` if `$operand` is complex, and otherwise to `f64`.
macro_rules! with_wide {
    ($operand:expr, $W:ident => $body:expr) => {
        if $operand.dtype.is_complex() {
            type $W = c64;
            $body
        } else {
            type $W = f64;
            $body
        }
    };
}

/// A level-3 routine on A, B and C.
pub(crate) fn product(
    routine: Level3,
    [alpha, beta]: [c64; 2],
    operands @ [a, b, c]: &[Matrices<'_>; 3],
) -> Result<()> {
    let task = |items: Range<usize>| {
        with_wide!(c, W => {
            let (a, b, mut sums) = (a.gather(&items)?, b.gather(&items)?, c.gather::<W>(&items)?);
            for item in 0..items.len() {
                level3::apply(routine, alpha, a.matrix(item), b.matrix(item), beta, sums.matrix_mut(item))?;
            }
            c.scatter(&items, routine.written_triangle(), &sums.values);
            Ok(())
        })
    };
    run_tasks(operands, task).map(drop)
}

/// One C becomes β·C plus the product of each A and B of `factors`. It is rounded only once.
pub(crate) fn sum_of_products<'a>(
    routine: Level3,
    [alpha, mut beta]: [c64; 2],
    factors: impl Iterator<Item = [Matrices<'a>; 2]>,
    c: &Matrices<'_>,
) -> Result<()> {
    let (mut sum, mut is_scaled) = (c.gather::<c64>(&(0..1))?, false);
    for [a, b] in factors {
        let (a, b) = (a.gather(&(0..1))?, b.gather(&(0..1))?);
        level3::apply(routine, alpha, a.matrix(0), b.matrix(0), beta, sum.matrix_mut(0))?;
        (beta, is_scaled) = (c64::ONE, true);
    }
    if !is_scaled {
        sum.values.iter_mut().for_each(|value| *value = scaled(beta, *value));
    }
    c.scatter(&(0..1), routine.written_triangle(), &sum.values);
    Ok(())
}

/// A factorisation or solve on `operands` of type `dtype`, which writes the `status` if it has one.
pub(crate) fn solve(
    (solver, dtype): (Solver, DType),
    alpha: c64,
    operands: &Slots<Matrices<'_>>,
    status: Option<&Matrices<'_>>,
) -> Result<()> {
    let is_written = solver.writes();
    let task = |items: Range<usize>| {
        let gather = |slot: usize| match &operands[slot] {
            Some(operand) => operand.gather::<c64>(&items),
            None => Ok(Copied { values: Vec::new(), shape: [0; 2] }),
        };
        let mut copies = [gather(0)?, gather(1)?, gather(2)?, gather(3)?];
        let solve = |item| {
            lapack::apply(solver, dtype, alpha, copies.each_mut().map(|copy| copy.matrix_mut(item)))
        };
        let infos: Vec<i32> = (0..items.len()).map(solve).collect();
        for (slot, operand) in operands.iter().enumerate() {
            if let Some(operand) = operand.as_ref().filter(|_| is_written[slot]) {
                let triangle = solver.written_triangle().filter(|_| slot == 0);
                operand.scatter(&items, triangle, &copies[slot].values);
            }
        }
        status.iter().for_each(|status| status.scatter_as(&items, None, |item| infos[item]));
        Ok(())
    };
    run_tasks(operands.iter().flatten(), task).map(drop)
}

/// An elementwise update of Y from X.
pub(crate) fn update(
    update: Update,
    scalars: [c64; 2],
    operands @ [x, y]: &[Matrices<'_>; 2],
) -> Result<()> {
    let task = |items: Range<usize>| {
        if update == Update::Copy && x.dtype == y.dtype && !x.conjugate {
            // Converting to double precision would change the bits of a signalling NaN.
            with_float!(x.dtype, T => {
                let copy = x.gather_as(&items, |x: T| x)?;
                y.scatter_as(&items, None, |copied| copy.values[copied]);
            });
            return Ok(());
        }
        with_wide!(y, W => {
            let [alpha, beta] = scalars.map(W::from_c64);
            let (x, mut result) = (x.gather::<W>(&items)?, y.gather::<W>(&items)?);
            match update {
                Update::Fill => result.values.fill(alpha),
                Update::Shift => result.values.iter_mut().for_each(|value| *value += alpha),
                Update::Copy => result = x,
                Update::Axpby => (0..items.len()).try_for_each(|item| {
                    reference::axpby(alpha, x.matrix(item), beta, result.matrix_mut(item))
                })?,
            }
            y.scatter(&items, None, &result.values);
        });
        Ok(())
    };
    run_tasks(operands, task).map(drop)
}

/// A reduction of X and Y into the third operand. Over the whole batch, that one's batch strides are zero.
pub(crate) fn reduce(
    reduction: Reduction,
    over: Over,
    operands @ [x, y, out]: &[Matrices<'_>; 3],
) -> Result<()> {
    let combine = |parts: &[c64]| match reduction {
        Reduction::Norm => {
            reference::norm(MatRef::from_column_major_slice(parts, parts.len(), 1)).into()
        }
        _ => parts.iter().sum::<c64>(),
    };
    let parts = run_tasks(operands, |items| {
        let results: Vec<c64> = with_wide!(x, W => {
            let (x, y) = (x.gather::<W>(&items)?, y.gather(&items)?);
            let of_item = |item| match reduction {
                Reduction::Norm => Ok(reference::norm(x.matrix(item)).into()),
                _ => reference::dot(x.matrix(item), y.matrix(item)).map(W::to_c64),
            };
            (0..items.len()).map(of_item).collect::<Result<_>>()?
        });
        if over == Over::EachItem {
            out.scatter(&items, None, &results);
        }
        Ok(combine(&results))
    })?;
    if over == Over::Batch {
        out.scatter(&(0..1), None, &[combine(&parts)]);
    }
    Ok(())
}
