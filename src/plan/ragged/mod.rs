//! Planning routines on matrices of any sizes. The host sorts the work into classes of size once, and leaves each
//! class on the device as a table of jobs.

mod passes;
mod problem;
mod product;
mod solve;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub(crate) use problem::{Matrices, Place, Problem, Shared, Work};

use super::lifecycle::{Candidate, Candidates, Family, PlanCache};
use super::schedule::{Schedule, Word};
use super::{Hardware, Implementation, Path, Policy, Request};
use crate::problem::call::Chunk;
use crate::problem::lapack::Slots;
use crate::{DType, DeviceKind, Result, cpu};

/// The position of the status among the operands of a solver's call, after A, B and the pivots.
const STATUS: usize = 3;

impl Family for Problem {
    fn dtype(&self) -> DType {
        self.dtype
    }

    fn check(&self, _: &Hardware, _: Request) -> Result<()> {
        self.check_items()
    }

    fn candidates<'a>(
        &'a self,
        hardware: &'a Hardware,
        request: Request,
    ) -> Result<Candidates<'a>> {
        let candidate = move |is_generic: bool| {
            let implementation = match is_generic {
                true => Implementation::new(
                    Path::Generic,
                    "matrices of all sizes stay in global memory",
                ),
                false => Implementation::new(Path::Packed, "a kernel for each class of sizes"),
            };
            Candidate::new(implementation, move |schedule| {
                match self.work {
                    Work::Products(routine, _) => {
                        product::lower(self, routine, is_generic, hardware, schedule)
                    }
                    Work::Solver(solver) => solve::lower(self, solver, is_generic, schedule),
                }
                Ok(())
            })
        };
        // A CPU gains nothing from staging matrices in local memory.
        let stages = request.policy != Policy::Generic && hardware.kind != DeviceKind::Cpu;
        Ok(Box::new(stages.then_some(false).into_iter().chain([true]).map(candidate)))
    }

    fn lower_for_host(&self, schedule: &mut Schedule) {
        let problem = self.clone();
        schedule.on_host(move |chunk| problem.run_on_host(chunk));
    }

    fn own_cache(&self) -> Option<Arc<PlanCache>> {
        // Once the output's shapes are gone, no call can have this problem, so nothing should keep its plan.
        Some(self.plans.value.upgrade().unwrap_or_else(|| PlanCache::new(1).into()))
    }
}

impl Problem {
    fn run_on_host(&self, chunk: &Chunk<'_>) -> Result<()> {
        let (call, alpha) = (&chunk.call, Word::ALPHA.value(chunk));
        let matrix = |operand: usize, item: usize| {
            let (matrices, place) = (&self.operands[operand], self.operands[operand].at(item));
            let mut matrix = cpu::Matrices::of(call, operand, place.axes(), matrices.is_conjugated);
            matrix.offset = place.offset as usize;
            matrix
        };
        match self.work {
            Work::Products(routine, _) => {
                let (products, scalars) = (self.products(), [alpha, Word::BETA.value(chunk)]);
                cpu::for_each_item(self.count(), |item| {
                    let [first, end] =
                        [item, item + 1].map(|bound| products.partition_point(|it| it[2] < bound));
                    let factors =
                        products[first..end].iter().map(|&[a, b, _]| [matrix(0, a), matrix(1, b)]);
                    cpu::sum_of_products(routine, scalars, factors, &matrix(2, item))
                })
            }
            Work::Solver(solver) => cpu::for_each_item(self.count(), |item| {
                let [a, b, pivots] = Self::roles(solver).map(|role| role.is_some());
                let operands: Slots<_> = [
                    a.then(|| matrix(0, item)),
                    b.then(|| matrix(1, item)),
                    None,
                    pivots.then(|| matrix(2, item)),
                ];
                let mut status = cpu::Matrices::scalars(call, STATUS);
                status.offset = item;
                cpu::solve(
                    (solver, self.dtype),
                    alpha,
                    &operands,
                    call.operands[STATUS].is_written.then_some(&status),
                )
            }),
        }
    }
}
