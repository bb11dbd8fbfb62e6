//! Planning the routines that a program needs between its products and solves: copies and other elementwise updates,
//! dot products and norms, and the search of a status for a failure.

mod any_failure;
mod reduction;
#[cfg(test)]
mod tests;
mod update;

pub(crate) use any_failure::AnyFailure;
pub(crate) use reduction::Reduction;
pub(crate) use update::Update;

use crate::problem::call::{Call, Slot};
use crate::problem::ops::Place;
use crate::reference::batch::Matrices;
use crate::view::{Axes, Axis, merge};
use crate::{Any, DType, Layout, Result, View};

/// The layout of `N` operands that have the same shape, or that broadcast to it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Layouts<const N: usize> {
    dtypes: [DType; N],
    conjugates: [bool; N],
    /// Rows, columns, and then the batch axes with the fastest first.
    axes: Axes<N>,
}

impl<const N: usize> Layouts<N> {
    /// The matrices have the shape of the first view's.
    fn new(views: [&View<'_, Any>; N], batch: &[Axis<N>]) -> Self {
        let (shape, own) = (views[0].matrix_shape(), views.map(View::matrix_axes));
        let matrix = [0, 1].map(|axis| Axis::shared(shape[axis], own.map(|axes| axes[axis])));
        let mut axes = merge(batch.iter().copied());
        matrix.into_iter().rev().for_each(|axis| axes.insert(0, axis));
        Self { dtypes: views.map(View::dtype), conjugates: views.map(View::is_conjugated), axes }
    }

    fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.len).collect()
    }

    fn axes_of(&self, operand: usize) -> Axes {
        self.axes.iter().map(|axis| Axis::new(axis.len, axis.strides[operand])).collect()
    }

    /// An operand as a tensor with the slowest axis first, from `offset` on.
    fn place(&self, operand: usize, offset: usize) -> Result<Place> {
        let layout = Layout::from_leaves(self.axes_of(operand).into_iter().rev())?;
        Ok(Place { memory: Slot::Operand(operand), dtype: self.dtypes[operand], offset, layout })
    }

    fn on_host<'a>(&self, call: &Call<'a>, operand: usize) -> Matrices<'a> {
        let axes = self.axes_of(operand);
        let mut matrices =
            Matrices::of(call, operand, [axes[0], axes[1]], self.conjugates[operand]);
        matrices.batch = axes.into_iter().skip(2).collect();
        matrices
    }

    /// The layouts as a part of a key in the tuning file.
    fn key(&self) -> String {
        let operand = |index: usize| {
            let strides = Vec::from_iter(self.axes.iter().map(|axis| axis.strides[index]));
            let conjugate = if self.conjugates[index] { ", conjugate" } else { "" };
            format!("; {} strides {strides:?}{conjugate}", self.dtypes[index])
        };
        (0..N).map(operand).collect()
    }
}
