//! The recursive Cholesky factorisation (`potrf2`), and solves with its factor (`potrs`).

use num_complex::Complex64;

use super::status::Rule;
use super::{KERNEL_ORDER, Triangular, half_of};
use crate::block::for_each_group;
use crate::simd::{Divisor, Number, Real};
use crate::view::View;
use crate::{Matrix, Result, Triangle, multiply_lower};

/// Overwrites the lower triangle of A with L, where A = L·Lᴴ, and the upper one with unspecified values. The first
/// pivot that is not positive stays on the diagonal.
pub fn cholesky(a: Matrix<'_>) -> Result {
    if a.rows() <= KERNEL_ORDER {
        for_each_group!(N, [a] => left_looking::<N>(a));
        return Ok(());
    }
    let [[first, _], [below, second]] = a.quadrants(half_of(a.rows()));
    cholesky(first)?;
    Triangular::new(first.conj_if(true), Triangle::Lower).solve(below.t())?;
    multiply_lower(second, -Complex64::ONE, below, below.adjoint(), Complex64::ONE)?;
    cholesky(second)
}

#[inline(always)]
fn left_looking<N: Number>(a: View<'_, N>) {
    let order = a.rows();
    assert!(a.cols() == order);
    // The constant bound lets the compiler unroll the sums, and keep the pivot's row in registers.
    for j in 0..KERNEL_ORDER {
        if j >= order {
            break;
        }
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
    }
}

/// Overwrites B with (L·Lᴴ)⁻¹·B.
pub fn solve_cholesky(l: Matrix<'_>, b: Matrix<'_>) -> Result {
    Triangular::new(l, Triangle::Lower).solve(b)?;
    Triangular::new(l.adjoint(), Triangle::Upper).solve(b)
}
