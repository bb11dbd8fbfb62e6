//! The views, indices and scalars that a program runs on.

use std::fmt;
use std::marker::PhantomData;

use super::Indices;
use crate::view::Strided;
use crate::{Float, Numeric, TensorMut, TensorView, View, ViewMut, c64};

/// The views and scalars for a run, bound to the names that the program declared. They can be used for many runs.
///
/// The last axes of a view are those of one item's array, and any axes before them number the items. It may have any
/// strides, but its items must be evenly spaced. Outputs and states need an array for each item.
#[derive(Debug)]
#[must_use]
pub struct Operands<'a, T> {
    pub(super) given: Vec<(&'a str, Given<'a>)>,
    pub(super) scalars: Vec<(&'a str, c64)>,
    element: PhantomData<fn(T)>,
}

#[derive(Clone, Copy, Debug)]
#[allow(clippy::large_enum_variant, reason = "most operands are arrays")]
pub(super) enum Given<'a> {
    Array(GivenArray<'a>),
    Indices(&'a Indices),
}

#[derive(Clone, Copy)]
pub(super) struct GivenArray<'a> {
    pub(super) strided: Strided<&'a manymat_device::Buffer>,
    pub(super) is_conjugated: bool,
    pub(super) is_written: bool,
    /// Whether it is a batch of matrices, in which a vector is a column and a number is 1×1.
    pub(super) has_matrices: bool,
}

impl fmt::Debug for GivenArray<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.strided.dtype, self.strided.layout)
    }
}

impl<T: Numeric> Default for Operands<'_, T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a, T: Numeric> Operands<'a, T> {
    /// An empty set of operands.
    pub fn new() -> Self {
        Self { given: Vec::new(), scalars: Vec::new(), element: PhantomData }
    }

    fn with_matrices(mut self, name: &'a str, view: View<'a, T>, is_written: bool) -> Self {
        let (strided, is_conjugated) = (view.strided(), view.is_conjugated());
        self.given.push((
            name,
            Given::Array(GivenArray { strided, is_conjugated, is_written, has_matrices: true }),
        ));
        self
    }

    fn with_tensor<U>(mut self, name: &'a str, view: TensorView<'a, U>, is_written: bool) -> Self {
        let array = GivenArray {
            strided: view.strided,
            is_conjugated: false,
            is_written,
            has_matrices: false,
        };
        self.given.push((name, Given::Array(array)));
        self
    }

    /// Adds an input, which has a matrix for each item or a single one for all. Shared matrices are also added this way.
    /// For an array, a vector is given as a column, and a number as a 1×1 matrix.
    pub fn input(self, name: &'a str, view: impl Into<View<'a, T>>) -> Self {
        self.with_matrices(name, view.into(), false)
    }

    /// Adds an output or a state.
    pub fn output(self, name: &'a str, view: impl Into<ViewMut<'a, T>>) -> Self {
        self.with_matrices(name, view.into().into(), true)
    }

    /// Adds an input from a tensor. Its type is the [narrowest](super::Kind::dtype) for the kind that it was declared
    /// with.
    pub fn input_tensor<U>(self, name: &'a str, view: impl Into<TensorView<'a, U>>) -> Self {
        self.with_tensor(name, view.into(), false)
    }

    /// Adds an output or a state from a tensor. An output has the program's own type, or the narrowest for the kind of
    /// its result.
    pub fn output_tensor<U>(self, name: &'a str, view: impl Into<TensorMut<'a, U>>) -> Self {
        self.with_tensor(name, view.into().0, true)
    }

    /// Adds each item's indices.
    pub fn indices(mut self, name: &'a str, indices: &'a Indices) -> Self {
        self.given.push((name, Given::Indices(indices)));
        self
    }

    /// Adds a scalar.
    pub fn scalar(mut self, name: &'a str, value: T::Scalar) -> Self {
        self.scalars.push((name, value.to_c64()));
        self
    }
}
