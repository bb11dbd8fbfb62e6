//! Balancing (`gebal`): similarity transformations by permutations and by powers of two, which have no rounding errors.
//!
//! Each is also applied to the columns of Z, which has no rows if it is not wanted.

use bytemuck::Zeroable;

use super::should_stop;
use crate::dispatch::for_each_group;
use crate::elementwise::fill;
use crate::simd::{Number, Primitive, Real, Truth};
use crate::view::{Line, View};
use crate::{Matrix, Result};

/// Isolates eigenvalues by a permutation, and then also scales A if it `equilibrates`.
pub(super) fn balance(a: Matrix<'_>, z: Matrix<'_>, equilibrates: bool) -> Result {
    let scales = a.block().real_matrix([a.rows(), 1])?;
    fill(scales, 1.0);
    for_each_group!(N, [a, z, scales] => {
        let window = isolate_eigenvalues::<N>(a, z);
        if equilibrates {
            equilibrate(a, window, z, scales.col(0));
        }
    });
    Ok(())
}

/// Each lane's rows and columns from `first` to `last`, inclusive.
#[derive(Clone, Copy)]
struct Window<R> {
    first: R,
    last: R,
}

impl<R: Real> Window<R> {
    #[inline(always)]
    fn contains(self, index: usize) -> R::Mask {
        let index = R::constant(index as f64);
        !(index.less(self.first) | self.last.less(index))
    }
}

/// Moves the rows that have only zeros beside their diagonal element to the bottom, and then such columns to the left.
/// It returns the window that has the other eigenvalues.
#[inline(always)]
fn isolate_eigenvalues<N: Number>(a: View<'_, N>, z: View<'_, N>) -> Window<N::Real> {
    let (order, one) = (a.rows(), N::Real::one());
    let mut window = Window { first: N::Real::zeroed(), last: Real::constant(order as f64 - 1.0) };
    for (lines, is_by_rows) in [(a, true), (a.t(), false)] {
        while !should_stop(order) {
            let mut found = -one;
            for step in 0..order {
                let i = if is_by_rows { step } else { order - 1 - step };
                let mut is_isolated = window.contains(i);
                for j in (0..order).filter(|&j| j != i) {
                    if !is_isolated.any() {
                        break;
                    }
                    is_isolated = is_isolated & (!window.contains(j) | lines.get(i, j).is_zero());
                }
                found = Real::blend(is_isolated, Real::constant(i as f64), found);
            }
            let is_found = (-one).less(found);
            if !is_found.any() {
                break;
            }
            let edge = if is_by_rows { &mut window.last } else { &mut window.first };
            for (lane, (own, other)) in edge.lanes().iter().zip(found.lanes()).enumerate() {
                if other.widened() >= 0.0 && other != own {
                    let (own, other) = (own.widened() as usize, other.widened() as usize);
                    for columns in [a, a.t(), z] {
                        columns.col(own).swap_lane(columns.col(other), lane);
                    }
                }
            }
            *edge =
                Real::blend(is_found, if is_by_rows { *edge - one } else { *edge + one }, *edge);
        }
    }
    window
}

/// The largest real or imaginary part of a line within the window, and in all of it.
#[inline(always)]
fn largest_of<N: Number>(line: Line<'_, N>, window: Window<N::Real>) -> [N::Real; 2] {
    let [mut within, mut anywhere] = [N::Real::zeroed(); 2];
    for index in 0..line.len() {
        let size = line.get(index).largest_part();
        within = Real::blend(window.contains(index), within.max_bits(size), within);
        anywhere = anywhere.max_bits(size);
    }
    [within, anywhere]
}

/// Osborne's iteration, which scales each column of the window until its largest element is within a factor of four of
/// its row's. As James, Langou and Lowery propose, the diagonal element counts, so that a nearly triangular matrix is not
/// scaled until its eigenvectors lose their accuracy.
#[inline(always)]
fn equilibrate<N: Number>(
    a: View<'_, N>,
    window: Window<N::Real>,
    z: View<'_, N>,
    scales: Line<'_, N::Real>,
) {
    let (order, largest, one) = (a.rows(), a.largest(), N::Real::one());
    // This bound on each scale leaves headroom for the sums in an eigenvector.
    let least = N::Real::min_positive() / N::Real::epsilon() * Real::constant(8192.0);
    for _ in 0..4 * order + 16 {
        let mut has_changed = false;
        for k in 0..order {
            let [[down, in_column], [across, in_row]] =
                [largest_of(a.col(k), window), largest_of(a.row(k), window)];
            let (grows, before) = (down.less(across), scales.get(k));
            let smaller = Real::blend(grows, down, across);
            let shrinking = (down.max_bits(across).sqrt() / smaller.sqrt()).unit_scale();
            let wanted = Real::blend(grows, before / shrinking, before * shrinking).max_bits(least);
            let after = Real::blend(wanted.less(one / least), wanted, one / least);
            let factor = after / before;
            // No element outside the window may grow beyond the largest of the whole matrix.
            let grown = Real::blend(grows, in_column * factor, in_row / factor);
            let is_scaled = window.contains(k)
                & !factor.equals(one)
                & N::Real::zeroed().less(smaller)
                & (grown.less(largest) | grown.equals(largest));
            if !is_scaled.any() {
                continue;
            }
            let factor = Real::blend(is_scaled, factor, one);
            let (diagonal, inverse) = (a.get(k, k), factor.reciprocal_of_power());
            scales.set(k, before * factor);
            a.col(k).scale(factor);
            z.col(k).scale(factor);
            for col in 0..order {
                a.set(k, col, a.get(k, col).scale(inverse));
            }
            a.set(k, k, diagonal);
            has_changed = true;
        }
        if !has_changed || should_stop(order) {
            break;
        }
    }
}
