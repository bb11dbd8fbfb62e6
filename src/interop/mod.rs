//! Sharing contexts, streams and memory with other libraries, in both directions and without copies.
//!
//! All handles are raw driver handles, so both sides need not use the same version of cudarc or opencl3.
//!
//! ```no_run
//! # use manymat::{Batch, DType, Device, Order, blas, interop};
//! # let (stream, pointer) = (std::ptr::null_mut(), std::ptr::null_mut());
//! let device = Device::open("cuda:0")?;
//! // SAFETY: both are the caller's, on that device, and outlive this work.
//! let (queue, buffer) = unsafe {
//!     let queue = interop::adopt_cuda_stream(&device, stream)?;
//!     (queue, interop::adopt_cuda_pointer(&device, pointer, DType::F32, 1600, ())?)
//! };
//! let mut a = Batch::from_buffer(buffer.typed::<f32>()?, [100, 4, 4], Order::ColMajor)?;
//! blas::set_identity(&queue, &mut a)?;
//! # Ok::<(), manymat::Error>(())
//! ```
//!
//! # Order
//!
//! manymat orders its own work on each [`Buffer`](crate::Buffer). It cannot see the caller's work, and does not know
//! when two adopted buffers are the same memory. Work on one stream is always ordered. Across streams, the caller
//! must synchronise in those two cases.
//!
//! An exported handle is valid as long as the object that it came from, and is `None` if that object belongs to
//! another back end. While another library works on a manymat buffer, use the buffer on only one queue, and call
//! [`Queue::finish`](crate::Queue::finish) before dropping it.
//!
//! # CUDA graphs
//!
//! A queue's stream may be captured. The graph keeps alive the manymat kernels and memory that it uses, so plans and
//! buffers may be dropped before it. Calls that synchronise the stream, such as `to_vec`, return
//! [`DeviceError::Capturing`](crate::DeviceError::Capturing). For ordering, launches of the graph count as the
//! caller's work.

#![allow(unsafe_code)]

#[doc(hidden)]
pub mod bindings;
mod cuda;
#[cfg(feature = "ocl")]
pub mod ocl;
mod opencl;

use std::ffi::c_void;

pub use cuda::{
    adopt_cuda_context, adopt_cuda_pointer, adopt_cuda_stream, cuda_context, cuda_pointer,
    cuda_stream,
};
pub use opencl::{
    adopt_opencl_context, adopt_opencl_memory, adopt_opencl_queue, opencl_context, opencl_device,
    opencl_memory, opencl_queue,
};

use crate::{Backend, DeviceInfo};

/// The alignment of every buffer, in bytes.
pub const ALIGNMENT: usize = manymat_device::Buffer::ALIGNMENT;

fn handle_on(backend: Backend, device: &DeviceInfo, handle: usize) -> Option<*mut c_void> {
    (device.backend == backend).then_some(handle as *mut c_void)
}
