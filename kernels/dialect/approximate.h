// Fast reciprocals and reciprocal square roots of normal numbers. On NVIDIA they use the special function unit's
// estimates, which skips the range checks of a full division or square root.
#pragma once
#include "dialect/number.h"

// 1 / x to within one unit in the last place.
INLINE real approximate_reciprocal(real x) {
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

// 1 / sqrt(x).
INLINE real reciprocal_root(real x) {
    real seed;
#if PTX_ARCH && IS_DOUBLE
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(seed) : "d"(x));
    const real error = fma(-x, seed * seed, 1.0);
    return fma(fma(error, 0.375, 0.5), seed * error, seed);
#elif PTX_ARCH
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(seed) : "f"(x));
#else
    seed = rsqrt(x);
#endif
    // One Newton step removes the bias of the single-precision estimate, which would accumulate over many rotations.
    return IS_DOUBLE ? seed : seed + seed * (real)0.5 * (1 - x * seed * seed);
}
