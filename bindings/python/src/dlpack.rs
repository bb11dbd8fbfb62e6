//! Reads DLPack capsules.
//!
//! A capsule is only borrowed and never consumed, so dropping it runs its producer's deleter.

use std::fmt;
use std::ops::Range;
use std::slice;

use dlpack_ffi::{
    DLDeviceType, DLManagedTensor, DLManagedTensorVersioned, DLPACK_FLAG_BITMASK_IS_COPIED,
    DLPACK_FLAG_BITMASK_READ_ONLY, DLPACK_MAJOR_VERSION, DLTensor,
};
use manymat::DType;
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::dtypes;
use crate::error::{Error, Result};
use crate::geometry::{Geometry, Shape};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Location {
    Cpu,
    Cuda(i32),
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("the CPU"),
            Self::Cuda(ordinal) => write!(f, "cuda:{ordinal}"),
        }
    }
}

/// Another library's array, usually exported through DLPack. Its memory stays valid for as long as this value exists.
pub struct Exported {
    pub array: Py<PyAny>,
    pub location: Location,
    pub dtype: DType,
    pub geometry: Geometry,
    pub is_conjugated: bool,
    pub is_read_only: bool,
    /// Whether the producer exported a copy, so that writing to it would not change the array.
    pub is_copy: bool,
    /// Whether it is in CUDA managed memory, for which DLPack does not name a device.
    pub is_managed: bool,
    /// The address of the element whose indices are all zero.
    address: usize,
    /// `None` if the array itself keeps its memory alive.
    capsule: Option<Py<PyCapsule>>,
}

pub fn buffer_error(reason: &str) -> Error {
    PyBufferError::new_err(format!("cannot use the array: {reason}")).into()
}

/// The tensor in a capsule, and its flags.
fn open(capsule: &Bound<'_, PyCapsule>) -> Result<(DLTensor, u64)> {
    if capsule.is_valid_checked(Some(c"dltensor")) {
        let managed = capsule.pointer_checked(Some(c"dltensor"))?.cast::<DLManagedTensor>();
        // SAFETY: DLPack gives that name to capsules of this type.
        return Ok((unsafe { managed.as_ref() }.dl_tensor, 0));
    }
    let managed = capsule.pointer_checked(Some(c"dltensor_versioned"))?;
    let managed = managed.cast::<DLManagedTensorVersioned>().as_ptr();
    // SAFETY: DLPack gives that name to capsules of this type. Every version of the structure starts with its
    // version number, and the rest is read only if we support that version.
    unsafe {
        if (*managed).version.major != DLPACK_MAJOR_VERSION {
            return Err(buffer_error("its DLPack version is not supported"));
        }
        Ok(((*managed).dl_tensor, (*managed).flags))
    }
}

impl Exported {
    pub fn new(array: &Bound<'_, PyAny>, capsule: Bound<'_, PyCapsule>) -> Result<Self> {
        let (tensor, flags) = open(&capsule)?;
        let location = match tensor.device.device_type {
            DLDeviceType::kDLCPU | DLDeviceType::kDLCUDAHost => Location::Cpu,
            DLDeviceType::kDLCUDA | DLDeviceType::kDLCUDAManaged => {
                Location::Cuda(tensor.device.device_id)
            }
            _ => return Err(buffer_error("it is neither on the CPU nor on a CUDA device")),
        };
        let dtype = dtypes::of_dlpack(tensor.dtype).ok_or_else(|| {
            Error::of_type("the array's element type is not supported: manymat has no such type")
        })?;
        let per_axis = |values: *mut i64| match usize::try_from(tensor.ndim) {
            // SAFETY: the shape and any strides have a value for each axis, while the capsule lives.
            Ok(rank) if !values.is_null() => Some(unsafe { slice::from_raw_parts(values, rank) }),
            _ => None,
        };
        let shape = per_axis(tensor.shape).unwrap_or_default();
        let shape: Shape = shape.iter().map(|&len| len as usize).collect();
        // CuPy converts a negative stride from bytes to elements by unsigned division. This restores its sign.
        let size = dtype.size() as isize;
        let signed = |&stride: &i64| (stride as isize).wrapping_mul(size) / size;
        let geometry = match per_axis(tensor.strides) {
            Some(strides) => Geometry { shape, strides: strides.iter().map(signed).collect() },
            None => Geometry::row_major(shape),
        };
        if tensor.data.is_null() && !geometry.shape.contains(&0) {
            return Err(buffer_error("it has no memory"));
        }
        Ok(Self {
            array: array.clone().unbind(),
            location,
            dtype,
            geometry,
            is_conjugated: false,
            is_read_only: flags & u64::from(DLPACK_FLAG_BITMASK_READ_ONLY) != 0,
            is_copy: flags & u64::from(DLPACK_FLAG_BITMASK_IS_COPIED) != 0,
            is_managed: tensor.device.device_type == DLDeviceType::kDLCUDAManaged,
            address: tensor.data as usize + tensor.byte_offset as usize,
            capsule: Some(capsule.unbind()),
        })
    }

    /// A writable array in CPU memory, whose element at index zero is at `address`.
    pub fn on_cpu(
        array: &Bound<'_, PyAny>,
        dtype: DType,
        geometry: Geometry,
        address: usize,
    ) -> Self {
        Self {
            array: array.clone().unbind(),
            location: Location::Cpu,
            dtype,
            geometry,
            is_conjugated: false,
            is_read_only: false,
            is_copy: false,
            is_managed: false,
            address,
            capsule: None,
        }
    }

    /// The objects that keep its memory alive.
    pub fn owners(&self, py: Python<'_>) -> impl Iterator<Item = Py<PyAny>> {
        let capsule = self.capsule.as_ref().map(|capsule| capsule.clone_ref(py).into_any());
        [self.array.clone_ref(py)].into_iter().chain(capsule)
    }

    /// The range of addresses that contains all its elements.
    pub fn bytes(&self) -> Range<usize> {
        let (before, len) = self.geometry.span();
        let start = self.address.wrapping_sub(before.wrapping_mul(self.dtype.size()));
        start..start.saturating_add(len.saturating_mul(self.dtype.size()))
    }

    pub fn is_aligned(&self) -> bool {
        self.address.is_multiple_of(self.dtype.size()) || self.geometry.shape.contains(&0)
    }
}
