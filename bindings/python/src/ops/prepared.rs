//! Operands that are prepared once on a device, for many calls.

use manymat::ops::{self, Block};
use manymat::{Any, DType};
use pyo3::prelude::*;

use super::Object;
use crate::argument::{Argument, Source};
use crate::blas::choice;
use crate::call::Call;
use crate::error::{Error, Result};
use crate::queues::DeviceContext;
use crate::transfer::{elements, with_type};

/// Indices that have been sorted on their device, for any number of calls of `scatter_add`.
///
/// They point into an axis of length `size`. This is a copy, so later changes to `indices` do not affect it.
#[pyclass(frozen, module = "manymat.ops")]
pub struct SortedIndices(pub(super) ops::SortedIndices);

#[pymethods]
impl SortedIndices {
    #[new]
    #[pyo3(signature = (indices, size, batch_axes = 0))]
    fn new(indices: &Object<'_>, size: usize, batch_axes: usize) -> Result<Self> {
        let (py, indices) = (indices.py(), Argument::new("indices", indices)?);
        let call = Call::new(py, [&indices])?;
        let indices = call.input(&indices, indices.dtype())?;
        call.run(|queue| {
            let indices = indices.tensor()?;
            Ok(Self(ops::SortedIndices::with_batch_axes(queue, indices, size, batch_axes)?))
        })
    }
}

#[pyclass(frozen, module = "manymat._native")]
pub struct SparseWeights(pub(super) ops::SparseWeights<Any>);

#[pymethods]
impl SparseWeights {
    /// `dense` must be a row-major NumPy array.
    #[new]
    fn new(dense: &Object<'_>, block: &str, device: Option<&str>) -> Result<Self> {
        use Block::*;
        let blocks = [("4x1", B4x1), ("16x1", B16x1), ("1x16", B1x16), ("16x16", B16x16)];
        let (py, block) = (dense.py(), choice("block", block, &blocks)?);
        let dense = Argument::new("dense", dense)?;
        let (&[rows, cols], Source::Foreign(_, values)) = (dense.shape(), &dense.source) else {
            return Err(Error::of_value("`dense` must be one matrix"));
        };
        let queue = &DeviceContext::selected(py, device)?.queue(py)?;
        with_type!(values.dtype, T => {
            let values = elements::<T>(values)?;
            let encode = || ops::SparseWeights::from_dense(queue, [rows, cols], block, values);
            Ok(Self(py.detach(encode)?.erase()))
        })
    }

    #[getter]
    fn blocks(&self) -> usize {
        self.0.blocks()
    }
}
