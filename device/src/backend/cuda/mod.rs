//! CUDA, through the driver interface and the device's primary context.

mod context;
mod driver;
pub(crate) mod graph;
mod launch;
mod libraries;
pub mod nvrtc;
mod stream;
pub(crate) mod tensor_map;

use std::ffi::{CStr, c_char, c_int};

pub(crate) use self::context::foreign_memory;
use self::driver::{CUDA_ERROR_NO_DEVICE, CUDA_ERROR_NOT_INITIALIZED, CUDA_SUCCESS, call, status};
use super::Found;
use crate::{Backend, DeviceInfo, DeviceKind, Limits, Missing, Multiprocessor, Result, Shuffle};

const CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: u32 = 1;
const CU_DEVICE_ATTRIBUTE_WARP_SIZE: u32 = 10;
const CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: u32 = 16;
const CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT: u32 = 17;
const CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: u32 = 38;
const CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: u32 = 39;
const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: u32 = 75;
const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: u32 = 76;
const CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: u32 = 81;
const CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: u32 = 82;
const CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO: u32 = 87;
const CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: u32 = 97;
const CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR: u32 = 106;

fn missing(reason: impl ToString, gpu_present: bool) -> Missing {
    Missing { backend: Backend::Cuda, reason: reason.to_string(), gpu_present }
}

pub(crate) fn find() -> Vec<std::result::Result<Found, Missing>> {
    let (count, driver_version) = match start_driver() {
        Ok(started) => started,
        Err(missing) => return vec![Err(missing)],
    };
    let usable = |ordinal| find_one(ordinal, driver_version).map_err(|why| missing(why, true));
    (0..count).map(usable).collect()
}

/// Initialises the driver. Returns the number of devices and the CUDA version that it supports.
fn start_driver() -> std::result::Result<(i32, (i32, i32)), Missing> {
    const CHECK: &str = "check `nvidia-smi` and CUDA_VISIBLE_DEVICES";
    driver::load().map_err(|reason| missing(reason, false))?;
    // SAFETY: it takes no pointer.
    let started = unsafe { status!(cuInit(0)) }.map_err(|error| missing(error, false))?;
    if started.code != CUDA_SUCCESS {
        let remedy = match started.code {
            CUDA_ERROR_NOT_INITIALIZED => {
                "if this process was forked from one that had used CUDA, start it with `spawn` \
                 instead. Otherwise, check `nvidia-smi`"
            }
            _ => CHECK,
        };
        let reason = format!("{}: {remedy}", started.error());
        return Err(missing(reason, started.code != CUDA_ERROR_NO_DEVICE));
    }
    let (mut count, mut version) = (0, 0);
    // SAFETY: the pointers are to locals.
    match unsafe {
        call!(cuDeviceGetCount(&mut count)).and(call!(cuDriverGetVersion(&mut version)))
    } {
        Ok(()) if count > 0 => Ok((count, (version / 1000, version % 1000 / 10))),
        Ok(()) => Err(missing(format!("the NVIDIA driver sees no GPU: {CHECK}"), false)),
        Err(error) => Err(missing(format!("{error}: {CHECK}"), true)),
    }
}

fn find_one(ordinal: i32, driver: (i32, i32)) -> std::result::Result<Found, String> {
    let (device, mut info) = describe(ordinal).map_err(|error| error.to_string())?;
    let arch = info.limits.ptx_arch.unwrap_or_default();
    let compiler = nvrtc::Compiler::for_gpu(&nvrtc::Gpu { name: &info.name, arch, driver })?;
    info.driver = format!("CUDA {}.{}, {compiler}", driver.0, driver.1);
    let open = move || context::open(device, compiler.clone(), arch, driver);
    Ok(Found { info, handle: device as usize, open: Box::new(open) })
}

/// Describes the multiprocessors of the GPU model `name` for NVIDIA's OpenCL, which runs on the same driver
/// but reports less. It needs no NVRTC and creates no context.
pub(super) fn multiprocessor_of(name: &str) -> Option<Multiprocessor> {
    if Backend::Cuda.is_inherited() {
        return None;
    }
    let (count, _) = start_driver().ok()?;
    let mut gpus = (0..count).filter_map(|ordinal| Some(describe(ordinal).ok()?.1));
    gpus.find(|gpu| gpu.name == name)?.limits.multiprocessor
}

/// The context that is current on this thread. This does not start the driver.
pub(crate) fn current_context() -> Option<usize> {
    if Backend::Cuda.is_inherited() {
        return None;
    }
    driver::load().ok()?;
    let mut context = std::ptr::null_mut();
    // SAFETY: the pointer is to a local. The call fails if nobody has started the driver.
    unsafe { call!(cuCtxGetCurrent(&mut context)) }.ok()?;
    (!context.is_null()).then_some(context as usize)
}

/// The id of the device that `context` is on.
///
/// # Safety
/// The driver must have started, and `context` must be live.
pub(crate) unsafe fn device_of(context: usize) -> Result<String> {
    let (mut ordinal, mut popped) = (0, std::ptr::null_mut());
    // SAFETY: the pointers are to locals, and the push has its pop.
    unsafe {
        call!(cuCtxPushCurrent_v2(context as _))?;
        call!(cuCtxGetDevice(&mut ordinal)).and(call!(cuCtxPopCurrent_v2(&mut popped)))?;
    }
    Ok(id_of(ordinal))
}

fn id_of(ordinal: i32) -> String {
    format!("{}:{ordinal}", Backend::Cuda)
}

fn describe(ordinal: i32) -> Result<(c_int, DeviceInfo)> {
    let (mut device, mut memory, mut name) = (0, 0, [0u8; 256]);
    // SAFETY: the driver has started, and the pointers are to locals of the stated sizes.
    unsafe {
        call!(cuDeviceGet(&mut device, ordinal))?;
        call!(cuDeviceTotalMem_v2(&mut memory, device))?;
        call!(cuDeviceGetName(name.as_mut_ptr().cast::<c_char>(), 255, device))?;
    }
    let attribute = |attribute| {
        let mut value = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuDeviceGetAttribute(&mut value, attribute, device)) }
            .map(|()| value as usize)
    };
    let arch = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
        + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let multiprocessor = Multiprocessor {
        max_items: attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
        max_groups: attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR)?,
        registers: attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR)?,
        local_memory: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)?,
        l2_bytes: attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
        f32_to_f64_ratio: attribute(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)?,
    };
    let limits = Limits {
        compute_units: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        max_group_size: attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        local_memory: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        subgroup_widths: vec![attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?],
        has_f64: true,
        shuffle: Some(Shuffle::Ptx),
        ptx_arch: Some(arch as u32),
        multiprocessor: Some(multiprocessor),
        has_watchdog: attribute(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)? != 0,
        ..Limits::default()
    };
    let info = DeviceInfo {
        id: id_of(ordinal),
        name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
        backend: Backend::Cuda,
        kind: DeviceKind::Gpu,
        driver: String::new(),
        memory: Some(memory as u64),
        max_allocation: memory as u64,
        limits,
    };
    Ok((device, info))
}
