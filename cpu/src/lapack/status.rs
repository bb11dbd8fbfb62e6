//! Each item's status, which is LAPACK's `info`, held as a real 1×1 matrix.
//!
//! It is zero on success, and otherwise the index, counted from one, of the first unusable diagonal element of a
//! factor. For n such elements, n + 1 means that a result is not finite. The first failure to be recorded stays.

use bytemuck::Zeroable;

use super::permute::is_below;
use crate::dispatch::for_each_group;
use crate::elementwise::fill;
use crate::simd::{Mask, Number, Real, Truth};
use crate::view::View;
use crate::{Block, Matrix, Result};

/// What a factor's diagonal elements must be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    /// Finite and not zero.
    Invertible,
    /// With a finite and positive real part.
    Positive,
}

impl Rule {
    #[inline(always)]
    pub(super) fn holds<N: Number>(self, pivot: N) -> Mask<N> {
        let size = if self == Self::Positive { pivot.re() } else { pivot.largest_part() };
        N::Real::zeroed().less(size) & size.less(Real::constant(f64::INFINITY))
    }
}

/// The statuses of the items of a block.
#[derive(Clone, Copy)]
pub struct Status<'a>(pub Matrix<'a>);

/// Records `code` in the lanes that have `failed`, unless they have failed before.
#[inline(always)]
pub(super) fn record<R: Real>(status: View<'_, R>, failed: R::Mask, code: usize) {
    let before = status.get(0, 0);
    status.set(0, 0, R::blend(failed & before.is_zero(), R::constant(code as f64), before));
}

impl<'a> Status<'a> {
    /// Success for every item.
    pub fn new(block: &'a Block) -> Result<Self> {
        let status = block.real_matrix([1, 1])?;
        fill(status, 0.0);
        Ok(Self(status))
    }

    /// Records the first diagonal element of `factor` that violates `rule`, or whose pivot is out of range.
    pub fn check_diagonal(self, factor: Matrix<'_>, rule: Rule, pivots: Option<Matrix<'_>>) {
        #[inline(always)]
        fn kernel<N: Number>(
            diagonal: View<'_, N>,
            rule: Rule,
            pivots: View<'_, N::Real>,
            status: View<'_, N::Real>,
        ) {
            for k in 0..diagonal.rows() {
                let mut is_usable = rule.holds(diagonal.get(k, 0));
                if k < pivots.rows() {
                    is_usable = is_usable & is_below(pivots.get(k, 0), diagonal.rows());
                }
                if (!is_usable).any() {
                    record(status, !is_usable, k + 1);
                }
            }
        }
        let (diagonal, status) = (factor.diagonal(), self.0);
        let pivots = pivots.unwrap_or(status.part(..0, ..));
        for_each_group!(N, [diagonal, pivots, status] => kernel::<N>(diagonal, rule, pivots, status));
    }

    /// Records the first column of the triangle R whose diagonal element is at most `tolerance` times the column's
    /// norm. Up to rounding errors, that column of the original matrix is a combination of the earlier ones.
    pub fn check_independence(self, r: Matrix<'_>, tolerance: f64) {
        #[inline(always)]
        fn kernel<N: Number>(r: View<'_, N>, tolerance: f64, status: View<'_, N::Real>) {
            for k in 0..r.cols() {
                let scale = r.get(k, k).largest_part().unit_scale();
                let diagonal = r.get(k, k).scale(scale).add_square_to(Zeroable::zeroed());
                let squares = r.col(k).slice(0..k + 1).sum_of_squares(scale);
                record(
                    status,
                    !(squares * Real::constant(tolerance * tolerance)).less(diagonal),
                    k + 1,
                );
            }
        }
        let status = self.0;
        for_each_group!(N, [r, status] => kernel::<N>(r, tolerance, status));
    }

    /// Records `code` for the items in which `result` is not finite.
    pub fn check_finite(self, result: Matrix<'_>, code: usize) {
        #[inline(always)]
        fn kernel<N: Number>(result: View<'_, N>, code: usize, status: View<'_, N::Real>) {
            record(status, !result.largest().is_finite(), code);
        }
        let (result, status) = (result.along_memory(), self.0);
        for_each_group!(N, [result, status] => kernel::<N>(result, code, status));
    }

    /// Fills the `result` of each item that has failed with NaN.
    pub fn invalidate(self, result: Matrix<'_>) {
        #[inline(always)]
        fn kernel<N: Number>(result: View<'_, N>, status: N::Real) {
            let (failed, nan) = (!status.is_zero(), Real::constant(f64::NAN));
            if failed.any() {
                for col in 0..result.cols() {
                    for row in 0..result.rows() {
                        result.set(
                            row,
                            col,
                            N::select(failed, N::from_parts(nan, nan), result.get(row, col)),
                        );
                    }
                }
            }
        }
        let (result, status) = (result.along_memory(), self.0);
        for_each_group!(N, [result, status] => kernel::<N>(result, status.get(0, 0)));
    }
}
