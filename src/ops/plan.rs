//! An operator described ahead, and its plan.

use std::fmt;
use std::sync::Arc;

use super::Operator;
use super::checked::Checked;
use super::kind::Kind;
use super::outputs::{Outputs, views};
use crate::plan::ops::Program;
use crate::plan::{Request, request_methods};
use crate::problem::ops::{Place, Problem};
use crate::runtime::workspace::Workspace;
use crate::{Buffer, Device, Error, Implementation, Path, Queue, Result};

/// An operator's types, shapes, strides and options, from [`Operator::describe`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Description {
    pub(crate) problem: Result<Problem>,
    request: Request,
    owns_workspace: bool,
}

impl Description {
    pub(super) fn new(problem: Result<Problem>) -> Self {
        Self { problem, request: Request::default(), owns_workspace: true }
    }

    request_methods!(request);

    /// The ways to run it on `queue`'s device that the path allows, best first. The list may differ
    /// between releases.
    pub fn implementations(&self, queue: &Queue) -> Result<Vec<Implementation>> {
        Program::implementations(&self.problem.clone()?, queue.device(), queue.asking(self.request))
    }

    /// Makes a plan that allocates no workspace, for [`Plan::run_with`].
    pub fn without_workspace(self) -> Self {
        Self { owns_workspace: false, ..self }
    }

    /// Compiles it for `queue`'s device, or finds it in that device's caches.
    pub fn plan(&self, queue: &Queue) -> Result<Plan> {
        let (problem, device) = (self.problem.clone()?, queue.device().clone());
        let program = Program::prepare(&problem, &device, queue.asking(self.request))?;
        let bytes = if self.owns_workspace { program.workspace_bytes } else { 0 };
        Ok(Plan { problem, program, device, workspace: Workspace::new(queue, bytes)? })
    }
}

/// An operator compiled for one device and one layout of operands. Running it neither compiles,
/// allocates on the device nor waits.
///
/// A plan fixes types, shapes, strides, options and where in 16 bytes each tensor starts. It runs on
/// any queue of its device, with any buffers, and with any values of scalars such as a scale, a seed
/// or a start position. It refuses other calls with [`Error::PlanMismatch`].
///
/// ```
/// # use manymat::{Device, Tensor, ops};
/// # let queue = Device::best()?.queue()?;
/// let x = Tensor::<f32>::zeros(&queue, [100, 4])?;
/// let mut y = Tensor::<f32>::zeros(&queue, [100, 4])?;
///
/// let plan = ops::softmax(&x, -1).describe(&mut y).plan(&queue)?;
/// println!("{}", plan.explain());
/// plan.run(&queue, &ops::softmax(&x, -1).scale(0.5), &mut y)?;
/// assert_eq!(y.to_vec(&queue)?[0], 0.25);
/// # Ok::<(), manymat::Error>(())
/// ```
pub struct Plan {
    problem: Problem,
    program: Arc<Program>,
    device: Device,
    workspace: Workspace,
}

impl Plan {
    /// The path that it takes.
    pub fn path(&self) -> Path {
        self.implementation().path()
    }

    /// The path with its tiles.
    pub fn implementation(&self) -> &Implementation {
        &self.program.implementation
    }

    /// For people: the problem, the path and its tiles, the kernels and the workspace.
    pub fn explain(&self) -> String {
        let (kernels, bytes) = (self.program.kernel_names(), self.workspace_bytes());
        let stages = self.problem.stages.iter().map(|stage| {
            let result = stage.outputs[0];
            format!("{} to {} {:?}", stage.op.rules().name(), result.dtype, result.shape())
        });
        let stages = stages.collect::<Vec<_>>().join(", then ");
        let (device, taken) = (&self.device, self.implementation());
        format!(
            "{stages}, on {device}\n{taken}\n  launches {kernels:?}, with {bytes} bytes of workspace"
        )
    }

    /// The device memory that it needs beyond its operands, in bytes.
    pub fn workspace_bytes(&self) -> usize {
        self.program.workspace_bytes
    }

    /// Enqueues `operator`, with its result in `outputs` and the plan's own workspace.
    pub fn run<'a, K: Kind, R>(
        &self,
        queue: &Queue,
        operator: &Operator<'_, K, R>,
        outputs: impl Outputs<'a>,
    ) -> Result<()> {
        let given = operator.check(&views(outputs))?;
        self.workspace.with(|workspace| self.run_checked(queue, &given, workspace))
    }

    /// Like [`run`](Self::run), with a workspace of any contents and at least
    /// [`workspace_bytes`](Self::workspace_bytes).
    pub fn run_with<'a, K: Kind, R>(
        &self,
        queue: &Queue,
        operator: &Operator<'_, K, R>,
        outputs: impl Outputs<'a>,
        workspace: &mut Buffer<u8>,
    ) -> Result<()> {
        queue.device().raw.check_owns("workspace", &workspace.memory().device().info().id)?;
        self.run_checked(queue, &operator.check(&views(outputs))?, Some(workspace.memory()))
    }

    fn run_checked(
        &self,
        queue: &Queue,
        checked: &Checked<'_>,
        workspace: Option<&manymat_device::Buffer>,
    ) -> Result<()> {
        queue.device().raw.check_owns("the plan", &self.device.info().id)?;
        checked.check(queue)?;
        if checked.problem != self.problem {
            return Err(Error::PlanMismatch {
                difference: difference(&checked.problem, &self.problem),
            });
        }
        let (found, expected) =
            (workspace.map_or(0, manymat_device::Buffer::bytes), self.workspace_bytes());
        Error::check_length("workspace", found.min(expected), expected)?;
        checked.run(queue, &self.program, workspace)
    }
}

fn difference(given: &Problem, planned: &Problem) -> String {
    let describe = |place: &Place| {
        format!("{} {} from element {} of a packet", place.dtype, place.layout, place.offset)
    };
    let mut stages = given.stages.iter().zip(&planned.stages).filter(|(given, planned)| {
        (given.op, &given.post, given.output_count)
            == (planned.op, &planned.post, planned.output_count)
    });
    let tensor = stages.find_map(|(given, planned)| {
        let places = given.operands.iter().chain(&given.outputs);
        places
            .zip(planned.operands.iter().chain(&planned.outputs))
            .find(|(a, b)| describe(a) != describe(b))
    });
    match tensor {
        Some((given, planned)) => {
            format!("a tensor is {}, not {}", describe(given), describe(planned))
        }
        None => "the operator, its options or the order in which they were given differ".into(),
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("device", &self.device)
            .field("implementation", self.implementation())
            .finish()
    }
}
