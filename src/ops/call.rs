//! An operator's inputs as the caller gave them, and their way to a checked problem.

use std::marker::PhantomData;

use super::{Input, Operator};
use crate::operation::{
    Bindings, Id, Op, Output, Place, PostStep, Problem, Scalar, ScalarId, Stage,
};
use crate::view::axis_index;
use crate::{Any, Error, Result, TensorView};

// Nearly all are tensors, and boxing those would cost each operand an allocation.
#[allow(clippy::large_enum_variant)]
#[derive(Clone, Debug)]
pub(super) enum Origin<'a> {
    Tensor(TensorView<'a, Any>),
    /// The first output, before the call.
    Output,
    /// Another operator's result, which goes through the workspace.
    Result(Op, Call<'a>),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Call<'a> {
    inputs: Vec<(&'static str, Origin<'a>)>,
    scalars: Vec<Scalar>,
    pub(super) post: Vec<PostStep>,
    /// The first thing that was wrong in describing it. Running reports it.
    fault: Option<Error>,
}

impl<'a> Call<'a> {
    pub(super) fn origin(&mut self, name: &'static str, origin: Origin<'a>) -> Id {
        self.inputs.push((name, origin));
        Id { index: self.inputs.len() - 1, name }
    }

    pub(super) fn tensor<T>(
        &mut self,
        name: &'static str,
        view: impl Into<TensorView<'a, T>>,
    ) -> Id {
        self.origin(name, Origin::Tensor(view.into().erase()))
    }

    pub(super) fn input<T>(&mut self, name: &'static str, input: impl Into<Input<'a, T>>) -> Id {
        self.origin(name, input.into().0)
    }

    /// A tensor, and which of its axes is meant.
    pub(super) fn along<T>(
        &mut self,
        name: &'static str,
        view: impl Into<TensorView<'a, T>>,
        axis: isize,
    ) -> (Id, usize) {
        let view = view.into();
        (self.tensor(name, view), self.or_fault(axis_index(axis, view.strided.rank()), 0))
    }

    /// The rank of an input that was given as a tensor.
    pub(super) fn rank_of(&self, id: Id) -> usize {
        if let Origin::Tensor(view) = &self.inputs[id.index].1 { view.strided.rank() } else { 0 }
    }

    pub(super) fn scalar(&mut self, value: impl Into<Scalar>) -> ScalarId {
        self.scalars.push(value.into());
        ScalarId(self.scalars.len() - 1)
    }

    pub(super) fn set(&mut self, id: ScalarId, value: impl Into<Scalar>) {
        self.scalars[id.0] = value.into();
    }

    /// The value, or `stand_in` in an operator that will fail with the error.
    pub(super) fn or_fault<V>(&mut self, value: Result<V>, stand_in: V) -> V {
        value.unwrap_or_else(|error| {
            self.fault.get_or_insert(error);
            stand_in
        })
    }
}

impl<'a, K, R> Operator<'a, K, R> {
    pub(super) fn new(describe: impl FnOnce(&mut Call<'a>) -> K) -> Self {
        let mut call = Call::default();
        Self { kind: describe(&mut call), call, results: PhantomData }
    }

    /// With an option set.
    pub(super) fn with(mut self, set: impl FnOnce(&mut K, &mut Call<'a>)) -> Self {
        set(&mut self.kind, &mut self.call);
        self
    }

    /// An operator of another kind, on these inputs and any more.
    pub(super) fn becomes<L, S>(
        self,
        describe: impl FnOnce(K, &mut Call<'a>) -> L,
    ) -> Operator<'a, L, S> {
        let Self { kind, mut call, .. } = self;
        Operator { kind: describe(kind, &mut call), call, results: PhantomData }
    }
}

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
        stage.spread_post()?;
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
}
