// The range and precision of `real`, and scaling by powers of two, which is exact.
#pragma once
#include "dialect/number.h"

#if IS_DOUBLE
#define FRACTION_BITS 52
#define EXPONENT_BIAS 1023
#define ROUNDOFF 0x1p-53
#define MIN_NORMAL 0x1p-1022
#else
#define FRACTION_BITS 23
#define EXPONENT_BIAS 127
#define ROUNDOFF 0x1p-24f
#define MIN_NORMAL 0x1p-126f
#endif

// The binary exponent e of a magnitude, clamped so that both 2^e and 2^-e are normal numbers.
INLINE int exponent_of(real magnitude) {
    const int biased = (int)(real_to_bits(REAL_TYPE, magnitude) >> FRACTION_BITS);
    return CLAMP(biased, 1, 2 * EXPONENT_BIAS - 1) - EXPONENT_BIAS;
}

// The power of two that scales a magnitude to about one. For a power of two, this is its exact reciprocal.
INLINE real unit_scale(real magnitude) {
    return real_from_bits(REAL_TYPE, (u64)(EXPONENT_BIAS - exponent_of(magnitude)) << FRACTION_BITS);
}
