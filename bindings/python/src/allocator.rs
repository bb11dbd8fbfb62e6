//! Allocates a call's temporary memory through the library of its arguments.

use manymat::interop::{self, bindings};
use manymat::{Any, Buffer, DType, Device, Queue};
use pyo3::prelude::*;

use crate::dlpack::Exported;
use crate::error::{Result, raise_later};
use crate::library::Library;

/// A handle to `queue` that allocates through `library`, on the device of the array `like`.
///
/// # Safety
/// `queue` must be on the library's current stream, because the library reuses freed memory in that stream's order.
pub unsafe fn allocating_from(queue: Queue, library: Library, like: Py<PyAny>) -> Queue {
    let device = queue.device().clone();
    let allocate = move |bytes| {
        let buffer =
            Python::try_attach(|py| allocate_buffer(&device, &library, like.bind(py), bytes));
        buffer.unwrap_or(Ok(None)).map_err(|error| {
            raise_later(error);
            bindings::interrupted()
        })
    };
    // SAFETY: each buffer is a new array on that device, padded to a multiple of 16 bytes. The caller guarantees
    // the ordering.
    unsafe { bindings::allocating_with(queue, allocate) }
}

fn allocate_buffer(
    device: &Device,
    library: &Library,
    like: &Bound<'_, PyAny>,
    bytes: usize,
) -> Result<Option<Buffer<Any>>> {
    if bytes as u64 > device.info().max_allocation {
        // Leave the request to the pool, which rejects it with the usual error.
        return Ok(None);
    }
    let adopt = |array: Exported| {
        let address = array.bytes().start;
        // SAFETY: the array has at least this many bytes, and the buffer owns it.
        Ok(unsafe { interop::adopt_cuda_pointer(device, address as _, DType::U8, bytes, array) }?)
    };
    library
        .workspace(like, bytes.max(1).next_multiple_of(interop::ALIGNMENT))?
        .map(adopt)
        .transpose()
}
