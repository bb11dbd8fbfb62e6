//! The drivers' own handles, for calling other libraries on manymat's queues and memory.
//!
//! A handle is valid while its owner lives, and is `None` on another back end. CUDA objects belong to
//! the device's primary context. manymat does not see work enqueued through a handle: keep each buffer
//! on one queue meanwhile, and call [`Queue::finish`] before dropping it.

use std::ffi::c_void;

use crate::{Backend, Buffer, Queue};

fn queue_handle(queue: &Queue, backend: Backend) -> Option<*mut c_void> {
    (queue.device().info().backend == backend).then(|| queue.raw.handle() as *mut c_void)
}

fn buffer_handle<T>(buffer: &Buffer<T>, backend: Backend) -> Option<*mut c_void> {
    let memory = buffer.memory();
    (memory.device().info().backend == backend).then(|| memory.handle() as *mut c_void)
}

/// The queue's `CUstream`.
pub fn cuda_stream(queue: &Queue) -> Option<*mut c_void> {
    queue_handle(queue, Backend::Cuda)
}

/// The device address of the buffer's first element.
pub fn cuda_pointer<T>(buffer: &Buffer<T>) -> Option<*mut c_void> {
    buffer_handle(buffer, Backend::Cuda)
}

/// The queue's `cl_command_queue`.
pub fn opencl_queue(queue: &Queue) -> Option<*mut c_void> {
    queue_handle(queue, Backend::OpenCl)
}

/// The buffer's `cl_mem`.
pub fn opencl_memory<T>(buffer: &Buffer<T>) -> Option<*mut c_void> {
    buffer_handle(buffer, Backend::OpenCl)
}
