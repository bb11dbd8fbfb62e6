//! The figures that describe a multiprocessor and its share of the memory system.
//!
//! This table is the only place where the planner knows one architecture from another. Whatever the
//! driver reports replaces the table's figure.

use manymat_device::{Microarchitecture, Multiprocessor};

use crate::Limits;

/// A multiprocessor: an SM to NVIDIA, a compute unit or a workgroup processor to AMD, and an Xe-core to Intel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Architecture {
    /// The work-items that execute an instruction together: a warp or a wavefront. It is a power of
    /// two, and says nothing of whether they can shuffle.
    pub(crate) simd_width: usize,
    /// The subgroups that can each issue an instruction in the same cycle.
    pub(crate) schedulers: usize,
    /// The most work-items that can be resident at once.
    pub(crate) max_items: usize,
    /// The most groups that can be resident at once.
    pub(crate) max_groups: usize,
    /// The 32-bit registers that all resident work-items share.
    pub(crate) registers: usize,
    /// The most registers that one work-item can address.
    pub(crate) max_item_registers: usize,
    /// The registers that a subgroup's lanes share at full occupancy, if that number does not depend on its width.
    pub(crate) subgroup_registers: Option<usize>,
    /// The most steps of a factorisation that the compiler unrolls. A register tile ends up in memory if it has more.
    pub(crate) max_unrolled_steps: usize,
    /// A work-item's registers are allocated in multiples of this.
    pub(crate) register_granule: usize,
    /// The bytes of local memory that all resident groups share.
    pub(crate) local_memory: usize,
    /// The bytes of local memory that the driver reserves for each group.
    pub(crate) reserved_local_bytes: usize,
    /// The bytes after which the banks of local memory repeat. Each bank is four bytes wide.
    pub(crate) bank_row_bytes: usize,
    /// The size of a cache line.
    pub(crate) line_bytes: usize,
    /// The part of a cache line that is transferred as a unit.
    pub(crate) sector_bytes: usize,
    /// The size of the whole device's L2 cache.
    pub(crate) l2_bytes: usize,
    /// The bandwidth from L2 to one multiprocessor.
    pub(crate) l2_bytes_per_cycle: f64,
    /// One multiprocessor's share of the bandwidth of global memory.
    pub(crate) memory_bytes_per_cycle: f64,
    /// The cycles from a load from global memory until a whole group can use the data.
    pub(crate) memory_latency: f64,
    /// How many times faster the ordinary units are in `f32` than in `f64`.
    pub(crate) f32_to_f64_ratio: usize,
    /// How many times faster tensor cores multiply `f64` than the ordinary units do.
    pub(crate) f64_tensor_speedup: usize,
}

/// Compute capability 9.0. All cost models were fitted on it.
const HOPPER: Architecture = Architecture {
    simd_width: 32,
    schedulers: 4,
    max_items: 2048,
    max_groups: 32,
    registers: 64 << 10,
    max_item_registers: 255,
    subgroup_registers: None,
    max_unrolled_steps: usize::MAX,
    register_granule: 8,
    local_memory: 228 << 10,
    reserved_local_bytes: 1 << 10,
    bank_row_bytes: 128,
    line_bytes: 128,
    sector_bytes: 32,
    l2_bytes: 50 << 20,
    l2_bytes_per_cycle: 32.0,
    memory_bytes_per_cycle: 14.0,
    memory_latency: 700.0,
    f32_to_f64_ratio: 2,
    f64_tensor_speedup: 2,
};

impl Architecture {
    pub(super) fn of(limits: &Limits) -> Self {
        let mut arch = match (limits.ptx_arch, limits.microarchitecture) {
            (Some(ptx_arch), _) => Self::nvidia(ptx_arch),
            (_, Some(microarchitecture)) => Self::amd_or_intel(microarchitecture),
            _ => Self { local_memory: 64 << 10, ..HOPPER },
        };
        if let Some(reported) = limits.multiprocessor {
            Multiprocessor {
                max_items: arch.max_items,
                max_groups: arch.max_groups,
                registers: arch.registers,
                local_memory: arch.local_memory,
                l2_bytes: arch.l2_bytes,
                f32_to_f64_ratio: arch.f32_to_f64_ratio,
            } = reported;
        }
        // Subgroups that are narrower than the table's, as Intel's are, are planned several at a time.
        arch.simd_width = arch.simd_width.max(limits.subgroup_widths.first().copied().unwrap_or(0));
        arch.local_memory = arch.local_memory.max(limits.local_memory);
        arch
    }

    /// Only the figures that limit occupancy are the device's own, since no cost model has been fitted on these.
    fn amd_or_intel(microarchitecture: Microarchitecture) -> Self {
        // Work-items, Ki registers, KiB of local memory, and the registers of a work-item and of a subgroup. An Intel
        // work-item has the most in the narrowest subgroup, with the large register file if there is one.
        let (max_items, registers, local_kib, max_item_registers, subgroup_registers) =
            match microarchitecture {
                Microarchitecture::Gcn => (2560, 64, 64, 256, None),
                Microarchitecture::Cdna => (2048, 128, 64, 256, None),
                Microarchitecture::Rdna => (2048, 128, 128, 256, None),
                Microarchitecture::XeLp => (1792, 112, 64, 128, Some(1024)),
                Microarchitecture::XeHpg => (2048, 128, 128, 256, Some(1024)),
                Microarchitecture::XeHpc => (2048, 128, 128, 256, Some(2048)),
            };
        Self {
            max_items,
            registers: registers << 10,
            max_item_registers,
            subgroup_registers,
            max_unrolled_steps: if subgroup_registers.is_some() { 12 } else { usize::MAX },
            local_memory: local_kib << 10,
            reserved_local_bytes: 0,
            ..HOPPER
        }
    }

    /// The figures for a compute capability.
    fn nvidia(ptx_arch: u32) -> Self {
        // Work-items, groups, KiB of local memory, MiB of L2, bytes of global memory per cycle, the f32
        // to f64 ratio, and the speed-up of f64 on tensor cores. Bandwidths other than Hopper's are
        // those of a typical card's data sheet.
        let (max_items, max_groups, local_kib, l2_mib, bandwidth, ratio, speedup) = match ptx_arch {
            90..100 => return HOPPER,
            ..75 => (2048, 32, 96, 6, 7.4, 2, 1),
            75..80 => (1024, 16, 64, 4, 5.0, 32, 1),
            80 => (2048, 32, 164, 40, 13.4, 2, 2),
            87 => (1536, 16, 164, 4, 9.8, 64, 1),
            81..89 => (1536, 16, 100, 6, 6.7, 64, 1),
            89 => (1536, 24, 100, 48, 3.1, 64, 1),
            103 => (2048, 32, 228, 126, 27.0, 64, 1),
            100..110 => (2048, 32, 228, 126, 27.0, 2, 1),
            110..120 => (1536, 24, 228, 32, 8.7, 64, 1),
            120.. => (1536, 24, 100, 64, 4.4, 64, 1),
        };
        Self {
            max_items,
            max_groups,
            local_memory: local_kib << 10,
            reserved_local_bytes: if ptx_arch < 80 { 0 } else { HOPPER.reserved_local_bytes },
            l2_bytes: l2_mib << 20,
            memory_bytes_per_cycle: bandwidth,
            f32_to_f64_ratio: ratio,
            f64_tensor_speedup: speedup,
            ..HOPPER
        }
    }
}
