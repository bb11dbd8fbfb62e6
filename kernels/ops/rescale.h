// The mean and variance of a row, and the scaling that keeps them in range for very large or very small elements.
//
// Squares overflow or underflow long before the elements do. When that happens, the row is multiplied by a power of
// two, which is exact, and its statistics are recomputed. Every other row has a scale of one.
#pragma once
#include "common/exponent.h"

// Below MIN_VARIANCE, squares that have underflowed could be a noticeable part of the sum.
#if IS_DOUBLE
#define MIN_VARIANCE 0x1p-960
#else
#define MIN_VARIANCE 0x1p-100f
#endif

// If delta^2 is more than this many times the variance, the variance is mostly rounding error, as in a constant row of
// large elements. Such a row is recomputed too, with exact means.
#define MAX_DELTA_RATIO 64

// The statistics of the row times `scale`. The mean is `shift` + `delta`, which is more precise than a single real.
typedef struct {
    real scale, shift, delta, variance;
} Statistics;

INLINE bool needs_rescaling(Statistics statistics, real epsilon) {
    const real threshold = statistics.delta * statistics.delta * ((real)1 / MAX_DELTA_RATIO) + MIN_VARIANCE;
    return !(statistics.variance + epsilon >= threshold && statistics.variance + epsilon < INF);
}

// The scale for a row whose largest element has this magnitude. Epsilon is scaled too, and must not overflow.
INLINE real scale_for(real magnitude, real epsilon) { return unit_scale(fabs(fmax(magnitude, sqrt(epsilon)))); }

// The mean of a constant row equals its elements, so it needs no `delta`. Such a row is divided by sqrt(epsilon) alone,
// which would underflow to zero at a small scale, so the scale is raised to at least one.
INLINE Statistics simplified_if_constant(Statistics statistics) {
    const real scale = fmax(statistics.scale, (real)1), mean = statistics.shift + statistics.delta;
    const Statistics simplified = {scale, mean * (scale * unit_scale(statistics.scale)), 0, 0};
    return statistics.variance == 0 ? simplified : statistics;
}

// The correction makes the mean of equal terms exact even where division is not correctly rounded. So a constant row
// has no deviation, however large it is.
INLINE real mean_of(real sum, real count) {
    const real estimate = sum / count;
    return fabs(sum) < INF ? estimate + fma(-estimate, count, sum) / count : estimate;
}
