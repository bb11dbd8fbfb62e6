//! The planner's model of a device: its figures, its occupancy and its bank conflicts.

mod architecture;
#[cfg(test)]
mod tests;

use std::fmt;

use self::architecture::Architecture;
use crate::{Backend, DType, DeviceInfo, DeviceKind, Limits};

/// The lanes that execute one `mma.sync`. The instruction defines this, on every device that has it.
pub(super) const MMA_LANES: usize = 32;
/// The warps of a warpgroup, which execute one `wgmma` together.
pub(super) const WGMMA_WARPS: usize = 4;

/// Everything that planning may know about a device.
#[derive(Clone, Debug)]
pub(crate) struct Hardware {
    /// What messages call the device. No choice depends on it.
    pub(crate) name: String,
    pub(crate) backend: Backend,
    pub(crate) kind: DeviceKind,
    /// What one group may use.
    pub(crate) limits: Limits,
    /// What one multiprocessor has.
    pub(crate) arch: Architecture,
    /// The registers to add to the estimate for each work-item. It is zero until a plan has spilled.
    pub(super) spare_registers: usize,
}

/// What one group takes of a multiprocessor. A resource that is zero does not limit occupancy.
#[derive(Clone, Copy)]
pub(super) struct Footprint {
    pub(super) group_size: usize,
    /// The 32-bit registers of each work-item. See [`Hardware::allocated_registers`].
    pub(super) registers: usize,
    pub(super) local_bytes: usize,
}

impl Hardware {
    pub(crate) fn new(info: &DeviceInfo) -> Self {
        let (backend, kind, limits) = (info.backend, info.kind, info.limits.clone());
        let arch = Architecture::of(&limits);
        Self { name: info.to_string(), backend, kind, limits, arch, spare_registers: 0 }
    }

    /// Whether kernels may use Hopper's warpgroup instructions and TMA.
    pub(crate) fn has_wgmma(&self) -> bool {
        self.backend == Backend::Cuda && self.limits.ptx_arch == Some(90)
    }

    /// Whether the device has tensor cores that are worth using for this real type. In `f64` they must
    /// be as fast as the ordinary units are in `f32`, since `f32` products are widened to use them.
    /// Cards of one compute capability can differ fiftyfold in this.
    pub(super) fn has_fast_tensor_cores(&self, multiplied: DType) -> bool {
        let has_fast_f64 = self.arch.f32_to_f64_ratio <= self.arch.f64_tensor_speedup;
        self.limits.has_tensor_cores() && (multiplied != DType::F64 || has_fast_f64)
    }

    /// The work-items for which a multiprocessor can issue an instruction in one cycle.
    pub(super) fn issue_width(&self) -> usize {
        self.arch.schedulers * self.arch.simd_width
    }

    /// The groups that can be resident on one multiprocessor at once. It is zero if not even one fits.
    pub(super) fn occupancy(&self, footprint: Footprint) -> usize {
        let (arch, Footprint { group_size, registers, local_bytes }) = (&self.arch, footprint);
        let by_items = arch.max_items / group_size.next_multiple_of(arch.simd_width);
        let by_registers = self.register_budget(group_size) / registers.max(1);
        let by_local_memory = arch.local_memory / (local_bytes + arch.reserved_local_bytes).max(1);
        arch.max_groups.min(by_items).min(by_registers).min(by_local_memory)
    }

    /// The registers that each work-item could have if its group had a multiprocessor to itself.
    pub(super) fn register_budget(&self, group_size: usize) -> usize {
        self.arch.registers / group_size.next_multiple_of(self.arch.simd_width)
    }

    /// The limits for a kernel whose work-items need `registers`, where those depend on the width of a subgroup. Its
    /// teams then shuffle in the widest subgroups that leave it enough, or else in the narrowest.
    pub(super) fn limits_for(&self, registers: usize) -> Limits {
        let mut limits = self.limits.clone();
        let shared = self.arch.subgroup_registers.unwrap_or(0);
        let has_enough = |&width: &usize| shared / width >= registers + self.spare_registers;
        let narrower = limits.subgroup_widths.iter().rposition(has_enough).unwrap_or(0);
        limits.subgroup_widths.drain(..narrower);
        limits
    }

    /// What a work-item that uses `registers` takes in effect. Registers come in granules, and each
    /// scheduler has its own register file, whose remainder is wasted.
    pub(super) fn allocated_registers(&self, registers: usize) -> usize {
        let per_lane = self.arch.registers / self.issue_width();
        let rounded = registers.next_multiple_of(self.arch.register_granule);
        per_lane.checked_div(per_lane / rounded).unwrap_or(rounded)
    }

    /// The passes that local memory needs for a subgroup's access, in which each lane takes `bytes`
    /// from the byte `address(lane)`. It is more than one if there are bank conflicts.
    ///
    /// A pass serves one address in each bank. A wide access is served for a part of the subgroup at
    /// a time, and that part is twice as large if lanes ask for the same addresses in pairs.
    pub(super) fn bank_passes(&self, bytes: usize, address: impl Fn(usize) -> usize) -> f64 {
        const MAX_LANES: usize = 64;
        let (lanes, bytes) = (self.arch.simd_width.min(MAX_LANES), bytes.max(4));
        let (banks, shift) = (self.arch.bank_row_bytes / bytes, bytes.ilog2());
        let mut words = [0; MAX_LANES];
        (0..lanes).for_each(|lane| words[lane] = address(lane) >> shift);
        let pairs_up = |partner| (0..lanes).all(|lane: usize| words[lane] == words[lane ^ partner]);
        let part_passes = |part: &[usize]| {
            let mut in_bank = [0u8; MAX_LANES];
            for (lane, word) in part.iter().enumerate() {
                in_bank[word & (banks - 1)] += u8::from(!part[..lane].contains(word));
            }
            f64::from(in_bank.into_iter().max().unwrap_or(1))
        };
        let together = banks << usize::from(pairs_up(1) || pairs_up(2));
        words[..lanes].chunks(together).map(part_passes).sum()
    }
}

impl fmt::Display for Hardware {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// The most work-items of a group that can exchange values by shuffles, without local memory. Of several widths it is
/// the narrowest, which leaves each work-item the most registers. See [`Hardware::limits_for`].
pub(super) fn shuffle_width(limits: &Limits, group_size: usize) -> usize {
    let widths = limits.subgroup_widths.iter().copied();
    widths.filter(|&width| group_size.is_multiple_of(width)).min().unwrap_or(1)
}

/// The largest power of two that a group may have as its size.
pub(super) fn largest_group(limits: &Limits) -> usize {
    1 << limits.max_group_size.max(1).ilog2()
}
