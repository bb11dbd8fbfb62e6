//! Helpers for listing tilings and ranking them by cost.

/// The largest power of two, up to `most`, that divides `value`.
pub(super) fn power_of_two_in(value: usize, most: usize) -> usize {
    1 << (value | most).trailing_zeros()
}

/// `options` without repeats, in order.
pub(super) fn distinct<V: PartialEq>(options: impl IntoIterator<Item = V>) -> Vec<V> {
    options.into_iter().fold(Vec::new(), |mut kept, option| {
        if !kept.contains(&option) {
            kept.push(option);
        }
        kept
    })
}

/// The time of stages that overlap imperfectly: a little more than the longest.
pub(super) fn bottleneck(times: [f64; 4]) -> f64 {
    times.iter().map(|time| time.powi(4)).sum::<f64>().sqrt().sqrt()
}
