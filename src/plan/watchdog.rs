//! Cutting long launches into short ones on a GPU with a watchdog, which stops any kernel that runs for a second or two.

use manymat_device::Source;

use super::Hardware;
use super::schedule::{Load, MAX_GROUPS};
use crate::DType;

/// The multiply-adds in `f32` that one launch may give a multiprocessor. They take a millisecond or two at its peak rate,
/// which leaves room for the iterative solvers, whose work is many times what [`Load`] counts.
const MAX_WORK: f64 = (1 << 28) as f64;
/// The groups of a launch for each multiprocessor, if their work is not known.
const USUAL_GROUPS: usize = 128;
/// Fewer groups for each multiprocessor would run side by side, and so would take no less time.
const MIN_GROUPS: usize = 8;
/// These kernels step through their work by the number of groups, so they need all of them in one launch. They are bound
/// by memory or run on tensor cores.
const STRIDING: [&str; 2] = ["packed_product", "tensor_product"];

/// The most groups in one launch of `source`, which belongs to a schedule with these `loads`.
pub(super) fn max_groups(source: &Source, loads: &[Load], device: &Hardware) -> usize {
    if !device.limits.has_watchdog || STRIDING.contains(&&*source.entry) {
        return MAX_GROUPS;
    }
    let slowdown = |dtype: DType| {
        let real_products = if dtype.is_complex() { 4 } else { 1 };
        real_products * if dtype.real() == DType::F64 { device.arch.f32_to_f64_ratio } else { 1 }
    };
    let slowdown = super::source::number_of(source).map_or(1, slowdown) as f64;
    let of_group =
        loads.iter().filter(|load| load.groups > 0.0).map(|load| load.work / load.groups);
    let groups = of_group
        .reduce(f64::max)
        .map_or(USUAL_GROUPS, |work| (MAX_WORK / slowdown / work) as usize);
    groups.max(MIN_GROUPS).saturating_mul(device.limits.compute_units).min(MAX_GROUPS)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::made_up::{h100, nvidia};
    use crate::plan::source::{Entry, FILES};

    #[test]
    fn heavier_groups_make_shorter_launches() {
        let mut display = nvidia(89);
        (display.limits.has_watchdog, display.limits.compute_units) = (true, 10);
        let groups = |device: &Hardware, name, dtype, work: &[u32]| {
            let source = Entry::with_text(name, "").computing_in(dtype, &device.limits, 64, true);
            let loads =
                Vec::from_iter(work.iter().map(|&work| Load { work: work.into(), groups: 0.5 }));
            max_groups(&source, &loads, device)
        };
        let of_solver = |dtype, work| groups(&display, "lapack_lu", dtype, work);
        assert_eq!(of_solver(DType::F32, &[1, 1 << 13]), 10 << 14);
        assert_eq!(of_solver(DType::C64, &[1 << 13]), 10 << 6);
        assert_eq!(of_solver(DType::F32, &[1 << 30]), 80);
        assert_eq!(of_solver(DType::F32, &[1]), MAX_GROUPS);
        assert_eq!(of_solver(DType::F32, &[]), 1280);
        assert_eq!(groups(&display, "packed_product", DType::F32, &[1 << 30]), MAX_GROUPS);
        assert_eq!(groups(&h100(), "lapack_lu", DType::F32, &[1 << 30]), MAX_GROUPS);
    }

    /// Cutting the launch of any other kernel that reads the number of groups would give wrong results.
    #[test]
    fn the_striding_kernels_are_all_known() {
        let reading = FILES.iter().filter(|(_, text)| text.contains("group_count()"));
        let mut paths = Vec::from_iter(reading.map(|(path, _)| *path));
        paths.sort();
        assert_eq!(paths, ["blas/packed.cl", "blas/tensor/pipeline.h", "dialect/core.h"]);
    }
}
