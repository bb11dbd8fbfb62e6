//! Reads and allocates ordinary NumPy arrays through NumPy's C interface.
//!
//! Passing an array through its adapter and DLPack takes longer than solving a small system does. Lists, subclasses
//! and unusual types still go that way.

use std::ffi::c_int;

use manymat::DType;
use numpy::npyffi::{_PyArray_GET_ITEM_DATA, NPY_ARRAY_WRITEABLE};
use numpy::{
    PY_ARRAY_API, PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::dlpack::Exported;
use crate::dtypes::{self, name_of};
use crate::error::{Error, Result};
use crate::geometry::{Geometry, Shape};

/// NumPy's own descriptor for each type that it has, in native byte order.
fn descriptors(py: Python<'_>) -> &'static [(DType, Py<PyArrayDescr>)] {
    static ALL: PyOnceLock<Vec<(DType, Py<PyArrayDescr>)>> = PyOnceLock::new();
    ALL.get_or_init(py, || {
        let built_in = dtypes::names().filter(|&(dtype, _)| dtype != DType::BF16);
        let describe = |(dtype, name)| Some((dtype, PyArrayDescr::new(py, name).ok()?.unbind()));
        built_in.filter_map(describe).collect()
    })
}

/// NumPy knows this type once `ml_dtypes` has been imported.
fn bfloat16(py: Python<'_>) -> Option<Bound<'_, PyArrayDescr>> {
    PyArrayDescr::new(py, name_of(DType::BF16)).ok()
}

/// Describes `object`, if it is exactly an `ndarray` that has one of those descriptors and strides of whole elements.
pub fn export(object: &Bound<'_, PyAny>) -> Option<Exported> {
    let array = object.cast_exact::<PyUntypedArray>().ok()?;
    // SAFETY: the object is a live array, and this thread is attached to the interpreter.
    let raw = unsafe { &*_PyArray_GET_ITEM_DATA(array.as_array_ptr()) };
    let mut known = descriptors(object.py()).iter();
    let built_in = known.find(|(_, descriptor)| descriptor.as_ptr() == raw.descr.cast());
    let is_bfloat16 = || bfloat16(object.py()).is_some_and(|it| it.as_ptr() == raw.descr.cast());
    let dtype = built_in.map(|it| it.0).or_else(|| is_bfloat16().then_some(DType::BF16))?;
    let size = dtype.size() as isize;
    if array.strides().iter().any(|stride| stride % size != 0) {
        return None;
    }
    let strides = array.strides().iter().map(|stride| stride / size).collect();
    let geometry = Geometry { shape: Shape::from_slice(array.shape()), strides };
    let mut exported = Exported::on_cpu(object, dtype, geometry, raw.data as usize);
    exported.is_read_only = raw.flags & NPY_ARRAY_WRITEABLE == 0;
    Some(exported)
}

/// A new row-major array, as from `numpy.empty`.
pub fn empty(py: Python<'_>, shape: &[usize], dtype: DType) -> Result<Exported> {
    let missing =
        || Error::of_type(format!("NumPy has no arrays of {}: import ml_dtypes", name_of(dtype)));
    let built_in = descriptors(py).iter().find(|it| it.0 == dtype).map(|it| it.1.bind(py).clone());
    let descriptor = built_in.or_else(|| bfloat16(py)).ok_or_else(missing)?;
    let (rank, lens) = (shape.len() as c_int, shape.as_ptr().cast_mut().cast());
    // SAFETY: NumPy only reads the lengths. It takes over the descriptor's reference, and returns a new reference.
    let array = unsafe {
        let descriptor = descriptor.into_dtype_ptr();
        Bound::from_owned_ptr_or_err(py, PY_ARRAY_API.PyArray_Empty(py, rank, lens, descriptor, 0))?
    };
    export(&array).ok_or_else(missing)
}
