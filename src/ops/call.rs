//! An operator's inputs as the caller gave them.

use std::marker::PhantomData;

use super::{Input, Operator};
use crate::problem::ops::{Id, Op, PostStep, Scalar, ScalarId};
use crate::view::axis_index;
use crate::{Any, Error, Result, TensorView};

/// Where an input comes from.
// Nearly all are tensors, and boxing those would cost each operand an allocation.
#[allow(clippy::large_enum_variant)]
#[derive(Clone, Debug)]
pub(super) enum Origin<'a> {
    Tensor(TensorView<'a, Any>),
    /// The contents of the first output before the call.
    Output,
    /// Another operator's result, which goes through the workspace.
    Result(Op, Call<'a>),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Call<'a> {
    pub(super) inputs: Vec<(&'static str, Origin<'a>)>,
    pub(super) scalars: Vec<Scalar>,
    pub(super) post: Vec<PostStep>,
    /// The first error that was found while the operator was described. It is reported when the operator runs.
    pub(super) fault: Option<Error>,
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

    /// Adds a tensor, and resolves an `axis` of it, which counts from the end if it is negative.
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

    /// Unwraps `value`. On an error, it records that as the fault and returns `stand_in`.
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

    /// Returns the operator with an option set.
    pub(super) fn with(mut self, set: impl FnOnce(&mut K, &mut Call<'a>)) -> Self {
        set(&mut self.kind, &mut self.call);
        self
    }

    /// Turns it into an operator of another kind, which keeps these inputs and may add more.
    pub(super) fn becomes<L, S>(
        self,
        describe: impl FnOnce(K, &mut Call<'a>) -> L,
    ) -> Operator<'a, L, S> {
        let Self { kind, mut call, .. } = self;
        Operator { kind: describe(kind, &mut call), call, results: PhantomData }
    }
}
