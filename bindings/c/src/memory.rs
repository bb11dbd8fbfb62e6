//! A registry of manymat's buffers by address. OpenCL and host buffers have no device address, so they get
//! synthetic ones in a range where there is no real memory.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use manymat::interop::bindings::{self, RwLock};
use manymat::interop::{self, ALIGNMENT};
use manymat::{Any, Backend, Buffer, DType, Device};

use crate::argument::{Address, Bytes, ClMemory, HostOutput, Pointer};
use crate::export::export;
use crate::handle::Handle;
use crate::status::{Failure, Result};

const FIRST_SYNTHETIC_ADDRESS: usize = 1 << 62;
/// The gap between synthetic ranges, so that a pointer slightly past the end of one is not inside the next.
const GUARD_BYTES: usize = 1 << 20;

static BUFFERS: RwLock<BTreeMap<usize, (Buffer<Any>, Device)>> = RwLock::new(BTreeMap::new());

/// Registers a buffer of bytes and returns its address. Synthetic addresses are never reused.
fn register(device: &Device, buffer: Buffer<Any>) -> *mut c_void {
    static NEXT: AtomicUsize = AtomicUsize::new(FIRST_SYNTHETIC_ADDRESS);
    let synthesize = || {
        NEXT.fetch_add(buffer.len().next_multiple_of(GUARD_BYTES) + GUARD_BYTES, Ordering::Relaxed)
    };
    let address =
        interop::cuda_pointer(&buffer).map_or_else(synthesize, |pointer| pointer as usize);
    BUFFERS.write().insert(address, (buffer, device.clone()));
    address as _
}

/// The device of the registered buffer that contains `address`.
pub fn device_of(address: usize) -> Option<Device> {
    let buffers = BUFFERS.read();
    let (&start, (buffer, device)) = buffers.range(..=address).next_back()?;
    (address - start < buffer.len()).then(|| device.clone())
}

/// Returns a buffer that contains the addresses `bytes`, and the index in that buffer of the element at
/// `pointer`.
pub fn find(device: &Device, pointer: Pointer, bytes: Range<i128>) -> Result<(Buffer<Any>, usize)> {
    let Pointer { name, address, dtype, .. } = pointer;
    let (invalid, size) = (|reason: &str| Err(Failure::invalid(name, reason)), dtype.size());
    if address == 0 {
        return Err(Failure::null(name));
    }
    if !address.is_multiple_of(size) {
        return invalid(&format!("is not aligned to {size} bytes, the size of its elements"));
    }

    if let Some((&start, (buffer, _))) = BUFFERS.read().range(..=address).next_back()
        && address - start < buffer.len()
    {
        let [first, end] = [bytes.start, bytes.end].map(|byte| byte - start as i128);
        if first < 0 || end > buffer.len() as i128 {
            let len = buffer.len();
            return invalid(&format!("reaches bytes {first} to {end} of an allocation of {len}"));
        }
        // SAFETY: a call checks its operands for overlap.
        return Ok((unsafe { bindings::alias(buffer, dtype) }, (address - start) / size));
    }

    if device.info().backend != Backend::Cuda || address >= FIRST_SYNTHETIC_ADDRESS {
        return invalid("is not within live memory from manymatMalloc or manymatAdoptOpenCLMemory");
    }
    if bytes.start <= 0 || bytes.end > FIRST_SYNTHETIC_ADDRESS as i128 {
        return invalid("reaches outside the address space");
    }
    let start = bytes.start as usize / ALIGNMENT * ALIGNMENT;
    let len = (bytes.end as usize - start) / size;
    // SAFETY: the caller guarantees that its own pointers are valid, and a call checks its operands for overlap.
    let buffer = unsafe { interop::adopt_cuda_pointer(device, start as _, dtype, len, ()) }?;
    Ok((buffer, (address - start) / size))
}

type NewAddress = HostOutput<*mut c_void>;

export! {
    /// Allocates zeroed memory on the handle's device, and waits for the handle's work. On CUDA, the result is an
    /// ordinary device pointer. On other devices, you can add an offset to it and pass it to manymat, but you
    /// cannot use it in any other way.
    fn Malloc(handle: Handle, pointer: NewAddress, bytes: Bytes) {
        let queue = handle.queue()?;
        // After the wait, no earlier work uses this block of the pool, so the caller can use it on any stream.
        let buffer = Buffer::zeros_of(&queue, DType::U8, bytes)?;
        queue.finish()?;
        pointer.write(register(&handle.device, buffer));
        Ok(())
    }

    /// Gets a pointer that represents your OpenCL buffer. The buffer is retained until you pass that pointer to
    /// manymatFree.
    fn AdoptOpenCLMemory(handle: Handle, pointer: NewAddress, memory: ClMemory) {
        // SAFETY: the caller passes a live buffer, and adopts it only once.
        let buffer = unsafe { interop::adopt_opencl_memory(&handle.device, memory, DType::U8) }?;
        pointer.write(register(&handle.device, buffer));
        Ok(())
    }

    /// Waits for the handle's work, and then releases a pointer from manymatMalloc or manymatAdoptOpenCLMemory. A
    /// null pointer is ignored.
    fn Free(handle: Handle, pointer: Address) {
        if pointer.is_null() {
            return Ok(());
        }
        handle.queue()?.finish()?;
        if BUFFERS.write().remove(&(pointer as usize)).is_none() {
            return Err(Failure::invalid("pointer", "is not the start of a live allocation"));
        }
        // Return the memory to the driver, because the caller's other allocators cannot take it from our pool.
        handle.device.trim();
        Ok(())
    }
}
