//! The Cholesky factorisation (`potrf`), and solves with its factor (`potrs`).

use num_complex::Complex64;

use super::status::Rule;
use super::{KERNEL_ORDER, Triangular, half_of, unrolled};
use crate::dispatch::for_each_group;
use crate::simd::{Divisor, Number, Real};
use crate::view::View;
use crate::{Matrix, Result, Triangle, multiply, multiply_lower};

/// Overwrites the lower triangle of A with L, where A = L·Lᴴ, and the upper one with unspecified values. The first
/// pivot that is not positive stays on the diagonal.
pub fn cholesky(a: Matrix<'_>) -> Result {
    /// Up to this order, the few tall products of a left-looking factorisation are faster than recursion.
    const MAX_LEFT_LOOKING_ORDER: usize = 128;
    let order = a.rows();
    if order > MAX_LEFT_LOOKING_ORDER {
        let [[first, _], [below, second]] = a.quadrants(half_of(order));
        cholesky(first)?;
        solve_below(first, below)?;
        multiply_lower(second, -Complex64::ONE, below, below.adjoint(), Complex64::ONE)?;
        return cholesky(second);
    }
    for start in (0..order).step_by(KERNEL_ORDER) {
        let width = KERNEL_ORDER.min(order - start);
        let [done, panel] = a.part(start.., ..start + width).split_cols(start);
        if start > 0 {
            multiply(panel, -1.0, done, done.part(..width, ..).adjoint(), 1.0)?;
        }
        let [diagonal, below] = panel.split_rows(width);
        for_each_group!(N, [diagonal] => left_looking::<N>(diagonal));
        solve_below(diagonal, below)?;
    }
    Ok(())
}

/// Overwrites the block `below` a factored diagonal block L with its product by L⁻ᴴ.
fn solve_below(l: Matrix<'_>, below: Matrix<'_>) -> Result {
    Triangular::new(l.conj_if(true), Triangle::Lower).solve(below.t())
}

#[inline(always)]
fn left_looking<N: Number>(a: View<'_, N>) {
    let order = a.rows();
    assert!(a.cols() == order);
    unrolled!(j in 0..order => {
        let (mut row, mut pivot) = ([N::zero(); KERNEL_ORDER], a.get(j, j));
        for (k, conjugate) in row[..j].iter_mut().enumerate() {
            *conjugate = a.get(j, k).conj();
            pivot = pivot.sub_product(a.get(j, k), *conjugate);
        }
        let root = pivot.re().sqrt();
        a.set(j, j, N::from_real(Real::blend(Rule::Positive.holds(pivot), root, pivot.re())));
        let divisor = Divisor::new(root);
        for i in j + 1..order {
            let mut rest = a.get(i, j);
            for (k, &conjugate) in row[..j].iter().enumerate() {
                rest = rest.sub_product(a.get(i, k), conjugate);
            }
            a.set(i, j, N::from_parts(divisor.divide(rest.re()), divisor.divide(rest.im())));
        }
    });
}

/// Overwrites B with (L·Lᴴ)⁻¹·B.
pub fn solve_cholesky(l: Matrix<'_>, b: Matrix<'_>) -> Result {
    Triangular::new(l, Triangle::Lower).solve(b)?;
    Triangular::new(l.adjoint(), Triangle::Upper).solve(b)
}
