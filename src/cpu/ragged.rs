//! Ragged batches. Items with the same shapes and strides are gathered into blocks, which then run like any others.

use std::ops::Range;

use itertools::Itertools;
use manymat_cpu::{Block, Items, Mapping, Operand, in_parallel};
use manymat_device::InstructionSet;

use super::blocks::operand;
use super::solver::Routine;
use super::{Blocking, product, solver};
use crate::plan::ragged::{Problem, STATUS, Work};
use crate::problem::blas::Level3;
use crate::problem::call::Call;
use crate::problem::matrices::Matrices;
use crate::{Result, c64};

/// The blocks of a ragged problem.
pub(crate) struct Sorted {
    problem: Problem,
    /// The A, B and C of each product, sorted by C. A solver has one entry for each item.
    products: Vec<[usize; 3]>,
    /// Each output matrix with its range of `products`. Those of the same layout are adjacent.
    outputs: Vec<(usize, Range<usize>)>,
    /// Ranges of `outputs`, with the slowest first, so that the threads finish together.
    blocks: Vec<(Blocking, Range<usize>)>,
    mean_cycles: usize,
}

impl Sorted {
    pub(crate) fn new(problem: Problem, set: InstructionSet) -> Self {
        let products = problem.products().into_owned();
        let bound = |output| products.partition_point(|product| product[2] < output);
        let mut outputs =
            (0..problem.count()).map(|it| (it, bound(it)..bound(it + 1))).collect_vec();
        let place = |operand: usize, matrix| problem.operands[operand].at(matrix);
        let layouts = |(output, range): &(usize, Range<usize>)| {
            let factors =
                products[range.clone()].iter().flat_map(|&[a, b, _]| [place(0, a), place(1, b)]);
            [place(2, *output)].into_iter().chain(factors).map(|place| (place.dims, place.strides))
        };
        outputs.sort_by(|x, y| layouts(x).cmp(layouts(y)));

        let (mut blocks, mut start) = (Vec::new(), 0);
        for class in outputs.chunk_by(|x, y| layouts(x).eq(layouts(y))) {
            let (output, range) = class[0].clone();
            let cost = match problem.work {
                Work::Products(routine, _) => {
                    let ([m, n], depths) = (place(2, output).shape(), products[range].iter());
                    let k = depths.map(|product| place(0, product[0]).shape()[1]).sum();
                    product::cost(routine == Level3::Gemm, problem.dtype, [m, n, k])
                }
                Work::Solver(routine) => solver::cost(
                    routine,
                    problem.dtype,
                    place(0, output).shape(),
                    place(1, output).shape(),
                ),
            };
            let blocking = cost.blocking(set, problem.dtype);
            // Only a block of one item can use matrices at listed offsets where they are.
            let len = if cost.mapping == Mapping::RowPerLane { 1 } else { blocking.items };
            let end = start + class.len();
            blocks.extend(
                (start..end).step_by(len).map(|first| (blocking, first..end.min(first + len))),
            );
            start = end;
        }
        let cycles = |(blocking, range): &(Blocking, Range<usize>)| {
            blocking.cycles.saturating_mul(range.len())
        };
        blocks.sort_by_key(|block| std::cmp::Reverse(cycles(block)));
        let mean_cycles =
            blocks.iter().map(cycles).fold(0, usize::saturating_add) / blocks.len().max(1);
        Self { problem, products, outputs, blocks, mean_cycles }
    }

    pub(crate) fn run(&self, call: &Call<'_>, scalars: [c64; 2]) -> Result<()> {
        Ok(in_parallel(self.blocks.len(), self.mean_cycles, &|index| {
            let (blocking, range) = &self.blocks[index];
            let block = Block::new(blocking.format, range.len(), self.blocks.len());
            self.run_block(&block, &self.outputs[range.clone()], call, scalars)
        })?)
    }

    fn run_block(
        &self,
        block: &Block,
        outputs: &[(usize, Range<usize>)],
        call: &Call<'_>,
        scalars: [c64; 2],
    ) -> manymat_cpu::Result {
        // The lists of matrices are that of the third operand, and then those of A and B for each product.
        let (count, lists) = (outputs.len(), 1 + 2 * outputs[0].1.len());
        let matrix = |list: usize, (output, products): &(usize, Range<usize>)| match list
            .checked_sub(1)
        {
            None => (2, *output),
            Some(factor) => (factor % 2, self.products[products.start + factor / 2][factor % 2]),
        };
        let place = |(slot, matrix): (usize, usize)| self.problem.operands[slot].at(matrix);
        let offsets = (0..lists)
            .cartesian_product(outputs)
            .map(|(list, it)| place(matrix(list, it)).offset as isize);
        let offsets = offsets.collect_vec();
        let listed = |list: usize| -> Operand<'_> {
            let first @ (slot, _) = matrix(list, &outputs[0]);
            let matrices = Matrices::of(
                call,
                slot,
                place(first).axes(),
                self.problem.operands[slot].is_conjugated,
            );
            operand(
                &Matrices { offset: 0, ..matrices },
                0,
                Items::Listed(&offsets[list * count..][..count]),
                count,
            )
        };
        match self.problem.work {
            Work::Products(routine, _) => {
                let factors = (1..lists)
                    .step_by(2)
                    .map(|list| [listed(list), listed(list + 1)])
                    .collect_vec();
                product::sum_of_products(block, routine, scalars, &factors, listed(0))
            }
            Work::Solver(solver) => {
                let [a, b, pivots] = Problem::roles(solver);
                let operands =
                    [a.map(|_| listed(1)), b.map(|_| listed(2)), None, pivots.map(|_| listed(0))];
                let items = outputs.iter().map(|output| output.0 as isize).collect_vec();
                let status =
                    operand(&Matrices::scalars(call, STATUS), 0, Items::Listed(&items), count);
                let routine = Routine { solver, dtype: self.problem.dtype, alpha: scalars[0] };
                routine.run_block(
                    block,
                    operands,
                    call.operands[STATUS].is_written.then_some(status),
                )
            }
        }
    }
}
