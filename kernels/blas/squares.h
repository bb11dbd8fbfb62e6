// A sum of squares that neither overflows nor underflows: Blue's algorithm (1978), as in the reference BLAS's nrm2.
#pragma once
#include "dialect/number.h"

// Values whose squares would leave the range are scaled by a power of two, and have accumulators of their own.
#if IS_DOUBLE
#define SMALL_BELOW 0x1p-511
#define LARGE_ABOVE 0x1p486
#define SMALL_SCALE 0x1p537
#define LARGE_SCALE 0x1p-538
#else
#define SMALL_BELOW 0x1p-63f
#define LARGE_ABOVE 0x1p52f
#define SMALL_SCALE 0x1p75f
#define LARGE_SCALE 0x1p-76f
#endif

typedef struct {
    real small, medium, large;
} Squares;

INLINE void add_square(Squares* squares, real value) {
    const real size = fabs(value);
    const bool is_large = size > LARGE_ABOVE, is_small = size < SMALL_BELOW;
    const real scaled = size * (is_large ? LARGE_SCALE : is_small ? SMALL_SCALE : (real)1);
    squares->large += is_large ? scaled * scaled : 0;
    squares->small += is_small ? scaled * scaled : 0;
    squares->medium += is_large || is_small ? 0 : scaled * scaled;
}

INLINE real root_of(Squares squares) {
    if (squares.large > 0) return sqrt(squares.large + squares.medium * LARGE_SCALE * LARGE_SCALE) / LARGE_SCALE;
    const real small = sqrt(squares.small) / SMALL_SCALE, medium = sqrt(squares.medium);
    return squares.small > 0 && medium == medium ? hypot(small, medium) : medium;
}
