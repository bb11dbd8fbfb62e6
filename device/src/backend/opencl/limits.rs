//! What a device allows a kernel, from the core queries and from its maker's extensions.

use opencl3::Result;
use opencl3::device::Device;

use super::kind;
use crate::backend::cuda;
use crate::{DeviceKind, Limits, Microarchitecture, Shuffle};

const CL_DEVICE_SUB_GROUP_SIZES_INTEL: u32 = 0x4108;
/// The subgroup widths that kernels are written for.
const WIDTHS: [usize; 4] = [8, 16, 32, 64];

pub(super) fn of(device: &Device) -> Result<Limits> {
    let extensions = device.extensions()?;
    let has = |name: &str| extensions.split_whitespace().any(|extension| extension == name);
    let along_first_axis = device.max_work_item_sizes()?.first().copied().unwrap_or(1);
    let is_gpu = kind(device) == DeviceKind::Gpu;
    let mut limits = Limits {
        compute_units: device.max_compute_units()? as usize,
        max_group_size: device.max_work_group_size()?.min(along_first_axis),
        local_memory: device.local_mem_size()? as usize,
        has_f64: has("cl_khr_fp64"),
        vector_bytes: size_of::<f32>() * device.native_vector_width_float()?.max(1) as usize,
        // Only NVIDIA's driver says whether it has one.
        has_watchdog: is_gpu,
        ..Limits::default()
    };
    if has("cl_nv_device_attribute_query") {
        add_nvidia(device, &mut limits)?;
    } else if has("cl_intel_subgroups") && has("cl_intel_required_subgroup_size") {
        add_intel_subgroups(device, &mut limits)?;
        if is_gpu {
            add_intel_gpu(device, has, &mut limits)?;
        }
    } else if has("cl_amd_device_attribute_query") && compiles_with_llvm(device)? {
        add_amd(device, &mut limits)?;
    } else if has("cl_khr_subgroup_shuffle") {
        add_khronos_subgroups(device, &mut limits);
    }
    Ok(limits)
}

fn add_nvidia(device: &Device, limits: &mut Limits) -> Result<()> {
    let (major, minor) =
        (device.compute_capability_major_nv()?, device.compute_capability_minor_nv()?);
    limits.ptx_arch = Some(10 * major + minor);
    limits.multiprocessor = cuda::multiprocessor_of(device.name()?.trim());
    limits.shuffle = Some(Shuffle::Ptx);
    limits.subgroup_widths = vec![device.wrap_size_nv()? as usize];
    limits.has_watchdog = device.compute_kernel_exec_timeout_nv()? != 0;
    Ok(())
}

fn add_intel_subgroups(device: &Device, limits: &mut Limits) -> Result<()> {
    let sizes: Vec<usize> =
        bytemuck::pod_collect_to_vec(&device.get_data(CL_DEVICE_SUB_GROUP_SIZES_INTEL)?);
    limits.shuffle = Some(Shuffle::Intel);
    limits.subgroup_widths = WIDTHS.into_iter().filter(|width| sizes.contains(width)).collect();
    Ok(())
}

fn add_intel_gpu(device: &Device, has: impl Fn(&str) -> bool, limits: &mut Limits) -> Result<()> {
    // Every GPU that has matrix engines also has the large register file.
    let has_matrix_engines = has("cl_intel_subgroup_matrix_multiply_accumulate");
    limits.microarchitecture = Some(match limits.subgroup_widths.first() {
        Some(16) => Microarchitecture::XeHpc,
        _ if has_matrix_engines => Microarchitecture::XeHpg,
        _ => Microarchitecture::XeLp,
    });
    // The driver counts vector engines as compute units, but a group runs on an Xe-core, which has 8 or 16 of them.
    if has("cl_intel_device_attribute_query") {
        let engines = device.device_num_eus_per_sub_slice_intel()? as usize;
        limits.compute_units = limits.compute_units.div_ceil(engines.max(1));
    }
    Ok(())
}

/// Whether an AMD driver has LLVM's built-in functions. Its version then ends as in `3513.0 (HSA1.1,LC)`.
fn compiles_with_llvm(device: &Device) -> Result<bool> {
    Ok(device.driver_version()?.contains(",LC)"))
}

fn add_amd(device: &Device, limits: &mut Limits) -> Result<()> {
    let microarchitecture = amd_microarchitecture(&device.name()?);
    limits.microarchitecture = Some(microarchitecture);
    limits.shuffle = Some(Shuffle::Amd);
    // RDNA can also run wavefronts of 64, but a shuffle then stays within each half.
    let widest = if microarchitecture == Microarchitecture::Rdna { 32 } else { 64 };
    limits.subgroup_widths = vec![widest.min(device.wavefront_width_amd()? as usize)];
    limits.has_watchdog = microarchitecture != Microarchitecture::Cdna;
    Ok(())
}

/// AMD's driver names a device after its instruction set, as in `gfx90a:sramecc+:xnack-`.
fn amd_microarchitecture(name: &str) -> Microarchitecture {
    let starts_with = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    if starts_with(&["gfx90a", "gfx94", "gfx95"]) {
        Microarchitecture::Cdna
    } else if starts_with(&["gfx1"]) {
        Microarchitecture::Rdna
    } else {
        Microarchitecture::Gcn
    }
}

/// Such a driver chooses a width for each kernel. The largest group must fit in the most subgroups, which gives the
/// narrowest width that it is likely to choose. Each compiled kernel is checked against that.
fn add_khronos_subgroups(device: &Device, limits: &mut Limits) {
    // The query is new in OpenCL 2.1.
    let most = device.max_num_sub_groups().unwrap_or(0) as usize;
    let narrowest = limits.max_group_size.checked_div(most).unwrap_or(0);
    if let Some(width) = WIDTHS.into_iter().rfind(|&width| width <= narrowest) {
        (limits.shuffle, limits.subgroup_widths) = (Some(Shuffle::Khronos), vec![width]);
    }
}

#[test]
fn an_amd_gpu_is_known_by_its_name() {
    use Microarchitecture::{Cdna, Gcn, Rdna};
    let names =
        ["gfx803", "gfx908", "gfx90c:xnack-", "gfx90a:sramecc+:xnack-", "gfx942", "gfx1100"];
    assert_eq!(names.map(amd_microarchitecture), [Gcn, Gcn, Gcn, Cdna, Cdna, Rdna]);
}
