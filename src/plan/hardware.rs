//! The planner's model of a device.

use std::fmt;

use crate::{Backend, DType, DeviceInfo, DeviceKind, Limits};

/// Everything that planning may know about a device.
#[derive(Clone, Debug)]
pub(crate) struct Hardware {
    /// What messages call the device.
    pub(crate) name: String,
    pub(crate) backend: Backend,
    pub(crate) kind: DeviceKind,
    pub(crate) limits: Limits,
}

impl Hardware {
    pub(crate) fn new(info: &DeviceInfo) -> Self {
        let (backend, kind, limits) = (info.backend, info.kind, info.limits.clone());
        Self { name: info.to_string(), backend, kind, limits }
    }

    /// Whether kernels may use Hopper's warpgroup instructions and TMA.
    pub(crate) fn has_wgmma(&self) -> bool {
        self.backend == Backend::Cuda && self.limits.ptx_arch == Some(90)
    }
}

impl fmt::Display for Hardware {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// The subgroups for which a multiprocessor issues an instruction in each cycle.
pub(super) const SCHEDULERS: usize = 4;
/// The registers of a multiprocessor.
pub(super) const REGISTERS: usize = 1 << 16;
/// The work-items that cost models take to run each instruction together.
pub(super) const LOCKSTEP: usize = 32;
/// Local memory's banks repeat after this many bytes.
pub(super) const BANK_ROW_BYTES: usize = 128;
/// The local memory that the driver keeps for each group.
pub(super) const RESERVED_LOCAL_BYTES: usize = 1024;
/// Cards that multiply doubles on tensor cores as fast as floats without. Others of the same compute
/// capability do so fifty times slower, and no interface tells them apart.
const FAST_DOUBLES: [&str; 5] = ["A100", "A30", "H100", "H200", "GH200"];

/// Whether the device has tensor cores that are worth using for this real type.
pub(super) fn has_fast_cores(multiplied: DType, device: &Hardware) -> bool {
    let mut words = device.name.split(|letter: char| !letter.is_alphanumeric());
    device.limits.has_tensor_cores()
        && (multiplied != DType::F64 || words.any(|word| FAST_DOUBLES.contains(&word)))
}

/// The most work-items of a group that exchange values without local memory.
pub(super) fn shuffle_width(limits: &Limits, group_size: usize) -> usize {
    let widths = limits.subgroup_widths.iter().copied();
    widths.filter(|&width| group_size.is_multiple_of(width)).max().unwrap_or(1)
}

/// A pass serves one address in each bank. Wide accesses go a part of the subgroup at a time, and
/// twice as much of it if lanes pair up.
pub(super) fn passes(addresses: [usize; LOCKSTEP], bytes: usize) -> f64 {
    let bytes = bytes.max(4);
    let pairs_up =
        |partner: usize| (0..LOCKSTEP).all(|lane| addresses[lane] == addresses[lane ^ partner]);
    let together = (BANK_ROW_BYTES / bytes) << usize::from(pairs_up(1) || pairs_up(2));
    let part_passes = |part: &[usize]| {
        let mut in_bank = [0; LOCKSTEP];
        for (lane, address) in part.iter().enumerate() {
            let is_new = part[..lane].iter().all(|earlier| earlier ^ address >= bytes);
            in_bank[address % BANK_ROW_BYTES / bytes] += usize::from(is_new);
        }
        in_bank.into_iter().max().unwrap_or(1) as f64
    };
    addresses.chunks(together).map(part_passes).sum()
}

/// The largest power of two that a group may have as its size.
pub(super) fn largest_group(limits: &Limits) -> usize {
    1 << limits.max_group_size.max(1).ilog2()
}

/// What all groups on a multiprocessor share. No interface reports it.
pub(super) fn local_memory_per_unit(limits: &Limits) -> usize {
    let known = match limits.ptx_arch {
        Some(90..=119) => 228 << 10,
        Some(80 | 87) => 164 << 10,
        Some(_) => 96 << 10,
        None => 64 << 10,
    };
    limits.local_memory.max(known)
}
