//! The outputs that an operator writes to or returns: one tensor, or a tuple of them.

use crate::view::known_dtype;
use crate::{Any, DType, ElementOrAny, Tensor, TensorMut, TensorView};

mod sealed {
    use super::*;

    pub trait Outputs<'a> {
        fn into_views(self) -> Vec<TensorView<'a, Any>>;
    }

    pub trait Results: Sized {
        /// `None` leaves a type to the operator.
        fn dtypes() -> Vec<Option<DType>>;
        fn take(tensors: &mut impl Iterator<Item = Tensor<Any>>) -> Option<Self>;
    }
}

/// Where an operator writes: a `&mut Tensor` or a [`TensorMut`], or a tuple of up to four.
pub trait Outputs<'a>: sealed::Outputs<'a> {}

impl<'a, O: sealed::Outputs<'a>> Outputs<'a> for O {}

/// What an operator returns: a [`Tensor`], or a tuple of up to four. A `Tensor<Any>` gets the type
/// that the operator gives by default.
pub trait Results: sealed::Results {}

impl<R: sealed::Results> Results for R {}

impl<'a, T> sealed::Outputs<'a> for TensorMut<'a, T> {
    fn into_views(self) -> Vec<TensorView<'a, Any>> {
        vec![self.0.erase()]
    }
}

impl<'a, T> sealed::Outputs<'a> for &'a mut TensorMut<'_, T> {
    fn into_views(self) -> Vec<TensorView<'a, Any>> {
        self.view_mut().into_views()
    }
}

impl<'a, T> sealed::Outputs<'a> for &'a mut Tensor<T> {
    fn into_views(self) -> Vec<TensorView<'a, Any>> {
        self.view_mut().into_views()
    }
}

impl<T: ElementOrAny> sealed::Results for Tensor<T> {
    fn dtypes() -> Vec<Option<DType>> {
        vec![known_dtype::<T>()]
    }

    fn take(tensors: &mut impl Iterator<Item = Tensor<Any>>) -> Option<Self> {
        // A bound on `Results` lets other crates call this, so it may not trust its caller.
        let fits = |it: &Tensor<Any>| known_dtype::<T>().is_none_or(|dtype| dtype == it.dtype());
        tensors.next().filter(fits).map(Tensor::cast)
    }
}

macro_rules! tuples {
    ($(($($Part:ident $index:tt),*))*) => {$(
        impl<'a, $($Part: sealed::Outputs<'a>),*> sealed::Outputs<'a> for ($($Part,)*) {
            fn into_views(self) -> Vec<TensorView<'a, Any>> {
                [$(self.$index.into_views()),*].concat()
            }
        }

        impl<$($Part: sealed::Results),*> sealed::Results for ($($Part,)*) {
            fn dtypes() -> Vec<Option<DType>> {
                [$($Part::dtypes()),*].concat()
            }

            fn take(tensors: &mut impl Iterator<Item = Tensor<Any>>) -> Option<Self> {
                Some(($($Part::take(tensors)?,)*))
            }
        }
    )*};
}
tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));
