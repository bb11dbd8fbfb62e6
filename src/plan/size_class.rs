//! When a one-line call takes the kernels of its size class, instead of compiling its own.
//!
//! A compilation takes about as long as 5,000 calls of 0.1 ms. A shorter call would seldom be repeated often enough to
//! pay for one. The rule depends only on the call, so identical calls give identical bits.

use super::Hardware;
use crate::DeviceKind;

/// About 0.1 ms.
const LONG_CALL_CYCLES: f64 = 150e3;
/// Padding a size up to this one to its class would waste too much.
pub(super) const MAX_TINY_SIZE: usize = 12;

/// Whether `size` is among the few that programs use most. Those are always worth their own kernels.
fn is_common(size: usize) -> bool {
    size <= MAX_TINY_SIZE || size.is_power_of_two() || (size <= 128 && size.is_multiple_of(8))
}

/// Whether a size class suits matrices of these `sizes`, in a call that moves `bytes` and has so many multiply-adds.
pub(super) fn suits(device: &Hardware, sizes: &[usize], bytes: usize, terms: usize) -> bool {
    let moving = bytes as f64 / device.arch.memory_bytes_per_cycle;
    let computing = terms as f64 / device.issue_width() as f64;
    device.kind != DeviceKind::Cpu
        && !sizes.iter().copied().all(is_common)
        && moving.max(computing) < LONG_CALL_CYCLES * device.limits.compute_units as f64
}
