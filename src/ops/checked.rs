//! Checking an operator's tensors, and running it.

use manymat_device::Buffer;

use super::call::{Call, Origin};
use crate::plan::Request;
use crate::plan::ops::Program;
use crate::problem::ops::{Bindings, Bound, Op, Output, Place, Problem, Scalar, Stage};
use crate::runtime::workspace;
use crate::{Any, Error, Queue, Result, TensorView, reference};

/// A call that is being checked.
#[derive(Default)]
pub(super) struct Checked<'a> {
    pub(super) problem: Problem,
    pub(super) bindings: Bindings<'a>,
}

/// A stage whose inputs fit together, and the outputs that it is to have.
pub(super) struct Pending {
    stage: Stage,
    scalars: Vec<Scalar>,
    pub(super) outputs: Vec<Output>,
}

impl<'a> Checked<'a> {
    /// The whole of a call into given outputs.
    pub(super) fn of(op: Op, call: &Call<'a>, outputs: &[TensorView<'a, Any>]) -> Result<Self> {
        let mut checked = Self::default();
        let places = checked.bind_outputs(outputs);
        let pending = checked.begin(op, call, &places, places.len())?;
        checked.finish(pending, places)?;
        Ok(checked)
    }

    pub(super) fn bind_outputs(&mut self, outputs: &[TensorView<'a, Any>]) -> Vec<Place> {
        outputs.iter().map(|output| self.bindings.bind("the output", output.strided)).collect()
    }

    /// Checks the inputs of a stage with `output_count` outputs, which are `given` unless yet to be made.
    pub(super) fn begin(
        &mut self,
        op: Op,
        call: &Call<'a>,
        given: &[Place],
        output_count: usize,
    ) -> Result<Pending> {
        if let Some(fault) = &call.fault {
            return Err(fault.clone());
        }
        let place = |(name, origin): &(&'static str, Origin<'a>)| match origin {
            Origin::Tensor(view) => Ok(self.bindings.bind(name, view.strided)),
            Origin::Output => given
                .first()
                .copied()
                .ok_or_else(|| Error::argument(name, "InPlace needs the output of `run_into`")),
            Origin::Result(op, call) => self.intermediate(*op, call),
        };
        let operands = call.inputs.iter().map(place).collect::<Result<_>>()?;
        let stage =
            Stage { op, operands, post: call.post.clone(), outputs: given.to_vec(), output_count };
        let mut outputs = op.rules().check(&stage, &call.scalars)?;
        let required = outputs.iter().filter(|output| !output.is_optional).count();
        if !(required..=outputs.len()).contains(&output_count) {
            let names: Vec<_> = outputs.iter().map(|output| output.name).collect();
            let reason =
                format!("{output_count} do not fit {names:?}, of which {required} must be given");
            return Err(Error::argument("outputs", reason));
        }
        outputs.truncate(output_count);
        Ok(Pending { stage, scalars: call.scalars.clone(), outputs })
    }

    pub(super) fn finish(&mut self, pending: Pending, places: Vec<Place>) -> Result<()> {
        let Pending { mut stage, scalars, outputs } = pending;
        outputs.iter().zip(&places).try_for_each(|(output, place)| output.check(place))?;
        stage.outputs = places;
        stage.broadcast_post()?;
        let op = stage.op;
        op.rules().normalize(&mut stage)?;
        self.problem.stages.push(stage);
        self.bindings.scalars.push(scalars);
        Ok(())
    }

    fn intermediate(&mut self, op: Op, call: &Call<'a>) -> Result<Place> {
        let pending = self.begin(op, call, &[], 1)?;
        let place =
            self.problem.workspace.take(pending.outputs[0].dtype, &pending.outputs[0].shape)?;
        self.finish(pending, vec![place])?;
        Ok(place)
    }

    /// Refuses tensors of another device.
    pub(super) fn check(&self, queue: &Queue) -> Result<()> {
        let check = |bound: &Bound<'_>| {
            queue.device().raw.check_owns(bound.name, &bound.buffer.device().info().id)
        };
        Ok(self.bindings.memory.iter().try_for_each(check)?)
    }

    /// `workspace` holds what `program` needs.
    pub(super) fn run(
        &self,
        queue: &Queue,
        program: &Program,
        workspace: Option<&Buffer>,
    ) -> Result<()> {
        // Without a workspace no place is in it, and any buffer can stand in.
        let workspace = workspace.unwrap_or(self.bindings.memory[0].buffer);
        if queue.is_on_host() {
            return reference::ops::run(&self.problem, &self.bindings, workspace);
        }
        program.launch(queue, &self.bindings, workspace)
    }

    /// A one-line call.
    pub(super) fn call(&self, queue: &Queue) -> Result<()> {
        self.check(queue)?;
        let places = self
            .problem
            .stages
            .iter()
            .flat_map(|stage| stage.operands.iter().chain(&stage.outputs));
        let bytes = places.map(|place| place.layout.space().saturating_mul(place.dtype.size()));
        let request =
            queue.request_for(bytes.fold(0, usize::saturating_add), self.problem.most_terms());
        // A queue forces the path of products and solvers alone.
        let program =
            Program::prepare(&self.problem, queue.device(), Request { path: None, ..request })?;
        self.run(queue, &program, workspace::from_pool(queue, program.workspace_bytes)?.as_ref())
    }
}
