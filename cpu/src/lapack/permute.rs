//! Row interchanges (`laswp`), in which each lane has its own pivots.

use std::ops::Range;

use crate::Matrix;
use crate::dispatch::for_each_group;
use crate::simd::{Number, Real, Truth};
use crate::view::View;

/// The interchanges go through this many columns at a time, so that those stay in the L1 cache.
const STRIP_COLS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    Forward,
    Backward,
}

/// For each of the `steps`, swaps that row of B with its pivot's row. Pivots that are out of range are skipped.
pub(super) fn swap_rows(b: Matrix<'_>, pivots: Matrix<'_>, steps: Range<usize>, order: Order) {
    for_each_group!(N, [b, pivots] => swap_in_order::<N>(b, pivots, steps.clone(), order));
}

#[inline(always)]
fn swap_in_order<N: Number>(
    b: View<'_, N>,
    pivots: View<'_, N::Real>,
    steps: Range<usize>,
    order: Order,
) {
    let nth =
        |step| if order == Order::Forward { step } else { steps.start + steps.end - 1 - step };
    // A strip of constant width is unrolled. Contiguous rows are better swapped whole.
    let strips = if N::PACKET > 1 && b.t().has_packets() { 0 } else { b.cols() / STRIP_COLS };
    for strip in 0..strips {
        let strip = b.corner(0, strip * STRIP_COLS).first_cols(STRIP_COLS);
        for step in steps.clone() {
            swap_row(strip, nth(step), pivots.get(nth(step), 0));
        }
    }
    if strips * STRIP_COLS < b.cols() {
        for step in steps.clone() {
            swap_row(b.corner(0, strips * STRIP_COLS), nth(step), pivots.get(nth(step), 0));
        }
    }
}

/// The lanes whose `index` is less than `end`.
#[inline(always)]
pub(super) fn is_below<R: Real>(index: R, end: usize) -> R::Mask {
    !index.max_bits(R::from_index(end)).same_bits(index)
}

/// Swaps row `k` with row `pivot`, in the lanes where that exists.
#[inline(always)]
pub(super) fn swap_row<N: Number>(b: View<'_, N>, k: usize, pivot: N::Real) {
    let (lanes, own) = (N::Real::LANES, b.row(k));
    if lanes > 1 && b.rows() - k <= lanes && !is_below(pivot, k).any() {
        // There are fewer candidate rows than lanes, so a masked swap with each is cheaper than one for each lane.
        for row in k + 1..b.rows() {
            let (is_pivot, other) = (pivot.same_bits(Real::from_index(row)), b.row(row));
            for col in 0..b.cols() {
                let (x, y) = (own.get(col), other.get(col));
                own.set(col, N::select(is_pivot, y, x));
                other.set(col, N::select(is_pivot, x, y));
            }
        }
        return;
    }
    for lane in 0..lanes {
        let other = b.row(if pivot.index(lane) < b.rows() { pivot.index(lane) } else { k });
        if lanes == 1 && own.has_packets() {
            for span in own.spans() {
                let (x, y) = (own.load(span), other.load(span));
                own.store(span, y);
                other.store(span, x);
            }
        } else {
            own.swap_lane(other, lane);
        }
    }
}
