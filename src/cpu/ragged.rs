//! Ragged batches. Items with the same shapes and strides are gathered into blocks, which then run like any others.

use std::ops::Range;

use itertools::Itertools;
use manymat_cpu::{Block, Items, Mapping, Operand, in_parallel};
use manymat_device::InstructionSet;

use super::blocks::operand;
use super::solver::Routine;
use super::{Blocking, Cost, product, solver};
use crate::plan::ragged::{Place, Problem, STATUS, Work};
use crate::problem::blas::Level3;
use crate::problem::call::Call;
use crate::problem::matrices::Matrices;
use crate::view::Axis;
use crate::{Result, c64};

/// The position of C, or of a solver's pivots, among the operands.
const THIRD: usize = 2;
const MAX_GATHERED_SIDE: usize = 8;

/// The blocks of a ragged problem, with the slowest first, so that the threads finish together.
pub(crate) struct Sorted {
    problem: Problem,
    blocks: Vec<Gathered>,
    mean_cycles: usize,
}

/// The items of one block. Each uses a list of matrices: that of the third operand, and then A and B for each product.
struct Gathered {
    blocking: Blocking,
    /// The index of each item.
    items: Vec<isize>,
    /// The rows and columns of each matrix in the list.
    axes: Vec<[Axis; 2]>,
    /// For each matrix in the list, its offset in each item.
    offsets: Vec<isize>,
}

impl Gathered {
    fn cycles(&self) -> usize {
        self.blocking.cycles.saturating_mul(self.items.len())
    }
}

/// The cost of an item with this list of matrices.
fn cost(problem: &Problem, set: InstructionSet, list: &[Place]) -> Cost {
    match problem.work {
        Work::Products(routine, ref indices) => {
            let ([m, n], k) =
                (list[0].shape(), list[1..].iter().step_by(2).map(|a| a.shape()[1]).sum());
            // Tiny matrices are better gathered into lanes than multiplied one at a time where they are.
            let is_plain =
                routine == Level3::Gemm && indices.is_none() && m.max(n) > MAX_GATHERED_SIDE;
            product::cost(set, is_plain, problem.dtype, [m, n, k])
        }
        Work::Solver(routine) => {
            solver::cost(routine, problem.dtype, list[1].shape(), list[2].shape())
        }
    }
}

impl Sorted {
    pub(crate) fn new(problem: Problem, set: InstructionSet) -> Self {
        let (products, place) =
            (problem.products(), |operand: usize, matrix| problem.operands[operand].at(matrix));
        let list = |(item, range): &(usize, Range<usize>)| {
            let factors =
                products[range.clone()].iter().flat_map(|&[a, b, _]| [place(0, a), place(1, b)]);
            [place(THIRD, *item)].into_iter().chain(factors)
        };
        let layouts =
            |item: &(usize, Range<usize>)| list(item).map(|place| (place.dims, place.strides));
        let bound = |item| products.partition_point(|product| product[THIRD] < item);
        let mut items =
            (0..problem.count()).map(|item| (item, bound(item)..bound(item + 1))).collect_vec();
        items.sort_by(|x, y| layouts(x).cmp(layouts(y)));

        let mut blocks = Vec::new();
        for class in items.chunk_by(|x, y| layouts(x).eq(layouts(y))) {
            let first = list(&class[0]).collect_vec();
            let blocking = cost(&problem, set, &first).blocking(set, problem.dtype);
            let len =
                if blocking.format.mapping == Mapping::RowPerLane { 1 } else { blocking.items };
            blocks.extend(class.chunks(len).map(|items| {
                let mut offsets = vec![0; first.len() * items.len()];
                for (lane, item) in items.iter().enumerate() {
                    let own = offsets[lane..].iter_mut().step_by(items.len());
                    own.zip(list(item)).for_each(|(offset, place)| *offset = place.offset as isize);
                }
                let axes = first.iter().map(|place| place.axes()).collect();
                Gathered {
                    blocking,
                    items: items.iter().map(|item| item.0 as isize).collect(),
                    axes,
                    offsets,
                }
            }));
        }
        blocks.sort_by_key(|block| std::cmp::Reverse(block.cycles()));
        let mean_cycles = blocks.iter().map(Gathered::cycles).fold(0, usize::saturating_add)
            / blocks.len().max(1);
        drop(products);
        Self { problem, blocks, mean_cycles }
    }

    pub(crate) fn run(&self, call: &Call<'_>, scalars: [c64; 2]) -> Result<()> {
        Ok(in_parallel(self.blocks.len(), self.mean_cycles, &|index| {
            self.run_block(&self.blocks[index], call, scalars)
        })?)
    }

    fn run_block(
        &self,
        gathered: &Gathered,
        call: &Call<'_>,
        scalars: [c64; 2],
    ) -> manymat_cpu::Result {
        let Gathered { blocking, items, axes, offsets } = gathered;
        let (count, work) = (items.len(), &self.problem.work);
        let block = Block::new(blocking.format, count, self.blocks.len());
        let listed = |index: usize| -> Operand<'_> {
            let slot = if index == 0 { THIRD } else { (index - 1) % 2 };
            let matrices =
                Matrices::of(call, slot, axes[index], self.problem.operands[slot].is_conjugated);
            // Listed matrices are always copied. That keeps the bits of an indexed sum independent of their layout.
            let (offset, items) = match &offsets[index * count..][..count] {
                &[offset] if !matches!(work, Work::Products(_, Some(_))) => {
                    (offset, Items::Strided(0))
                }
                listed => (0, Items::Listed(listed)),
            };
            operand(&Matrices { offset: 0, ..matrices }, offset, items, count)
        };
        match *work {
            Work::Products(routine, _) => {
                let factors = (0..axes.len() / 2)
                    .map(|product| [listed(2 * product + 1), listed(2 * product + 2)]);
                product::sum_of_products(&block, routine, scalars, factors, listed(0))
            }
            Work::Solver(solver) => {
                let [a, b, pivots] = Problem::roles(solver);
                let operands =
                    [a.map(|_| listed(1)), b.map(|_| listed(2)), None, pivots.map(|_| listed(0))];
                let status =
                    operand(&Matrices::scalars(call, STATUS), 0, Items::Listed(items), count);
                let routine = Routine { solver, dtype: self.problem.dtype, alpha: scalars[0] };
                routine.run_block(
                    &block,
                    operands,
                    call.operands[STATUS].is_written.then_some(status),
                )
            }
        }
    }
}
