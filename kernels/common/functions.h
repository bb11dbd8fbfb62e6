// The elementwise functions of fused programs, on real or complex numbers.
#pragma once
#include "dialect/number.h"
#include "team/arithmetic.h"

#define MAP_COPY 0
#define MAP_ADD 1
#define MAP_SUBTRACT 2
#define MAP_MULTIPLY 3
#define MAP_DIVIDE 4
#define MAP_NEGATE 5
#define MAP_MODULUS 6
#define MAP_REAL_PART 7
#define MAP_ROOT 8
#define MAP_EXP 9
#define MAP_LOG 10
#define MAP_GREATER 11
#define MAP_IS_FINITE 12
#define MAP_SELECT 13
#define MAP_IDENTITY 14
#define MAP_RESHAPE 15          // in column-major order
#define MAP_MIRROR 16           // the Hermitian matrix with x's lower triangle
#define MAP_LOWER 17            // x with zeros above its diagonal
#define MAP_NOT_POSITIVE 18     // this and the next give the status of the factor x
#define MAP_NOT_INVERTIBLE 19

#if IS_COMPLEX
INLINE real modulus_of(number z) { return hypot(z.x, z.y); }
INLINE number quotient_of(number a, number b) { return divide(a, divisor_of(b)); }
INLINE number exp_of(number z) { return times(exp(z.x), from_parts(cos(z.y), sin(z.y))); }
INLINE number log_of(number z) { return from_parts(log(modulus_of(z)), atan2(z.y, z.x)); }
// The principal square root. Its larger part comes from a sum and its smaller part from a quotient, which avoids
// cancellation.
INLINE number root_of(number z) {
    const real larger = sqrt(modulus_of(z) / 2 + fabs(z.x) / 2), smaller = larger == 0 ? 0 : fabs(z.y) / larger / 2;
    return from_parts(z.x >= 0 ? larger : smaller, copysign(z.x >= 0 ? smaller : larger, z.y));
}
#else
INLINE real modulus_of(number z) { return fabs(z); }
INLINE number quotient_of(number a, number b) { return a / b; }
INLINE number exp_of(number z) { return exp(z); }
INLINE number log_of(number z) { return log(z); }
INLINE number root_of(number z) { return sqrt(z); }
#endif

// One of the functions before MAP_IDENTITY, which depend only on the values of up to three arguments.
INLINE number apply_function(int function, number a, number b, number c) {
    if (function == MAP_ADD) return add(a, b);
    if (function == MAP_SUBTRACT) return add(a, negated(b));
    if (function == MAP_MULTIPLY) return scale(a, b);
    if (function == MAP_DIVIDE) return quotient_of(a, b);
    if (function == MAP_NEGATE) return negated(a);
    if (function == MAP_MODULUS) return from_real(modulus_of(a));
    if (function == MAP_REAL_PART) return from_real(real_part(a));
    if (function == MAP_ROOT) return root_of(a);
    if (function == MAP_EXP) return exp_of(a);
    if (function == MAP_LOG) return log_of(a);
    if (function == MAP_GREATER) return from_real(real_part(a) > real_part(b));
    if (function == MAP_IS_FINITE) return from_real(is_finite(a));
    if (function == MAP_SELECT) return is_zero(a) ? c : b;
    return a;
}
