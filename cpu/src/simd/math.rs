//! Elementary functions of SIMD vectors, which are accurate to a few units in the last place.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LOG2_E};

use num_traits::Float;

use super::{Primitive, Real};

/// ln 2 is the sum of these. The first has so few bits that its multiples are exact.
const LN_2: [f64; 2] = [0.693359375, -2.1219444005469057e-4];

/// 1/k! from k = 13 down to 1, which are the Taylor coefficients of (eʳ − 1) / r. The last seven are enough for `f32`.
const INVERSE_FACTORIALS: [f64; 13] = {
    let (mut coefficients, mut k) = ([1.0; 13], 2);
    while k <= 13 {
        coefficients[13 - k] = coefficients[14 - k] / k as f64;
        k += 1;
    }
    coefficients
};

/// 2/k for odd k from 21 down to 1, which are the Taylor coefficients of 2·atanh(s) / s in s². The last five are enough
/// for `f32`.
const ATANH_SERIES: [f64; 11] = {
    let (mut coefficients, mut nth) = ([0.0; 11], 0);
    while nth < 11 {
        coefficients[nth] = 2.0 / (21 - 2 * nth) as f64;
        nth += 1;
    }
    coefficients
};

/// The tail of the normal distribution beyond z is t·P(2t − 1)·exp(−z²/2), where t = 4 / (4 + z). These are the
/// coefficients of Chebyshev approximations P, highest first. This one is within 2.2e-8 for z up to 15.
const NORMAL_TAIL_F32: [f64; 10] = [
    3.13895964e-5,
    4.72491299e-5,
    -3.91720422e-4,
    -8.80243206e-4,
    1.8813506e-3,
    1.51015464e-2,
    4.66308267e-2,
    9.67841708e-2,
    0.151974149,
    0.188821285,
];
/// This one is within 2e-16 for z up to 39.
const NORMAL_TAIL_F64: [f64; 22] = [
    -5.494082731493367e-10,
    2.944623145408513e-9,
    -1.818954841419871e-9,
    -1.8871021986326752e-8,
    3.587518516939577e-8,
    6.635897864914938e-8,
    -2.5272891055186513e-7,
    -1.5693555854244134e-7,
    1.4785950202586915e-6,
    1.7915387047869368e-7,
    -8.785682185583872e-6,
    -4.771044063780186e-7,
    5.777363087424801e-5,
    3.3336090869307535e-5,
    -4.077046013979807e-4,
    -8.699230936025637e-4,
    1.8850472407764675e-3,
    1.509914372284383e-2,
    4.66304644899434e-2,
    9.678435018555112e-2,
    0.15197416049297274,
    0.18882128260393788,
];

#[inline(always)]
fn by_precision<V: Real, T>(single: T, double: T) -> T {
    if size_of::<V::Primitive>() == size_of::<f32>() { single } else { double }
}

/// Horner's rule, with the highest coefficient first.
#[inline(always)]
fn polynomial<V: Real>(x: V, coefficients: &[f64]) -> V {
    let mut sum = V::constant(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = sum.fma(x, V::constant(coefficient));
    }
    sum
}

/// Adding this to a small number rounds it to a whole number, which is then in the low bits of the sum.
#[inline(always)]
fn rounding_offset<V: Real>() -> V {
    V::constant(1.5 / V::Primitive::epsilon().widened())
}

/// The nearest whole number, with ties to even, for a magnitude up to 2²². Larger ones keep their order.
#[inline(always)]
pub(crate) fn round<V: Real>(x: V) -> V {
    (x + rounding_offset()) - rounding_offset()
}

/// 2ⁿ for a whole number n, if that is a normal number.
#[inline(always)]
fn power_of_two<V: Real>(n: V) -> V {
    let mut biased =
        n + (rounding_offset::<V>() + V::constant(by_precision::<V, _>(127.0, 1023.0)));
    for lane in biased.lanes_mut() {
        *lane = Primitive::with_bits(lane.bits() << V::Primitive::FRACTION_BITS);
    }
    biased
}

/// The natural logarithm, from x = 2ⁿ·m with m between √½ and √2, and ln m = 2·atanh((m − 1) / (m + 1)).
#[inline(always)]
pub(crate) fn ln<V: Real>(x: V) -> V {
    let (one, is_subnormal, bits) =
        (V::constant(1.0), x.less(V::min_positive()), V::Primitive::FRACTION_BITS);
    let mut m = V::blend(is_subnormal, x / V::epsilon(), x);
    let mut n = m;
    let [of_one, of_least] = [1.0, FRAC_1_SQRT_2].map(|it| V::Primitive::of(it).bits());
    for (m, n) in m.lanes_mut().iter_mut().zip(n.lanes_mut()) {
        let biased = m.bits().wrapping_add(of_one - of_least) >> bits;
        *m = Primitive::with_bits(m.bits().wrapping_sub(biased << bits).wrapping_add(of_one));
        *n = Primitive::of(f64::from(biased as i32 - (of_one >> bits) as i32));
    }
    let n = V::blend(is_subnormal, n - V::constant(bits as f64), n);
    let s = (m - one) / (m + one);
    let series = polynomial(s * s, &ATANH_SERIES[by_precision::<V, _>(6, 0)..]);
    let usual = n.fma(V::constant(LN_2[0]), s.fma(series, n * V::constant(LN_2[1])));
    let (zero, infinity) = (V::constant(0.0), V::constant(f64::INFINITY));
    let special =
        V::blend(x.equals(zero), -infinity, V::blend(zero.less(x), x, V::constant(f64::NAN)));
    V::blend(zero.less(x) & x.less(infinity), usual, special)
}

/// A whole number n and eʳ − 1, where x = n·ln 2 + r. This is Cody and Waite's range reduction.
#[inline(always)]
fn reduced_exp_m1<V: Real>(x: V) -> (V, V) {
    let n = x.fma(V::constant(LOG2_E), rounding_offset()) - rounding_offset();
    let r = n.fma(V::constant(-LN_2[1]), n.fma(V::constant(-LN_2[0]), x));
    (n, r * polynomial(r, &INVERSE_FACTORIALS[by_precision::<V, _>(6, 0)..]))
}

#[inline(always)]
pub(crate) fn exp<V: Real>(x: V) -> V {
    let [low, high] = by_precision::<V, _>([-104.0, 89.0], [-746.0, 710.0]);
    // Masked scores are common, and some processors are slow at products that underflow.
    let (is_zero, high) = (x.less(V::constant(low)), V::constant(high));
    let (n, fraction) =
        reduced_exp_m1(V::blend(is_zero, V::zeroed(), V::blend(high.less(x), high, x)));
    // Two factors reach the subnormal numbers and infinity.
    let half = round(n * V::constant(0.5));
    let first = power_of_two(half);
    V::blend(is_zero, V::zeroed(), fraction.fma(first, first) * power_of_two(n - half))
}

#[inline(always)]
pub(crate) fn tanh<V: Real>(x: V) -> V {
    // Beyond this, the result rounds to one.
    let limit = V::constant(20.0);
    let (n, fraction) =
        reduced_exp_m1(V::blend(limit.less(x.abs()), limit, x.abs()) * V::constant(-2.0));
    let power = power_of_two(n);
    let exp_m1 = fraction.fma(power, power - V::constant(1.0));
    (exp_m1 / (exp_m1 + V::constant(2.0))).abs().times_sign_of(x)
}

/// x·sigmoid(y)
#[inline(always)]
pub(crate) fn times_sigmoid<V: Real>(x: V, y: V) -> V {
    x / (V::constant(1.0) + exp(-y))
}

/// The derivative of the sigmoid, which neither cancels nor overflows.
#[inline(always)]
pub(crate) fn sigmoid_slope<V: Real>(x: V) -> V {
    let small = exp(-x.abs());
    small / ((V::constant(1.0) + small) * (V::constant(1.0) + small))
}

/// The derivative of x·sigmoid(u), given x times the derivative of u, which may have overflowed.
#[inline(always)]
pub(crate) fn gated_slope<V: Real>(u: V, growth: V) -> V {
    let slope = sigmoid_slope(u);
    times_sigmoid(V::constant(1.0), u) + V::blend(slope.equals(V::zeroed()), slope, growth * slope)
}

/// The normal distribution function Φ(x), and exp(−x²/2). Φ does not cancel below zero, as 1 + erf would.
#[inline(always)]
fn normal<V: Real>(x: V) -> (V, V) {
    let t = V::constant(4.0) / (V::constant(4.0) + x.abs());
    let coefficients = by_precision::<V, &[f64]>(&NORMAL_TAIL_F32, &NORMAL_TAIL_F64);
    let ratio = t * polynomial(t.fma(V::constant(2.0), V::constant(-1.0)), coefficients);
    let bell = exp(x * x * V::constant(-0.5));
    (V::blend(x.less(V::zeroed()), ratio * bell, V::constant(1.0) - ratio * bell), bell)
}

/// x·Φ(x)
#[inline(always)]
pub(crate) fn gelu<V: Real>(x: V) -> V {
    x * normal(x).0
}

#[inline(always)]
pub(crate) fn gelu_slope<V: Real>(x: V) -> V {
    let (distribution, bell) = normal(x);
    (x * bell).fma(V::constant(FRAC_2_PI.sqrt() / 2.0), distribution)
}

#[inline(always)]
pub(crate) fn gelu_tanh_slope<V: Real>(x: V) -> V {
    let (linear, cubic) = (x * V::constant(2.0 * FRAC_2_PI.sqrt()), x * x * V::constant(0.044715));
    let one = V::constant(1.0);
    gated_slope(linear * (one + cubic), linear * cubic.fma(V::constant(3.0), one))
}

/// The tanh approximation of GELU, in which (1 + tanh u) / 2 is sigmoid(2u).
#[inline(always)]
pub(crate) fn gelu_tanh<V: Real>(x: V) -> V {
    let slope = 2.0 * FRAC_2_PI.sqrt();
    times_sigmoid(x, x * (x * x).fma(V::constant(0.044715 * slope), V::constant(slope)))
}
