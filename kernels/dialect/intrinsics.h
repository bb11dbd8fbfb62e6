// Scalar operations for which NVIDIA GPUs have a single instruction that the compiler does not choose by itself.
#pragma once
#include "dialect/number.h"

// The minimum and maximum that propagate NaN, which `fmin` and `fmax` ignore.
#if PTX_ARCH >= 80 && !IS_DOUBLE
INLINE real min_or_nan(real a, real b) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}
INLINE real max_or_nan(real a, real b) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}
#else
INLINE real min_or_nan(real a, real b) { return a < b || a != a ? a : b; }
INLINE real max_or_nan(real a, real b) { return a > b || a != a ? a : b; }
#endif

// 2^x. Unlike `exp2`, it may flush a subnormal result to zero.
INLINE real fast_exp2(real x) {
#if PTX_ARCH && !IS_DOUBLE
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#else
    return exp2(x);
#endif
}

#define HAS_DP4A (PTX_ARCH >= 61)
#if HAS_DP4A
// Adds the dot product of two words of four i8 each to `sum`.
INLINE int dot_four_i8(u32 a, u32 b, int sum) {
    asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}
#endif
