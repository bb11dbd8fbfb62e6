//! Handles. A handle holds a device, the queue or stream for its work, and its options.

use std::ffi::{CString, c_char, c_int, c_void};

use manymat::interop;
use manymat::interop::bindings::{self, Mutex};
use manymat::{Backend, Device, Precision, Queue, Specialize};

use crate::argument::{ClContext, ClDevice, ClQueue, CudaStream, HostOutput, Text, arguments};
use crate::call::Call;
use crate::export::export;
use crate::options::{Location, MathMode, PointerMode, Specialization};
use crate::status::{Failure, Result, Status};

pub struct Context {
    pub device: Device,
    name: CString,
    /// This is `None` on CUDA, where each call adopts the stream again, so that the caller may destroy the stream
    /// before the handle.
    queue: Option<Queue>,
    settings: Mutex<Settings>,
}

#[derive(Clone, Copy, Default)]
struct Settings {
    stream: usize,
    specialize: Specialize,
    scalars: Location,
    math_mode: (c_int, Precision),
    #[cfg(debug_assertions)]
    path: Option<manymat::Path>,
}

impl Context {
    fn on(device: Device) -> Result<*mut Self> {
        let queue = (device.info().backend != Backend::Cuda).then(|| device.queue()).transpose()?;
        Ok(Self::boxed(device, queue))
    }

    fn boxed(device: Device, queue: Option<Queue>) -> *mut Self {
        let name = CString::new(device.to_string()).unwrap_or_default();
        Box::into_raw(Box::new(Self { device, name, queue, settings: Mutex::default() }))
    }

    pub fn queue(&self) -> Result<Queue> {
        let settings = *self.settings.lock();
        let queue = match &self.queue {
            Some(queue) => queue.clone(),
            // SAFETY: the caller's stream is live during the call, and the queue is dropped when the call ends.
            None => unsafe { interop::adopt_cuda_stream(&self.device, settings.stream as _) }?,
        };
        let queue = bindings::configured(queue, settings.specialize, settings.math_mode.1);
        #[cfg(debug_assertions)]
        if let Some(path) = settings.path {
            return Ok(queue.forcing(path));
        }
        Ok(queue)
    }

    pub fn scalar_location(&self) -> Location {
        self.settings.lock().scalars
    }

    /// Starts a routine on `count` items.
    pub fn call(&self, count: usize) -> Result<Call> {
        Ok(Call::new(self.queue()?, count))
    }

    pub fn check_is_cuda(&self, what: &str) -> Result {
        if self.device.info().backend == Backend::Cuda {
            return Ok(());
        }
        let message = format!("{what} need CUDA, and the handle is on {}", self.device);
        Err(Failure::new(Status::NotSupported, message))
    }
}

pub fn no_handle() -> Failure {
    Failure::new(Status::NotInitialized, "`handle` is null")
}

arguments! {
    Handle(*const Context) -> &'static Context = |at, _, handle| {
        // SAFETY: it is a handle that has not been destroyed.
        *handle = unsafe { at.as_ref() };
        handle.ok_or_else(no_handle)
    };
    /// A handle that the function destroys.
    Owned(*mut Context) -> Box<Context> = |at, _| match at.is_null() {
        true => Err(no_handle()),
        // SAFETY: it is from `boxed`, and is not used again.
        false => Ok(unsafe { Box::from_raw(at) }),
    };
}

type NewHandle = HostOutput<*mut Context>;
type NewText = HostOutput<*const c_char>;
type NewStream = HostOutput<*mut c_void>;
type NewPointerMode = HostOutput<c_int>;
type NewMathMode = HostOutput<c_int>;

export! {
    /// Creates a handle on the calling thread's current CUDA device, and fails if that GPU cannot be used. If the
    /// thread has no current device, it uses the one that MANYMAT_DEVICE names, or else the best one. On CUDA, a
    /// new handle uses the default stream.
    fn Create(handle: NewHandle) {
        handle.write(Context::on(bindings::current_cuda_device()?.map_or_else(Device::best, Ok)?)?);
        Ok(())
    }

    /// Creates a handle on the device that a selector names, such as "cuda:1", "opencl:gpu" or "host".
    fn CreateOnDevice(handle: NewHandle, selector: Text) {
        handle.write(Context::on(Device::open(&selector)?)?);
        Ok(())
    }

    /// Creates a handle on the device for this process's rank within its node, as set by an MPI launcher, Slurm
    /// or torchrun.
    fn CreateForLocalRank(handle: NewHandle) {
        handle.write(Context::on(Device::for_local_rank()?)?);
        Ok(())
    }

    /// Creates a handle that uses your in-order OpenCL queue. The handle retains the queue.
    fn CreateOnOpenCLQueue(
        handle: NewHandle, context: ClContext, device: ClDevice, queue: ClQueue,
    ) {
        // SAFETY: the caller passes a live context and device.
        let device = unsafe { interop::adopt_opencl_context(context, device) }?;
        // SAFETY: the caller passes a live queue.
        let queue = unsafe { interop::adopt_opencl_queue(&device, queue) }?;
        handle.write(Context::boxed(device, Some(queue)));
        Ok(())
    }

    /// Destroys a handle. Work that it has enqueued continues, and memory from manymatMalloc remains valid.
    fn Destroy(handle: Owned) {
        drop(handle);
        Ok(())
    }

    /// Gets the selector and name of the handle's device, for display. The string is valid until the handle is
    /// destroyed.
    fn GetDeviceName(handle: Handle, name: NewText) {
        name.write(handle.name.as_ptr());
        Ok(())
    }

    /// Sets the stream for later work. It must belong to the device's primary context. Null is the default
    /// stream, which is the only one on devices other than CUDA's.
    fn SetStream(handle: Handle, stream: CudaStream) {
        if !stream.is_null() {
            handle.check_is_cuda("streams")?;
            // SAFETY: the caller passes a live stream. Adopting it here only checks its context.
            unsafe { interop::adopt_cuda_stream(&handle.device, stream) }?;
        }
        handle.settings.lock().stream = stream as usize;
        Ok(())
    }

    /// Gets the stream that was last set.
    fn GetStream(handle: Handle, stream: NewStream) {
        stream.write(handle.settings.lock().stream as _);
        Ok(())
    }

    /// Sets which calls compile a kernel that is specialised for their exact sizes. By default, large calls do,
    /// such as those whose operands total 1 MiB or more.
    fn SetSpecialization(handle: Handle, rule: Specialization) {
        handle.settings.lock().specialize = rule;
        Ok(())
    }

    /// Sets whether alpha, beta and rcond are in host memory, which is the default, or in device memory. To read
    /// them from device memory, a routine waits for the handle's earlier work, so a graph cannot capture it.
    fn SetPointerMode(handle: Handle, mode: PointerMode) {
        handle.settings.lock().scalars = mode;
        Ok(())
    }

    /// Gets the pointer mode.
    fn GetPointerMode(handle: Handle, mode: NewPointerMode) {
        mode.write(handle.scalar_location() as c_int);
        Ok(())
    }

    /// MANYMAT_TF32_TENSOR_OP_MATH and MANYMAT_TENSOR_OP_MATH allow single-precision products to round their
    /// inputs to TF32 for NVIDIA's tensor cores. In all other modes, products use every bit of their inputs.
    fn SetMathMode(handle: Handle, mode: MathMode) {
        handle.settings.lock().math_mode = mode;
        Ok(())
    }

    /// Gets the math mode.
    fn GetMathMode(handle: Handle, mode: NewMathMode) {
        mode.write(handle.settings.lock().math_mode.0);
        Ok(())
    }

    /// Waits until all the handle's work has finished.
    fn Synchronize(handle: Handle) {
        Ok(handle.queue()?.finish()?)
    }
}

/// Debug builds also export this function, which is not in the header. Netlib's testers use it.
#[cfg(debug_assertions)]
#[allow(dead_code)]
mod testing {
    use super::{Handle, Text, export};

    export! {
        /// Allows only the named path. A name that is not that of a path allows all of them again.
        fn TestPath(handle: Handle, name: Text) {
            let named = manymat::Path::ALL.iter().find(|path| path.to_string() == name);
            handle.settings.lock().path = named.copied();
            Ok(())
        }
    }
}
