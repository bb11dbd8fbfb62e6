// The determinant as the signed product of U's diagonal.
#pragma once
#include "lapack/status.h"

#define LOG_OF_TWO ((real)0.6931471805599453)
// With an exponent beyond this, any result underflows to zero or overflows.
#define MAX_EXPONENT (3 * EXPONENT_BIAS)

// Like frexp: adds the exponent of `z` to `exponent` and returns the fraction, so that no partial product overflows.
INLINE number fraction_of(number z, i64* exponent) {
    *exponent += exponent_of(largest_part(z));
    return times(unit_scale(largest_part(z)), z);
}

// One work-item sets `result` to the determinant of the matrix with these LU `factors`, or to NaN if it `has_failed`. If
// `logarithm` is not empty, that gets the logarithm of the modulus and `result` gets the sign, as in NumPy's slogdet.
INLINE void store_determinant(Matrix factors, Matrix pivots, bool has_failed, Matrix result, Matrix logarithm) {
    number fraction = ONE;
    i64 exponent = 0;
    for (extent k = 0; k < factors.rows; ++k) {
        const number factor = fraction_of(get(factors, k, k), &exponent);
        fraction = fraction_of(multiply(fraction, index_at(pivots, k) == k + 1 ? factor : negated(factor)), &exponent);
    }
    if (has_failed) fraction = NAN_NUMBER;

    if (logarithm.rows == 0) {
        const int power = (int)CLAMP(exponent, -MAX_EXPONENT, MAX_EXPONENT);
        fraction = from_parts(ldexp(real_part(fraction), power), ldexp(imaginary_part(fraction), power));
    } else {
        const real modulus = sqrt(squared(fraction));
        REAL_AT(logarithm, 0) = log(modulus) + exponent * LOG_OF_TWO;
        fraction = modulus == 0 ? ZERO : from_parts(real_part(fraction) / modulus, imaginary_part(fraction) / modulus);
    }
    set(result, 0, 0, fraction);
}
