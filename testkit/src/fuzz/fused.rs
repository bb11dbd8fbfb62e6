//! Rounds of fused programs.

use manymat::Result;

use super::Generator;
use crate::fused::{Case, Step};
use crate::solvers::table::types;
use crate::table::{Depth, pick};
use crate::{AnyCase, Job, Route};

/// The cases of a round differ only in their number of items, so a few are enough.
const MAX_CASES: usize = 4;

impl Generator<'_> {
    pub(super) fn fused(&mut self) -> Result<Job> {
        let dtype = pick(&mut self.rng, &types(self.queue.device(), 0, Depth::Full));
        // The error bound grows with each step, and faster for larger matrices.
        let (max_side, max_steps) =
            pick(&mut self.rng, &[(4, 8), (9, 6), (9, 6), (17, 3), (40, 2)]);
        let sides = [(); 3].map(|()| self.len(max_side).clamp(1, max_side));
        let terms = 4 * sides.into_iter().fold(1, usize::max).pow(2);
        let steps = self.rng.usize(1..=max_steps);
        let program = Case {
            dtype,
            steps: (0..steps).map(|_| pick(&mut self.rng, &Step::ALL)).collect(),
            sides,
            seed: self.rng.u64(..),
            count: self.count(terms),
            storages: (0..self.rng.usize(1..=4)).map(|_| self.storage()).collect(),
            tolerance: None,
        };
        let route =
            if self.one_in(8) { Route::OneLine } else { self.route(&program.list(self.queue)?) };
        let count = self.cases(0).min(MAX_CASES);
        let case = |_| {
            let count = self.recounted(&[program.count], &program.storages, terms)[0];
            Case { count, ..program.clone() }
        };
        Ok(Job::new(route, (0..count).map(case), AnyCase::Fused))
    }
}
