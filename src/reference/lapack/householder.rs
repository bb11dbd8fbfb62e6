//! Householder reflections of real or complex columns.

use std::ops::{Add, AddAssign, Mul, Sub, SubAssign};

use faer::MatRef;

use super::{largest_exponent, shifted};
use crate::{Float, c64};

/// `f64` or [`c64`]. Using `f64` for a real matrix takes a quarter of the arithmetic.
pub(super) trait Number:
    Float
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Mul<f64, Output = Self>
    + AddAssign
    + SubAssign
    + From<f64>
{
    #[inline]
    fn conjugate(self) -> Self {
        Self::from_c64(self.to_c64().conj())
    }
}

impl Number for f64 {}
impl Number for c64 {}

/// A matrix, as a list of its columns.
pub(super) type Columns<N> = Vec<Vec<N>>;

pub(super) fn columns_of<N: Number>(a: MatRef<'_, c64>) -> Columns<N> {
    a.col_iter().map(|column| column.iter().map(|&z| N::from_c64(z)).collect()).collect()
}

/// xᴴ·y.
pub(super) fn dot<N: Number>(x: &[N], y: &[N]) -> N {
    x.iter().zip(y).fold(0.0.into(), |sum: N, (&x, &y)| sum + x.conjugate() * y)
}

/// y = y − factor·x.
pub(super) fn subtract_multiple<N: Number>(y: &mut [N], factor: N, x: &[N]) {
    for (y, &x) in y.iter_mut().zip(x) {
        *y -= x * factor;
    }
}

/// H = I − tau·v·vᴴ, where v starts with a one.
pub(super) struct Reflector<N> {
    pub(super) v: Vec<N>,
    pub(super) tau: N,
}

impl<N: Number> Reflector<N> {
    /// Generates the reflector with Hᴴ·x = (beta, 0, …), as `larfg` does, and returns it with the real number beta.
    ///
    /// `x` is first scaled to a magnitude near one. What remains of a dependent column is rounding error, which can
    /// be subnormal, and a reflector computed directly from it would be far from orthogonal.
    pub(super) fn of(x: &[N]) -> (Self, f64) {
        let exponent = largest_exponent(x.iter().map(|x| x.to_c64()));
        let scaled: Vec<_> = x.iter().map(|x| shifted(x.to_c64(), -exponent)).collect();
        let (head, squares) = (scaled[0], scaled[1..].iter().map(c64::norm_sqr).sum::<f64>());
        let (beta, tau, weight) = if squares == 0.0 && head.im == 0.0 {
            (head.re, c64::ZERO, c64::ZERO)
        } else {
            let beta = -(head.norm_sqr() + squares).sqrt().copysign(head.re);
            (beta, (beta - head) / beta, (head - beta).inv())
        };
        let mut v: Vec<_> = scaled.into_iter().map(|z| N::from_c64(z * weight)).collect();
        v[0] = 1.0.into();
        (Self { v, tau: N::from_c64(tau) }, libm::scalbn(beta, exponent))
    }

    /// Applies H or Hᴴ to the trailing `v.len()` elements of `column`.
    pub(super) fn apply(&self, is_adjoint: bool, column: &mut [N]) {
        let tau = if is_adjoint { self.tau.conjugate() } else { self.tau };
        let first = column.len() - self.v.len();
        let end = &mut column[first..];
        subtract_multiple(end, tau * dot(&self.v, end), &self.v);
    }
}

/// The first `cols` columns of the product of `reflectors`, as in `org2r`. Each reflector is shorter than the last.
pub(super) fn product<N: Number>(
    reflectors: &[Reflector<N>],
    [rows, cols]: [usize; 2],
) -> Columns<N> {
    let column = |col: usize| {
        let mut column: Vec<N> = (0..rows).map(|row| f64::from(row == col).into()).collect();
        // A reflector that starts below row `col` leaves this unit vector unchanged.
        let acting = reflectors.iter().rev().filter(|reflector| rows - reflector.v.len() <= col);
        acting.for_each(|reflector| reflector.apply(false, &mut column));
        column
    };
    (0..cols).map(column).collect()
}
