//! `manymat.Array`, which stays on a device between calls.

use std::sync::Arc;

use atomic_refcell::AtomicRefCell;
use manymat::{Any, Buffer, DType, Queue};
use pyo3::prelude::*;
use pyo3::pyclass::CompareOp;
use pyo3::types::PyTuple;

use crate::argument::Argument;
use crate::call::Call;
use crate::dtypes::name_of;
use crate::error::{Error, Result};
use crate::geometry::Geometry;
use crate::library::Library;
use crate::queues::DeviceContext;

/// An array that stays on a device between calls. Create one with `manymat.asarray`.
///
/// Functions that are given an `Array` return `Array`s, and do not wait for their work to finish.
#[pyclass(frozen, module = "manymat")]
pub struct Array {
    pub context: &'static DeviceContext,
    pub queue: Queue,
    /// Its transposed views share this memory.
    pub memory: Arc<AtomicRefCell<Buffer<Any>>>,
    pub dtype: DType,
    /// The library stores bools as u8, so `dtype` cannot tell them apart.
    is_bool: bool,
    pub geometry: Geometry,
    pub is_conjugated: bool,
}

impl Array {
    pub fn new(
        context: &'static DeviceContext,
        queue: Queue,
        buffer: Buffer<Any>,
        geometry: Geometry,
    ) -> Self {
        let (dtype, memory) = (buffer.dtype(), Arc::new(buffer.into()));
        Self { context, queue, memory, dtype, is_bool: false, geometry, is_conjugated: false }
    }

    fn type_name(&self) -> &'static str {
        if self.is_bool { "bool" } else { name_of(self.dtype) }
    }

    fn transposed(&self, conjugates: bool) -> Result<Self> {
        if self.geometry.rank() < 2 {
            return Err(Error::of_value("a transpose needs at least two axes"));
        }
        let (queue, memory, mut geometry) =
            (self.queue.clone(), self.memory.clone(), self.geometry.clone());
        geometry.transpose();
        let is_conjugated = self.is_conjugated != (conjugates && self.dtype.is_complex());
        Ok(Self { queue, memory, geometry, is_conjugated, ..*self })
    }
}

#[pymethods]
impl Array {
    /// The length of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.geometry.shape)
    }

    /// The number of axes.
    #[getter]
    fn ndim(&self) -> usize {
        self.geometry.rank()
    }

    /// The element type, as a NumPy dtype.
    #[getter(dtype)]
    fn numpy_dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        py.import("numpy")?.call_method1("dtype", (self.type_name(),))
    }

    /// The id of its device, such as `"cuda:0"`.
    #[getter]
    pub fn device(&self) -> &str {
        &self.queue.device().info().id
    }

    /// A view in which each matrix is transposed.
    #[getter(mT)]
    fn transposes(&self) -> Result<Self> {
        self.transposed(false)
    }

    /// A view in which each matrix is transposed and conjugated.
    #[getter(mH)]
    fn adjoints(&self) -> Result<Self> {
        self.transposed(true)
    }

    /// Waits for any work that writes the array, and returns a copy of it as a NumPy array.
    fn numpy<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyAny>> {
        let (py, array, argument) = (this.py(), this.get(), Argument::new("self", this)?);
        let call = Call::new(py, [&argument])?;
        let mut operand = call.input(&argument, array.dtype)?;
        let is_transposed = !array.geometry.is_row_major();
        if is_transposed {
            operand.geometry.transpose();
        }
        let mut values = call.downloaded(Library::numpy(py)?, &operand)?;
        if array.is_bool {
            values = values.call_method1("view", ("bool",))?;
        }
        if is_transposed {
            values = values.getattr("mT")?;
        }
        Ok(if array.is_conjugated { values.call_method0("conj")? } else { values })
    }

    #[pyo3(signature = (dtype = None, copy = None))]
    fn __array__<'py>(
        this: &Bound<'py, Self>,
        dtype: Option<&Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> Result<Bound<'py, PyAny>> {
        if copy == Some(false) {
            return Err(Error::of_value("an Array cannot be converted to NumPy without a copy"));
        }
        let numpy = this.py().import("numpy")?;
        Ok(numpy.call_method1("asarray", (Self::numpy(this)?, dtype))?)
    }

    /// Copies the array to the host, and compares it as NumPy does.
    fn __richcmp__<'py>(
        this: &Bound<'py, Self>,
        other: &Bound<'py, PyAny>,
        comparison: CompareOp,
    ) -> PyResult<Bound<'py, PyAny>> {
        Self::numpy(this)?.rich_compare(other, comparison)
    }

    fn __bool__(this: &Bound<'_, Self>) -> PyResult<bool> {
        Self::numpy(this)?.is_truthy()
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let (shape, dtype, device) = (self.shape(py)?, self.type_name(), self.device());
        Ok(format!("Array(shape={shape}, dtype={dtype}, device='{device}')"))
    }
}

/// `values` must be a row-major NumPy array.
#[pyfunction]
pub fn asarray(values: &Bound<'_, PyAny>, device: Option<&str>) -> Result<Array> {
    let is_bool = values.getattr("dtype")?.eq("bool")?;
    let (py, values) = (values.py(), Argument::new("values", values)?);
    let call = Call::on_device(py, &values, DeviceContext::selected(py, device)?)?;
    Ok(Array { is_bool, ..call.resident(call.uploaded(&values)?)? })
}
