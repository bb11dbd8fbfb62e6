use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::{Operands, separate};
use crate::lapack::Status;
use crate::plan::fused::{Call, Compiled, Prepared, Problem};
use crate::plan::{Request, request_methods};
use crate::problem::fused::Graph;
use crate::reference::host;
use crate::{Device, Implementation, Path, Queue, Result, Specialize};

/// A finished program, for any device and any number of items. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Program<T> {
    pub(crate) graph: Arc<Graph>,
    pub(super) element: PhantomData<fn(T)>,
}

impl<T> Program<T> {
    /// Enqueues it, after compiling it if the device has not met these strides yet. On a queue that
    /// [never specialises](Specialize::Never), it runs as separate routines.
    ///
    /// An item's status is that of the first solver that its results depend on and that failed.
    pub fn run(&self, queue: &Queue, operands: &mut Operands<'_, T>) -> Result<Status> {
        let call = operands.call(&self.graph)?;
        check(queue, &self.graph, &call)?;
        let is_generic = queue.specialize == Specialize::Never && !queue.is_on_host();
        let request = Request { path: is_generic.then_some(Path::Composed), ..Request::default() };
        let prepared = Problem::new(&self.graph, &call).prepare(queue.device(), request)?;
        let status = Status::allocate(queue, None, call.count)?;
        run(queue, &self.graph, &prepared, &call, &status)?;
        Ok(status)
    }

    /// Takes the layout of `operands`, to make a [`Plan`]. If they do not fit, planning says so.
    pub fn describe(&self, operands: &Operands<'_, T>) -> Description<T> {
        let problem = operands.call(&self.graph).map(|call| Problem::new(&self.graph, &call));
        Description { problem, request: Request::default(), element: PhantomData }
    }
}

fn check(queue: &Queue, graph: &Graph, call: &Call<'_>) -> Result<()> {
    let mut operands = graph.operands.iter().zip(&call.views);
    operands.try_for_each(|(operand, view)| queue.check_operand(operand.role.name(), view))
}

fn run(
    queue: &Queue,
    graph: &Graph,
    prepared: &Prepared,
    call: &Call<'_>,
    status: &Status,
) -> Result<()> {
    let infos = status.infos();
    match &prepared.compiled {
        _ if call.count == 0 => Ok(()),
        Compiled::Host => host::fused(
            graph,
            (&call.views, &call.item_strides),
            &call.scalars,
            call.count,
            infos.memory(),
        ),
        Compiled::Kernel(kernel) => kernel.launch(queue, graph, call, infos.memory()),
        // Each of those routines needs a status of its own.
        Compiled::Separate(mapper) => {
            separate::run(&queue.reporting_to(None), graph, mapper, call, infos)
        }
    }
}

/// A program with the layout of its operands, from [`Program::describe`].
///
/// Its paths are [`Item`](Path::Item) for intermediates in registers, [`Packed`](Path::Packed) for local memory,
/// and [`Composed`](Path::Composed) for separate routines.
#[derive(Clone, Debug)]
#[must_use]
pub struct Description<T> {
    problem: Result<Problem>,
    request: Request,
    element: PhantomData<fn(T)>,
}

impl<T> Description<T> {
    request_methods!(request);

    /// The ways to run it on `queue`'s device that the path allows, best first. The list may differ between
    /// releases.
    pub fn implementations(&self, queue: &Queue) -> Result<Vec<Implementation>> {
        Ok(self.problem_on(queue)?.implementations(queue.device().hardware(), self.request))
    }

    /// Compiles it for `queue`'s device, or finds it in that device's caches.
    pub fn plan(&self, queue: &Queue) -> Result<Plan<T>> {
        let (problem, device) = (self.problem_on(queue)?, queue.device().clone());
        let prepared = problem.prepare(&device, self.request)?;
        Ok(Plan { problem, prepared, device, element: PhantomData })
    }

    fn problem_on(&self, queue: &Queue) -> Result<Problem> {
        let problem = self.problem.clone()?;
        queue.device().check_supports(problem.graph.dtype)?;
        Ok(problem)
    }
}

/// A program compiled for one device and one layout of operands. It runs any number of items.
#[derive(Clone)]
pub struct Plan<T> {
    problem: Problem,
    prepared: Arc<Prepared>,
    device: Device,
    element: PhantomData<fn(T)>,
}

impl<T> Plan<T> {
    /// Enqueues it. As one kernel, it neither compiles, allocates on the device nor waits. Separate routines
    /// are one-line calls, with temporaries from the pool.
    pub fn run(
        &self,
        queue: &Queue,
        operands: &mut Operands<'_, T>,
        status: &mut Status,
    ) -> Result<()> {
        let graph = &self.problem.graph;
        queue.device().raw.check_owns("the plan", &self.device.info().id)?;
        let call = operands.call(graph)?;
        check(queue, graph, &call)?;
        self.problem.admit(&Problem::new(graph, &call))?;
        status.lend(queue, None, call.count)?;
        run(queue, graph, &self.prepared, &call, status)
    }

    /// The path that it takes.
    pub fn path(&self) -> Path {
        self.implementation().path()
    }

    /// The path with its teams.
    pub fn implementation(&self) -> &Implementation {
        &self.prepared.implementation
    }

    /// For people: whether it is one kernel or separate routines, and if those, why.
    pub fn explain(&self) -> String {
        let (dtype, steps) = (self.problem.graph.dtype, self.problem.graph.steps());
        format!(
            "a program of {steps} steps in {dtype}, on {}\n{}",
            self.device,
            self.implementation()
        )
    }
}

impl<T> fmt::Debug for Plan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("device", &self.device)
            .field("implementation", self.implementation())
            .finish()
    }
}
