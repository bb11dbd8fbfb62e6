//! The principal square root of a matrix, by the Schur method of Björck and Hammarling in Higham's real form.

use bytemuck::Zeroable;

use super::balance::balance;
use super::francis::{complex_root, triangularize};
use super::scaling::{Scaling, Target};
use super::schur::make_zeros_positive;
use super::should_stop;
use super::status::{Status, record};
use super::sylvester::{
    Guard, diagonal_block, ends_block_of_two, largest_in, max_block, substitute_back,
};
use crate::dispatch::for_each_group;
use crate::elementwise::set_identity;
use crate::simd::{Mask, Number, Real, Truth};
use crate::view::View;
use crate::{Matrix, Result, multiply};

/// Sets `root` to the square root of A, which is overwritten. An item that has none is NaN, and its status is one.
pub fn square_root(a: Matrix<'_>, root: Matrix<'_>, status: Status<'_>) -> Result {
    let order = a.rows();
    if order == 0 {
        return Ok(());
    }
    let (z, product, x) = (a.similar([order; 2])?, a.similar([order; 2])?, a.similar([order, 2])?);
    set_identity(z);
    balance(a, z, false)?;
    let (scaling, of_iteration) = (Scaling::apply(a, Target::One)?, Status::new(a.block())?);
    status.check_finite(scaling.largest, 1);
    triangularize(a, z, of_iteration)?;
    let (unscale, unconverged, own) = (scaling.inverse, of_iteration.0, status.0);
    for_each_group!(N, [a, x, unscale, unconverged, own] => {
        take_root::<N>(a, x, [unscale, unconverged, own]);
    });
    multiply(product, 1.0, z, a, 0.0)?;
    multiply(root, 1.0, product, z.adjoint(), 0.0)?;
    for_each_group!(N, [root] => make_zeros_positive::<N>(root));
    status.check_finite(root, 1);
    status.invalidate(root);
    Ok(())
}

/// Overwrites the Schur form T with the root of `unscale` times T. It records a failure where that does not exist,
/// or where the iteration has left T `unconverged`.
#[inline(always)]
fn take_root<N: Number>(
    t: View<'_, N>,
    x: View<'_, N>,
    [unscale, unconverged, status]: [View<'_, N::Real>; 3],
) {
    let unscale = unscale.get(0, 0);
    let (order, size, zero) = (t.rows(), max_block::<N>(), N::Real::zeroed());
    let noise = N::Real::epsilon() * Real::constant(4.0 * order as f64);
    // The scale is made a power of four, so that its root is exact.
    let shrinking = unscale.sqrt().unit_scale();
    for col in 0..order {
        t.col(col).scale(unscale * shrinking * shrinking);
    }
    let (mut exists, mut is_pair) = (unconverged.get(0, 0).is_zero(), Mask::<N>::NONE);
    for left in (0..order).take_while(|_| !should_stop(order)) {
        let (acts, cols) = (!is_pair, [left, (left + 1).min(order - 1)]);
        is_pair = acts & ends_block_of_two(t, left + 1);
        let mut block = diagonal_block(t, is_pair, cols, left);
        let (own, of_pair) = (block[0][0], block[0][1].abs1().sqrt() * block[1][0].abs1().sqrt());
        let [re, im] = complex_root([own.re(), if N::IS_COMPLEX { own.im() } else { of_pair }]);
        // A block with a negative real part whose elements are all rounding errors counts as zero.
        let is_noise = own.re().less(zero) & !noise.less(largest_in(block));
        if !N::IS_COMPLEX {
            exists = exists & (!acts | is_pair | is_noise | !own.re().less(zero));
        }
        for (row, elements) in block.iter_mut().enumerate() {
            let beside = N::select(
                is_pair & !is_noise,
                elements[1 - row].scale(N::Real::constant(0.5) / re),
                N::zero(),
            );
            (elements[row], elements[1 - row]) =
                (N::select(is_noise, N::zero(), N::from_parts(re, im)), beside);
        }
        let stored = [acts, is_pair];
        for index in 0..size {
            for row in 0..left {
                x.set(row, index, N::select(stored[index], t.get(row, cols[index]), N::zero()));
            }
        }
        exists = exists & (substitute_back(t, left, block, Guard::Noise(noise), x) | !acts);
        for (index, col) in cols.into_iter().enumerate().take(size) {
            for row in 0..left {
                t.set(row, col, N::select(stored[index], x.get(row, index), t.get(row, col)));
            }
            for (at, row) in cols.into_iter().enumerate().take(size) {
                t.set(
                    row,
                    col,
                    N::select(stored[index.max(at)], block[at][index], t.get(row, col)),
                );
            }
        }
    }
    for col in 0..order {
        t.col(col).scale(shrinking.reciprocal_of_power());
    }
    record(status, !exists, 1);
}
