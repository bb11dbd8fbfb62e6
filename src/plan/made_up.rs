//! The devices that the planner is tested against, most of them made up, and a check of their kernels with NVRTC.

use std::io::Write;

use itertools::Itertools;
use manymat_device::{Microarchitecture, Shuffle, Source, nvrtc};
use rayon::prelude::*;

use super::fit::fitted;
use super::schedule::Schedule;
use super::{Family, Hardware, Request};
use crate::{Backend, Device, DeviceKind, Limits, Queue, survey};

/// Writes past the test harness's capture.
pub(super) fn announce(text: &str) {
    writeln!(std::io::stderr(), "{text}").unwrap();
}

/// A queue on each of this machine's devices that runs kernels. None of them reads a tuning file.
pub(crate) fn real_queues() -> Vec<Queue> {
    let found = survey().devices.iter().filter(|info| info.backend != Backend::Host);
    let devices = found.map(|info| Device::open(&info.id).unwrap().with_tuning(None));
    let queues = Vec::from_iter(devices.map(|device| device.queue().unwrap()));
    if queues.is_empty() {
        announce("NOT TESTED: this test needs a CUDA or OpenCL device");
        assert!(std::env::var_os("MANYMAT_TEST_NEEDS_OPENCL").is_none(), "{:?}", survey().missing);
    }
    queues
}

/// A device that is described as the host is, except for what `describe` changes.
fn device(backend: Backend, kind: DeviceKind, describe: impl FnOnce(&mut Limits)) -> Hardware {
    let mut info = Device::open("host").unwrap().info().clone();
    (info.backend, info.kind) = (backend, kind);
    describe(&mut info.limits);
    Hardware::new(&info)
}

pub(super) fn gpu(
    local_kib: usize,
    max_group_size: usize,
    shuffle: Option<Shuffle>,
    widths: &[usize],
) -> Hardware {
    device(Backend::OpenCl, DeviceKind::Gpu, |limits| {
        (limits.local_memory, limits.max_group_size) = (local_kib << 10, max_group_size);
        (limits.shuffle, limits.subgroup_widths) = (shuffle, widths.to_vec());
    })
}

/// A card of this compute capability that is slow in `f64`, as the H20 is among Hoppers.
pub(super) fn nvidia(arch: u32) -> Hardware {
    let local_kib = match arch {
        ..80 => 64,
        80 | 87 => 163,
        90..120 => 227,
        _ => 99,
    };
    let mut card = device(Backend::Cuda, DeviceKind::Gpu, |limits| {
        *limits = gpu(local_kib, 1024, Some(Shuffle::Ptx), &[32]).limits;
        (limits.ptx_arch, limits.compute_units) = (Some(arch), 132);
    });
    card.arch.f32_to_f64_ratio = 64;
    card
}

/// An H100 SXM, on which the cost models were fitted.
pub(crate) fn h100() -> Hardware {
    device(Backend::Cuda, DeviceKind::Gpu, |limits| *limits = nvidia(90).limits)
}

/// A GPU with its maker's own OpenCL driver. `tests/disguise/gpus.h` has what those report.
fn with_own_driver(
    mut gpu: Hardware,
    microarchitecture: Microarchitecture,
    compute_units: usize,
) -> Hardware {
    (gpu.limits.microarchitecture, gpu.limits.compute_units) =
        (Some(microarchitecture), compute_units);
    device(Backend::OpenCl, DeviceKind::Gpu, |limits| *limits = gpu.limits)
}

/// An Instinct MI210.
pub(super) fn amd() -> Hardware {
    with_own_driver(gpu(64, 256, Some(Shuffle::Amd), &[64]), Microarchitecture::Cdna, 104)
}

/// An Arc A770, except that it has `f64`.
pub(super) fn intel() -> Hardware {
    with_own_driver(gpu(64, 1024, Some(Shuffle::Intel), &[8, 16, 32]), Microarchitecture::XeHpg, 32)
}

pub(super) fn phone() -> Hardware {
    gpu(16, 32, None, &[])
}

pub(crate) fn cpu() -> Hardware {
    device(Backend::OpenCl, DeviceKind::Cpu, |limits| {
        (limits.local_memory, limits.max_group_size) = (512 << 10, 4096);
        (limits.compute_units, limits.vector_bytes) = (16, 32);
    })
}

/// The kernels of the implementation that `request` asks for. Those of nested schedules count only if it has no others.
pub(super) fn sources_of(problem: &dyn Family, device: &Hardware, request: Request) -> Vec<Source> {
    fn of(schedule: &Schedule, device: &Hardware) -> Vec<Source> {
        if schedule.sources().next().is_some() {
            return schedule.sources().cloned().collect();
        }
        schedule.nested(device).unwrap().iter().flat_map(|inner| of(inner, device)).collect()
    }
    of(&problem.choose(device, request).unwrap().schedule().unwrap(), device)
}

/// Compiles the named sources for NVRTC's oldest architecture and for Hopper. Tensor-core kernels are also
/// compiled for Ampere and for the newest architecture. On Hopper they are planned again after a spill, as
/// a real plan would be, and in the end they must not spill.
pub(super) fn compile_with_nvrtc(sources_for: impl Fn(&Hardware) -> Vec<(String, Source)> + Sync) {
    let compiler = nvrtc::Compiler::load().unwrap();
    let (oldest, newest) = (compiler.archs[0], *compiler.archs.last().unwrap());
    let has = |cubin: &nvrtc::Cubin, what| !cubin.log.contains(&format!(" 0 bytes {what}"));
    let step = if std::env::var_os("MANYMAT_TEST_BRIEFLY").is_some() { 9 } else { 1 };
    for arch in [oldest, 90, 80, newest] {
        let device = nvidia(arch);
        let sources = sources_for(&device);
        let distinct = sources.iter().enumerate().unique_by(|(_, (_, source))| source);
        distinct.step_by(step).collect_vec().into_par_iter().for_each(|(index, (name, source))| {
            let is_tensor = source.entry.contains("tensor");
            if !is_tensor && ![oldest, 90].contains(&arch) {
                return;
            }
            let compile = |device: &Hardware| match device.spare_registers {
                0 => Ok(compiler.compile(source, arch)?),
                _ => Ok(compiler.compile(&sources_for(device)[index].1, arch)?),
            };
            let spills = |cubin: &_| is_tensor && arch == 90 && has(cubin, "spill stores");
            let cubin = fitted(&device, Request::default(), compile, spills)
                .unwrap_or_else(|error| panic!("{name}: {error}"));
            let report = cubin
                .log
                .lines()
                .filter(|line| line.contains("registers") || line.contains("spill"));
            println!("sm_{arch} {name}: {}", report.map(str::trim).collect::<Vec<_>>().join("; "));
            // Without a spill, a stack frame is an array that should have stayed in registers. The exception
            // is the checkpoints of a tridiagonal solve.
            let has_arrays = has(&cubin, "stack frame")
                && !has(&cubin, "spill stores")
                && source.entry != "lapack_tridiagonal";
            assert!(!has_arrays && !spills(&cubin), "{name}: {}", cubin.log);
            assert!(cubin.binary.starts_with(b"\x7fELF"), "{name}");
            assert!(arch != 90 || !tests_a_clamp(&cubin.binary), "{name}: see `mask_of`");
        });
    }
}

/// Whether Hopper's machine code uses the predicate output of `VIMNMX.RELU`. The hardware computes a
/// different predicate from the one that the assembler expects, so such code gives wrong results.
fn tests_a_clamp(binary: &[u8]) -> bool {
    const NO_PREDICATE: u128 = 7;
    binary.as_chunks().0.iter().map(|&bytes| u128::from_le_bytes(bytes)).any(|instruction| {
        let field = |first: u32, len: u32| instruction >> first & ((1 << len) - 1);
        let is_clamp = field(0, 9) == 0x48 && field(64, 16) == 0x1100;
        is_clamp && field(81, 3) != NO_PREDICATE
    })
}
