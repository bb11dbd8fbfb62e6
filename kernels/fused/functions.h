// The elementwise functions of fused programs. For each name there is real_NAME on three reals, and map_NAME on three
// numbers. Most use only their first one or two arguments.
#pragma once
#include "common/reduce.h"
#include "team/arithmetic.h"

#if IS_COMPLEX
INLINE real modulus_of(number z) { return hypot(z.x, z.y); }
// A real argument stays real, even if its exponential is infinite.
INLINE number exp_of(number z) { return z.y == 0 ? from_parts(exp(z.x), z.y) : times(exp(z.x), from_parts(cos(z.y), sin(z.y))); }
// The principal square root. Its larger part comes from a sum and its smaller part from a quotient, which avoids
// cancellation.
INLINE number root_of(number z) {
    const real larger = sqrt(modulus_of(z) / 2 + fabs(z.x) / 2), smaller = larger == 0 ? 0 : fabs(z.y) / larger / 2;
    return from_parts(z.x >= 0 ? larger : smaller, copysign(z.x >= 0 ? smaller : larger, z.y));
}
#endif

// The list is in the order of `Function` in src/problem/fused/function.rs. Each entry has the function's name, its value
// for the reals a, b and c, and its value for the complex numbers x, y and z.
#define FUNCTIONS(WITH_COMPLEX, ONLY_REAL)                                            \
    WITH_COMPLEX(copy, a, x)                                                          \
    ONLY_REAL(flag, a)                                                                \
    WITH_COMPLEX(select, a == 0 ? c : b, is_zero(x) ? z : y)                          \
    WITH_COMPLEX(add, a + b, add(x, y))                                               \
    WITH_COMPLEX(subtract, a - b, add(x, negated(y)))                                 \
    WITH_COMPLEX(multiply, a * b, scale(x, y))                                        \
    WITH_COMPLEX(divide, a / b, divide(x, divisor_of(y)))                             \
    WITH_COMPLEX(negate, -a, negated(x))                                              \
    WITH_COMPLEX(modulus, fabs(a), from_real(modulus_of(x)))                          \
    ONLY_REAL(re, a)                                                                  \
    WITH_COMPLEX(im, 0, from_real(imaginary_part(x)))                                 \
    WITH_COMPLEX(complex, a, from_parts(real_part(x), real_part(y)))                  \
    WITH_COMPLEX(sqrt, sqrt(a), root_of(x))                                           \
    WITH_COMPLEX(exp, exp(a), exp_of(x))                                              \
    WITH_COMPLEX(log, log(a), from_parts(log(modulus_of(x)), atan2(x.y, x.x)))        \
    WITH_COMPLEX(equal, a == b, from_real(x.x == y.x && x.y == y.y))                  \
    WITH_COMPLEX(is_finite, fabs(a) < INF, from_real(is_finite(x)))                   \
    ONLY_REAL(greater, a > b)                                                         \
    ONLY_REAL(greater_equal, a >= b)                                                  \
    ONLY_REAL(minimum, combine(MINIMUM, a, b))                                        \
    ONLY_REAL(maximum, combine(MAXIMUM, a, b))                                        \
    ONLY_REAL(floor, floor(a))                                                        \
    ONLY_REAL(power, pow(a, b))                                                       \
    ONLY_REAL(expm1, expm1(a))                                                        \
    ONLY_REAL(log1p, log1p(a))                                                        \
    ONLY_REAL(sin, sin(a))                                                            \
    ONLY_REAL(cos, cos(a))                                                            \
    ONLY_REAL(tan, tan(a))                                                            \
    ONLY_REAL(asin, asin(a))                                                          \
    ONLY_REAL(acos, acos(a))                                                          \
    ONLY_REAL(atan, atan(a))                                                          \
    ONLY_REAL(atan2, atan2(a, b))                                                     \
    ONLY_REAL(sinh, sinh(a))                                                          \
    ONLY_REAL(cosh, cosh(a))                                                          \
    ONLY_REAL(tanh, tanh(a))                                                          \
    ONLY_REAL(asinh, asinh(a))                                                        \
    ONLY_REAL(acosh, acosh(a))                                                        \
    ONLY_REAL(atanh, atanh(a))

#define ON_REAL_PARTS(function, x, y, z) from_real(function(real_part(x), real_part(y), real_part(z)))

// Each name is pasted at once, because some drivers define `select`, `sqrt` and the like as macros.
#define DEFINE_PAIR(on_reals, on_numbers, of_reals, of_numbers)       \
    INLINE real on_reals(real a, real b, real c) { return of_reals; } \
    INLINE number on_numbers(number x, number y, number z) { return of_numbers; }
#define DEFINE_ONLY_REAL(name, of_reals) DEFINE_PAIR(real_##name, map_##name, of_reals, ON_REAL_PARTS(real_##name, x, y, z))
#if IS_COMPLEX
#define DEFINE_WITH_COMPLEX(name, of_reals, of_numbers) DEFINE_PAIR(real_##name, map_##name, of_reals, of_numbers)
#else
#define DEFINE_WITH_COMPLEX(name, of_reals, of_numbers) DEFINE_PAIR(real_##name, map_##name, of_reals, real_##name(x, y, z))
#endif
FUNCTIONS(DEFINE_WITH_COMPLEX, DEFINE_ONLY_REAL)

// A long sum is added up in chunks of this many terms. With a single running sum, the rounding errors of a million
// equal terms would cost half of a float's digits.
#define CHUNK_OF_SUM 512
// Ends step `k` of such a sum.
#define END_TERM(k, chunk, total) \
    if ((k) % CHUNK_OF_SUM == CHUNK_OF_SUM - 1) total = add(total, chunk), chunk = ZERO
