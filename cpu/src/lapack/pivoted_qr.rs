//! Householder QR with column pivoting (`geqp3`, unblocked as in `laqp2`).

use bytemuck::Zeroable;

use super::householder::{generate, reflect};
use super::lu::find_pivot;
use super::permute::swap_row;
use super::qr::with_scaling;
use super::should_stop;
use super::status::Status;
use crate::dispatch::for_each_group;
use crate::simd::{Divisor, Number, Real, Truth};
use crate::view::{Line, View};
use crate::{Matrix, Result};

/// Overwrites A with R and the reflectors of Q, where A·P = Q·R. `permutation` gets the original index of each column.
pub fn pivoted_qr(
    a: Matrix<'_>,
    permutation: Matrix<'_>,
    tau: Matrix<'_>,
    status: Status<'_>,
) -> Result {
    let norms = a.block().real_matrix([a.cols(), 2])?;
    with_scaling(a, status, || {
        for_each_group!(N, [a, permutation, tau, norms] => kernel::<N>(a, permutation, tau, norms));
        Ok(())
    })
}

#[inline(always)]
fn norm_of<N: Number>(column: Line<'_, N>) -> N::Real {
    let scale = column.largest().unit_scale();
    column.sum_of_squares(scale).sqrt() * scale.reciprocal_of_power()
}

/// Each row of `norms` has the norm of the rest of one column, and what that norm was when it was last computed from the
/// elements. It is downdated in each step, and computed again once that has cancelled half of its digits.
#[inline(always)]
fn kernel<N: Number>(
    a: View<'_, N>,
    permutation: View<'_, N::Real>,
    tau: View<'_, N>,
    norms: View<'_, N::Real>,
) {
    let (zero, one) = (N::Real::zeroed(), N::Real::one());
    for col in 0..a.cols() {
        norms.row(col).fill(norm_of(a.col(col)));
        permutation.set(col, 0, Real::from_index(col));
    }
    for k in (0..tau.rows()).take_while(|_| !should_stop(a.rows())) {
        let pivot = find_pivot(norms.col(0), k);
        swap_row(a.t(), k, pivot);
        for list in [permutation, norms] {
            swap_row(list, k, pivot);
        }
        tau.set(k, 0, generate(a.col(k).from(k)));
        reflect(a.col(k).from(k + 1), tau.get(k, 0).conj(), a.corner(k, k + 1));
        for col in k + 1..a.cols() {
            let (norm, exact) = (norms.get(col, 0), norms.get(col, 1));
            let kept =
                one - Divisor::new(N::from_real(norm)).divide(a.get(k, col)).add_square_to(zero);
            let is_accurate =
                N::Real::epsilon().sqrt().less(kept * (norm / exact) * (norm / exact));
            let (is_stale, downdated) = (
                zero.less(norm) & !is_accurate,
                Real::blend(is_accurate, norm * kept.sqrt(), norm),
            );
            let fresh = if is_stale.any() { norm_of(a.col(col).from(k + 1)) } else { zero };
            norms.set(col, 0, Real::blend(is_stale, fresh, downdated));
            norms.set(col, 1, Real::blend(is_stale, fresh, exact));
        }
    }
}
