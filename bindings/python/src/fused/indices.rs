//! Indices into a shared array, which are uploaded to each device once.

use std::collections::HashMap;
use std::sync::Arc;

use manymat::fused;
use manymat::interop::bindings::Mutex;
use pyo3::prelude::*;

use crate::error::Result;
use crate::geometry::{count, joined};
use crate::queues::DeviceContext;

#[pyclass(frozen, module = "manymat._native")]
pub struct Indices {
    values: Vec<usize>,
    pub(super) shape: Vec<usize>,
    pub(super) size: usize,
    /// By the address of the device's context, and by the number of axes of one item.
    uploaded: Mutex<HashMap<[usize; 2], Arc<fused::Indices>>>,
}

#[pymethods]
impl Indices {
    /// `values` has the bytes of a row-major array of `uintp`.
    #[new]
    fn new(values: &[u8], shape: Vec<usize>, size: usize) -> Self {
        let values = values.as_chunks().0.iter().copied().map(usize::from_ne_bytes).collect();
        Self { values, shape, size, uploaded: Mutex::new(HashMap::new()) }
    }
}

impl Indices {
    /// They outlive the call, so they use the device's own queue and memory.
    pub(super) fn on(
        &self,
        py: Python<'_>,
        context: &'static DeviceContext,
        item_rank: usize,
    ) -> Result<Arc<fused::Indices>> {
        let key = [std::ptr::from_ref(context).addr(), item_rank];
        if let Some(known) = self.uploaded.lock().get(&key) {
            return Ok(known.clone());
        }
        let ((batch, item), queue) =
            (self.shape.split_at(self.shape.len() - item_rank), context.queue(py)?);
        let indices = py.detach(|| {
            fused::Indices::new(&queue, joined(&[count(batch)], item), &self.values, self.size)
        })?;
        Ok(self.uploaded.lock().entry(key).or_insert(indices.into()).clone())
    }
}
