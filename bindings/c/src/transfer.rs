//! Copies between the host and a device, and within a device.

use std::ffi::{c_int, c_void};
use std::{ptr, slice};

use manymat::interop::{self, bindings};
use manymat::{Backend, DType, Device, Order, Queue, ops};

use crate::argument::{
    Bytes, CudaStream, HostIn, HostOut, Leading, Named, Pointer, Size, Untyped, UntypedIn,
    UntypedOut,
};
use crate::call::{Call, Operand, leading};
use crate::export::export;
use crate::handle::{Context, Handle};
use crate::memory;
use crate::status::{Failure, Result, Status};

/// What a copy is ordered with.
enum On {
    Handle(&'static Context),
    /// A stream of the device that holds the memory. Null is the default stream.
    Stream(*mut c_void),
}

const DEFAULT_STREAM: On = On::Stream(ptr::null_mut());

impl On {
    fn queue(self, memory: Pointer) -> Result<Queue> {
        let stream = match self {
            Self::Handle(handle) => return handle.queue(),
            Self::Stream(stream) => stream,
        };
        let device = device_of(memory)?;
        if device.info().backend == Backend::Cuda {
            // SAFETY: the caller's stream is live during the call, and the queue is dropped when the call ends.
            return Ok(unsafe { interop::adopt_cuda_stream(&device, stream) }?);
        }
        if !stream.is_null() {
            let message = format!("streams need CUDA, and `{}` is on {device}", memory.name);
            return Err(Failure::new(Status::NotSupported, message));
        }
        // A new queue waits for the work of any other queue on the same buffer.
        Ok(device.queue()?)
    }
}

/// The device that holds `memory`. The caller's own CUDA memory is on the device that CUDA's runtime would use,
/// which is the thread's current device or else the first.
fn device_of(memory: Pointer) -> Result<Device> {
    if memory.address == 0 {
        return Err(Failure::null(memory.name));
    }
    if let Some(device) = memory::device_of(memory.address) {
        return Ok(device);
    }
    bindings::current_cuda_device()?.map_or_else(|| Device::open("cuda:0"), Ok).map_err(|error| {
        let reason = format!("is not within live memory from manymat, and is not CUDA's: {error}");
        Failure::invalid(memory.name, reason)
    })
}

/// A copy of `cols` columns of `width` bytes. A pitch is the number of bytes from one column to the next.
struct Transfer {
    width: usize,
    cols: usize,
    from_pitch: usize,
    to_pitch: usize,
}

impl Transfer {
    fn contiguous(bytes: usize) -> Self {
        Self { width: bytes, cols: 1, from_pitch: bytes, to_pitch: bytes }
    }

    /// A matrix with these leading dimensions at its source and its destination. A vector is a matrix of one row.
    fn matrix(
        [rows, cols]: [usize; 2],
        size: usize,
        [from, to]: [Named<c_int>; 2],
    ) -> Result<Self> {
        if size == 0 {
            return Err(Failure::invalid("element_size", "is zero"));
        }
        let (from_pitch, to_pitch) = (leading(from, rows)? * size, leading(to, rows)? * size);
        Ok(Self { width: rows * size, cols, from_pitch, to_pitch })
    }

    /// Returns `None` if there is nothing to copy.
    fn start(&self, on: On, memory: Untyped) -> Result<Option<Call>> {
        let is_empty = self.width == 0 || self.cols == 0;
        (!is_empty).then(|| Ok(Call::new(on.queue(memory.of(DType::U8))?, 1))).transpose()
    }

    fn on_device(&self, call: &Call, pointer: Pointer, pitch: usize) -> Result<Operand> {
        call.array(pointer, [1, self.width, self.cols], [0, 1, pitch as isize])
    }

    /// Checks the host's side of the copy, and returns whether its columns are contiguous.
    fn check_host(&self, name: &'static str, is_null: bool, pitch: usize) -> Result<bool> {
        if is_null {
            return Err(Failure::null(name));
        }
        if pitch.saturating_mul(self.cols) > isize::MAX as usize {
            return Err(Failure::invalid(name, "reaches outside the address space"));
        }
        Ok(pitch == self.width || self.cols == 1)
    }

    /// Host memory in which the columns are contiguous.
    fn staging(&self) -> Result<Vec<u8>> {
        let (mut bytes, len) = (Vec::new(), self.width * self.cols);
        bytes.try_reserve_exact(len).map_err(|error| Failure::new(Status::AllocFailed, error))?;
        bytes.resize(len, 0);
        Ok(bytes)
    }

    /// # Safety
    /// `from` must point to the columns.
    unsafe fn upload(&self, on: On, from: Named<*const u8>, to: Untyped) -> Result {
        let Some(call) = self.start(on, to)? else { return Ok(()) };
        let mut to = self.on_device(&call, to.of(DType::U8), self.to_pitch)?;
        let is_contiguous = self.check_host(from.name, from.value.is_null(), self.from_pitch)?;
        // Earlier work on the stream may still be writing the host's memory.
        call.queue.finish()?;
        // SAFETY: each range lies within the columns.
        let bytes = |start, len| unsafe { slice::from_raw_parts(from.value.add(start), len) };
        let mut write = |bytes| to.view_mut()?.typed()?.write(&call.queue, Order::ColMajor, bytes);
        if is_contiguous {
            return Ok(write(bytes(0, self.width * self.cols))?);
        }
        let mut staging = self.staging()?;
        for (col, column) in staging.chunks_mut(self.width).enumerate() {
            column.copy_from_slice(bytes(col * self.from_pitch, self.width));
        }
        Ok(write(&staging)?)
    }

    /// # Safety
    /// `to` must point to the columns.
    unsafe fn download(&self, on: On, from: Untyped, to: Named<*mut u8>) -> Result {
        let Some(call) = self.start(on, from)? else { return Ok(()) };
        let from = self.on_device(&call, from.of(DType::U8), self.from_pitch)?;
        let is_contiguous = self.check_host(to.name, to.value.is_null(), self.to_pitch)?;
        // During a graph capture, this fails before a kernel that packs the columns is captured.
        call.queue.finish()?;
        // SAFETY: each range lies within the columns, and no two are in use at once.
        let bytes = |start, len| unsafe { slice::from_raw_parts_mut(to.value.add(start), len) };
        let read = |bytes| from.view()?.typed()?.read(&call.queue, Order::ColMajor, bytes);
        if is_contiguous {
            return Ok(read(bytes(0, self.width * self.cols))?);
        }
        let mut staging = self.staging()?;
        read(&mut staging)?;
        for (col, column) in staging.chunks(self.width).enumerate() {
            bytes(col * self.to_pitch, self.width).copy_from_slice(column);
        }
        Ok(())
    }
}

export! {
    /// Copies bytes from the host to the device after the handle's earlier work, and waits for the copy.
    fn Upload(handle: Handle, to: UntypedOut, from: HostIn, bytes: Bytes) {
        // SAFETY: the caller guarantees that `from` points to this many bytes.
        unsafe { Transfer::contiguous(bytes).upload(On::Handle(handle), from, to) }
    }

    /// Copies bytes from the device to the host after the handle's earlier work, and waits for the copy.
    fn Download(handle: Handle, to: HostOut, from: UntypedIn, bytes: Bytes) {
        // SAFETY: the caller guarantees that `to` points to this many writable bytes.
        unsafe { Transfer::contiguous(bytes).download(On::Handle(handle), from, to) }
    }

    /// Enqueues a copy of bytes within the handle's device. The two ranges must not overlap.
    fn Copy(handle: Handle, to: UntypedOut, from: UntypedIn, bytes: Bytes) {
        let call = handle.call(1)?;
        let from = call.columns(from.of(DType::U8), bytes)?;
        let mut to = call.columns(to.of(DType::U8), bytes)?;
        Ok(ops::eltwise(from.tensor()?).run_into(&call.queue, to.tensor_mut()?)?)
    }

    /// Copies a matrix from the host to the device on the default stream, and waits for the copy. The device memory
    /// must come from manymat, or belong to the calling thread's current CUDA device.
    fn SetMatrix(
        rows: Size, cols: Size, element_size: Size, from: HostIn, ld_from: Leading, to: UntypedOut,
        ld_to: Leading,
    ) {
        let transfer = Transfer::matrix([rows, cols], element_size, [ld_from, ld_to])?;
        // SAFETY: the caller passes host memory for these elements.
        unsafe { transfer.upload(DEFAULT_STREAM, from, to) }
    }

    /// The same from the device to the host.
    fn GetMatrix(
        rows: Size, cols: Size, element_size: Size, from: UntypedIn, ld_from: Leading, to: HostOut,
        ld_to: Leading,
    ) {
        let transfer = Transfer::matrix([rows, cols], element_size, [ld_from, ld_to])?;
        // SAFETY: the caller passes host memory for these elements.
        unsafe { transfer.download(DEFAULT_STREAM, from, to) }
    }

    /// manymatSetMatrix for a vector of n elements. The increments must be positive.
    fn SetVector(
        n: Size, element_size: Size, from: HostIn, inc_from: Leading, to: UntypedOut,
        inc_to: Leading,
    ) {
        let transfer = Transfer::matrix([1, n], element_size, [inc_from, inc_to])?;
        // SAFETY: the caller passes host memory for these elements.
        unsafe { transfer.upload(DEFAULT_STREAM, from, to) }
    }

    /// manymatGetMatrix for a vector of n elements. The increments must be positive.
    fn GetVector(
        n: Size, element_size: Size, from: UntypedIn, inc_from: Leading, to: HostOut,
        inc_to: Leading,
    ) {
        let transfer = Transfer::matrix([1, n], element_size, [inc_from, inc_to])?;
        // SAFETY: the caller passes host memory for these elements.
        unsafe { transfer.download(DEFAULT_STREAM, from, to) }
    }

    /// manymatSetMatrix on a stream, after its earlier work. Unlike in cuBLAS, it still waits for the copy, so a
    /// graph cannot capture it.
    fn SetMatrixAsync(
        rows: Size, cols: Size, element_size: Size, from: HostIn, ld_from: Leading, to: UntypedOut,
        ld_to: Leading, stream: CudaStream,
    ) {
        let transfer = Transfer::matrix([rows, cols], element_size, [ld_from, ld_to])?;
        // SAFETY: the caller passes host memory for these elements.
        unsafe { transfer.upload(On::Stream(stream), from, to) }
    }

    /// The same for manymatGetMatrix.
    fn GetMatrixAsync(
        rows: Size, cols: Size, element_size: Size, from: UntypedIn, ld_from: Leading, to: HostOut,
        ld_to: Leading, stream: CudaStream,
    ) {
        let transfer = Transfer::matrix([rows, cols], element_size, [ld_from, ld_to])?;
        // SAFETY: the caller passes host memory for these elements.
        unsafe { transfer.download(On::Stream(stream), from, to) }
    }

    /// The same for manymatSetVector.
    fn SetVectorAsync(
        n: Size, element_size: Size, from: HostIn, inc_from: Leading, to: UntypedOut,
        inc_to: Leading, stream: CudaStream,
    ) {
        let transfer = Transfer::matrix([1, n], element_size, [inc_from, inc_to])?;
        // SAFETY: the caller passes host memory for these elements.
        unsafe { transfer.upload(On::Stream(stream), from, to) }
    }

    /// The same for manymatGetVector.
    fn GetVectorAsync(
        n: Size, element_size: Size, from: UntypedIn, inc_from: Leading, to: HostOut,
        inc_to: Leading, stream: CudaStream,
    ) {
        let transfer = Transfer::matrix([1, n], element_size, [inc_from, inc_to])?;
        // SAFETY: the caller passes host memory for these elements.
        unsafe { transfer.download(On::Stream(stream), from, to) }
    }
}
