//! The context, and the memory and kernels that live in it.

use std::ptr;
use std::sync::{Arc, Mutex, PoisonError};

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context as ClContext;
use opencl3::context::context::{CL_CONTEXT_DEVICES, get_context_info, retain_context};
use opencl3::device::Device;
use opencl3::error_codes::{
    CL_INVALID_BUFFER_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY,
    CL_OUT_OF_RESOURCES, ClError,
};
use opencl3::kernel::{Kernel, set_kernel_arg};
use opencl3::memory::{
    self, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE, ClMem,
};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use super::stream::{OpenClStream, new_queue};
use super::{failed, foreign, options};
use crate::backend::{Compiled, Context, Handles, Memory, Module, Place, Stream, downcast};
use crate::{Arg, DeviceError, DeviceInfo, DeviceKind, Result, Source};

type Bytes = memory::Buffer<u8>;

struct OpenClContext {
    /// An internal queue that maps pinned memory and touches new buffers, so that no user's queue has to drain.
    service: Arc<CommandQueue>,
    context: ClContext,
    device: Device,
    kind: DeviceKind,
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
        Ok(Box::new(Self { service, context, device, kind: info.kind, options, build_lock }))
    }

    fn device_memory(&self, bytes: usize) -> opencl3::Result<Box<dyn Memory>> {
        // SAFETY: no host pointer is given, and the buffer has a first byte.
        unsafe {
            let mut buffer =
                Bytes::create(&self.context, CL_MEM_READ_WRITE, bytes, ptr::null_mut())?;
            if self.kind != DeviceKind::Cpu {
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

    fn build(&self, source: &Source, program: &mut Program) -> Result<Arc<dyn Module>> {
        let (id, name) = (self.device.id(), &*source.entry);
        let _guard = self.build_lock.as_ref().map(Mutex::lock);
        if let Err(error) = program.build(&[id], &self.options) {
            let log = format!("{}{error}", program.get_build_log(id).unwrap_or_default());
            return Err(DeviceError::Compile { kernel: name.into(), log });
        }
        let kernel = Kernel::create(program, name).map_err(failed("clCreateKernel"))?;
        let allowed = kernel.get_work_group_size(id).map_err(failed("clGetKernelWorkGroupInfo"))?;
        let needed = source.group_size;
        // NVIDIA's driver reports 256 for every kernel, even though it has compiled for the required size.
        if allowed < needed && self.device.compute_capability_major_nv().is_err() {
            return Err(DeviceError::GroupTooLarge { kernel: name.into(), needed, allowed });
        }
        Ok(Arc::new(OpenClModule { kernel: Mutex::new(kernel), group_size: needed }))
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
        let mut program = Program::create_from_source(&self.context, &source.text())
            .map_err(failed("clCreateProgramWithSource"))?;
        let module = self.build(source, &mut program)?;
        // An adopted context may have other devices, which have no binary.
        let binary =
            move || program.get_binaries().ok()?.into_iter().find(|binary| !binary.is_empty());
        Ok((module, Box::new(binary)))
    }

    fn load(&self, source: &Source, binary: &[u8]) -> Result<Arc<dyn Module>> {
        // SAFETY: the device is the context's, and the binary is the complete output of the compiler.
        let program =
            unsafe { Program::create_from_binary(&self.context, &[self.device.id()], &[binary]) };
        self.build(source, &mut program.map_err(failed("clCreateProgramWithBinary"))?)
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

struct OpenClModule {
    /// A `cl_kernel` stores its arguments, so the lock is held from setting them until the kernel is enqueued.
    kernel: Mutex<Kernel>,
    group_size: usize,
}

impl Module for OpenClModule {
    unsafe fn launch(&self, stream: &dyn Stream, groups: u32, args: &[Arg<'_>]) -> Result<()> {
        downcast::<OpenClStream>(stream).enqueue("clEnqueueNDRangeKernel", |queue| {
            let kernel = self.kernel.lock().unwrap_or_else(PoisonError::into_inner);
            let (items, group) = (groups as usize * self.group_size, self.group_size);
            // SAFETY: OpenCL copies each argument as it is set; the caller guarantees that they are valid.
            unsafe {
                for (index, arg) in (0..).zip(args) {
                    match arg {
                        Arg::Read(buffer) | Arg::Write(buffer) => {
                            kernel.set_arg(index, &buffer.handle())?
                        }
                        Arg::Value(bytes) => {
                            set_kernel_arg(
                                kernel.get(),
                                index,
                                bytes.len(),
                                bytes.as_ptr().cast(),
                            )?;
                        }
                    }
                }
                let event = queue.enqueue_nd_range_kernel(
                    kernel.get(),
                    1,
                    ptr::null(),
                    &items,
                    &group,
                    &[],
                )?;
                Ok(event)
            }
        })
    }
}
