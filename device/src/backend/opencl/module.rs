//! A compiled kernel: what its driver reports about it, and its launches.

use std::ptr;
use std::sync::{Mutex, PoisonError};

use opencl3::device::Device;
use opencl3::kernel::{
    CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, CL_KERNEL_PRIVATE_MEM_SIZE, Kernel,
    get_kernel_sub_group_info, set_kernel_arg,
};
use opencl3::program::Program;

use super::failed;
use super::stream::OpenClStream;
use crate::backend::{Module, Stream, downcast};
use crate::{Arg, DeviceError, Limits, Microarchitecture, Result, Shuffle, Source};

const CL_KERNEL_SPILL_MEM_SIZE_INTEL: u32 = 0x4109;

pub(super) struct OpenClModule {
    /// A `cl_kernel` stores its arguments, so the lock is held from setting them until the kernel is enqueued.
    kernel: Mutex<Kernel>,
    group_size: usize,
    spills: bool,
}

impl OpenClModule {
    /// Takes the kernel of `source` from a built `program`, and checks that it can run as it was planned.
    pub(super) fn new(
        program: &Program,
        source: &Source,
        device: &Device,
        limits: &Limits,
    ) -> Result<Self> {
        let (name, needed) = (&*source.entry, source.group_size);
        let kernel = Kernel::create(program, name).map_err(failed("clCreateKernel"))?;
        let allowed =
            kernel.get_work_group_size(device.id()).map_err(failed("clGetKernelWorkGroupInfo"))?;
        // NVIDIA's driver reports 256 for every kernel, even though it has compiled for the required size.
        if allowed < needed && limits.ptx_arch.is_none() {
            return Err(DeviceError::GroupTooLarge { kernel: name.into(), needed, allowed });
        }
        if limits.shuffle == Some(Shuffle::Khronos) && source.shuffle_width > 1 {
            check_subgroups(&kernel, source, device)?;
        }
        let spills = spills(&kernel, device, limits).map_err(failed("clGetKernelWorkGroupInfo"))?;
        Ok(Self { kernel: Mutex::new(kernel), group_size: needed, spills })
    }
}

/// Checks the width of subgroup that the driver has chosen for a kernel, which Khronos' extension cannot dictate.
fn check_subgroups(kernel: &Kernel, source: &Source, device: &Device) -> Result<()> {
    let (query, size) = (CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, &raw const source.group_size);
    let width = get_kernel_sub_group_info(
        kernel.get(),
        device.id(),
        query,
        size_of::<usize>(),
        size.cast(),
    );
    let (found, needed) =
        (width.map_err(failed("clGetKernelSubGroupInfo"))?.to_size(), source.shuffle_width);
    if found < needed || !found.is_multiple_of(needed) {
        return Err(DeviceError::SubgroupTooNarrow {
            kernel: source.entry.to_string(),
            needed,
            found,
        });
    }
    Ok(())
}

/// Whether a kernel has spills, or arrays that the compiler has left in private memory. Only AMD's and Intel's own
/// drivers are known to report that. AMD's counts both as private memory.
fn spills(kernel: &Kernel, device: &Device, limits: &Limits) -> opencl3::Result<bool> {
    use Microarchitecture::{Cdna, Gcn, Rdna, XeHpc, XeHpg, XeLp};
    let has = |query| {
        let bytes = kernel.get_work_group_data(device.id(), query);
        bytes.map(|bytes| bytes.iter().any(|&byte| byte != 0))
    };
    match limits.microarchitecture {
        None => Ok(false),
        Some(Gcn | Cdna | Rdna) => has(CL_KERNEL_PRIVATE_MEM_SIZE),
        Some(XeLp | XeHpg | XeHpc) => {
            Ok(has(CL_KERNEL_PRIVATE_MEM_SIZE)? || has(CL_KERNEL_SPILL_MEM_SIZE_INTEL)?)
        }
    }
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

    fn spills(&self) -> bool {
        self.spills
    }
}
