//! Checks the views of a factorisation or solve, and turns them into a problem and a call.

use super::Status;
use super::status::Meaning;
use crate::plan::lapack::{Problem, call_axes};
use crate::plan::{self, Described, Plan};
use crate::problem::call::{Call, MAX_CALL_AXES, Operand};
use crate::problem::lapack::{B, Role, Slots, Solver};
use crate::problem::ops::Scalar;
use crate::view::{Axes, Axis};
use crate::{Any, Error, Queue, Result, View, c64};

/// A, B, C and the list. A stands in for any that the routine does not have.
type Views<'a> = [View<'a, Any>; 4];

/// `a`, and the `others` in their slots.
pub(super) fn slots<'a, const N: usize>(
    a: View<'a, Any>,
    others: [(usize, View<'a, Any>); N],
) -> Views<'a> {
    let mut views = [a; 4];
    others.into_iter().for_each(|(slot, other)| views[slot] = other);
    views
}

/// A routine with views whose shapes and types have been checked.
pub(super) struct Checked<'a> {
    solver: Solver,
    views: Views<'a>,
    roles: Slots<Role>,
    batch: Axes<4>,
}

impl<'a> Checked<'a> {
    pub(super) fn new(solver: Solver, views: Views<'a>) -> Result<Self> {
        let roles = solver.check(views.map(|view| (view.matrix_shape(), view.dtype())))?;
        let names = roles.map(|role| role.map_or("a", |role| role.name));
        let refuses = |view: &View<'_, Any>| {
            view.is_indirect()
                && !(solver.takes_pointer_arrays() && view.dtype() == views[0].dtype())
        };
        if let Some(slot) = views.iter().position(refuses) {
            let reason =
                format!("`{}` of this routine cannot be an array of pointers", names[slot]);
            return Err(Error::NoImplementation { reason });
        }
        let mut outputs = (0..4).filter(|&slot| roles[slot].is_some_and(|role| role.is_written));
        let lead = outputs.next().unwrap_or(0);
        let batch = View::broadcast(names, views.each_ref(), lead)?;
        // Items would overwrite each other in an output that is broadcast.
        if let Some(slot) = outputs.find(|&slot| views[slot].count() != Axis::count(&batch)) {
            let requirement = format!("must have as many matrices as `{}`", names[lead]);
            return Err(Error::shape(names[slot], &views[slot].layout().shape(), requirement));
        }
        Ok(Self { solver, views, roles, batch })
    }

    fn problem(&self, axes: &[Axis<5>]) -> Problem {
        Problem::new(self.solver, &self.views, &self.roles, axes)
    }

    /// What the status of this call will mean.
    fn meaning(&self) -> Meaning {
        let batch = self.batch.iter().rev().map(|axis| axis.len).collect();
        let order =
            Some(self.solver.order(self.views[0].matrix_shape(), self.views[B].matrix_shape()));
        Meaning { failure: self.solver.failure(), order, batch }
    }

    /// Passes `run` the call over these batch `axes`. Its operands are the four views and the status, for which A may
    /// also stand in. It has no items if there is nothing to write.
    fn with_call(
        &self,
        axes: &[Axis<5>],
        alpha: c64,
        status: Option<&Status>,
        run: impl FnOnce(Call<'_>) -> Result<()>,
    ) -> Result<()> {
        let operands: [_; 5] = std::array::from_fn(|slot| {
            let operand = match (self.roles.get(slot), status) {
                (Some(Some(role)), _) => {
                    Operand::of_view(role.name, &self.views[slot]).written_if(role.is_written)
                }
                (None, Some(status)) => status.operand(),
                _ => Operand::of_view("a", &self.views[0]),
            };
            operand.with_strides(axes.iter().map(|axis| axis.strides[slot]))
        });
        let has_elements = |role: &Role| role.is_written && !role.shape.contains(&0);
        let writes = status.is_some() || self.roles.iter().flatten().any(has_elements);
        let batch = axes.iter().map(|axis| if writes { axis.len } else { 0 });
        let batch: arrayvec::ArrayVec<_, MAX_CALL_AXES> = batch.collect();
        let scalars = [Scalar::complex(self.views[0].dtype().scalar_from("alpha", alpha)?)];
        run(Call { operands: &operands, scalars: &scalars, batch: &batch })
    }

    /// A one-line call of a routine that has no status.
    pub(super) fn call(&self, queue: &Queue, alpha: c64) -> Result<()> {
        self.call_with(queue, alpha, None)
    }

    /// A one-line call of a routine that returns a status.
    pub(super) fn call_for_status(&self, queue: &Queue, alpha: c64) -> Result<Status> {
        let status = Status::allocate(queue, self.meaning())?;
        self.call_with(queue, alpha, Some(&status)).map(|()| status)
    }

    fn call_with(&self, queue: &Queue, alpha: c64, status: Option<&Status>) -> Result<()> {
        let axes = call_axes(self.solver, &self.batch);
        let (problem, count) = (self.problem(&axes), Axis::count(&self.batch));
        let bytes = problem.bytes().saturating_mul(count);
        let terms = problem.generic_terms(queue.device().hardware());
        let request = match self.solver {
            // A program has no generic kernel, so it gets its own however small the batch is.
            Solver::Formula(_) => queue.request_for_matrices(usize::MAX, 0, |_| false),
            _ => queue.request_for_matrices(bytes, terms, |device| {
                problem.suits_size_class(count, device)
            }),
        };
        self.with_call(&axes, alpha, status, |call| {
            plan::Problem::from(problem).call(queue, request, call)
        })
    }
}

/// Describes a call, and also returns the batch axes that its plan is for.
pub(super) fn describe(solver: Solver, views: Views<'_>) -> (Described, Axes<4>) {
    let checked = Checked::new(solver, views);
    let mut batch = checked.as_ref().map_or(Axes::new(), |checked| checked.batch.clone());
    let count = Axis::count(&batch);
    // A plan accepts any length of the first axis, so that axis must not be dropped for having length one.
    if let Some(first) = batch.last_mut() {
        first.len = first.len.max(2);
    }
    let problem =
        checked.map(|checked| checked.problem(&call_axes(solver, &batch)).with_count(count));
    (Described::new(problem, count), batch)
}

/// Runs a `plan` that was described with these `batch` axes, unless `views` do not match its description.
pub(super) fn run_plan<D>(
    plan: &Plan<D>,
    batch: &[Axis<4>],
    queue: &Queue,
    alpha: c64,
    views: Views<'_>,
    status: Option<&mut Status>,
) -> Result<()> {
    let plan::Problem::Solver(planned) = plan.problem() else {
        unreachable!("only a solver has this description")
    };
    let given = Checked::new(planned.solver, views)?;
    let mut axes = call_axes(given.solver, &given.batch);
    planned.admit(&given.problem(&axes), &mut axes, &given.roles)?;
    // Only the length of the first batch axis, which is the last of these, may differ.
    let is_same = |(index, (given, own)): (usize, (&Axis<4>, &Axis<4>))| {
        (given.len == own.len || index + 1 == batch.len())
            && (given.len <= 1 || given.strides == own.strides)
    };
    if given.batch.len() != batch.len() || !given.batch.iter().zip(batch).enumerate().all(is_same) {
        let difference = "the batch axes have other lengths or strides".into();
        return Err(Error::PlanMismatch { difference });
    }
    let run = |status: Option<&Status>| {
        given.with_call(&axes, alpha, status, |call| plan.run_call(queue, call))
    };
    match status {
        Some(status) => status.overwrite(given.meaning(), |status| run(Some(status))),
        None => run(None),
    }
}
