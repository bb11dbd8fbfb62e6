// What follows the QR iteration on a diagonal in memory: its status, and the sorting of its values.
#pragma once
#include "lapack/lists.h"

// The status, which is the number of values that did not converge, from the first member's `last`. All values count as
// unconverged if one overflows when it is multiplied by `unscale`, which is NaN if the matrix was not finite.
INLINE int count_unconverged(const Member* member, int last, real unscale, Matrix values) {
    int found = (int)values.rows - (member->lane == 0 && last > 0 ? last + 1 : 0);
    EACH(k, 0, values.rows) if (!(fabs(unscale * REAL_AT(values, k)) < INF)) found = 0;
    return (int)values.rows - min_over(member, TEAM_SIZE, found);
}

// Step k of a selection sort into ascending order of `sign` times the value. It swaps the best of the remaining values
// into place, multiplies that by `factor`, and returns the index where it was.
INLINE int select_value(Matrix values, int k, real sign, real factor) {
    int best = k;
    const real displaced = REAL_AT(values, k);
    real value = displaced;
    for (int other = k + 1; other < values.rows; ++other) {
        const real candidate = REAL_AT(values, other);
        if (sign * candidate < sign * value) best = other, value = candidate;
    }
    REAL_AT(values, best) = displaced;
    REAL_AT(values, k) = factor * value;
    return best;
}
