//! A finished program, its description and its plan.

use std::marker::PhantomData;
use std::sync::Arc;

use super::Operands;
use crate::error::failure::Failure;
use crate::lapack::Status;
use crate::lapack::status::Meaning;
use crate::plan::fused::Problem;
use crate::plan::{self, Described, description_methods};
use crate::problem::fused::Graph;
use crate::{Queue, Result};

/// A finished program, for any device and any number of items. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Program<T> {
    pub(crate) graph: Arc<Graph>,
    pub(super) element: PhantomData<fn(T)>,
}

impl<T> Program<T> {
    /// Enqueues it, after compiling it if the device has not met these strides yet. On a queue that
    /// [never specialises](crate::Specialize::Never), it runs as separate routines.
    ///
    /// An item's status is that of the first solver that its results depend on and that failed.
    pub fn run(&self, queue: &Queue, operands: &mut Operands<'_, T>) -> Result<Status> {
        let given = operands.check(&self.graph)?;
        let problem = plan::Problem::from(Problem::new(&self.graph, &given.views, given.count));
        let status =
            Status::allocate(queue, Meaning::of_list(Failure::InFusedProgram, given.count))?;
        // A program has no generic kernel, so it gets its own however small the batch is.
        let request = queue.request_for(usize::MAX, 0);
        given.with_call(&self.graph, &status, |call| problem.call(queue, request, call))?;
        Ok(status)
    }

    /// Takes the layout of `operands`, to make a [`Plan`]. If they do not fit, planning reports that.
    pub fn describe(&self, operands: &Operands<'_, T>) -> Description<T> {
        let given = operands.check(&self.graph);
        let count = given.as_ref().map_or(0, |given| given.count);
        let problem = given.map(|given| Problem::new(&self.graph, &given.views, count).for_plan());
        Description { described: Described::new(problem, count), element: PhantomData }
    }
}

/// A program with the layout of its operands, from [`Program::describe`].
///
/// Its paths are [`Item`](crate::Path::Item) for intermediates in registers, [`Packed`](crate::Path::Packed) for
/// intermediates in local memory, and [`Composed`](crate::Path::Composed) for separate routines.
#[derive(Clone, Debug)]
#[must_use]
pub struct Description<T> {
    described: Described,
    element: PhantomData<fn(T)>,
}

impl<T> Description<T> {
    description_methods!(element);
}

/// A program that is compiled for one device and one layout of its operands. It runs any number of items.
pub type Plan<T> = crate::Plan<Description<T>>;

impl<T> Plan<T> {
    /// Enqueues the program. That neither compiles, allocates device memory nor waits.
    pub fn run(
        &self,
        queue: &Queue,
        operands: &mut Operands<'_, T>,
        status: &mut Status,
    ) -> Result<()> {
        let plan::Problem::Fused(planned) = self.problem() else {
            unreachable!("only a fused program has this description")
        };
        let (graph, given) = (&planned.graph, operands.check(&planned.graph)?);
        planned.admit(&Problem::new(graph, &given.views, given.count))?;
        status.overwrite(Meaning::of_list(Failure::InFusedProgram, given.count), |status| {
            given.with_call(graph, status, |call| self.run_call(queue, call))
        })
    }
}
