//! Rounds of ragged batches.

use manymat::{DType, DeviceKind};

use super::Generator;
use crate::ragged::{BY_SIZE_CLASS, Case, Layout, Products, Routine, Solves, Work};
use crate::solvers::table::{types, with_options};
use crate::table::{Depth, options, pick};
use crate::{AnyCase, Job, Route, solvers};

const MAX_ITEMS: usize = 24;

impl Generator<'_> {
    pub(super) fn ragged(&mut self, routine: Routine) -> Job {
        let device = self.queue.device();
        let dtype = pick(&mut self.rng, &types(device, 0, Depth::Full));
        let route = match device.info().kind {
            DeviceKind::Gpu if !self.one_in(4) => BY_SIZE_CLASS,
            _ => pick(&mut self.rng, &[Route::GENERIC, Route::OneLine]),
        };
        // A round has only a few different sides, since each class of sizes is another kernel.
        let max_side = pick(&mut self.rng, &[16, 33, 70]);
        let sides = [(); 4].map(|()| self.len(max_side));
        let count = self.cases(MAX_ITEMS * (sides.into_iter().fold(0, usize::max).pow(3) + 4000));
        let case = |_| Case {
            work: match routine {
                Routine::Product(routine) => self.ragged_products(routine, dtype, &sides),
                Routine::GemmIndexed => self.indexed_products(dtype, &sides),
                Routine::Solver(solver) => self.ragged_solves(solver, dtype, &sides),
            },
            layout: Layout::random(&mut self.rng),
            tolerance: None,
        };
        Job::new(route, (0..count).map(case), AnyCase::Ragged)
    }

    /// The sizes of each item of a batch.
    fn items<const N: usize>(&mut self, sides: &[usize]) -> Vec<[usize; N]> {
        let count = self.rng.usize(1..=MAX_ITEMS);
        (0..count).map(|_| [(); N].map(|()| pick(&mut self.rng, sides))).collect()
    }

    fn ragged_products(&mut self, routine: crate::Routine, dtype: DType, sides: &[usize]) -> Work {
        let (side, uplo, diag) = pick(&mut self.rng, &options(routine));
        let call = crate::Case { side, uplo, diag, ..crate::Case::new(routine, dtype, [0; 3], 1) };
        let shared = [(); 2].map(|()| self.one_in(6));
        Work::Products(Products::new(self.with_data(call), &self.items(sides), shared))
    }

    fn indexed_products(&mut self, dtype: DType, sides: &[usize]) -> Work {
        let call = self.with_data(crate::Case::new(crate::Routine::Gemm, dtype, [0; 3], 1));
        let count = self.rng.usize(1..=6);
        let result = |_| {
            let max_terms = if self.one_in(12) { 150 } else { 4 };
            ([(); 2].map(|()| self.rng.usize(..sides.len())), self.rng.usize(..=max_terms))
        };
        let results = Vec::from_iter((0..count).map(result));
        Work::Products(Products::indexed(call, sides, &results, &mut self.rng))
    }

    fn ragged_solves(&mut self, solver: solvers::Solver, dtype: DType, sides: &[usize]) -> Work {
        let mut calls = with_options(&solvers::Case::new(solver, dtype, [0; 3], 1));
        let call = calls.swap_remove(self.rng.usize(..calls.len()));
        let (call, sizes) = (self.with_matrices(call), self.items(sides));
        Work::Solves(Solves { call, sizes, shares_a: self.one_in(6) })
    }
}
