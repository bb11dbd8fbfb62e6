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

// A determinant is `fraction` times two to the power of `exponent`.
typedef struct {
    number fraction;
    i64 exponent;
} Determinant;

// One work-item's determinant of the matrix with these LU `factors`.
INLINE Determinant determinant_of(Matrix factors, Matrix pivots) {
    number fraction = ONE;
    i64 exponent = 0;
    STEPS(k, factors.rows) {
        const number factor = fraction_of(get(factors, k, k), &exponent);
        fraction = fraction_of(multiply(fraction, index_at(pivots, k) == k + 1 ? factor : negated(factor)), &exponent);
    }
    const Determinant determinant = {fraction, exponent};
    return determinant;
}

INLINE number value_of_determinant(Determinant it) {
    const int power = (int)CLAMP(it.exponent, -MAX_EXPONENT, MAX_EXPONENT);
    return from_parts(ldexp(real_part(it.fraction), power), ldexp(imaginary_part(it.fraction), power));
}

// These two are NumPy's slogdet.
INLINE number sign_of_determinant(Determinant it) {
    const real modulus = sqrt(squared(it.fraction));
    return modulus == 0 ? ZERO : from_parts(real_part(it.fraction) / modulus, imaginary_part(it.fraction) / modulus);
}

INLINE real log_of_determinant(Determinant it) { return log(sqrt(squared(it.fraction))) + it.exponent * LOG_OF_TWO; }

// Sets `result` to the determinant, or to NaN if it `has_failed`. If the column of reals `logarithm` is not empty, that
// gets the logarithm of the modulus and `result` gets the sign.
INLINE void store_determinant(Matrix factors, Matrix pivots, bool has_failed, Matrix result, Matrix logarithm) {
    Determinant determinant = determinant_of(factors, pivots);
    if (has_failed) determinant.fraction = NAN_NUMBER;
    if (logarithm.rows > 0) REAL_AT(logarithm, 0) = log_of_determinant(determinant);
    set(result, 0, 0, logarithm.rows > 0 ? sign_of_determinant(determinant) : value_of_determinant(determinant));
}
