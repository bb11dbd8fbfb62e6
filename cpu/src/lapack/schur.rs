//! The Schur decomposition of a general matrix (`gees`), and its eigenvectors (`geev`, `trevc`).
//!
//! The results of an item that is not finite, overflows or does not converge are NaN, and its status is its order. The
//! eigenvalues and eigenvectors are complex even in a block of real matrices.

use bytemuck::Zeroable;

use super::balance::balance;
use super::francis::triangularize;
use super::scaling::{Scaling, Target};
use super::should_stop;
use super::status::Status;
use super::sylvester::{Guard, ends_block_of_two, max_block, substitute_back};
use crate::dispatch::for_each_group;
use crate::elementwise::set_identity;
use crate::simd::{Mask, Number, Real, Truth};
use crate::view::{Line, View};
use crate::{Matrix, Result};

/// The result that is wanted besides the eigenvalues.
#[derive(Clone, Copy)]
pub enum Vectors<'a> {
    /// There is none, and A is left unspecified.
    None,
    /// This gets Z, and A gets T.
    Schur(Matrix<'a>),
    /// This gets the right eigenvectors, each with norm one and with a largest element that is real and positive.
    Right(Matrix<'a>),
}

/// Finds the eigenvalues of A, which is overwritten.
pub fn schur(
    a: Matrix<'_>,
    values: Matrix<'_>,
    vectors: Vectors<'_>,
    status: Status<'_>,
) -> Result {
    let order = a.rows();
    if order == 0 {
        return Ok(());
    }
    let (z, results) = match vectors {
        Vectors::None => (a.part(..0, ..), &[values][..]),
        Vectors::Schur(z) => (z, &[values, a, z][..]),
        Vectors::Right(vectors) => (a.similar([order; 2])?, &[values, vectors][..]),
    };
    set_identity(z);
    balance(a, z, !matches!(vectors, Vectors::Schur(_)))?;
    let scaling = Scaling::apply(a, Target::One)?;
    status.check_finite(scaling.largest, order);
    triangularize(a, z, status)?;
    let [re, im] = [values.re(), values.im()];
    for_each_group!(N, [a, re, im] => read_eigenvalues::<N>(a, [re.col(0), im.col(0)]));
    scaling.undo(values);
    match vectors {
        Vectors::None => {}
        Vectors::Schur(_) => scaling.undo(a),
        Vectors::Right(vectors) => {
            let (work, re, im) = (a.similar([order, 4])?, vectors.re(), vectors.im());
            for_each_group!(N, [a, z, work, re, im] => eigenvectors::<N>(a, z, work, [re, im]));
        }
    }
    results.iter().for_each(|&result| status.check_finite(result, order));
    for &result in results {
        for_each_group!(N, [result] => make_zeros_positive::<N>(result));
        status.invalidate(result);
    }
    Ok(())
}

/// The sign of a zero is all that other lanes can have affected.
#[inline(always)]
pub(super) fn make_zeros_positive<N: Number>(result: View<'_, N>) {
    for col in 0..result.cols() {
        for row in 0..result.rows() {
            result.set(row, col, result.get(row, col) + N::zero());
        }
    }
}

/// The square roots of the sizes of the elements above and below the diagonal of the block at row k. Their product is
/// the imaginary part of its first eigenvalue.
#[inline(always)]
fn roots_at<N: Number>(t: View<'_, N>, k: usize) -> [N::Real; 2] {
    [t.get(k, k + 1).abs1().sqrt(), t.get(k + 1, k).abs1().sqrt()]
}

#[inline(always)]
fn read_eigenvalues<N: Number>(t: View<'_, N>, [re, im]: [Line<'_, N::Real>; 2]) {
    for k in 0..t.rows() {
        re.set(k, t.get(k, k).re());
        im.set(k, t.get(k, k).im());
        let is_pair = ends_block_of_two(t, k);
        if is_pair.any() {
            let [above, below] = roots_at(t, k - 1);
            im.set(k - 1, Real::blend(is_pair, above * below, im.get(k - 1)));
            im.set(k, Real::blend(is_pair, -(above * below), im.get(k)));
        }
    }
}

/// In a real matrix, a pair of complex vectors is computed as two real columns: the real and the imaginary part of the
/// first. `work` has four columns.
#[inline(always)]
fn eigenvectors<N: Number>(
    t: View<'_, N>,
    z: View<'_, N>,
    work: View<'_, N>,
    vectors: [View<'_, N::Real>; 2],
) {
    let (order, size, zero) = (t.rows(), max_block::<N>(), N::zero());
    let (x, product) = (work.first_cols(size), work.corner(0, 2));
    for k in (0..order).take_while(|_| !should_stop(order)) {
        let (is_pair, end) = (ends_block_of_two(t, k + 1), order.min(k + size));
        // The vector starts as the eigenvector of its own block. T acts on its columns as the negative of `block`.
        let (mut start, mut block) =
            ([N::one(), zero], [[-t.get(k, k), zero], [zero, -t.get(k, k)]]);
        if end == k + 2 {
            let [above, below] = roots_at(t, k);
            let scale = above.max_bits(below).unit_scale();
            let second = (scale * below).times_sign_of(t.get(k, k + 1).re());
            start = [
                N::select(is_pair, N::from_real(scale * above), N::one()),
                N::select(is_pair, N::from_real(second), zero),
            ];
            block[1][0] = N::select(is_pair, N::from_real(above * below), zero);
            block[0][1] = -block[1][0];
        }
        for (col, &own) in start[..size].iter().enumerate() {
            x.col(col).fill(zero);
            if k + col < end {
                x.col(col).slice(0..k).sub_multiple(t.col(k + col).slice(0..k), own);
                x.set(k + col, col, own);
            }
        }
        substitute_back(t, k, block, Guard::Overflow, x);
        for col in 0..size {
            product.col(col).fill(zero);
            for row in 0..end {
                product.col(col).sub_multiple(z.col(row), -x.get(row, col));
            }
        }
        store_normalized(product, k, !ends_block_of_two(t, k), vectors);
    }
}

/// The real and imaginary parts of an element of the vector `v`.
#[inline(always)]
fn parts_at<N: Number>(v: View<'_, N>, row: usize, scale: N::Real) -> [N::Real; 2] {
    [
        v.get(row, 0).re() * scale,
        if N::IS_COMPLEX { v.get(row, 0).im() } else { v.get(row, 1).re() } * scale,
    ]
}

/// Stores column k in the `lanes`, and its conjugate in the next column, which is overwritten unless they are a pair.
#[inline(always)]
fn store_normalized<N: Number>(
    v: View<'_, N>,
    k: usize,
    lanes: Mask<N>,
    [to_re, to_im]: [View<'_, N::Real>; 2],
) {
    let (scale, zero) = (v.first_cols(max_block::<N>()).largest().unit_scale(), N::Real::zeroed());
    let (mut squares, mut peak_square, mut peak, mut phase) = (zero, zero, zero, [zero; 2]);
    for row in 0..v.rows() {
        let [re, im] = parts_at(v, row, scale);
        let square = re.fma(re, im * im);
        let is_peak = peak_square.less(square);
        phase = [Real::blend(is_peak, re, phase[0]), Real::blend(is_peak, im, phase[1])];
        peak = Real::blend(is_peak, Real::from_index(row), peak);
        (squares, peak_square) = (squares + square, peak_square.max_bits(square));
    }
    let length = peak_square.sqrt() * squares.sqrt();
    let [cos, sin] = [phase[0] / length, phase[1] / length];
    for row in 0..v.rows() {
        let [re, im] = parts_at(v, row, scale);
        let is_peak = peak.same_bits(Real::from_index(row));
        let (re, im) =
            (re.fma(cos, im * sin), Real::blend(is_peak, zero, im.fma(cos, -(re * sin))));
        to_re.set(row, k, Real::blend(lanes, re, to_re.get(row, k)));
        to_im.set(row, k, Real::blend(lanes, im, to_im.get(row, k)));
        if k + 1 < v.rows() {
            to_re.set(row, k + 1, re);
            to_im.set(row, k + 1, -im);
        }
    }
}
