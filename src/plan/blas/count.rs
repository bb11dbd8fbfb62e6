//! How the batch count affects a choice. Counts fall into classes, and each class has one plan.

use crate::plan::Hardware;

/// This many results keep any device busy for so long that a larger batch would change no choice.
const SATURATING_RESULTS: usize = 1 << 24;
/// All such batches are planned as if they had this many, which makes the last wave of groups negligible.
const USUAL_SATURATING_RESULTS: usize = 1 << 28;

/// The count for which a batch of `count` items with `results` elements each is planned.
///
/// It is the next of 1, 2, 3, 4, 6, 8, 12 and so on, within the same [`magnitude`]. Rounding up means that
/// no batch needs more waves of groups than were planned. All batches that saturate the device share one
/// count. So does an empty batch, which says nothing about later ones.
pub(super) fn usual(count: usize, results: usize) -> usize {
    let results = results.max(1);
    if count == 0 || count.saturating_mul(results) >= SATURATING_RESULTS {
        return USUAL_SATURATING_RESULTS.div_ceil(results);
    }
    let step = 1 << count.ilog2().saturating_sub(1);
    count.next_multiple_of(step).min(2 * magnitude(count) - 1)
}

/// The power of four nearest to `count`, which must not be zero.
pub(super) fn magnitude(count: usize) -> usize {
    1 << count.ilog2().next_multiple_of(2)
}

/// The cycles until all `groups` are done. Each keeps its multiprocessor's resources `busy` for some
/// cycles, and would take `latency` cycles with no other group to hide its stalls.
pub(super) fn cycles_of_groups(groups: f64, busy: f64, latency: f64, device: &Hardware) -> f64 {
    let on_busiest_unit = (groups / device.limits.compute_units.max(1) as f64).ceil();
    latency.hypot(on_busiest_unit * busy)
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::{magnitude, usual};

    #[test]
    fn counts_fall_into_few_classes() {
        let counts = [1, 2, 7, 8, 10, 25, 32, 100, 1000];
        assert_eq!(counts.map(|count| usual(count, 64)), [1, 2, 7, 8, 12, 31, 32, 127, 1024]);
        assert_eq!(counts.map(magnitude), [1, 4, 4, 16, 16, 16, 64, 64, 1024]);
        assert!((1..10_000).all(|count| magnitude(usual(count, 64)) == magnitude(count)));
        assert_eq!((0..100_000).map(|count| usual(count, 256 * 256)).unique().count(), 20);
        assert_eq!(usual(0, 64), usual(usize::MAX, 64));
        assert_eq!(usual(3, usize::MAX), 1);
    }
}
