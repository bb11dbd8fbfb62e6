//! Checking the views of a factorisation or solve, and making its problem and its call from them.

use super::Status;
use super::status::Meaning;
use crate::plan::lapack::{Problem, call_axes};
use crate::plan::{self, Plan};
use crate::problem::call::{Call, MAX_CALL_AXES, Operand};
use crate::problem::lapack::{Operands, Role, Slots, Solver};
use crate::problem::ops::Scalar;
use crate::view::{Axes, Axis};
use crate::{Any, Error, Queue, Result, View, c64};

/// A routine on views whose shapes and types fit together.
pub(super) struct Checked<'a> {
    solver: Solver,
    a: View<'a, Any>,
    views: Slots<View<'a, Any>>,
    roles: Slots<Role>,
    batch: Axes<4>,
}

/// What the plan of a solver needs to know of its description.
#[derive(Clone, Debug)]
pub(super) struct Planned {
    pub(super) problem: Problem,
    batch: Axes<4>,
    pub(super) count: usize,
}

impl<'a> Checked<'a> {
    pub(super) fn new(
        solver: Solver,
        Operands { a, all: views }: Operands<View<'a, Any>>,
    ) -> Result<Self> {
        let roles =
            solver.check(views.map(|view| view.map(|view| (view.matrix_shape(), view.dtype()))))?;
        let names = roles.map(|role| role.map_or("a", |role| role.name));
        let mut outputs = (0..4).filter(|&slot| roles[slot].is_some_and(|role| role.is_written));
        let (all_views, lead) =
            (views.each_ref().map(|view| view.as_ref().unwrap_or(&a)), outputs.next().unwrap_or(0));
        let batch = View::broadcast(names, all_views, lead)?;
        // Items would overwrite each other in an output that is broadcast.
        if let Some(slot) = outputs.find(|&slot| all_views[slot].count() != Axis::count(&batch)) {
            let requirement = format!("must have a matrix for each of `{}`", names[lead]);
            return Err(Error::shape(names[slot], &all_views[slot].layout().shape(), requirement));
        }
        Ok(Self { solver, a, views, roles, batch })
    }

    fn count(&self) -> usize {
        Axis::count(&self.batch)
    }

    /// What the status of this call will mean.
    fn meaning(&self) -> Meaning {
        let batch = self.batch.iter().rev().map(|axis| axis.len).collect();
        Meaning {
            failure: self.solver.failure(),
            order: Some(self.a.rows().min(self.a.cols())),
            batch,
        }
    }

    /// Gives `run` the call over these batch `axes`. Its operands are A, B, C, the list and the status, and A
    /// stands in for those that the routine lacks. It has no items if there is nothing to write.
    fn with_call(
        &self,
        axes: &[Axis<5>],
        alpha: c64,
        status: Option<&Status>,
        run: impl FnOnce(Call<'_>) -> Result<()>,
    ) -> Result<()> {
        let operands: [_; 5] = std::array::from_fn(|slot| {
            let operand = match (self.roles.get(slot), self.views.get(slot), status) {
                (Some(Some(role)), Some(Some(view)), _) => {
                    Operand::of_view(role.name, view).written_if(role.is_written)
                }
                (None, _, Some(status)) => status.operand(),
                _ => Operand::of_view("a", &self.a),
            };
            operand.with_strides(axes.iter().map(|axis| axis.strides[slot]))
        });
        let has_elements = |role: &Role| role.is_written && !role.shape.contains(&0);
        let writes = status.is_some() || self.roles.iter().flatten().any(has_elements);
        let batch = axes.iter().map(|axis| if writes { axis.len } else { 0 });
        let batch: arrayvec::ArrayVec<_, MAX_CALL_AXES> = batch.collect();
        let scalars = [Scalar::complex(self.a.dtype().scalar_from("alpha", alpha)?)];
        run(Call { operands: &operands, scalars: &scalars, batch: &batch })
    }

    /// A one-line call of a routine that has no status.
    pub(super) fn call(&self, queue: &Queue, alpha: c64) -> Result<()> {
        self.call_with(queue, alpha, None)
    }

    /// A one-line call of a routine that has one.
    pub(super) fn call_for_status(&self, queue: &Queue, alpha: c64) -> Result<Status> {
        let status = Status::allocate(queue, self.meaning())?;
        self.call_with(queue, alpha, Some(&status)).map(|()| status)
    }

    fn call_with(&self, queue: &Queue, alpha: c64, status: Option<&Status>) -> Result<()> {
        let axes = call_axes(&self.batch);
        let problem = Problem::new(self.solver, &self.views, &axes);
        let request = queue.forced(
            queue.request_for(problem.bytes().saturating_mul(self.count()), problem.terms()),
        );
        self.with_call(&axes, alpha, status, |call| {
            plan::Problem::from(problem).call(queue, request, call)
        })
    }

    pub(super) fn for_plan(self) -> Planned {
        let (count, Self { solver, views, mut batch, .. }) = (self.count(), self);
        // The first axis would drop out at length one.
        if let Some(first) = batch.last_mut() {
            first.len = first.len.max(2);
        }
        Planned {
            problem: Problem::new(solver, &views, &call_axes(&batch)).usually(count),
            batch,
            count,
        }
    }
}

impl Planned {
    /// Runs `plan`, which was made for this, unless the `operands` differ from those that were described.
    pub(super) fn run<D>(
        &self,
        plan: &Plan<D>,
        queue: &Queue,
        alpha: c64,
        operands: Operands<View<'_, Any>>,
        status: Option<&mut Status>,
    ) -> Result<()> {
        let given = Checked::new(self.problem.solver, operands)?;
        let mut axes = call_axes(&given.batch);
        self.problem.admit(
            &Problem::new(given.solver, &given.views, &axes),
            &mut axes,
            &given.roles,
        )?;
        self.check_batch(&given.batch)?;
        let run = |status: Option<&Status>| {
            given.with_call(&axes, alpha, status, |call| plan.run_call(queue, call))
        };
        match status {
            Some(status) => status.overwrite(given.meaning(), |status| run(Some(status))),
            None => run(None),
        }
    }

    /// Refuses batch axes that differ in more than the length of the first.
    fn check_batch(&self, given: &[Axis<4>]) -> Result<()> {
        let is_same = |(index, (given, own)): (usize, (&Axis<4>, &Axis<4>))| {
            (given.len == own.len || index + 1 == self.batch.len())
                && (given.len <= 1 || given.strides == own.strides)
        };
        if given.len() == self.batch.len() && given.iter().zip(&self.batch).enumerate().all(is_same)
        {
            return Ok(());
        }
        Err(Error::PlanMismatch {
            difference: "the batch axes have other lengths or strides".into(),
        })
    }
}
