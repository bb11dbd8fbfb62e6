//! A finished program, its description and its plan.

use std::marker::PhantomData;
use std::sync::Arc;

use super::Operands;
use super::checked::Checked;
use crate::error::failure::Failure;
use crate::lapack::Status;
use crate::lapack::status::Meaning;
use crate::plan::{Described, Problem, description_methods};
use crate::problem::fused::Graph;
use crate::{Queue, Result};

/// A finished program, for any device and any number of items. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Program<T> {
    pub(crate) graph: Arc<Graph>,
    pub(super) element: PhantomData<fn(T)>,
}

fn meaning_of(given: &Checked<'_>) -> Meaning {
    Meaning { failure: Failure::InFusedProgram, order: None, batch: given.batch.clone() }
}

impl<T> Program<T> {
    /// Whether an item can fail. If none can, there is no need to [check](Status::check) the status of a run.
    pub fn can_fail(&self) -> bool {
        !self.graph.nodes[self.graph.status].operation.is_given()
    }

    /// The most steps that one item takes, with each repetition in a loop counted.
    #[doc(hidden)]
    pub fn most_steps(&self) -> usize {
        self.graph.repeats(usize::MAX).into_iter().fold(0, usize::saturating_add)
    }

    /// Enqueues the program. The first run with given strides on a device compiles a kernel. On a queue that
    /// [never specialises](crate::Specialize::Never), the program runs as separate routines instead, and is refused if it
    /// has a loop.
    ///
    /// An item's status comes from the first solver, loop or index that failed, among those that its results depend on.
    /// A positive value is the position on the diagonal where a factorisation failed. The value −1 means that a
    /// `while_loop` reached its `max_steps`, −2 that `eigh`, `svd` or `lstsq` met a matrix that is not finite, −3 that a
    /// computed index was out of range, and −4 that a matrix has no square root.
    pub fn run(&self, queue: &Queue, operands: &mut Operands<'_, T>) -> Result<Status> {
        let (problem, given) = operands.check(&self.graph)?;
        let status = Status::allocate(queue, meaning_of(&given))?;
        // A program has no generic kernel, so it gets its own however small the batch is.
        let request = queue.request_for(usize::MAX, 0);
        given.clear_empty_sums(queue)?;
        given.with_call(&status, |call| Problem::from(problem).call(queue, request, call))?;
        Ok(status)
    }

    /// Records the layout of `operands`, for making a [`Plan`]. If they do not match the program, planning fails.
    pub fn describe(&self, operands: &Operands<'_, T>) -> Description<T> {
        let checked = operands.check(&self.graph);
        let count = checked.as_ref().map_or(0, |(_, given)| given.count);
        let problem = checked.map(|(problem, _)| problem.for_plan());
        Description { described: Described::new(problem, count), element: PhantomData }
    }
}

/// A program with the layout of its operands, from [`Program::describe`].
///
/// Its paths are [`Item`](crate::Path::Item) for intermediates in registers, [`Packed`](crate::Path::Packed) for
/// intermediates in local memory, [`Generic`](crate::Path::Generic) for intermediates in global memory, and [`Composed`](crate::Path::Composed) for separate routines.
#[derive(Clone, Debug)]
#[must_use]
pub struct Description<T> {
    described: Described,
    element: PhantomData<fn(T)>,
}

impl<T> Description<T> {
    description_methods!(element);
}

/// A program that is compiled for one device and one layout of its operands. It runs any number of items, with
/// the [lengths](super::Builder::any_length) that it was described with.
pub type Plan<T> = crate::Plan<Description<T>>;

impl<T> Plan<T> {
    /// Enqueues the program, without compiling, allocating device memory or waiting.
    pub fn run(
        &self,
        queue: &Queue,
        operands: &mut Operands<'_, T>,
        status: &mut Status,
    ) -> Result<()> {
        let Problem::Fused(planned) = self.problem() else {
            unreachable!("only a fused program has this description")
        };
        let (problem, given) = operands.check(&planned.graph)?;
        planned.admit(&problem)?;
        status.overwrite(meaning_of(&given), |status| {
            given.clear_empty_sums(queue)?;
            given.with_call(status, |call| self.run_call(queue, call))
        })
    }
}
