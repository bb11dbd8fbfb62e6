// Arithmetic for factorisations, which must not overflow or vanish before their results do.
#pragma once
#include "common/exponent.h"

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
INLINE real sum_of_parts(number z) { return fabs(z.x) + fabs(z.y); }
INLINE number reciprocal(number z) { return times(1 / squared(z), conjugate(z)); }
#else
INLINE number multiply(number a, number b) { return a * b; }
INLINE real squared(number z) { return z * z; }
INLINE real largest_part(number z) { return fabs(z); }
INLINE real sum_of_parts(number z) { return fabs(z); }
INLINE number reciprocal(number z) { return 1 / z; }
#endif

// What LAPACK picks pivots by. NaN counts as infinite, so that it is picked and reported.
INLINE real size_of(number z) { return fmin(sum_of_parts(z), INF); }

// LU factorisations and inverses of matrices with up to so many rows use `subtract_cancelling`.
#define MAX_CANCELLING_ROWS 4

// `subtract_product` in a factorisation's `step`, counted from zero. A result that is smaller than the rounding errors
// which its operands can have by then becomes exactly zero, so that a singular matrix gets a zero pivot. A fused
// multiply-add alone would keep the error of the multiplier. That change is within the factorisation's error bound.
INLINE number subtract_cancelling(number a, number b, number from, int step) {
    const number rest = subtract_product(a, b, from);
    const real error = sum_of_parts(times((1 + 4 * step) * ROUNDOFF, from));
    return fabs(real_part(rest)) < error && fabs(imaginary_part(rest)) < error ? ZERO : rest;
}

// A number made ready to divide many others by, without a branch.
typedef struct {
    real scale;
    number scaled, reciprocal;
} Divisor;

INLINE Divisor divisor_of(number z) {
    const real scale = unit_scale(largest_part(z));
    const Divisor divisor = {scale, times(scale, z), reciprocal(times(scale, z))};
    return divisor;
}

// Within a unit in the last place, for a normal `x`.
INLINE real rough_reciprocal(real x) {
#if PTX_ARCH && IS_DOUBLE
    real seed;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(seed) : "d"(x));
    const real error = fma(-x, seed, 1.0);
    return fma(seed, fma(error, error, error), seed);
#elif PTX_ARCH
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#else
    return 1 / x;
#endif
}

// For `divide_finite` alone, whose correction makes up for a rough reciprocal.
INLINE Divisor finite_divisor_of(number z) {
    const real scale = unit_scale(largest_part(z));
    const number scaled = times(scale, z);
    const Divisor divisor = {scale, scaled, IS_COMPLEX ? times(rough_reciprocal(squared(scaled)), conjugate(scaled))
                                                       : from_real(rough_reciprocal(real_part(scaled)))};
    return divisor;
}

INLINE number divide_roughly(number z, Divisor by) { return multiply(times(by.scale, z), by.reciprocal); }

// The remainder corrects the quotient, so that a row cancels its own copy exactly.
INLINE number divide_finite(number z, Divisor by) {
    const number rough = divide_roughly(z, by);
    return multiply_add(subtract_product(rough, by.scaled, times(by.scale, z)), by.reciprocal, rough);
}

// The same, but an infinity does not become NaN.
INLINE number divide(number z, Divisor by) {
    const number quotient = divide_finite(z, by);
    return real_part(quotient) == real_part(quotient) ? quotient : divide_roughly(z, by);
}

// H = I - tau v v^H, where v is one and then `weight` times the scaled tail, makes H^H x = (beta, 0, ...).
typedef struct {
    number tau, weight;
    real beta;
} Reflector;

// LAPACK's reflector for x, from its head and the squares of its tail, both after `scale`.
INLINE Reflector reflector_of(number head, real squares, real scale) {
    const bool is_done = squares == 0 && imaginary_part(head) == 0;
    const real beta = is_done ? real_part(head) : -copysign(sqrt(squared(head) + squares), real_part(head));
    const number gap = is_done ? ONE : add(head, from_real(-beta));
    const Reflector reflector = {is_done ? ZERO : times(-1 / beta, gap), is_done ? ZERO : reciprocal(gap),
                                 beta * unit_scale(scale)};
    return reflector;
}
