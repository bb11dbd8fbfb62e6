//! Rounds of trsm and `lapack`.

use manymat::{DType, Result};

use super::Generator;
use crate::solvers::table::{ALPHAS, any_bands, types, with_options};
use crate::solvers::{Case, Solver};
use crate::table::{Depth, pick};
use crate::{AnyCase, Job, Route};

/// The approximate cost of generating and checking one item, in multiply-adds.
fn terms(case: &Case) -> usize {
    let longest = case.sizes.into_iter().max().unwrap_or(0);
    2 * longest.pow(3) + 40 * longest.pow(2) + 1000
}

impl Generator<'_> {
    pub(super) fn solver(&mut self, solver: Solver) -> Result<Job> {
        let dtype = pick(&mut self.rng, &types(self.queue.device(), 0, Depth::Full));
        if !solver.is_formula() && self.one_in(4) {
            let (route, count) =
                (pick(&mut self.rng, &[Route::GENERIC, Route::OneLine]), self.cases(0));
            let case = |_| {
                let problem = self.system(solver, dtype, 16);
                self.with_matrices(problem)
            };
            return Ok(Job::new(route, (0..count).map(case), AnyCase::Solver));
        }

        let max = pick(&mut self.rng, &[16, 33, 33, 70, 140]);
        let problem = self.system(solver, dtype, max);
        let route = self.route(&problem.list(self.queue, None, &problem.allocate(self.queue)?)?);
        let count = self.cases(terms(&problem) * problem.count());
        let case = |_| {
            let batch = self.recounted(&problem.batch, &problem.storages, terms(&problem));
            self.with_matrices(Case { batch, ..problem.clone() })
        };
        Ok(Job::new(route, (0..count).map(case), AnyCase::Solver))
    }

    fn system(&mut self, solver: Solver, dtype: DType, max: usize) -> Case {
        let [m, n, sides] = [(); 3].map(|()| self.len(max));
        let sizes = [m, pick(&mut self.rng, &[m, n]), pick(&mut self.rng, &[1, sides])];
        let mut options = with_options(&Case::new(solver, dtype, sizes, 0));
        let case = options.swap_remove(self.rng.usize(..options.len()));
        let bands = any_bands(&mut self.rng);
        Case {
            bands,
            storages: [(); 4].map(|()| self.storage()),
            batch: self.batch(terms(&case)),
            ..case
        }
    }

    /// A short batch would only get the first few kinds of matrix, so the list starts at a random kind.
    pub(super) fn with_matrices(&mut self, problem: Case) -> Case {
        let kinds = problem.solver.kinds();
        let kinds = &kinds[self.rng.usize(..kinds.len())..];
        Case { kinds, alpha: pick(&mut self.rng, &ALPHAS), seed: self.rng.u64(..), ..problem }
    }
}
