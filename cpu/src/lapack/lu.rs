//! Recursive LU with partial pivoting (`getrf2`), and solves and inverses from its factors (`getrs`, `getri`).

use super::permute::{Order, swap_row, swap_rows};
use super::{KERNEL_ORDER, Triangular, half_of};
use crate::block::for_each_group;
use crate::simd::{Divisor, Number, Real};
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
        for span in multipliers.spans() {
            multipliers.store(span, divisor.divide(multipliers.load(span)));
        }
        for j in col + 1..a.cols() {
            let (column, factor) = (a.col(j).from(k + 1), a.get(k, j));
            if a.rows() > MAX_CANCELLING_ROWS {
                column.sub_multiple(multipliers, factor);
                continue;
            }
            for i in 0..column.len() {
                column.set(i, cancelling(column.get(i), multipliers.get(i), factor, k));
            }
        }
    }
}

/// The index of the first largest element from row `k` on. NaN counts as infinite, so that the status reports it.
#[inline(always)]
fn find_pivot<N: Number>(column: Line<'_, N>, k: usize) -> N::Real {
    let (rest, mut largest) = (column.from(k), N::Packet::from_complex((-1.0).into()).re());
    let (infinity, mut position) = (Real::constant(f64::INFINITY), largest);
    for span in rest.spans() {
        let size = rest.load(span).abs1();
        let size = Real::blend(size.less(infinity), size, infinity);
        position = Real::blend(largest.less(size), Real::from_index(k + span.clamped(0)), position);
        largest = Real::blend(largest.less(size), size, largest);
    }
    if N::PACKET == 1 {
        return bytemuck::cast(position);
    }
    let (overall, mut pivot) = (N::largest(largest).index(0), u32::MAX);
    for lane in 0..N::PACKET {
        let row = (position.index(lane) + lane) as u32;
        pivot = pivot.min(if largest.index(lane) == overall { row } else { u32::MAX });
    }
    Real::from_index(pivot as usize)
}

/// `from − x·y` in the given `step` of an elimination, or zero if that is within the error of its operands.
#[inline(always)]
fn cancelling<N: Number>(from: N, x: N, y: N, step: usize) -> N {
    let result = from.sub_product(x, y);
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
