//! Recursive LU with partial pivoting (`getrf2`), and solves and inverses from its factors (`getrs`, `getri`).

use bytemuck::Zeroable;

use super::permute::{Order, swap_row, swap_rows};
use super::{KERNEL_ORDER, Triangular, half_of};
use crate::dispatch::for_each_group;
use crate::simd::{Divisor, Number, Primitive, Real};
use crate::view::{Line, View};
use crate::{Matrix, Result, Triangle, multiply};

/// In a matrix with at most this many rows, an element that cancels to within its rounding error is set to zero, so
/// that a singular matrix gets an exactly zero pivot. The GPU kernels do the same.
const MAX_CANCELLING_ROWS: usize = 4;

/// Up to this many steps, one narrow panel is split off at a time, which needs fewer triangular solves than halving.
const MAX_FLAT_STEPS: usize = 128;
const PANEL_COLS: usize = 2 * KERNEL_ORDER;

/// Overwrites A with L and U, where P·A = L·U. If `pivots` has no rows, P is the identity.
pub fn lu(a: Matrix<'_>, pivots: Matrix<'_>) -> Result {
    factor_columns(a, pivots, 0)
}

/// Factors some whole columns of a matrix, of which the first is column `first`.
fn factor_columns(columns: Matrix<'_>, pivots: Matrix<'_>, first: usize) -> Result {
    let steps = columns.cols().min(columns.rows() - first);
    if steps <= KERNEL_ORDER {
        for_each_group!(N, [columns, pivots] => right_looking::<N>(columns, pivots, first));
        return Ok(());
    }
    let (middle, end) = (
        first
            + if steps <= MAX_FLAT_STEPS { half_of(steps).min(PANEL_COLS) } else { half_of(steps) },
        first + steps,
    );
    let [left, right] = columns.split_cols(middle - first);
    let swap = |columns, steps| {
        if !pivots.is_empty() {
            swap_rows(columns, pivots, steps, Order::Forward);
        }
    };
    factor_columns(left, pivots, first)?;
    swap(right, first..middle);
    let u = right.part(first..middle, ..);
    Triangular::new(left.part(first..middle, ..), Triangle::Lower).unit_if(true).solve(u)?;
    multiply(right.part(middle.., ..), -1.0, left.part(middle.., ..), u, 1.0)?;
    factor_columns(right, pivots, middle)?;
    swap(left, middle..end);
    Ok(())
}

#[inline(always)]
fn right_looking<N: Number>(a: View<'_, N>, pivots: View<'_, N::Real>, first: usize) {
    for col in 0..a.cols().min(a.rows() - first) {
        let k = first + col;
        if pivots.rows() > 0 {
            let pivot = find_pivot(a.col(col), k);
            pivots.set(k, 0, pivot);
            swap_row(a, k, pivot);
        }
        let (pivot, multipliers) = (a.get(k, col), a.col(col).from(k + 1));
        if multipliers.len() == 0 {
            break;
        }
        let divisor = Divisor::new(N::select(pivot.is_zero(), N::one(), pivot).broadcast());
        let (pivot_row, trailing) = (a.row(k).from(col + 1), a.corner(k + 1, col + 1));
        for span in multipliers.spans() {
            let multiplier = divisor.divide(multipliers.load(span));
            multipliers.store(span, multiplier);
            for j in 0..trailing.cols() {
                let (element, factor) = (trailing.col(j).load(span), pivot_row.get(j).broadcast());
                let rest = element.sub_product(multiplier, factor);
                let is_tiny = a.rows() <= MAX_CANCELLING_ROWS;
                trailing.col(j).store(span, if is_tiny { flushed(rest, element, k) } else { rest });
            }
        }
    }
}

/// The index of the first largest element from row `k` on. NaN counts as infinite, so that the status reports it.
#[inline(always)]
pub(super) fn find_pivot<N: Number>(column: Line<'_, N>, k: usize) -> N::Real {
    let (rest, mut largest) = (column.from(k), N::Packet::zero().re());
    let [infinity, mut position]: [<N::Packet as Number>::Real; 2] =
        [Real::constant(f64::INFINITY), Real::from_index(k)];
    for span in rest.spans() {
        let size = rest.load(span).abs1();
        let size = Real::blend(size.less(infinity), size, infinity);
        position = Real::blend(largest.less(size), Real::from_index(k + span.clamped(0)), position);
        largest = Real::blend(largest.less(size), size, largest);
    }
    if N::PACKET == 1 {
        return bytemuck::cast(position);
    }
    // The first row is the one that is farthest from a bound on all rows.
    let (bound, mut distances) = (i32::MAX as usize, position);
    for (lane, distance) in distances.lanes_mut().iter_mut().enumerate() {
        *distance = Primitive::with_bits((bound - lane) as u64);
    }
    let is_largest = largest.equals(largest.max_of_lanes());
    let distances = Real::blend(is_largest, distances.sub_bits(position), Zeroable::zeroed());
    Real::from_index(bound - distances.max_of_lanes().index(0))
}

/// The `result` of subtracting `from` an element in the given `step`, or zero if it is within the error of its operands.
#[inline(always)]
fn flushed<N: Number>(result: N, from: N, step: usize) -> N {
    let error = from.scale(N::Real::epsilon() * Real::constant((1 + 4 * step) as f64 / 2.0)).abs1();
    N::select(result.largest_part().less(error), N::zero(), result)
}

fn triangles(factors: Matrix<'_>) -> [Triangular<'_>; 2] {
    [
        Triangular::new(factors, Triangle::Lower).unit_if(true),
        Triangular::new(factors, Triangle::Upper),
    ]
}

/// Overwrites B with A⁻¹·B, or with A⁻ᵀ·B if `is_transposed`.
pub fn solve_lu(
    factors: Matrix<'_>,
    pivots: Matrix<'_>,
    is_transposed: bool,
    b: Matrix<'_>,
) -> Result {
    let [l, u] = triangles(factors);
    if is_transposed {
        u.t().solve(b)?;
        l.t().solve(b)?;
        swap_rows(b, pivots, 0..b.rows(), Order::Backward);
        Ok(())
    } else {
        swap_rows(b, pivots, 0..b.rows(), Order::Forward);
        l.solve(b)?;
        u.solve(b)
    }
}

/// Sets `inverse` to A⁻¹. As in LAPACK, it solves X·A = I, so that is the residual that is small.
pub fn invert_lu(factors: Matrix<'_>, pivots: Matrix<'_>, inverse: Matrix<'_>) -> Result {
    let ([l, u], transposed) = (triangles(factors), inverse.t());
    u.t().invert(transposed)?;
    l.t().solve(transposed)?;
    swap_rows(transposed, pivots, 0..inverse.rows(), Order::Backward);
    Ok(())
}
