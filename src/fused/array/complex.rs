//! Elementary functions of z = x + iy, as formulas over real ones. The inverse functions follow Kahan's "Branch cuts
//! for complex elementary functions", so they have the branch cuts of C and NumPy.

use super::Array;
use crate::problem::fused::Function;

impl Array<'_> {
    /// The complex array with these real parts, and the real parts of `im` as its imaginary ones.
    pub(in crate::fused) fn with_im(self, im: Self) -> Self {
        Self::apply(Function::FromParts, &[self, im])
    }
}

fn times_i(z: Array<'_>) -> Array<'_> {
    (-z.im()).with_im(z.re())
}

fn over_i(z: Array<'_>) -> Array<'_> {
    z.im().with_im(-z.re())
}

/// The square root of a + bi. Unlike a complex sum, this keeps the sign of a zero b, which chooses the side of the cut.
fn root<'b>(a: Array<'b>, b: Array<'b>) -> Array<'b> {
    a.with_im(b).sqrt()
}

pub(super) fn pow<'b>(z: Array<'b>, exponent: Array<'b>) -> Array<'b> {
    let of_zero = exponent.equal(0.0).select(1.0, exponent.greater(0.0).select(0.0, f64::NAN));
    z.equal(0.0).select(of_zero, (exponent * z.ln()).exp())
}

pub(super) fn exp_m1(z: Array<'_>) -> Array<'_> {
    let (x, y) = (z.re(), z.im());
    (x.exp_m1() * y.cos() - 2.0 * (0.5 * y).sin().powi(2)).with_im(x.exp() * y.sin())
}

pub(super) fn ln_1p(z: Array<'_>) -> Array<'_> {
    let (x, y) = (z.re(), z.im());
    let near_zero = (0.5 * (x * (2.0 + x) + y * y).ln_1p()).with_im(y.atan2(1.0 + x));
    z.abs().less(0.5).select(near_zero, (1.0 + x).with_im(y).ln())
}

pub(super) fn sinh(z: Array<'_>) -> Array<'_> {
    (z.re().sinh() * z.im().cos()).with_im(z.re().cosh() * z.im().sin())
}

pub(super) fn cosh(z: Array<'_>) -> Array<'_> {
    (z.re().cosh() * z.im().cos()).with_im(z.re().sinh() * z.im().sin())
}

/// The addition theorem, in which nothing overflows.
pub(super) fn tanh(z: Array<'_>) -> Array<'_> {
    let (real, imaginary) = (z.re().tanh(), z.im().tan());
    real.with_im(imaginary) / z.constant(1.0).with_im(real * imaginary)
}

pub(super) fn sin(z: Array<'_>) -> Array<'_> {
    over_i(sinh(times_i(z)))
}

pub(super) fn cos(z: Array<'_>) -> Array<'_> {
    cosh(times_i(z))
}

pub(super) fn tan(z: Array<'_>) -> Array<'_> {
    over_i(tanh(times_i(z)))
}

pub(super) fn asin(z: Array<'_>) -> Array<'_> {
    let (below, above) = (root(1.0 - z.re(), -z.im()), root(1.0 + z.re(), z.im()));
    z.re().atan2((below * above).re()).with_im((below.conj() * above).im().asinh())
}

pub(super) fn acos(z: Array<'_>) -> Array<'_> {
    let (below, above) = (root(1.0 - z.re(), -z.im()), root(1.0 + z.re(), z.im()));
    (2.0 * below.re().atan2(above.re())).with_im((above.conj() * below).im().asinh())
}

pub(super) fn acosh(z: Array<'_>) -> Array<'_> {
    let (below, above) = (root(z.re() - 1.0, z.im()), root(z.re() + 1.0, z.im()));
    (below.conj() * above).re().asinh().with_im(2.0 * below.im().atan2(above.re()))
}

pub(super) fn asinh(z: Array<'_>) -> Array<'_> {
    over_i(asin(times_i(z)))
}

pub(super) fn atanh(z: Array<'_>) -> Array<'_> {
    let difference = ln_1p(z) - ln_1p(-z);
    (0.5 * difference.re()).with_im(0.5 * difference.im())
}

pub(super) fn atan(z: Array<'_>) -> Array<'_> {
    over_i(atanh(times_i(z)))
}
