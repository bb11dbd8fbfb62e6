//! An array on the call's device, and its views.

use atomic_refcell::{AtomicRef, AtomicRefMut};
use manymat::{Any, Buffer, Queue, TensorMut, TensorView, View, ViewMut, blas};

use crate::dlpack::Exported;
use crate::error::{Error, Result};
use crate::geometry::{Geometry, count};

/// The maximum number of axes in a `View`: four batch axes, rows and columns.
pub const MAX_AXES: usize = 6;

pub enum Memory<'a> {
    Own(Buffer<Any>),
    Reading(AtomicRef<'a, Buffer<Any>>),
    Writing(AtomicRefMut<'a, Buffer<Any>>),
}

impl Memory<'_> {
    pub fn buffer(&self) -> &Buffer<Any> {
        match self {
            Self::Own(buffer) => buffer,
            Self::Reading(buffer) => buffer,
            Self::Writing(buffer) => buffer,
        }
    }

    pub fn buffer_mut(&mut self) -> Result<&mut Buffer<Any>> {
        match self {
            Self::Own(buffer) => Ok(buffer),
            Self::Reading(_) => Err(Error::of_value("an input cannot be written")),
            Self::Writing(buffer) => Ok(buffer),
        }
    }
}

pub struct Operand<'a> {
    pub memory: Memory<'a>,
    pub offset: usize,
    pub geometry: Geometry,
    pub is_conjugated: bool,
    /// The number of trailing axes of length one that were added to turn vectors or scalars into matrices. They
    /// are hidden from the caller.
    pub added_axes: usize,
    /// The number of axes of one item, with those. It is two, except in a fused program.
    pub item_rank: usize,
    /// The array that the arguments' library created for this call, if there is one. It holds the elements, or
    /// will receive them. It is boxed because operands are moved often.
    pub temporary: Option<Box<Exported>>,
}

impl<'a> Operand<'a> {
    pub fn new(memory: Memory<'a>, geometry: Geometry) -> Self {
        Self {
            memory,
            offset: 0,
            geometry,
            is_conjugated: false,
            added_axes: 0,
            item_rank: 2,
            temporary: None,
        }
    }

    /// Appends an axis of length one, which turns vectors into matrices of one column.
    pub fn into_columns(mut self) -> Self {
        self.geometry.unsqueeze();
        self.added_axes += 1;
        self
    }

    /// The same operand, whose items have its last `rank` axes.
    pub fn with_items_of(self, rank: usize) -> Self {
        Self { item_rank: rank.max(2), ..(rank..2).fold(self, |operand, _| operand.into_columns()) }
    }

    /// The shape that the caller sees.
    pub fn shape(&self) -> &[usize] {
        &self.geometry.shape[..self.geometry.rank() - self.added_axes]
    }

    pub fn tensor(&self) -> Result<TensorView<'_, Any>> {
        let Geometry { shape, strides } = &self.geometry;
        Ok(TensorView::from_parts(self.memory.buffer(), self.offset, shape, strides)?)
    }

    pub fn tensor_mut(&mut self) -> Result<TensorMut<'_, Any>> {
        let Geometry { shape, strides } = &self.geometry;
        Ok(TensorMut::from_parts(self.memory.buffer_mut()?, self.offset, shape, strides)?)
    }

    /// A view with a single batch axis. The matrices must be evenly spaced.
    pub fn batch_view(&self) -> Result<View<'_, Any>> {
        let Geometry { shape, strides } = self.as_single_batch()?;
        self.view(self.offset, &shape, &strides)
    }

    pub fn batch_view_mut(&mut self) -> Result<ViewMut<'_, Any>> {
        let Geometry { shape, strides } = self.as_single_batch()?;
        Ok(ViewMut::from_parts(self.memory.buffer_mut()?, self.offset, shape, strides)?)
    }

    fn as_single_batch(&self) -> Result<Geometry> {
        self.geometry
            .as_single_batch(self.item_rank)
            .ok_or_else(|| Error::of_value("the matrices are unevenly spaced"))
    }

    fn view(&self, offset: usize, shape: &[usize], strides: &[isize]) -> Result<View<'_, Any>> {
        let view = View::from_parts(self.memory.buffer(), offset, shape, strides)?;
        Ok(if self.is_conjugated { view.conj() } else { view })
    }

    /// Splits off the leading axes that do not fit in a view. Returns the first axis that does fit, and the
    /// offset at entry `index` of the leading axes, which are broadcast to `outer`.
    fn block(&self, outer: &[usize], index: usize) -> (usize, usize) {
        let first = self.geometry.rank().saturating_sub(MAX_AXES);
        (first, self.offset.wrapping_add_signed(self.geometry.offset_along(first, outer, index)))
    }

    /// Calls `routine` with `inputs` and with this operand as the output. The batch axes of the inputs broadcast
    /// to those of the output. If there are more axes than a view can have, it loops over the leading ones.
    pub fn write_from<const N: usize>(
        &mut self,
        inputs: [&Operand<'_>; N],
        routine: impl Fn([View<'_, Any>; N], ViewMut<'_, Any>) -> manymat::Result<()>,
    ) -> Result<()> {
        let Geometry { shape, strides } = self.geometry.clone();
        let outer = &shape[..shape.len().saturating_sub(MAX_AXES)];
        for index in 0..count(outer) {
            let views = inputs.iter().map(|input| {
                let (first, offset) = input.block(outer, index);
                let Geometry { shape, strides } = &input.geometry;
                input.view(offset, &shape[first..], &strides[first..])
            });
            let views = views.collect::<Result<Vec<_>>>()?;
            let (first, offset) = self.block(outer, index);
            let buffer = self.memory.buffer_mut()?;
            let output = ViewMut::from_parts(buffer, offset, &shape[first..], &strides[first..])?;
            routine(std::array::from_fn(|input| views[input]), output)?;
        }
        Ok(())
    }

    pub fn copy_from(&mut self, queue: &Queue, source: &Operand<'_>) -> Result<()> {
        self.write_from([source], |[source], own| blas::copy(queue, source, own))
    }
}
