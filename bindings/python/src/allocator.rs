//! Taking a call's temporary memory from the allocator of its arguments' library.

use manymat::interop::{self, bindings};
use manymat::{Any, Buffer, DType, Device, Queue};
use pyo3::prelude::*;

use crate::dlpack::Lent;
use crate::error::{Result, raise_later};
use crate::library::Library;

/// A handle to `queue` that allocates through `library`, on the device of the array `like`.
///
/// # Safety
/// `queue` must be on the library's current stream, in whose order the library reuses freed memory.
pub unsafe fn allocating_from(queue: Queue, library: Library, like: Py<PyAny>) -> Queue {
    let device = queue.device().clone();
    let allocate = move |bytes| {
        let supplied = Python::try_attach(|py| supply(&device, &library, like.bind(py), bytes));
        supplied.unwrap_or(Ok(None)).map_err(|error| {
            raise_later(error);
            bindings::interrupted()
        })
    };
    // SAFETY: each buffer is a new array of whole packets on that device. The caller answers for the order.
    unsafe { bindings::allocating_with(queue, allocate) }
}

fn supply(
    device: &Device,
    library: &Library,
    like: &Bound<'_, PyAny>,
    bytes: usize,
) -> Result<Option<Buffer<Any>>> {
    if bytes as u64 > device.info().max_allocation {
        // The pool refuses it with the usual error.
        return Ok(None);
    }
    let adopt = |array: Lent| {
        let address = array.bytes().start;
        // SAFETY: the array has at least so many bytes, and the buffer owns it.
        Ok(unsafe { interop::adopt_cuda_pointer(device, address as _, DType::U8, bytes, array) }?)
    };
    library
        .workspace(like, bytes.max(1).next_multiple_of(interop::ALIGNMENT))?
        .map(adopt)
        .transpose()
}
