// The determinant as the signed product of U's diagonal, from the LU factors in A and the pivots in the list. Each
// work-item takes one matrix. B gets the determinant, or if there is a C, B gets its sign and C the logarithm of its
// modulus, as in NumPy's slogdet.
#include "lapack/task.h"

#define LOG_OF_TWO ((real)0.6931471805599453)
// With an exponent beyond this, any result underflows to zero or overflows.
#define MAX_EXPONENT (3 * EXPONENT_BIAS)

// Like frexp: adds the exponent of `z` to `exponent` and returns the fraction, so that no partial product overflows.
INLINE number fraction_of(number z, i64* exponent) {
    *exponent += exponent_of(largest_part(z));
    return times(unit_scale(largest_part(z)), z);
}

KERNEL lapack_determinant(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), bs = BATCH(B, b, number), cs = BATCH(C, c, real);
    const StagedBatch list = BATCH(LIST, list, int);
    const Matrix a = matrix_of(member, as), pivots = matrix_of(member, list), logarithm = matrix_of(member, cs);

    number fraction = ONE;
    i64 exponent = 0;
    for (extent k = 0; k < a.rows; ++k) {
        const number factor = fraction_of(get(a, k, k), &exponent);
        fraction = fraction_of(multiply(fraction, index_at(pivots, k) == k + 1 ? factor : negated(factor)), &exponent);
    }
    if (first_failure(member, a, pivots, ANYTHING) != 0) fraction = NAN_NUMBER;

    if (logarithm.rows == 0) {
        const int power = (int)CLAMP(exponent, -MAX_EXPONENT, MAX_EXPONENT);
        fraction = from_parts(ldexp(real_part(fraction), power), ldexp(imaginary_part(fraction), power));
    } else {
        const real modulus = sqrt(squared(fraction));
        REAL_AT(logarithm, 0) = log(modulus) + exponent * LOG_OF_TWO;
        fraction = modulus == 0 ? ZERO : from_parts(real_part(fraction) / modulus, imaginary_part(fraction) / modulus);
    }
    set(matrix_of(member, bs), 0, 0, fraction);
}
