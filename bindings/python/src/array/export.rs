//! Lends an array's memory to another library through DLPack. Every consumer takes the unversioned capsule.

use std::ffi::{CStr, c_void};
use std::sync::Arc;

use atomic_refcell::AtomicRefCell;
use dlpack_ffi::{DLDataTypeCode, DLDevice, DLDeviceType, DLManagedTensor, DLTensor};
use manymat::interop::bindings::host_pointer;
use manymat::interop::cuda_pointer;
use manymat::{Any, Backend, Buffer};
use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;

use super::Array;
use crate::error::Result;
use crate::{dtypes, signals};

/// A consumer renames the capsule when it takes the tensor over.
const UNUSED: &CStr = c"dltensor";

/// A tensor, and what its pointers refer to.
#[repr(C)]
struct Loan {
    tensor: DLManagedTensor,
    shape: Vec<i64>,
    strides: Vec<i64>,
    _memory: Arc<AtomicRefCell<Buffer<Any>>>,
}

pub(super) fn device_of(array: &Array) -> DLDevice {
    let device_type = match array.queue.device().info().backend {
        Backend::Host => DLDeviceType::kDLCPU,
        Backend::Cuda => DLDeviceType::kDLCUDA,
        _ => DLDeviceType::kDLOpenCL,
    };
    let ordinal = array.device().rsplit(':').next().and_then(|it| it.parse().ok());
    DLDevice { device_type, device_id: ordinal.unwrap_or(0) }
}

unsafe extern "C" fn end_loan(tensor: *mut DLManagedTensor) {
    // SAFETY: the tensor is the first field of a boxed loan, and DLPack ends each loan once.
    drop(unsafe { Box::from_raw(tensor.cast::<Loan>()) });
}

unsafe extern "C" fn drop_capsule(capsule: *mut ffi::PyObject) {
    // SAFETY: a capsule that still has this name owns its loan.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, UNUSED.as_ptr()) == 1 {
            end_loan(ffi::PyCapsule_GetPointer(capsule, UNUSED.as_ptr()).cast());
        }
    }
}

fn address_of(array: &Array) -> Option<*mut c_void> {
    let buffer = array.memory.try_borrow().ok().filter(|_| !array.is_conjugated)?;
    let start = host_pointer(&buffer).or_else(|| cuda_pointer(&buffer))?;
    Some(start.wrapping_byte_add(array.offset * array.dtype.size()))
}

pub(super) fn capsule<'py>(this: &Bound<'py, Array>) -> Result<Bound<'py, PyAny>> {
    let (py, array) = (this.py(), this.get());
    let data = address_of(array).ok_or_else(|| {
        PyBufferError::new_err(
            "DLPack cannot lend a conjugate view, an array that is being written, or one on OpenCL",
        )
    })?;
    let queue = &array.queue;
    py.detach(|| signals::wait_for(&queue.record()?))?;

    let mut shape = Vec::from_iter(array.geometry.shape.iter().map(|&len| len as i64));
    let mut strides = Vec::from_iter(array.geometry.strides.iter().map(|&step| step as i64));
    let mut dtype = dtypes::to_dlpack(array.dtype);
    if array.is_bool {
        dtype.code = DLDataTypeCode::kDLBool.0 as u8;
    }
    let tensor = DLManagedTensor {
        manager_ctx: std::ptr::null_mut(),
        deleter: Some(end_loan),
        dl_tensor: DLTensor {
            data,
            device: device_of(array),
            ndim: shape.len() as i32,
            dtype,
            shape: shape.as_mut_ptr(),
            strides: strides.as_mut_ptr(),
            byte_offset: 0,
        },
    };
    let loan = Box::new(Loan { tensor, shape, strides, _memory: array.memory.clone() });
    // SAFETY: the capsule owns the loan until a consumer takes it. Moving a vector does not move its elements.
    unsafe {
        let pointer = Box::into_raw(loan).cast();
        let capsule = ffi::PyCapsule_New(pointer, UNUSED.as_ptr(), Some(drop_capsule));
        Ok(Bound::from_owned_ptr_or_err(py, capsule)?)
    }
}
