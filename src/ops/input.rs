use std::marker::PhantomData;

use super::call::Origin;
use crate::{Any, Tensor, TensorMut, TensorView};

/// An input that stands for the output's contents before the call: `add(InPlace, &b).run_into(&queue, &mut a)`.
#[derive(Clone, Copy, Debug)]
pub struct InPlace;

/// An operand that is read element by element, and so may be [`InPlace`] as well as a tensor or view.
#[derive(Debug)]
pub struct Input<'a, T>(pub(super) Origin<'a>, PhantomData<T>);

impl From<InPlace> for Input<'_, Any> {
    fn from(_: InPlace) -> Self {
        Self(Origin::Output, PhantomData)
    }
}

impl<'a, T> From<TensorView<'a, T>> for Input<'a, T> {
    fn from(view: TensorView<'a, T>) -> Self {
        Self(Origin::Tensor(view.erase()), PhantomData)
    }
}

impl<'a, T> From<&TensorView<'a, T>> for Input<'a, T> {
    fn from(view: &TensorView<'a, T>) -> Self {
        (*view).into()
    }
}

impl<'a, T> From<&'a TensorMut<'_, T>> for Input<'a, T> {
    fn from(view: &'a TensorMut<'_, T>) -> Self {
        view.view().into()
    }
}

impl<'a, T> From<&'a Tensor<T>> for Input<'a, T> {
    fn from(tensor: &'a Tensor<T>) -> Self {
        tensor.view().into()
    }
}
