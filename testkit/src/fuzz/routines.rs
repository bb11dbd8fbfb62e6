//! Rounds of the products and the housekeeping routines.

use manymat::{DType, Path, Precision, Result, c64};

use super::Generator;
use crate::table::{SCALARS, SUBGROUP_POLICIES, aligned_storage, options, pick, types};
use crate::{AnyCase, Case, Contents, Job, Route, Routine, random};

/// The approximate cost of checking one item, in multiply-adds.
fn terms(case: &Case) -> usize {
    let [m, n, k] = case.product_sizes();
    4 * (m * n + (m + n) * k) + m * n * k / 4
}

impl Generator<'_> {
    pub(super) fn routine(&mut self, routine: Routine) -> Result<Job> {
        let types = pick(&mut self.rng, &types(self.queue.device()));
        let is_product = Routine::PRODUCTS.contains(&routine);
        if !is_product || self.one_in(4) {
            let route = if is_product && self.rng.bool() { Route::GENERIC } else { Route::OneLine };
            let count = self.cases(0);
            let case = |_| {
                let problem = self.problem(routine, types, 24);
                self.with_data(problem)
            };
            return Ok(Job::new(route, (0..count).map(case), AnyCase::Routine));
        }

        let max = pick(&mut self.rng, &[33, 70, 140, 270]);
        let mut problem = self.problem(routine, types, max);
        if self.one_in(4) {
            problem.sizes = problem.sizes.map(|len| len.next_multiple_of(8));
            problem.storages = [(); 3].map(|()| aligned_storage(&mut self.rng));
        } else if !routine.has_side() && self.one_in(12) {
            problem.sizes[2] = self.rng.usize(300..3000);
        }
        problem.batch = self.batch(terms(&problem));
        problem.planned_for = Some(pick(&mut self.rng, &[0, 0, 2]));
        let route = self.route_for(&problem)?;
        let count = self.cases(terms(&problem) * problem.count());
        let case = |_| {
            let batch = self.recounted(&problem.batch, &problem.storages, terms(&problem));
            self.with_data(Case { batch, ..problem.clone() })
        };
        Ok(Job::new(route, (0..count).map(case), AnyCase::Routine))
    }

    fn problem(&mut self, routine: Routine, [input, output]: [DType; 2], max: usize) -> Case {
        let (side, uplo, diag) = pick(&mut self.rng, &options(routine));
        let mut case = Case {
            output,
            side,
            uplo,
            diag,
            storages: [(); 3].map(|()| self.storage()),
            precision: if self.one_in(8) { Precision::Tf32 } else { Precision::Full },
            ..Case::new(routine, input, [(); 3].map(|()| self.len(max)), 0)
        };
        // A structured A has NaN outside its triangle, and a zero stride would alias that with stored elements.
        for operand in usize::from(routine.has_side())..2 {
            case.storages[operand].repeated = if self.one_in(8) { self.rng.u8(..8) } else { 0 };
        }
        case.batch =
            if self.one_in(8) { vec![self.rng.usize(..2)] } else { self.batch(terms(&case)) };
        case
    }

    fn route_for(&mut self, problem: &Case) -> Result<Route> {
        let queue = &self.queue.with_precision(problem.precision);
        let listed = problem.describe(queue)?.map(|it| it.list(queue, None)).transpose()?;
        let widths = &queue.device().info().limits.subgroup_widths;
        let policy = self.rng.choice(SUBGROUP_POLICIES).filter(|(width, _)| widths.contains(width));
        Ok(match (self.route(&listed.unwrap_or_default()), policy) {
            (Route::Planned { path: path @ Some(Path::Subgroup), .. }, Some((_, policy))) => {
                Route::Planned { policy, path, index: 0 }
            }
            (route, _) => route,
        })
    }

    pub(super) fn with_data(&mut self, problem: Case) -> Case {
        let any: [c64; 2] = [(); 2].map(|()| 2.0 * random(&mut self.rng));
        let [alpha, beta] = if self.rng.bool() { any } else { pick(&mut self.rng, &SCALARS) };
        let contents = pick(&mut self.rng, &Contents::FUZZED);
        Case { alpha, beta, contents, seed: self.rng.u64(..), ..problem }
    }
}
