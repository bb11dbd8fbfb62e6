//! How the batch count bears on a choice. All counts of a class get the same implementation.

use crate::Limits;

/// Results that keep any device busy for so long that more of them change no choice.
const PLENTY_RESULTS: usize = 1 << 24;
/// The results that stand for all such batches: so many that the last wave of groups is negligible.
const USUAL_PLENTY: usize = 1 << 28;

/// From asking for data in global memory until all of a group can use it.
pub(super) const TRIP_CYCLES: f64 = 700.0;
/// What one multiprocessor draws from the shared cache.
pub(super) const CACHE_BYTES_PER_CYCLE: f64 = 32.0;
/// For a work-item whose subgroup has a scheduler to itself.
pub(super) const LONE_CYCLES_PER_INSTRUCTION: f64 = 2.0;

/// The count that stands for `count` items of `results` elements each. It is the last of its class, lest more
/// items than were planned for start another wave of groups: the next of 1, 2, 3, 4, 6, 8, 12 and so on, within
/// the same [`magnitude`]. All that are plenty share one, as does an empty batch, which says nothing of later ones.
pub(super) fn usual(count: usize, results: usize) -> usize {
    let results = results.max(1);
    if count == 0 || count.saturating_mul(results) >= PLENTY_RESULTS {
        return USUAL_PLENTY.div_ceil(results);
    }
    let step = 1 << count.ilog2().saturating_sub(1);
    count.next_multiple_of(step).min(2 * magnitude(count) - 1)
}

/// The power of four nearest to `count`, which is not zero.
pub(super) fn magnitude(count: usize) -> usize {
    1 << count.ilog2().next_multiple_of(2)
}

/// Cycles until `groups` are done, if each needs `busy` cycles of its multiprocessor's resources and takes
/// `alone` cycles with nothing beside it to hide its waits.
pub(super) fn cycles_of_groups(groups: f64, busy: f64, alone: f64, limits: &Limits) -> f64 {
    let on_busiest_unit = (groups / limits.compute_units.max(1) as f64).ceil();
    alone.hypot(on_busiest_unit * busy)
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
