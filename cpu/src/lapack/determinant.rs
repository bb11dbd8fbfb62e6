//! Determinants from LU factors. The product is kept as a fraction and an exponent, so no partial product overflows.

use bytemuck::Zeroable;

use super::permute::is_below;
use crate::Matrix;
use crate::dispatch::for_each_group;
use crate::simd::{Number, Primitive, Real};
use crate::view::View;

/// Sets `result` to the determinant of a matrix whose U has this `diagonal`. If `log_modulus` is given, that is set instead, and `result` gets the sign. A
/// pivot that is out of range gives NaN.
pub fn determinant(
    diagonal: Matrix<'_>,
    pivots: Matrix<'_>,
    result: Matrix<'_>,
    log_modulus: Option<Matrix<'_>>,
) {
    let log_modulus = log_modulus.unwrap_or(pivots.part(..0, ..));
    for_each_group!(N, [diagonal, pivots, result, log_modulus] => {
        kernel::<N>(diagonal, pivots, result, log_modulus);
    });
}

/// Scales `value` to near one, and adds what its binary exponent was to `exponent`.
#[inline(always)]
fn normalized<N: Number>(value: N, exponent: &mut N::Real) -> N {
    #[inline(always)]
    fn log2<T: Primitive>(power: T) -> T {
        let biased = |x: T| (x.bits() >> T::FRACTION_BITS) as i32;
        T::of(f64::from(biased(power) - biased(T::one())))
    }
    let scale = value.largest_part().unit_scale();
    let mut logarithm = scale;
    for lane in logarithm.lanes_mut() {
        *lane = log2(*lane);
    }
    *exponent = *exponent - logarithm;
    value.scale(scale)
}

#[inline(always)]
fn kernel<N: Number>(
    diagonal: View<'_, N>,
    pivots: View<'_, N::Real>,
    result: View<'_, N>,
    log_modulus: View<'_, N::Real>,
) {
    let (mut fraction, mut exponent) = (N::one(), N::Real::zeroed());
    for k in 0..diagonal.rows() {
        let (pivot, element) = (pivots.get(k, 0), diagonal.get(k, 0));
        let signed = N::select(pivot.same_bits(Real::from_index(k)), element, -element);
        let factor = N::select(
            is_below(pivot, diagonal.rows()),
            signed,
            element.scale(Real::constant(f64::NAN)),
        );
        fraction = fraction * normalized(factor, &mut exponent);
        fraction = normalized(fraction, &mut exponent);
    }
    if log_modulus.rows() == 0 {
        let (mut re, mut im) = (fraction.re(), fraction.im());
        shift(re.lanes_mut(), exponent.lanes());
        if N::IS_COMPLEX {
            shift(im.lanes_mut(), exponent.lanes());
        }
        return result.set(0, 0, N::from_parts(re, im));
    }
    let mut modulus = match N::IS_COMPLEX {
        true => fraction.add_square_to(Zeroable::zeroed()).sqrt(),
        false => fraction.re().abs(),
    };
    let sign = N::from_parts(fraction.re() / modulus, fraction.im() / modulus);
    result.set(0, 0, N::select(fraction.is_zero(), N::zero(), sign));
    take_logarithms(modulus.lanes_mut(), exponent.lanes());
    log_modulus.set(0, 0, modulus);
}

#[inline(never)]
fn shift<T: Primitive>(fractions: &mut [T], exponents: &[T]) {
    for (fraction, exponent) in fractions.iter_mut().zip(exponents) {
        *fraction = T::of(libm::scalbn(fraction.widened(), exponent.widened() as i32));
    }
}

#[inline(never)]
fn take_logarithms<T: Primitive>(fractions: &mut [T], exponents: &[T]) {
    for (fraction, exponent) in fractions.iter_mut().zip(exponents) {
        *fraction = T::of(fraction.widened().ln() + exponent.widened() * std::f64::consts::LN_2);
    }
}
