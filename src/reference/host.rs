//! The host device: the reference over a batch, on all cores.
//!
//! Each task copies a run of items out in double precision, computes, and copies the results back. It
//! holds a buffer's lock only while copying, so operands may share a buffer. A task that is
//! [interrupted](super::interrupt) copies nothing back.

use std::ops::Range;

use faer::{MatMut, MatRef};
use manymat_device::process::with_thread_pool;
use rayon::prelude::*;

use super::interrupt::{self, interruptible};
use super::{Wide, elementwise, lapack, level3};
use crate::problem::blas::{Level3, Reduction, Update};
use crate::problem::fused::Graph;
use crate::problem::lapack::{Role, Slots, Solver};
use crate::view::{Axis, with_float, zeroed_vec};
use crate::{Any, DType, Element, Float, Over, Result, Uplo, View, c64};

/// About how many elements of an operand one task takes.
const TASK_ELEMENTS: usize = 1 << 13;

/// Views of the host device, broadcast along the same batch axes. The last is the output, if
/// there is just one.
struct Operands<'a, const N: usize> {
    views: [&'a View<'a, Any>; N],
    batch: &'a [Axis<N>],
}

/// One operand's matrices for a run of items, column-major.
struct Run<W> {
    values: Vec<W>,
    shape: [usize; 2],
}

impl<W> Run<W> {
    fn range(&self, item: usize) -> Range<usize> {
        let len = self.shape[0] * self.shape[1];
        item * len..(item + 1) * len
    }

    fn matrix(&self, item: usize) -> MatRef<'_, W> {
        MatRef::from_column_major_slice(
            &self.values[self.range(item)],
            self.shape[0],
            self.shape[1],
        )
    }

    fn matrix_mut(&mut self, item: usize) -> MatMut<'_, W> {
        let range = self.range(item);
        MatMut::from_column_major_slice_mut(&mut self.values[range], self.shape[0], self.shape[1])
    }
}

impl<const N: usize> Operands<'_, N> {
    fn tasks(&self) -> impl IndexedParallelIterator<Item = Range<usize>> {
        let largest = self.views.iter().map(|view| view.rows() * view.cols()).max().unwrap_or(0);
        let (count, items) = (Axis::count(self.batch), TASK_ELEMENTS.div_ceil(largest.max(1)));
        (0..count.div_ceil(items))
            .into_par_iter()
            .map(move |task| task * items..count.min((task + 1) * items))
    }

    fn run_tasks(&self, task: impl Fn(Range<usize>) -> Result<()> + Send + Sync) -> Result<()> {
        let task = interruptible(task);
        with_thread_pool(|| self.tasks().try_for_each(task))
    }

    /// Gives `visit` each element's place in the run, row, column and place in the buffer.
    fn for_each(
        &self,
        operand: usize,
        items: &Range<usize>,
        mut visit: impl FnMut(usize, [usize; 2], usize),
    ) {
        let view = self.views[operand];
        let [rows, cols] = view.matrix_axes();
        let mut slot = 0;
        for item in items.clone().take_while(|_| rows.len > 0) {
            let start = view.offset().wrapping_add_signed(Axis::offsets(self.batch, item)[operand]);
            for col in 0..cols.len {
                for row in 0..rows.len {
                    let within = row as isize * rows.stride() + col as isize * cols.stride();
                    visit(slot, [row, col], start.wrapping_add_signed(within));
                    slot += 1;
                }
            }
        }
    }

    fn gather_as<T: Element, W: Float>(
        &self,
        operand: usize,
        items: &Range<usize>,
        convert: impl Fn(T) -> W,
    ) -> Result<Run<W>> {
        let view = self.views[operand];
        let mut values = zeroed_vec(items.len() * (view.rows() * view.cols()))?;
        view.memory().read_on_host(|bytes| {
            let stored = bytemuck::cast_slice::<u8, T>(bytes);
            self.for_each(operand, items, |slot, _, at| values[slot] = convert(stored[at]));
        });
        Ok(Run { values, shape: view.matrix_shape() })
    }

    fn scatter_as<T: Element>(
        &self,
        operand: usize,
        items: &Range<usize>,
        triangle: Option<Uplo>,
        value: impl Fn(usize) -> T,
    ) {
        self.views[operand].memory().write_on_host(|bytes| {
            let stored = bytemuck::cast_slice_mut::<u8, T>(bytes);
            self.for_each(operand, items, |slot, [row, col], at| {
                if triangle.is_none_or(|uplo| uplo.holds(row, col)) {
                    stored[at] = value(slot);
                }
            });
        });
    }

    fn gather<W: Wide>(&self, operand: usize, items: &Range<usize>) -> Result<Run<W>> {
        let view = self.views[operand];
        let widen = |z: c64| W::from_c64(if view.is_conjugated() { z.conj() } else { z });
        if view.dtype() == DType::I32 {
            return self.gather_as(operand, items, |index: i32| widen(f64::from(index).into()));
        }
        with_float!(view.dtype(), T => self.gather_as(operand, items, |x: T| widen(x.to_c64())))
    }

    fn scatter<W: Wide>(&self, items: &Range<usize>, triangle: Option<Uplo>, values: &[W]) {
        self.scatter_to(N - 1, items, triangle, values);
    }

    fn scatter_to<W: Wide>(
        &self,
        operand: usize,
        items: &Range<usize>,
        triangle: Option<Uplo>,
        values: &[W],
    ) {
        let value = |slot: usize| values[slot].to_c64();
        match self.views[operand].dtype() {
            DType::I32 => self.scatter_as(operand, items, triangle, |slot| value(slot).re as i32),
            dtype => with_float!(dtype, T => {
                self.scatter_as(operand, items, triangle, |slot| T::from_c64(value(slot)));
            }),
        }
    }
}

/// Calls `$function::<c64>` if `$view` is complex, and otherwise `$function::<f64>`.
macro_rules! widely {
    ($view:expr, $function:ident($($argument:expr),*)) => {
        if $view.dtype().is_complex() { $function::<c64>($($argument),*) } else { $function::<f64>($($argument),*) }
    };
}

pub(crate) fn level3(
    routine: Level3,
    scalars: [c64; 2],
    views: [&View<'_, Any>; 3],
    batch: &[Axis<3>],
) -> Result<()> {
    fn run<W: Wide>(
        routine: Level3,
        [alpha, beta]: [c64; 2],
        operands: Operands<'_, 3>,
    ) -> Result<()> {
        operands.run_tasks(|items| {
            let (a, b) = (operands.gather::<W>(0, &items)?, operands.gather(1, &items)?);
            let mut c = operands.gather(2, &items)?;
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
            operands.scatter(&items, routine.written_triangle(), &c.values);
            Ok(())
        })
    }
    widely!(views[2], run(routine, scalars, Operands { views, batch }))
}

/// One C gets β·C and the product of each A and B of `factors`, and is rounded once.
pub(crate) fn sum_of_products<'a>(
    routine: Level3,
    [alpha, mut beta]: [c64; 2],
    factors: impl Iterator<Item = Result<[View<'a, Any>; 2]>>,
    c: &View<'_, Any>,
) -> Result<()> {
    let read = |view| Operands { views: [view], batch: &[] }.gather::<c64>(0, &(0..1));
    let (mut sum, mut is_scaled) = (read(c)?, false);
    for factors in factors {
        let factors = factors?;
        let both = Operands { views: factors.each_ref(), batch: &[] };
        let (a, b) = (both.gather(0, &(0..1))?, both.gather(1, &(0..1))?);
        level3::apply(routine, alpha, a.matrix(0), b.matrix(0), beta, sum.matrix_mut(0))?;
        (beta, is_scaled) = (c64::ONE, true);
    }
    if !is_scaled {
        sum.values.iter_mut().for_each(|value| *value = super::scaled(beta, *value));
    }
    Operands { views: [c], batch: &[] }.scatter(&(0..1), routine.written_triangle(), &sum.values);
    Ok(())
}

/// Any view stands for an operand without a role. The `status` has an element for each item, from some
/// index on.
pub(crate) fn solve(
    (solver, roles): (Solver, &Slots<Role>),
    alpha: c64,
    views: [&View<'_, Any>; 4],
    batch: &[Axis<4>],
    status: Option<(&manymat_device::Buffer, usize)>,
) -> Result<()> {
    let operands = Operands { views, batch };
    operands.run_tasks(|items| {
        let gather = |slot: usize| match roles[slot] {
            Some(_) => operands.gather::<c64>(slot, &items),
            None => Ok(Run { values: Vec::new(), shape: [0; 2] }),
        };
        let mut runs = [gather(0)?, gather(1)?, gather(2)?, gather(3)?];
        let solve = |item| {
            lapack::apply(
                solver,
                views[0].dtype(),
                alpha,
                runs.each_mut().map(|run| run.matrix_mut(item)),
            )
        };
        let infos: Vec<i32> = (0..items.len()).map(solve).collect();
        interrupt::check()?;
        for slot in (0..4).filter(|&slot| roles[slot].is_some_and(|role| role.is_written)) {
            let triangle = solver.written_triangle().filter(|_| slot == 0);
            operands.scatter_to(slot, &items, triangle, &runs[slot].values);
        }
        if let Some((status, first)) = status {
            status.write_on_host(|bytes| {
                bytemuck::cast_slice_mut(bytes)[first..][items].copy_from_slice(&infos)
            });
        }
        Ok(())
    })
}

/// `views` are the graph's operands, with their strides from item to item.
pub(crate) fn fused(
    graph: &Graph,
    (views, item_strides): (&[View<'_, Any>], &[isize]),
    scalars: &[c64],
    count: usize,
    status: &manymat_device::Buffer,
) -> Result<()> {
    let batches: Vec<_> = item_strides.iter().map(|&stride| [Axis::new(count, stride)]).collect();
    let operands: Vec<_> =
        views.iter().zip(&batches).map(|(view, batch)| Operands { views: [view], batch }).collect();
    let Some(largest) = operands.iter().max_by_key(|it| it.views[0].rows() * it.views[0].cols())
    else {
        return Ok(());
    };
    largest.run_tasks(|items| {
        let mut runs =
            operands.iter().map(|it| it.gather(0, &items)).collect::<Result<Vec<_>>>()?;
        let mut infos = Vec::new();
        for item in 0..items.len() {
            let given: Vec<_> = runs.iter().map(|run| run.matrix(item)).collect();
            let values = super::fused::evaluate(graph, &given, scalars);
            interrupt::check()?;
            graph
                .results()
                .for_each(|(slot, node)| runs[slot].matrix_mut(item).copy_from(&values[node]));
            infos.push(values[graph.status][(0, 0)].re as i32);
        }
        graph
            .results()
            .for_each(|(slot, _)| operands[slot].scatter(&items, None, &runs[slot].values));
        status
            .write_on_host(|bytes| bytemuck::cast_slice_mut(bytes)[items].copy_from_slice(&infos));
        Ok(())
    })
}

pub(crate) fn update(
    update: Update,
    scalars: [c64; 2],
    views: [&View<'_, Any>; 2],
    batch: &[Axis<2>],
) -> Result<()> {
    fn run<W: Wide>(update: Update, scalars: [c64; 2], operands: Operands<'_, 2>) -> Result<()> {
        let [alpha, beta] = scalars.map(W::from_c64);
        operands.run_tasks(|items| {
            let (x, mut y) = (operands.gather::<W>(0, &items)?, operands.gather::<W>(1, &items)?);
            match update {
                Update::Fill => y.values.fill(alpha),
                Update::Shift => y.values.iter_mut().for_each(|y| *y = alpha + *y),
                Update::Copy => y = x,
                Update::Axpby => (0..items.len()).try_for_each(|item| {
                    elementwise::axpby(alpha, x.matrix(item), beta, y.matrix_mut(item))
                })?,
            }
            operands.scatter(&items, None, &y.values);
            Ok(())
        })
    }
    let (operands, [x, y]) = (Operands { views, batch }, views);
    if update == Update::Copy && x.dtype() == y.dtype() && !x.is_conjugated() {
        // Widening would change the bits of a signalling NaN.
        return operands.run_tasks(|items| {
            with_float!(x.dtype(), T => {
                let run = operands.gather_as(0, &items, |x: T| x)?;
                operands.scatter_as(1, &items, None, |slot| run.values[slot]);
            });
            Ok(())
        });
    }
    widely!(y, run(update, scalars, operands))
}

/// Over the batch, the output's strides in `batch` are zero.
pub(crate) fn reduce(
    reduction: Reduction,
    over: Over,
    views: [&View<'_, Any>; 3],
    batch: &[Axis<3>],
) -> Result<()> {
    fn run<W: Wide>(reduction: Reduction, over: Over, operands: Operands<'_, 3>) -> Result<()> {
        let norm = |matrix: MatRef<'_, W>| W::from_c64(elementwise::norm(matrix).into());
        let combine = |parts: &[W]| match reduction {
            Reduction::Norm => norm(MatRef::from_column_major_slice(parts, parts.len(), 1)),
            _ => W::from_c64(parts.iter().map(|part| part.to_c64()).sum()),
        };
        let of_task = |items: Range<usize>| {
            let (x, y) = (operands.gather::<W>(0, &items)?, operands.gather(1, &items)?);
            let of_item = |item| match reduction {
                Reduction::Norm => Ok(norm(x.matrix(item))),
                _ => elementwise::dot(x.matrix(item), y.matrix(item)),
            };
            let results = (0..items.len()).map(of_item).collect::<Result<Vec<_>>>()?;
            if over == Over::EachItem {
                operands.scatter(&items, None, &results);
            }
            Ok(combine(&results))
        };
        let of_task = interruptible(of_task);
        let parts = with_thread_pool(|| operands.tasks().map(of_task).collect::<Result<Vec<_>>>())?;
        if over == Over::Batch {
            Operands { views: [operands.views[2]], batch: &[] }.scatter(
                &(0..1),
                None,
                &[combine(&parts)],
            );
        }
        Ok(())
    }
    widely!(views[0], run(reduction, over, Operands { views, batch }))
}
