//! The host device's back end, which runs the [reference](mod@crate::reference) over a batch on all cores.
//!
//! Each task copies a range of items out in double precision, computes, and copies the results back. A task that is
//! [interrupted](crate::reference::interrupt) copies nothing back.

mod matrices;

use std::ops::Range;

use faer::MatRef;
use manymat_device::process::with_thread_pool;
use matrices::Copied;
pub(crate) use matrices::Matrices;
use rayon::prelude::*;

use crate::problem::blas::{Level3, Reduction, Update};
use crate::problem::fused::Graph;
use crate::problem::lapack::{Slots, Solver};
use crate::reference::interrupt::{self, interruptible};
use crate::reference::{self, Wide, lapack, level3, scaled};
use crate::view::with_float;
use crate::{DType, Over, Result, c64};

/// About how many elements of an operand one task takes.
const TASK_ELEMENTS: usize = 1 << 13;

/// Divides the items of `operands` into ranges, and collects the result of `task` for each.
fn run_tasks<'a, R: Send>(
    operands: impl IntoIterator<Item = &'a Matrices<'a>>,
    task: impl Fn(Range<usize>) -> Result<R> + Send + Sync,
) -> Result<Vec<R>> {
    let largest = operands.into_iter().max_by_key(|operand| operand.len());
    let (count, len) = largest.map_or((0, 0), |operand| (operand.count(), operand.len()));
    let (items, task) = (TASK_ELEMENTS.div_ceil(len.max(1)), interruptible(task));
    let ranges =
        (0..count).into_par_iter().step_by(items).map(|first| first..count.min(first + items));
    with_thread_pool(|| ranges.map(task).collect())
}

/// Runs `work` for each of `count` items of differing sizes.
pub(crate) fn for_each_item(
    count: usize,
    work: impl Fn(usize) -> Result<()> + Send + Sync,
) -> Result<()> {
    let work = interruptible(work);
    with_thread_pool(|| (0..count).into_par_iter().try_for_each(work))
}

/// Calls `$function::<c64>` if `$operand` is complex, and otherwise `$function::<f64>`.
macro_rules! in_double_precision {
    ($operand:expr, $function:ident($($argument:expr),*)) => {
        if $operand.dtype.is_complex() { $function::<c64>($($argument),*) } else { $function::<f64>($($argument),*) }
    };
}

/// A level-3 routine on A, B and C.
pub(crate) fn product(
    routine: Level3,
    scalars: [c64; 2],
    operands: &[Matrices<'_>; 3],
) -> Result<()> {
    fn run<W: Wide>(
        routine: Level3,
        [alpha, beta]: [c64; 2],
        operands: &[Matrices<'_>; 3],
    ) -> Result<()> {
        let task = |items: Range<usize>| {
            let [a, b, c] = operands.each_ref().map(|operand| operand.gather::<W>(&items));
            let (a, b, mut c) = (a?, b?, c?);
            for item in 0..items.len() {
                level3::apply(
                    routine,
                    alpha,
                    a.matrix(item),
                    b.matrix(item),
                    beta,
                    c.matrix_mut(item),
                )?;
            }
            operands[2].scatter(&items, routine.written_triangle(), &c.values);
            Ok(())
        };
        run_tasks(operands, task).map(drop)
    }
    in_double_precision!(operands[2], run(routine, scalars, operands))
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
        interrupt::check()?;
        for (slot, operand) in operands.iter().enumerate().filter(|&(slot, _)| is_written[slot]) {
            let triangle = solver.written_triangle().filter(|_| slot == 0);
            operand
                .iter()
                .for_each(|operand| operand.scatter(&items, triangle, &copies[slot].values));
        }
        status.iter().for_each(|status| status.scatter_as(&items, None, |item| infos[item]));
        Ok(())
    };
    run_tasks(operands.iter().flatten(), task).map(drop)
}

/// A fused program on its `operands`, in the graph's order.
pub(crate) fn fused(
    graph: &Graph,
    scalars: &[c64],
    operands: &[Matrices<'_>],
    status: &Matrices<'_>,
) -> Result<()> {
    let task = |items: Range<usize>| {
        let mut copies = operands.iter().map(|it| it.gather(&items)).collect::<Result<Vec<_>>>()?;
        let mut infos = Vec::new();
        for item in 0..items.len() {
            let given: Vec<_> = copies.iter().map(|copy| copy.matrix(item)).collect();
            let values = reference::fused::evaluate(graph, &given, scalars);
            interrupt::check()?;
            graph
                .results()
                .for_each(|(slot, node)| copies[slot].matrix_mut(item).copy_from(&values[node]));
            infos.push(values[graph.status][(0, 0)]);
        }
        graph
            .results()
            .for_each(|(slot, _)| operands[slot].scatter(&items, None, &copies[slot].values));
        status.scatter(&items, None, &infos);
        Ok(())
    };
    run_tasks(operands, task).map(drop)
}

/// An elementwise update of Y from X.
pub(crate) fn update(
    update: Update,
    scalars: [c64; 2],
    operands: &[Matrices<'_>; 2],
) -> Result<()> {
    fn run<W: Wide>(update: Update, scalars: [c64; 2], operands: &[Matrices<'_>; 2]) -> Result<()> {
        let [alpha, beta] = scalars.map(W::from_c64);
        let task = |items: Range<usize>| {
            let (x, mut y) = (operands[0].gather::<W>(&items)?, operands[1].gather::<W>(&items)?);
            match update {
                Update::Fill => y.values.fill(alpha),
                Update::Shift => y.values.iter_mut().for_each(|y| *y = alpha + *y),
                Update::Copy => y = x,
                Update::Axpby => (0..items.len()).try_for_each(|item| {
                    reference::axpby(alpha, x.matrix(item), beta, y.matrix_mut(item))
                })?,
            }
            operands[1].scatter(&items, None, &y.values);
            Ok(())
        };
        run_tasks(operands, task).map(drop)
    }
    let [x, y] = operands;
    if update == Update::Copy && x.dtype == y.dtype && !x.conjugate {
        // Converting to double precision would change the bits of a signalling NaN.
        let task = |items: Range<usize>| {
            with_float!(x.dtype, T => {
                let copy = x.gather_as(&items, |x: T| x)?;
                y.scatter_as(&items, None, |copied| copy.values[copied]);
            });
            Ok(())
        };
        return run_tasks(operands, task).map(drop);
    }
    in_double_precision!(y, run(update, scalars, operands))
}

/// A reduction of X and Y into the third operand. Over the whole batch, that one's batch strides are zero.
pub(crate) fn reduce(reduction: Reduction, over: Over, operands: &[Matrices<'_>; 3]) -> Result<()> {
    fn run<W: Wide>(
        reduction: Reduction,
        over: Over,
        operands @ [x, y, out]: &[Matrices<'_>; 3],
    ) -> Result<()> {
        let norm = |matrix: MatRef<'_, W>| W::from_c64(reference::norm(matrix).into());
        let combine = |parts: &[W]| match reduction {
            Reduction::Norm => norm(MatRef::from_column_major_slice(parts, parts.len(), 1)),
            _ => W::from_c64(parts.iter().map(|part| part.to_c64()).sum()),
        };
        let parts = run_tasks(operands, |items| {
            let (x, y) = (x.gather::<W>(&items)?, y.gather(&items)?);
            let of_item = |item| match reduction {
                Reduction::Norm => Ok(norm(x.matrix(item))),
                _ => reference::dot(x.matrix(item), y.matrix(item)),
            };
            let results = (0..items.len()).map(of_item).collect::<Result<Vec<_>>>()?;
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
    in_double_precision!(operands[0], run(reduction, over, operands))
}
