// A row's statistics, and the scaling that keeps them in range for very large or very small elements.
//
// Squares overflow or underflow long before the elements do. A row where that happened is measured again after
// multiplying it by a power of two, which is exact. Every other row has a scale of one.
#pragma once
#include "common/exponent.h"

// Below MIN_VARIANCE, squares that have underflowed could be a noticeable part of the sum.
#if IS_DOUBLE
#define MIN_VARIANCE 0x1p-960
#else
#define MIN_VARIANCE 0x1p-100f
#endif

// If the squared excess is more than this many times the variance, then the variance is mostly rounding error, as in a
// constant row of large elements. Such a row is measured again too, with means that are exact.
#define MAX_EXCESS_RATIO 64

// These describe the row times `scale`. Its mean is `shift` + `excess`, which together hold more digits than one real.
typedef struct {
    real scale, shift, excess, variance;
} Statistics;

INLINE bool needs_rescaling(Statistics statistics, real epsilon) {
    const real least = statistics.excess * statistics.excess * ((real)1 / MAX_EXCESS_RATIO) + MIN_VARIANCE;
    return !(statistics.variance + epsilon >= least && statistics.variance + epsilon < INF);
}

// The scale for a row whose largest element has this magnitude. Epsilon is scaled too, and must not overflow.
INLINE real scale_for(real magnitude, real epsilon) { return unit_scale(fabs(fmax(magnitude, sqrt(epsilon)))); }

// A constant row's mean is one of its elements, and needs no excess. It is divided by the root of epsilon alone, which
// a small scale would make zero.
INLINE Statistics simplified_if_constant(Statistics statistics) {
    const real scale = fmax(statistics.scale, (real)1), mean = statistics.shift + statistics.excess;
    const Statistics simplified = {scale, mean * (scale * unit_scale(statistics.scale)), 0, 0};
    return statistics.variance == 0 ? simplified : statistics;
}

// The correction makes the mean of equal terms exact even where division is not correctly rounded. So a constant row
// has no deviation, however large it is.
INLINE real mean_of(real sum, real count) {
    const real estimate = sum / count;
    return fabs(sum) < INF ? estimate + fma(-estimate, count, sum) / count : estimate;
}
