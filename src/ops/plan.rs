//! An operator described ahead of time, and its plan.

use super::Operator;
use super::checked::Checked;
use super::kind::Kind;
use super::outputs::Outputs;
use crate::plan::{self, Described, description_methods};
use crate::problem::ops::{Place, Problem};
use crate::{Buffer, Error, Queue, Result};

/// An operator's types, shapes, strides and options, from [`Operator::describe`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Description {
    pub(crate) described: Described,
}

impl Description {
    description_methods!();
}

/// An operator compiled for one device and one layout of operands. Running it neither compiles,
/// allocates on the device nor waits.
///
/// A plan fixes types, shapes, strides, options and each tensor's address modulo 16 bytes. It runs on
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
pub type Plan = crate::Plan<Description>;

impl Plan {
    /// Enqueues `operator`, with its result in `outputs` and the plan's own workspace.
    pub fn run<'a, K: Kind, R>(
        &self,
        queue: &Queue,
        operator: &Operator<'_, K, R>,
        outputs: impl Outputs<'a>,
    ) -> Result<()> {
        let given = self.matching(operator.check(&outputs.into_views())?)?;
        self.run_call(queue, given.as_call())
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
        let given = self.matching(operator.check(&outputs.into_views())?)?;
        self.run_call_with(queue, given.as_call(), Some(workspace.memory()))
    }

    /// Returns `given` if it is the problem that was planned.
    fn matching<'a>(&self, given: Checked<'a>) -> Result<Checked<'a>> {
        match self.problem() {
            plan::Problem::Operator(planned) if *planned != given.problem => {
                Err(Error::PlanMismatch { difference: difference(&given.problem, planned) })
            }
            _ => Ok(given),
        }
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
