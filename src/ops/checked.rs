//! Checking an operator's tensors, and making its problem and its call from them.

use manymat_device::Buffer;

use super::call::{Call, Origin};
use crate::problem::call::{self, Operand, Slot};
use crate::problem::ops::{Op, Output, PACKET_BYTES, Place, Problem, Scalar, Stage};
use crate::view::Strided;
use crate::{Any, Error, Queue, Result, TensorView, plan};

/// A call that is being checked.
#[derive(Default)]
pub(super) struct Checked<'a> {
    pub(super) problem: Problem,
    operands: Vec<Operand<&'a Buffer>>,
    /// The scalars of all stages, one after another.
    scalars: Vec<Scalar>,
}

/// A stage whose inputs fit together, and the outputs that it must have.
pub(super) struct Pending {
    stage: Stage,
    pub(super) outputs: Vec<Output>,
}

impl<'a> Checked<'a> {
    /// Checks a call whose outputs already exist.
    pub(super) fn of(op: Op, call: &Call<'a>, outputs: &[TensorView<'a, Any>]) -> Result<Self> {
        let mut checked = Self::default();
        let places = checked.bind_outputs(outputs);
        let pending = checked.begin(op, call, &places, places.len())?;
        checked.finish(pending, places)?;
        Ok(checked)
    }

    pub(super) fn bind_outputs(&mut self, outputs: &[TensorView<'a, Any>]) -> Vec<Place> {
        outputs.iter().map(|output| self.bind("the output", output, true)).collect()
    }

    /// Checks the inputs of a stage with `output_count` outputs, which are `given` if they already exist.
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
            Origin::Tensor(view) => Ok(self.bind(name, view, false)),
            Origin::Output => given
                .first()
                .copied()
                .ok_or_else(|| Error::argument(name, "InPlace needs the output of `run_into`")),
            Origin::Result(op, call) => self.intermediate(*op, call),
        };
        let operands = call.inputs.iter().map(place).collect::<Result<_>>()?;
        let (post, outputs) = (call.post.clone(), given.to_vec());
        let first_scalar = self.scalars.len();
        let stage = Stage { op, operands, post, outputs, output_count, first_scalar };
        self.scalars.extend_from_slice(&call.scalars);
        let mut outputs = op.rules().check(&stage, &call.scalars)?;
        let required = outputs.iter().filter(|output| !output.is_optional).count();
        if !(required..=outputs.len()).contains(&output_count) {
            let names: Vec<_> = outputs.iter().map(|output| output.name).collect();
            let reason =
                format!("{output_count} do not fit {names:?}, of which {required} must be given");
            return Err(Error::argument("outputs", reason));
        }
        outputs.truncate(output_count);
        Ok(Pending { stage, outputs })
    }

    pub(super) fn finish(&mut self, pending: Pending, places: Vec<Place>) -> Result<()> {
        let Pending { mut stage, outputs } = pending;
        outputs.iter().zip(&places).try_for_each(|(output, place)| output.check(place))?;
        stage.outputs = places;
        self.problem.push(stage)
    }

    fn intermediate(&mut self, op: Op, call: &Call<'a>) -> Result<Place> {
        let pending = self.begin(op, call, &[], 1)?;
        let place =
            self.problem.workspace.take(pending.outputs[0].dtype, &pending.outputs[0].shape)?;
        self.finish(pending, vec![place])?;
        Ok(place)
    }

    /// Adds a tensor to the call. Its position within a packet belongs to the problem, and the rest of its offset
    /// to the call.
    fn bind(
        &mut self,
        name: &'static str,
        tensor: &TensorView<'a, Any>,
        is_written: bool,
    ) -> Place {
        let Strided { memory, dtype, offset, layout } = tensor.strided;
        let within_packet = offset % (PACKET_BYTES / dtype.size());
        let (operand, slot) =
            (Operand::new(name, memory, dtype), Slot::Operand(self.operands.len()));
        self.operands.push(Operand { offset: offset - within_packet, is_written, ..operand });
        Place { memory: slot, dtype, offset: within_packet, layout }
    }

    pub(super) fn as_call(&self) -> call::Call<'_> {
        call::Call { operands: &self.operands, scalars: &self.scalars, batch: &[1] }
    }

    /// Runs it as a one-line call.
    pub(super) fn call(mut self, queue: &Queue) -> Result<()> {
        let problem = std::mem::take(&mut self.problem);
        let places =
            problem.stages.iter().flat_map(|stage| stage.operands.iter().chain(&stage.outputs));
        let bytes = places.map(|place| place.layout.space().saturating_mul(place.dtype.size()));
        let request = queue.request_for(bytes.fold(0, usize::saturating_add), problem.max_terms());
        plan::Problem::from(problem).call(queue, request, self.as_call())
    }
}
