//! The handlers through which XLA runs JAX's calls, on its own stream and memory and without Python.
//!
//! When JAX lowers an operation, `manymat.jax` registers a [`Job`] under a number. The compiled call has that number as
//! its only attribute.

mod abi;
mod jobs;
mod operators;

use std::collections::BTreeMap;
use std::error::Error;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use abi::{Failure, Frame};
use jobs::{Array, Job};
use manymat::interop::bindings::{Mutex, adopt_host_pointer, allocating_with};
use manymat::interop::{self, ALIGNMENT};
use manymat::{Backend, DType, Device, Queue};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::fused::Program;
use crate::geometry::{Geometry, count};
use crate::options;
use crate::queues::{self, DeviceContext};

/// Unlike the rest of the binding's errors, these can be described without the GIL.
type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A job is never removed, because XLA does not say when it drops an executable.
static JOBS: Mutex<BTreeMap<u64, Arc<Job>>> = Mutex::new(BTreeMap::new());

/// Registers a fused program, whose inputs have these `names`.
#[pyfunction]
pub fn register_xla_program(number: u64, program: Py<Program>, names: Vec<String>) {
    let _replaced = JOBS.lock().insert(number, Job::Program(program, names).into());
}

#[pyfunction]
pub fn register_xla_routine(number: u64, name: String, options: Vec<f64>) {
    let _replaced = JOBS.lock().insert(number, Job::Routine(name, options).into());
}

/// The handlers for XLA's CPU platform and for its CUDA platform.
#[pyfunction]
pub fn xla_handlers(py: Python<'_>) -> crate::error::Result<Vec<Bound<'_, PyCapsule>>> {
    queues::add_nvrtc_folders(py)?;
    let capsule = |handler: extern "C" fn(&Frame) -> Failure| {
        // SAFETY: a function's address stays valid. The capsule has no name and no destructor.
        unsafe {
            let capsule = pyo3::ffi::PyCapsule_New(handler as *mut _, std::ptr::null(), None);
            Ok(Bound::from_owned_ptr_or_err(py, capsule)?.cast_into_unchecked())
        }
    };
    [on_cpu, on_cuda].map(capsule).into_iter().collect()
}

extern "C" fn on_cpu(frame: &Frame) -> Failure {
    handle(frame, || {
        let queue = DeviceContext::named("host")?.device.queue()?;
        run(frame, queue.clone())?;
        Ok(queue.finish()?)
    })
}

extern "C" fn on_cuda(frame: &Frame) -> Failure {
    handle(frame, || {
        let (ordinal, stream) =
            frame.device_ordinal().zip(frame.stream()).ok_or("XLA has no CUDA stream")?;
        let device = &DeviceContext::named(&format!("cuda:{ordinal}"))?.device;
        let scratch = Scratch::new(frame);
        // SAFETY: the stream outlives the call. `run` drops the queue, and so that ends before the scratch memory.
        run(frame, unsafe { scratch.serving(interop::adopt_cuda_stream(device, stream as _)?) })
    })
}

fn handle(frame: &Frame, work: impl FnOnce() -> Result<()>) -> Failure {
    if frame.answers_query() {
        return None;
    }
    let outcome = catch_unwind(AssertUnwindSafe(work));
    let error = outcome.unwrap_or_else(|_| Err("an internal error has occurred".into())).err()?;
    frame.failure(&format!("manymat: {error}"))
}

fn run(frame: &Frame, queue: Queue) -> Result<()> {
    let job = frame.attribute().and_then(|number| JOBS.lock().get(&number).cloned());
    let job = job.ok_or("this call was lowered in another process")?;
    let adopt = |array| adopted(queue.device(), array);
    let inputs = frame.arguments().map(adopt).collect::<Result<Vec<_>>>()?;
    let mut outputs = frame.results().map(adopt).collect::<Result<Vec<_>>>()?;
    job.run(&options::applied_to(queue), &inputs, &mut outputs)
}

fn adopted(device: &Device, array: &abi::Array) -> Result<Array> {
    let dtype = array.dtype().ok_or("an array has an unsupported type")?;
    let (geometry, len) = (Geometry::row_major(array.shape().into()), count(array.shape()));
    // SAFETY: XLA's arrays are aligned and stay valid for the work on its stream. No result overlaps another array.
    let buffer = unsafe {
        match device.info().backend {
            Backend::Host => adopt_host_pointer(device, array.address, dtype, len),
            _ => interop::adopt_cuda_pointer(device, array.address as _, dtype, len, ()),
        }
    }?;
    Ok(Array { buffer, geometry })
}

/// The workspaces of one call, which come from XLA's allocator and go back to it when the call ends.
struct Scratch<'a> {
    frame: &'a Frame,
    /// The address and the size of each.
    blocks: Arc<Mutex<Vec<(usize, usize)>>>,
}

impl<'a> Scratch<'a> {
    fn new(frame: &'a Frame) -> Self {
        Self { frame, blocks: Arc::default() }
    }

    /// A handle to `queue` that allocates here. If XLA has no memory left, the device's pool is asked.
    ///
    /// # Safety
    /// The queue must be on XLA's stream, and must be dropped before `self` is.
    unsafe fn serving(&self, queue: Queue) -> Queue {
        // SAFETY: the frame outlives the queue, which owns the only copy of this reference.
        let frame: &'static Frame = unsafe { &*std::ptr::from_ref(self.frame) };
        let (device, blocks) = (queue.device().clone(), self.blocks.clone());
        let allocate = move |bytes: usize| {
            let size = bytes.max(1).next_multiple_of(ALIGNMENT);
            let Some(address) = frame.allocate(size, ALIGNMENT) else { return Ok(None) };
            blocks.lock().push((address as usize, size));
            // SAFETY: the block is new, and has at least this many bytes.
            unsafe { interop::adopt_cuda_pointer(&device, address as _, DType::U8, bytes, ()) }
                .map(Some)
        };
        // SAFETY: each block is padded, and XLA reuses it only in the order of the queue's stream.
        unsafe { allocating_with(queue, allocate) }
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        for &(address, size) in self.blocks.lock().iter() {
            // SAFETY: the block is XLA's, and the queue that used it is gone.
            unsafe { self.frame.free(address as _, size) };
        }
    }
}
