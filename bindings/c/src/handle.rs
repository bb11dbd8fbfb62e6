//! Handles: a device, where its work goes, and its options.

use std::ffi::{CString, c_char, c_void};

use manymat::interop;
use manymat::interop::bindings::{self, Mutex};
use manymat::{Backend, Device, Queue, Specialize};

use crate::argument::{Answer, ClContext, ClDevice, ClQueue, CudaStream, Text, arguments};
use crate::call::Call;
use crate::export::export;
use crate::options::Specialization;
use crate::status::{Failure, Result, Status};

pub struct Context {
    pub device: Device,
    name: CString,
    /// None on CUDA. There each call adopts the stream anew, so that it need not outlive the handle.
    queue: Option<Queue>,
    settings: Mutex<Settings>,
}

#[derive(Clone, Copy, Default)]
struct Settings {
    stream: usize,
    specialize: Specialize,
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
            // SAFETY: the caller's stream is live during their call, which the queue does not outlast.
            None => unsafe { interop::adopt_cuda_stream(&self.device, settings.stream as _) }?,
        };
        #[cfg(debug_assertions)]
        if let Some(path) = settings.path {
            return Ok(queue.forcing(path));
        }
        Ok(queue.specializing(settings.specialize))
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

fn no_handle() -> Failure {
    Failure::new(Status::NotInitialized, "`handle` is null")
}

arguments! {
    Handle(*const Context) -> &'static Context = |at, _| {
        // SAFETY: it is a handle that has not been destroyed.
        unsafe { at.as_ref() }.ok_or_else(no_handle)
    };
    /// A handle that is being given up.
    Owned(*mut Context) -> Box<Context> = |at, _| match at.is_null() {
        true => Err(no_handle()),
        // SAFETY: it is from `boxed`, and is not used again.
        false => Ok(unsafe { Box::from_raw(at) }),
    };
}

type NewHandle = Answer<*mut Context>;
type NewText = Answer<*const c_char>;
type NewStream = Answer<*mut c_void>;

export! {
    /// A handle on the CUDA device that is current on this thread, or an error if that GPU cannot be used.
    /// With none current, it is on the best device, or that of MANYMAT_DEVICE. On CUDA, a new handle works
    /// on the default stream.
    fn Create(handle: NewHandle) {
        handle.write(Context::on(bindings::current_cuda_device()?.map_or_else(Device::best, Ok)?)?);
        Ok(())
    }

    /// A handle on a device such as "cuda:1", "opencl:gpu" or "host".
    fn CreateOnDevice(handle: NewHandle, selector: Text) {
        handle.write(Context::on(Device::open(&selector)?)?);
        Ok(())
    }

    /// A handle on the device for the rank that an MPI launcher, Slurm or torchrun gave this process on
    /// its node.
    fn CreateForLocalRank(handle: NewHandle) {
        handle.write(Context::on(Device::for_local_rank()?)?);
        Ok(())
    }

    /// A handle that works on your in-order OpenCL queue, to which it holds a reference.
    fn CreateOnOpenCLQueue(
        handle: NewHandle, context: ClContext, device: ClDevice, queue: ClQueue,
    ) {
        // SAFETY: they are the caller's live objects.
        let device = unsafe { interop::adopt_opencl_context(context, device) }?;
        // SAFETY: likewise.
        let queue = unsafe { interop::adopt_opencl_queue(&device, queue) }?;
        handle.write(Context::boxed(device, Some(queue)));
        Ok(())
    }

    /// Ends a handle. Its work goes on, and memory from manymatMalloc stays.
    fn Destroy(handle: Owned) {
        drop(handle);
        Ok(())
    }

    /// Its device's selector and name, for people. The text lasts as long as the handle.
    fn GetDeviceName(handle: Handle, name: NewText) {
        name.write(handle.name.as_ptr());
        Ok(())
    }

    /// Sends later work to a stream of the device's primary context. CUDA only.
    fn SetStream(handle: Handle, stream: CudaStream) {
        handle.check_is_cuda("streams")?;
        // SAFETY: it is the caller's live stream. This only checks its context.
        unsafe { interop::adopt_cuda_stream(&handle.device, stream) }?;
        handle.settings.lock().stream = stream as usize;
        Ok(())
    }

    /// The stream that was last set. CUDA only.
    fn GetStream(handle: Handle, stream: NewStream) {
        handle.check_is_cuda("streams")?;
        stream.write(handle.settings.lock().stream as _);
        Ok(())
    }

    /// When a call compiles a kernel for its exact sizes. By default, that is from 1 MiB of operands.
    fn SetSpecialization(handle: Handle, rule: Specialization) {
        handle.settings.lock().specialize = rule;
        Ok(())
    }

    /// Waits for the handle's work.
    fn Synchronize(handle: Handle) {
        Ok(handle.queue()?.finish()?)
    }
}

/// Debug builds have this beyond the header, for Netlib's testers.
#[cfg(debug_assertions)]
#[allow(dead_code)]
mod testing {
    use super::{Handle, Text, export};

    export! {
        /// Allows only the named path, or any if it names none.
        fn TestPath(handle: Handle, name: Text) {
            let named = manymat::Path::ALL.iter().find(|path| path.to_string() == name);
            handle.settings.lock().path = named.copied();
            Ok(())
        }
    }
}
