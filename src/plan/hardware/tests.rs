use itertools::iproduct;
use manymat_device::Multiprocessor;

use super::{Architecture, Footprint, Hardware, shuffle_width};
use crate::DType;
use crate::plan::made_up::{amd, h100, intel, nvidia, phone};

fn occupancy(device: &Hardware, group_size: usize, registers: usize, local_bytes: usize) -> usize {
    let registers = device.allocated_registers(registers);
    device.occupancy(Footprint { group_size, registers, local_bytes })
}

#[test]
fn each_resource_can_limit_occupancy() {
    let h100 = h100();
    assert_eq!(occupancy(&h100, 32, 32, 0), 32, "groups");
    assert_eq!(occupancy(&h100, 1024, 16, 0), 2, "work-items");
    assert_eq!(occupancy(&h100, 256, 65, 0), 3, "registers");
    assert_eq!(occupancy(&h100, 128, 32, 57 << 10), 3, "local memory, with the driver's share");
    assert_eq!(occupancy(&h100, 1024, 65, 0), 0, "nothing fits");
    assert_eq!(occupancy(&nvidia(86), 1024, 16, 0), 1);
    assert_eq!([&h100, &amd()].map(|device| occupancy(device, 32, 128, 0)), [16, 16]);
}

#[test]
fn each_scheduler_allocates_from_its_own_registers() {
    let h100 = h100();
    for (registers, warps) in iproduct!(32..=512usize, 1..=32) {
        let on_a_scheduler = 512 / registers.next_multiple_of(8);
        let expected = (4 * on_a_scheduler / warps).min(32);
        assert_eq!(occupancy(&h100, 32 * warps, registers, 0), expected, "{registers}");
    }
}

#[test]
fn the_driver_overrules_the_table() {
    let mut limits = h100().limits;
    let tabulated = Architecture::of(&limits);
    limits.multiprocessor = Some(Multiprocessor {
        max_items: 1536,
        max_groups: 24,
        registers: 32 << 10,
        local_memory: 256 << 10,
        l2_bytes: 60 << 20,
        f32_to_f64_ratio: 64,
    });
    let expected = Architecture {
        max_items: 1536,
        max_groups: 24,
        registers: 32 << 10,
        local_memory: 256 << 10,
        l2_bytes: 60 << 20,
        f32_to_f64_ratio: 64,
        ..tabulated
    };
    assert_eq!(Architecture::of(&limits), expected);
    assert_eq!([amd(), intel(), phone()].map(|device| device.arch.simd_width), [64, 32, 32]);
}

#[test]
fn an_intel_gpu_shuffles_in_the_widest_subgroups_that_have_enough_registers() {
    let width = |device: &Hardware, registers| shuffle_width(&device.limits_for(registers), 64);
    assert_eq!(
        [32, 33, 64, 65, 300].map(|registers| width(&intel(), registers)),
        [32, 16, 16, 8, 8]
    );
    assert_eq!(width(&Hardware { spare_registers: 8, ..intel() }, 64), 8, "after a spill");
    assert_eq!(shuffle_width(&intel().limits, 64), 8, "without an estimate");
    assert_eq!([amd(), h100(), phone()].map(|device| width(&device, 300)), [64, 32, 1]);
}

#[test]
fn each_compute_capability_has_its_own_limits() {
    let resident = |arch, group_size, local_kib: usize| {
        occupancy(&nvidia(arch), group_size, 16, local_kib << 10)
    };
    let archs = [75, 86, 89, 100, 120];
    assert_eq!(archs.map(|arch| resident(arch, 32, 0)), [16, 16, 24, 32, 24], "groups");
    assert_eq!(archs.map(|arch| resident(arch, 512, 0)), [2, 3, 3, 4, 3], "work-items");
    assert_eq!(archs.map(|arch| resident(arch, 32, 32)), [2, 3, 3, 6, 3], "local memory");
    for arch in archs {
        assert_eq!(
            resident(arch, 32, nvidia(arch).limits.local_memory >> 10),
            1,
            "the largest group of sm_{arch}"
        );
    }
}

#[test]
fn f64_tensor_cores_are_used_only_where_they_keep_up_with_f32() {
    let is_fast = |arch, f32_to_f64_ratio| {
        let mut device = nvidia(arch);
        device.arch.f32_to_f64_ratio = f32_to_f64_ratio;
        device.has_fast_tensor_cores(DType::F64)
    };
    assert!(is_fast(80, 2) && is_fast(90, 2));
    assert!(!is_fast(90, 64) && !is_fast(86, 64) && !is_fast(70, 2) && !is_fast(100, 2));
    assert!(nvidia(86).has_fast_tensor_cores(DType::F16));
}

#[test]
fn bank_conflicts_multiply_the_passes() {
    let passes = |bytes, stride: usize| h100().bank_passes(bytes, |lane| lane * stride * bytes);
    assert_eq!([0, 1, 2, 32, 33].map(|stride| passes(4, stride)), [1.0, 1.0, 2.0, 32.0, 1.0]);
    assert_eq!([8, 16].map(|bytes| passes(bytes, 1)), [2.0, 4.0]);
    assert_eq!(h100().bank_passes(16, |lane| lane / 2 * 16), 2.0, "lanes pair up");
    assert_eq!(amd().bank_passes(4, |lane| lane * 4), 2.0);
}
