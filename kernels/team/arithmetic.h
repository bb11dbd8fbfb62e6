// Scalar arithmetic for factorisations. Intermediate values must not overflow or underflow unless the result does.
#pragma once
#include "common/exponent.h"
#include "dialect/approximate.h"

#define ZERO from_real(0)
#define ONE from_real(1)
#define QUIET_NAN ((real)float_from_bits(0x7fc00000))
#define NAN_NUMBER from_parts(QUIET_NAN, QUIET_NAN)

INLINE number conjugate(number z) { return conjugate_if(true, z); }
INLINE number negated(number z) { return from_parts(-real_part(z), -imaginary_part(z)); }
INLINE number times(real factor, number z) { return from_parts(factor * real_part(z), factor * imaginary_part(z)); }
INLINE number subtract_product(number a, number b, number from) { return multiply_add(negated(a), b, from); }
INLINE bool is_finite(number z) { return fabs(real_part(z)) < INF && fabs(imaginary_part(z)) < INF; }
INLINE bool is_invertible(number z) { return is_finite(z) && !is_zero(z); }

#if IS_COMPLEX
INLINE number multiply(number a, number b) { return from_parts(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
INLINE real squared(number z) { return z.x * z.x + z.y * z.y; }
INLINE real largest_part(number z) { return fmax(fabs(z.x), fabs(z.y)); }
INLINE real abs1(number z) { return fabs(z.x) + fabs(z.y); }
INLINE number reciprocal(number z) { return times(1 / squared(z), conjugate(z)); }
#else
INLINE number multiply(number a, number b) { return a * b; }
INLINE real squared(number z) { return z * z; }
INLINE real largest_part(number z) { return fabs(z); }
INLINE real abs1(number z) { return fabs(z); }
INLINE number reciprocal(number z) { return 1 / z; }
#endif

// `approximate_reciprocal` for any type. The square of a complex z must be normal.
INLINE number approximate_inverse(number z) {
    return IS_COMPLEX ? times(approximate_reciprocal(squared(z)), conjugate(z))
                      : from_real(approximate_reciprocal(real_part(z)));
}

// The magnitude by which LAPACK chooses pivots, |re| + |im|. NaN counts as infinite, so that it becomes the pivot and
// is reported in the status.
INLINE real pivot_magnitude(number z) { return fmin(abs1(z), INF); }

// LU factorisations and inverses use `subtract_cancelling` for matrices with at most this many rows.
#define MAX_CANCELLING_ROWS 4

// Computes from - a b in the given `step` of a factorisation, counted from zero. A result below the rounding error that
// its operands can have accumulated is flushed to zero, so that a singular matrix gets an exactly zero pivot. A fused
// multiply-add alone would preserve the multiplier's rounding error. The flush is within the factorisation's error
// bound.
INLINE number subtract_cancelling(number a, number b, number from, int step) {
    const number result = subtract_product(a, b, from);
    const real error = abs1(times((1 + 4 * step) * ROUNDOFF, from));
    return fabs(real_part(result)) < error && fabs(imaginary_part(result)) < error ? ZERO : result;
}

// A divisor prepared for many branch-free divisions: the power of two that brings it near one, its scaled value, and
// the reciprocal of that value.
typedef struct {
    real scale;
    number scaled, reciprocal;
} Divisor;

INLINE Divisor divisor_of(number z) {
    const real scale = unit_scale(largest_part(z));
    const Divisor divisor = {scale, times(scale, z), reciprocal(times(scale, z))};
    return divisor;
}

// A cheaper divisor with an approximate reciprocal. The correction step of `divide_finite` recovers the full accuracy.
INLINE Divisor finite_divisor_of(number z) {
    const real scale = unit_scale(largest_part(z));
    const number scaled = times(scale, z);
    const Divisor divisor = {scale, scaled, approximate_inverse(scaled)};
    return divisor;
}

INLINE number divide_approximately(number z, Divisor by) { return multiply(times(by.scale, z), by.reciprocal); }

// Division with one step of residual correction, so that eliminating a row with a copy of itself gives exact zeros.
INLINE number divide_finite(number z, Divisor by) {
    const number estimate = divide_approximately(z, by);
    return multiply_add(subtract_product(estimate, by.scaled, times(by.scale, z)), by.reciprocal, estimate);
}

// Like `divide_finite`, but an infinite quotient stays infinite rather than becoming NaN.
INLINE number divide(number z, Divisor by) {
    const number quotient = divide_finite(z, by);
    return real_part(quotient) == real_part(quotient) ? quotient : divide_approximately(z, by);
}

// A Householder reflector H = I - tau v v^H such that H^H x = (beta, 0, ..., 0). The first element of v is one, and the
// rest is `tail_factor` times the scaled tail of x.
typedef struct {
    number tau, tail_factor;
    real beta;
} Reflector;

// The square root of a normal number, and its reciprocal.
typedef struct {
    real value, reciprocal;
} Root;

// One step of residual correction makes the root exact wherever it can be, without the cost of a full square root.
INLINE Root normal_root(real x) {
    const real inverse = reciprocal_root(x), estimate = x * inverse;
    const Root root = {fma(fma(-estimate, estimate, x), (real)0.5 * inverse, estimate), inverse};
    return root;
}

// The scalar part of LAPACK's larfg. `head` is the first element of x and `squares` is the squared norm of the rest,
// both after x has been multiplied by `scale`. Unless the reflector is the identity, x's squared norm must be normal.
INLINE Reflector reflector_of(number head, real squares, real scale) {
    const bool is_identity = squares == 0 && imaginary_part(head) == 0;
    const Root norm = normal_root(squared(head) + squares);
    const real beta = -copysign(norm.value, real_part(head));
    const number difference = add(head, from_real(-beta));
    const Reflector reflector = {is_identity ? ZERO : times(copysign(norm.reciprocal, real_part(head)), difference),
                                 is_identity ? ZERO : approximate_inverse(difference),
                                 (is_identity ? real_part(head) : beta) * unit_scale(scale)};
    return reflector;
}
