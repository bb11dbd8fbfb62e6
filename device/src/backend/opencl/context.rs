//! The context, with its memory and its compiler.

use std::ptr;
use std::sync::{Arc, Mutex};

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context as ClContext;
use opencl3::context::context::{CL_CONTEXT_DEVICES, get_context_info, retain_context};
use opencl3::device::Device;
use opencl3::error_codes::{
    CL_INVALID_BUFFER_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY,
    CL_OUT_OF_RESOURCES, ClError,
};
use opencl3::memory::{
    self, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE, ClMem,
};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use super::module::OpenClModule;
use super::stream::{OpenClStream, new_queue};
use super::{failed, foreign, options};
use crate::backend::{Compiled, Context, Handles, Memory, Module, Place, Stream};
use crate::{DeviceError, DeviceInfo, DeviceKind, Microarchitecture, Result, Source};

/// Makes Intel's compiler use the large general register file, which has 256 registers for each subgroup instead of 128.
const LARGE_GRF: &str = "-cl-intel-256-GRF-per-thread";

type Bytes = memory::Buffer<u8>;

struct OpenClContext {
    /// An internal queue that maps pinned memory and touches new buffers, so that no user's queue has to drain.
    service: Arc<CommandQueue>,
    context: ClContext,
    device: Device,
    info: DeviceInfo,
    options: String,
    /// OpenCL allows builds on several threads at once, but Oclgrind crashes if they overlap. It alone has this lock.
    build_lock: Option<Mutex<()>>,
}

pub(super) fn open(device: Device, info: &DeviceInfo) -> Result<Box<dyn Context>> {
    let context = ClContext::from_device(&device).map_err(failed("clCreateContext"))?;
    OpenClContext::boxed(context, device, info)
}

/// Adopts a caller's context, for the device in it that `info` describes.
///
/// # Safety
/// The handles must be live.
pub(crate) unsafe fn adopt(handles: Handles, info: &DeviceInfo) -> Result<Box<dyn Context>> {
    let (context, device) = (handles.context as _, Device::new(handles.device as _));
    let members =
        get_context_info(context, CL_CONTEXT_DEVICES).map_err(failed("clGetContextInfo"))?;
    if !members.to_vec_intptr().contains(&(handles.device as isize)) {
        return Err(DeviceError::cannot_adopt(
            "the context",
            format!("it does not include {info}"),
        ));
    }
    // SAFETY: the context is live, and dropping the wrapper releases this reference.
    unsafe { retain_context(context) }.map_err(failed("clRetainContext"))?;
    OpenClContext::boxed(ClContext::new(context, &[device.id()]), device, info)
}

impl OpenClContext {
    fn boxed(context: ClContext, device: Device, info: &DeviceInfo) -> Result<Box<dyn Context>> {
        let (service, options) = (Arc::new(new_queue(&context)?), options(&device, &info.limits));
        let build_lock = info.name.starts_with("Oclgrind").then(Mutex::default);
        Ok(Box::new(Self { service, context, device, info: info.clone(), options, build_lock }))
    }

    fn device_memory(&self, bytes: usize) -> opencl3::Result<Box<dyn Memory>> {
        // SAFETY: no host pointer is given, and the buffer has a first byte.
        unsafe {
            let mut buffer =
                Bytes::create(&self.context, CL_MEM_READ_WRITE, bytes, ptr::null_mut())?;
            if self.info.kind != DeviceKind::Cpu {
                // GPU drivers allocate lazily. Touch the buffer so that a lack of memory shows here, not in a kernel.
                self.service.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, &[0], &[])?;
                self.service.finish()?;
            }
            Ok(Box::new(buffer))
        }
    }

    fn pinned_memory(&self, bytes: usize) -> opencl3::Result<Box<dyn Memory>> {
        let (flags, access) =
            (CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, CL_MAP_READ | CL_MAP_WRITE);
        let mut address = ptr::null_mut();
        // SAFETY: no host pointer is given, and the mapped range is the whole buffer.
        let buffer = unsafe {
            let buffer = Bytes::create(&self.context, flags, bytes, ptr::null_mut())?;
            self.service.enqueue_map_buffer(
                &buffer,
                CL_BLOCKING,
                access,
                0,
                bytes,
                &mut address,
                &[],
            )?;
            buffer
        };
        Ok(Box::new(Mapped { buffer, address: address as usize, service: self.service.clone() }))
    }

    fn build(&self, source: &Source, program: &mut Program, options: &str) -> Result<OpenClModule> {
        let _guard = self.build_lock.as_ref().map(Mutex::lock);
        if let Err(error) = program.build(&[self.device.id()], options) {
            let log = program.get_build_log(self.device.id()).unwrap_or_default();
            let kernel = source.entry.to_string();
            return Err(DeviceError::Compile { kernel, log: format!("{log}{error}") });
        }
        OpenClModule::new(program, source, &self.device, &self.info.limits)
    }

    fn compile_with(&self, source: &Source, options: &str) -> Result<(OpenClModule, Program)> {
        let mut program = Program::create_from_source(&self.context, &source.text())
            .map_err(failed("clCreateProgramWithSource"))?;
        Ok((self.build(source, &mut program, options)?, program))
    }

    /// Compiles `source`. If it spills, and the device can give a work-item more registers, it is compiled again for that.
    fn compile_to_fit(&self, source: &Source) -> Result<(OpenClModule, Program)> {
        let usual = self.compile_with(source, &self.options)?;
        let microarchitecture = self.info.limits.microarchitecture;
        if !usual.0.spills() || !microarchitecture.is_some_and(Microarchitecture::has_large_grf) {
            return Ok(usual);
        }
        // Half as many work-items are then resident, which the largest groups do not allow.
        let large = self.compile_with(source, &format!("{} {LARGE_GRF}", self.options));
        let kernel = &*source.entry;
        let failed =
            |error: &_| tracing::debug!(kernel, %error, "cannot use the large register file");
        Ok(large.inspect_err(failed).unwrap_or(usual))
    }
}

impl Context for OpenClContext {
    fn handles(&self) -> Handles {
        Handles { context: self.context.get() as usize, device: self.device.id() as usize }
    }

    unsafe fn adopt_stream(&self, handle: usize) -> Result<Box<dyn Stream>> {
        // SAFETY: the caller guarantees that the queue is valid.
        Ok(Box::new(OpenClStream::new(unsafe { foreign::queue(self.handles(), handle) }?)))
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(OpenClStream::new(new_queue(&self.context)?)))
    }

    fn allocate(&self, place: Place, bytes: usize) -> Result<Option<Box<dyn Memory>>> {
        let memory = match place {
            Place::Device => self.device_memory(bytes),
            Place::Pinned => self.pinned_memory(bytes),
        };
        match memory {
            Err(ClError(
                CL_MEM_OBJECT_ALLOCATION_FAILURE
                | CL_OUT_OF_RESOURCES
                | CL_OUT_OF_HOST_MEMORY
                | CL_INVALID_BUFFER_SIZE,
            )) => Ok(None),
            memory => memory.map(Some).map_err(failed("clCreateBuffer")),
        }
    }

    fn options(&self) -> String {
        self.options.clone()
    }

    fn compile(&self, source: &Source) -> Result<Compiled> {
        let (module, program) = self.compile_to_fit(source)?;
        // An adopted context may have other devices, which have no binary.
        let binary =
            move || program.get_binaries().ok()?.into_iter().find(|binary| !binary.is_empty());
        Ok((Arc::new(module), Box::new(binary)))
    }

    fn load(&self, source: &Source, binary: &[u8]) -> Result<Arc<dyn Module>> {
        // SAFETY: the device is the context's, and the binary is the complete output of the compiler.
        let program =
            unsafe { Program::create_from_binary(&self.context, &[self.device.id()], &[binary]) };
        let mut program = program.map_err(failed("clCreateProgramWithBinary"))?;
        Ok(Arc::new(self.build(source, &mut program, &self.options)?))
    }
}

impl Memory for Bytes {
    fn handle(&self) -> usize {
        self.get() as usize
    }
}

/// Pinned memory in OpenCL is a buffer that the driver allocates on the host. It stays mapped until dropped.
struct Mapped {
    buffer: Bytes,
    address: usize,
    service: Arc<CommandQueue>,
}

impl Memory for Mapped {
    fn handle(&self) -> usize {
        self.address
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        // SAFETY: the address is this buffer's mapping, and its transfers have finished.
        let unmapped = unsafe {
            self.service.enqueue_unmap_mem_object(self.buffer.get(), self.address as _, &[])
        };
        if let Err(error) = unmapped.and_then(|event| event.wait()) {
            tracing::debug!(%error, "cannot unmap pinned memory");
        }
    }
}
