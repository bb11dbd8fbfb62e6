//! Our buffers, by their addresses. Those of OpenCL and the host get addresses that no memory has.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use manymat::interop::bindings::{self, RwLock};
use manymat::interop::{self, ALIGNMENT};
use manymat::{Any, Backend, Buffer, DType, Device, Order};

use crate::argument::{Address, Answer, Bytes, ClMemory, ConstAddress, HostIn, HostOut, Pointer};
use crate::export::export;
use crate::handle::Handle;
use crate::status::{Failure, Result};

const FIRST_MADE_UP: usize = 1 << 62;
/// Lies between made-up ranges, so that a pointer a little past one is in none.
const GAP: usize = 1 << 20;

static BUFFERS: RwLock<BTreeMap<usize, Buffer<Any>>> = RwLock::new(BTreeMap::new());

/// Keeps a buffer of bytes, and gives its address. One that is made up is never given again.
fn register(buffer: Buffer<Any>) -> *mut c_void {
    static NEXT: AtomicUsize = AtomicUsize::new(FIRST_MADE_UP);
    let make_up = || NEXT.fetch_add(buffer.len().next_multiple_of(GAP) + GAP, Ordering::Relaxed);
    let address = interop::cuda_pointer(&buffer).map_or_else(make_up, |pointer| pointer as usize);
    BUFFERS.write().insert(address, buffer);
    address as _
}

/// A buffer that holds the `bytes` around `pointer`, and the element of it that is pointed at.
pub fn find(device: &Device, pointer: Pointer, bytes: Range<i128>) -> Result<(Buffer<Any>, usize)> {
    let Pointer { name, address, dtype, .. } = pointer;
    let (refuse, size) = (|flaw: &str| Err(Failure::invalid(name, flaw)), dtype.size());
    if address == 0 {
        return Err(Failure::null(name));
    }
    if !address.is_multiple_of(size) {
        return refuse(&format!("is not a multiple of {size}, the size of its elements"));
    }

    if let Some((&start, buffer)) = BUFFERS.read().range(..=address).next_back()
        && address - start < buffer.len()
    {
        let [first, end] = [bytes.start, bytes.end].map(|byte| byte - start as i128);
        if first < 0 || end > buffer.len() as i128 {
            let len = buffer.len();
            return refuse(&format!("reaches bytes {first} to {end} of an allocation of {len}"));
        }
        // SAFETY: a call checks its operands for overlap.
        return Ok((unsafe { bindings::alias(buffer, dtype) }, (address - start) / size));
    }

    if device.info().backend != Backend::Cuda || address >= FIRST_MADE_UP {
        return refuse("is not within live memory from manymatMalloc or manymatAdoptOpenCLMemory");
    }
    if bytes.start <= 0 || bytes.end > FIRST_MADE_UP as i128 {
        return refuse("reaches past the ends of all memory");
    }
    let start = bytes.start as usize / ALIGNMENT * ALIGNMENT;
    let len = (bytes.end as usize - start) / size;
    // SAFETY: the caller answers for their pointers, and a call checks its operands for overlap.
    let buffer = unsafe { interop::adopt_cuda_pointer(device, start as _, dtype, len, ()) }?;
    Ok((buffer, (address - start) / size))
}

fn bytes_at(name: &'static str, address: *mut c_void, is_written: bool) -> Pointer {
    Pointer { name, address: address as usize, dtype: DType::U8, is_written }
}

type NewAddress = Answer<*mut c_void>;

export! {
    /// Zeroed memory on the handle's device. On CUDA, it is an ordinary device pointer. Elsewhere it can be
    /// offset and given to manymat, but to nothing else. It waits for the handle's work.
    fn Malloc(handle: Handle, pointer: NewAddress, bytes: Bytes) {
        let queue = handle.queue()?;
        // The pool's memory is then free of earlier work, on any stream that the caller takes it to.
        let buffer = Buffer::zeros_of(&queue, DType::U8, bytes)?;
        queue.finish()?;
        pointer.write(register(buffer));
        Ok(())
    }

    /// A pointer that stands for your OpenCL buffer, which it holds a reference to until manymatFree.
    fn AdoptOpenCLMemory(handle: Handle, pointer: NewAddress, memory: ClMemory) {
        // SAFETY: it is the caller's live buffer, and they adopt it once.
        let buffer = unsafe { interop::adopt_opencl_memory(&handle.device, memory, DType::U8) }?;
        pointer.write(register(buffer));
        Ok(())
    }

    /// Gives back a pointer from either of those, after waiting for the handle's work. Null is ignored.
    fn Free(handle: Handle, pointer: Address) {
        if pointer.is_null() {
            return Ok(());
        }
        handle.queue()?.finish()?;
        if BUFFERS.write().remove(&(pointer as usize)).is_none() {
            return Err(Failure::invalid("pointer", "is not that of a live allocation"));
        }
        // The caller's other allocators cannot take from our pool.
        handle.device.trim();
        Ok(())
    }

    /// Copies from the host to the device, after the handle's work, and waits.
    fn Upload(handle: Handle, to: Address, from: HostIn, bytes: Bytes) {
        let call = handle.call(1)?;
        let mut to = call.columns(bytes_at("to", to, true), bytes)?;
        let from = match bytes {
            0 => return Ok(()),
            _ if from.is_null() => return Err(Failure::null("from")),
            // SAFETY: the caller has so many bytes there.
            _ => unsafe { std::slice::from_raw_parts(from.cast::<u8>(), bytes) },
        };
        Ok(to.view_mut()?.typed()?.write(&call.queue, Order::ColMajor, from)?)
    }

    /// Copies from the device to the host, after the handle's work, and waits.
    fn Download(handle: Handle, to: HostOut, from: ConstAddress, bytes: Bytes) {
        let call = handle.call(1)?;
        let from = call.columns(bytes_at("from", from, false), bytes)?;
        let to = match bytes {
            0 => return Ok(()),
            _ if to.is_null() => return Err(Failure::null("to")),
            // SAFETY: the caller has room for so many bytes there.
            _ => unsafe { std::slice::from_raw_parts_mut(to.cast::<u8>(), bytes) },
        };
        Ok(from.view()?.typed()?.read(&call.queue, Order::ColMajor, to)?)
    }
}
