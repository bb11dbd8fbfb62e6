//! The public plan, which is the same for every family.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use manymat_device::Buffer;

use super::lifecycle::Prepared;
use super::schedule::Load;
use super::{Described, Description, Problem, Request};
use crate::problem::call::Call;
use crate::runtime::workspace::{self, Workspace};
use crate::{Device, Implementation, Path, Queue, Result};

/// `explain` mentions a plan that keeps less than this share of the multiprocessors busy.
const WELL_USED: f64 = 0.5;

/// A routine that is compiled for one device and one layout of its operands. Running it neither compiles,
/// allocates device memory nor waits.
///
/// `D` is the description that it was made from, and decides the parameters of `run`. A plan from an untyped
/// [`Description`] runs through [`Queue::with_plans`].
///
/// A plan fixes the types, the shapes of the matrices, the strides, conjugation, and the alignment of offsets up to
/// 16 bytes. It runs on any queue of its device, with any scalars and any buffers. The plan of a BLAS or LAPACK
/// routine or of a fused program also takes any length of the first batch axis. Other operands are refused with
/// [`Error::PlanMismatch`](crate::Error::PlanMismatch).
///
/// Its tiles are chosen for about as many items as were described, or for very many if none were. An operand is
/// shared through a batch stride of zero, so describe more than one item if one is to be shared.
///
/// ```
/// use manymat::blas::Gemm;
/// use manymat::{Batch, Device, Order};
///
/// let queue = Device::best()?.queue()?;
/// let a = Batch::<f32>::identity(&queue, [1000, 4, 4], Order::ColMajor)?;
/// let mut c = Batch::<f32>::zeros(&queue, [1000, 4, 4], Order::ColMajor)?;
///
/// let plan = Gemm::new(&a, &a, &c).plan(&queue)?;
/// println!("{}", plan.explain());
/// plan.run(&queue, 2.0, &a, &a, 0.0, &mut c)?;
/// let (first, first_of_c) = (a.view().items(..10)?, c.view_mut().items(..10)?);
/// plan.run(&queue, 1.0, first, first, 1.0, first_of_c)?;
/// assert_eq!(c.to_vec(&queue, Order::ColMajor)?[0], 3.0);
/// # Ok::<(), manymat::Error>(())
/// ```
pub struct Plan<D = Description>(Arc<Planned<D>>);

struct Planned<D> {
    description: D,
    problem: Problem,
    request: Request,
    prepared: Arc<Prepared>,
    device: Device,
    /// The number of items that it was described with.
    count: usize,
    workspace_bytes: usize,
    /// `None` if it needs no workspace, or is to use the caller's.
    workspace: Option<Workspace>,
}

impl<D> Plan<D> {
    pub(crate) fn new(queue: &Queue, described: &Described, description: D) -> Result<Self> {
        let (problem, request) = (described.problem()?.clone(), queue.asking(described.request));
        let prepared = problem.clone().prepare(queue, request)?;
        let workspace_bytes = prepared.executable.workspace_bytes(described.count);
        let allocates = described.owns_workspace && workspace_bytes > 0;
        let memory = allocates.then(|| workspace::allocate(queue, workspace_bytes)).transpose()?;
        let (workspace, device) = (memory.map(Workspace::new), queue.device().clone());
        let count = described.count;
        let planned = Planned {
            description,
            problem,
            request,
            prepared,
            device,
            count,
            workspace_bytes,
            workspace,
        };
        Ok(Self(planned.into()))
    }

    pub(crate) fn description(&self) -> &D {
        &self.0.description
    }

    pub(crate) fn problem(&self) -> &Problem {
        &self.0.problem
    }

    /// The path that it takes.
    pub fn path(&self) -> Path {
        self.implementation().path()
    }

    /// The path with its tiles.
    pub fn implementation(&self) -> &Implementation {
        &self.0.prepared.implementation
    }

    /// A text for people. It has the problem, the path with its tiles, the kernels and the workspace. It warns if a
    /// product or a solver leaves most of the device idle. It then says why each other path was not taken, or that this one won in [tuning](crate::tuning).
    pub fn explain(&self) -> String {
        let Planned { problem, request, prepared, device, count, workspace_bytes, .. } = &*self.0;
        let (family, hardware) = (problem.family(), device.hardware());
        let launches = prepared.executable.kernels.iter().counts();
        let mut kernels =
            prepared.executable.kernels.iter().unique().map(|name| match launches[name] {
                1 => name.to_string(),
                count => format!("{name} {count} times"),
            });
        let kernels = if launches.is_empty() { "no kernel".into() } else { kernels.join(", ") };
        let busy =
            Load::busy_share(&prepared.executable.loads, *count, hardware.limits.compute_units);
        let busy = busy.filter(|&share| share < WELL_USED).map_or(String::new(), |share| {
            format!("\n  keeps only about {:.0}% of the multiprocessors busy", 100.0 * share)
        });
        let other_paths = || family.other_paths(hardware, *request, self.path());
        let reasons = match &prepared.tuning {
            Some(Ok(result)) => format!("\n  tuned: {result}"),
            Some(Err(fault)) => format!("{}\n  not tuned: {fault}", other_paths()),
            None => other_paths(),
        };
        format!(
            "{family}, on {hardware}\n{}\n  launches {kernels}, with {workspace_bytes} bytes of workspace{busy}{reasons}",
            prepared.implementation
        )
    }

    /// The device memory that it needs beyond its operands, in bytes.
    ///
    /// Unless it was made [without a workspace](Description::without_workspace), the plan owns that memory and
    /// shares it with its clones, so their runs do not overlap.
    pub fn workspace_bytes(&self) -> usize {
        self.0.workspace_bytes
    }

    /// Enqueues a `call` that is known to fit the plan, with the plan's workspace or else the queue's.
    pub(crate) fn run_call(&self, queue: &Queue, call: Call<'_>) -> Result<()> {
        let run = |memory: Option<&Buffer>| self.run_call_with(queue, call, memory);
        let workspace = self.0.workspace.as_ref().or(queue.workspace.as_ref());
        workspace.map_or_else(|| run(None), |workspace| workspace.with(run))
    }

    pub(crate) fn run_call_with(
        &self,
        queue: &Queue,
        call: Call<'_>,
        workspace: Option<&Buffer>,
    ) -> Result<()> {
        queue.device().raw.check_owns("the plan", &self.0.device.info().id)?;
        call.check(queue)?;
        if call.count() == 0 || queue.is_describing() {
            return Ok(());
        }
        self.0.prepared.executable.run(queue, call, workspace)
    }
}

impl<D> Clone for Plan<D> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<D> fmt::Debug for Plan<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("description", &std::any::type_name::<D>())
            .field("device", &self.0.device)
            .field("implementation", self.implementation())
            .finish()
    }
}
