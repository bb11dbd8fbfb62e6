//! Planning for ragged batches. The host sorts the work into size classes once, and the schedule keeps a table of jobs
//! on the device for each class.

mod passes;
mod problem;
mod product;
mod solve;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use manymat_device::InstructionSet;
pub(crate) use problem::{ById, Matrices, Place, Problem, Work};

use super::lifecycle::{Candidate, Candidates, Family, PlanCache};
use super::schedule::{Schedule, Word};
use super::{Hardware, Implementation, Path, Policy, Request};
use crate::problem::call::Chunk;
use crate::reference::batch;
use crate::{DType, DeviceKind, Result, cpu};

/// The position of the status among the operands of a solver's call, after A, B and the pivots.
pub(crate) const STATUS: usize = 3;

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
            let (path, text) = match is_generic {
                true => (Path::Generic, "matrices of all sizes stay in global memory"),
                false => (Path::Packed, "a kernel for each class of sizes"),
            };
            Candidate::new(Implementation::new(path, text), move |schedule| {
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

    fn host_candidates(&self, set: InstructionSet) -> Candidates<'_> {
        let implementation =
            Implementation::new(Path::Host, format!("{set}, on blocks of equal shapes"));

        Candidate::new(implementation, move |schedule| {
            let sorted = cpu::ragged::Sorted::new(self.clone(), set);
            schedule.on_host(move |chunk| {
                sorted.run(&chunk.call, [Word::ALPHA, Word::BETA].map(|word| word.value(chunk)))
            });
            Ok(())
        })
        .alone()
    }

    fn lower_to_reference(&self, schedule: &mut Schedule) {
        let problem = self.clone();
        schedule.on_host(move |chunk| problem.run_reference(chunk));
    }

    fn own_cache(&self) -> Option<Arc<PlanCache>> {
        // Once the output's shapes are gone, no call can have this problem, so nothing should keep its plan.
        Some(self.plans.value.upgrade().unwrap_or_else(|| PlanCache::new(1).into()))
    }
}

impl Problem {
    fn run_reference(&self, chunk: &Chunk<'_>) -> Result<()> {
        let (call, alpha) = (&chunk.call, Word::ALPHA.value(chunk));
        let matrix = |operand: usize, item: usize| {
            let (matrices, place) = (&self.operands[operand], self.operands[operand].at(item));
            let mut matrix =
                batch::Matrices::of(call, operand, place.axes(), matrices.is_conjugated);
            matrix.offset = place.offset as usize;
            matrix
        };
        match self.work {
            Work::Products(routine, _) => {
                let (products, scalars) = (self.products(), [alpha, Word::BETA.value(chunk)]);
                batch::for_each_item(self.count(), |item| {
                    let [first, end] =
                        [item, item + 1].map(|bound| products.partition_point(|it| it[2] < bound));
                    let factors =
                        products[first..end].iter().map(|&[a, b, _]| [matrix(0, a), matrix(1, b)]);
                    batch::sum_of_products(routine, scalars, factors, &matrix(2, item))
                })
            }
            Work::Solver(solver) => batch::for_each_item(self.count(), |item| {
                let roles = Self::roles(solver);
                let [a, b, pivots] = [0, 1, 2].map(|slot| roles[slot].map(|_| matrix(slot, item)));
                let mut status = batch::Matrices::scalars(call, STATUS);
                status.offset = item;
                let status = call.operands[STATUS].is_written.then_some(&status);
                batch::solve((solver, self.dtype), alpha, &[a, b, None, pivots], status)
            }),
        }
    }
}
