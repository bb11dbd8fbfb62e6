//! OpenCL. It needs only version 1.2, and uses later calls only with extensions that imply them.

mod context;
pub(crate) mod foreign;
mod limits;
mod module;
mod stream;

use opencl3::device::{
    CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU,
    CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, Device,
};
use opencl3::error_codes::{ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::get_platforms;

pub(crate) use self::context::adopt;
use super::Found;
use crate::{Backend, DeviceError, DeviceInfo, DeviceKind, Limits, Missing, Shuffle};

const INSTALL: &str = "install your GPU maker's OpenCL driver, or PoCL for the CPU";

/// Names the call in an OpenCL error.
fn failed<E: Into<ClError>>(call: &'static str) -> impl Fn(E) -> DeviceError {
    move |error| {
        // The statuses of vendors' extensions have no names here, so the number is given too.
        let error: ClError = error.into();
        DeviceError::Driver { call, status: format!("{error} ({})", error.0) }
    }
}

fn missing(reason: String, gpu_present: bool) -> Missing {
    Missing { backend: Backend::OpenCl, reason, gpu_present }
}

pub(crate) fn find() -> Vec<Result<Found, Missing>> {
    let platforms = match get_platforms() {
        Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => {
            return vec![Err(missing(
                format!("no OpenCL loader (libOpenCL) was found: {INSTALL}"),
                false,
            ))];
        }
        platforms => platforms.unwrap_or_default(),
    };
    let (mut devices, mut failures) = (Vec::new(), Vec::new());
    for platform in platforms {
        match platform.get_devices(CL_DEVICE_TYPE_ALL) {
            Ok(ids) => devices.extend(ids.into_iter().map(Device::new)),
            Err(error) => {
                let name = platform.name().unwrap_or_default();
                failures.push(Err(missing(
                    format!("{name} does not list its devices ({error}): check its driver"),
                    false,
                )));
            }
        }
    }
    if devices.is_empty() {
        failures.push(Err(missing(format!("no OpenCL platform has a device: {INSTALL}"), false)));
    }
    // Platforms come in no useful order. Among devices of one kind, discrete ones come first.
    devices.sort_by_key(|device| (rank(kind(device)), device.host_unified_memory().ok()));
    let find_one = |(index, device): (usize, Device)| {
        let info = describe(index, &device).map_err(|reason| {
            let name = device.name().unwrap_or_default();
            missing(format!("{name}: {reason}"), kind(&device) == DeviceKind::Gpu)
        })?;
        let described = info.clone();
        let open = Box::new(move || context::open(device, &described));
        Ok(Found { info, handle: device.id() as usize, open })
    };
    devices.into_iter().enumerate().map(find_one).chain(failures).collect()
}

fn kind(device: &Device) -> DeviceKind {
    kind_of(device.dev_type().unwrap_or_default())
}

/// Decodes the bits of `CL_DEVICE_TYPE`. A simulator that claims to be every type counts as a GPU.
fn kind_of(types: u64) -> DeviceKind {
    match types {
        _ if types & CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
        _ if types & CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
        _ => DeviceKind::Accelerator,
    }
}

/// Lower is better. An accelerator is often an emulator, which is far slower than the CPU that runs it.
fn rank(kind: DeviceKind) -> u8 {
    match kind {
        DeviceKind::Gpu => 0,
        DeviceKind::Cpu => 1,
        DeviceKind::Accelerator => 2,
    }
}

fn is_rusticl(device: &Device) -> opencl3::Result<bool> {
    Ok(opencl3::platform::Platform::new(device.platform()?).name()?.trim() == "rusticl")
}

/// Before 26.1.6, Mesa's compiler drops the stores to a structure that is copied and then overwritten.
fn is_fixed_mesa(version: &str) -> bool {
    let numbers = version.split(|letter: char| !letter.is_ascii_digit());
    numbers.map_while(|number| number.parse::<u32>().ok()).ge([26, 1, 6])
}

fn describe(index: usize, device: &Device) -> Result<DeviceInfo, String> {
    let query = || -> opencl3::Result<_> {
        let version = device.version()?;
        let flaw = if version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1") {
            Some("it is older than OpenCL 1.2: update its driver")
        } else if !device.available()? || !device.compiler_available()? {
            Some("it is not available, or its driver has no compiler")
        } else if is_rusticl(device)? && !is_fixed_mesa(&device.driver_version()?) {
            Some("its Mesa miscompiles copies of structures: install Mesa 26.1.6 or later")
        } else {
            None
        };
        if let Some(flaw) = flaw {
            return Ok(Err(flaw.to_owned()));
        }
        Ok(Ok(DeviceInfo {
            id: format!("{}:{index}", Backend::OpenCl),
            name: device.name()?.trim().into(),
            backend: Backend::OpenCl,
            kind: kind(device),
            driver: format!("{}, driver {}", version.trim(), device.driver_version()?),
            memory: Some(device.global_mem_size()?),
            max_allocation: device.max_mem_alloc_size()?,
            limits: limits::of(device)?,
        }))
    };
    query().unwrap_or_else(|error| Err(format!("its driver does not describe it ({error})")))
}

fn options(device: &Device, limits: &Limits) -> String {
    // Khronos' subgroup functions are declared only from OpenCL C 2.0 on, and OpenCL 3 need not have that version.
    let standard = match limits.shuffle {
        Some(Shuffle::Khronos) if device.version().is_ok_and(|it| it.starts_with("OpenCL 2")) => {
            "2.0"
        }
        Some(Shuffle::Khronos) => "3.0",
        _ => "1.2",
    };
    let mut options = format!("-cl-std=CL{standard}");
    // Some drivers print warnings to stderr. `-w` stops that, but it would also disable the errors that
    // `kernels/dialect/strict.h` asks for.
    if std::env::var_os("MANYMAT_STRICT_KERNELS").is_none() {
        options += " -w";
    }
    if device.single_fp_config().is_ok_and(|bits| bits & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0) {
        options += " -cl-fp32-correctly-rounded-divide-sqrt";
    }
    if kind(device) == DeviceKind::Cpu && is_rusticl(device).unwrap_or(false) {
        options += " -DIS_LLVMPIPE";
    }
    if let (DeviceKind::Gpu, Some(Shuffle::Intel), Some(width)) =
        (kind(device), limits.shuffle, limits.subgroup_widths.first())
    {
        options += &format!(" -DNARROWEST_SUBGROUP={width}");
    }
    options
}

#[test]
fn accelerators_are_not_gpus_and_rank_after_cpus() {
    use DeviceKind::{Accelerator, Cpu, Gpu};
    use opencl3::device::{
        CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_CUSTOM, CL_DEVICE_TYPE_DEFAULT,
    };

    let mut kinds = [
        CL_DEVICE_TYPE_ACCELERATOR | CL_DEVICE_TYPE_DEFAULT,
        CL_DEVICE_TYPE_CPU,
        CL_DEVICE_TYPE_CUSTOM,
        CL_DEVICE_TYPE_GPU,
        CL_DEVICE_TYPE_ALL,
    ]
    .map(kind_of);
    assert_eq!(kinds, [Accelerator, Cpu, Accelerator, Gpu, Gpu]);
    kinds.sort_by_key(|&kind| rank(kind));
    assert_eq!(kinds, [Gpu, Gpu, Cpu, Accelerator, Accelerator]);
}
