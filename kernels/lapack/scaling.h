// Scaling that keeps Householder reflections from overflowing when their results would not.
//
// The intermediate values of a reflection reach twice the norm of a column. A matrix with a huge element is therefore
// scaled down by a power of two first, and its result is scaled back. Other matrices pay only one comparison per
// element.
#pragma once
#include "lapack/status.h"

// This factor leaves enough headroom for the norm of any column that fits in memory.
#define SCALE_DOWN ROUNDOFF
#define HUGE_ELEMENT (SCALE_DOWN / MIN_NORMAL)

// Infinities and NaN count as huge, so the result for a matrix that is not scaled is certain to be finite.
INLINE bool is_huge(number z) { return !(fabs(real_part(z)) < HUGE_ELEMENT && fabs(imaginary_part(z)) < HUGE_ELEMENT); }

INLINE bool team_has_huge(const Member* member, bool has_huge) { return !min_over(member, TEAM_SIZE, !has_huge); }

INLINE void scale_matrix(const Member* member, Matrix m, real factor) {
    EACH_COL(j, 0, m.cols) EACH_ROW(i, 0, m.rows) set(m, i, j, times(factor, get(m, i, j)));
}

#if IS_FULLY_UNROLLED
#define UNROLL_SEARCH UNROLL
#else
#define UNROLL_SEARCH _Pragma("unroll 4")
#endif

INLINE bool has_huge_element(const Member* member, Matrix m) {
    bool has_huge = false;
    EACH_COL(j, 0, m.cols) {
        UNROLL_SEARCH for (extent i = member->row; i < m.rows; i += TEAM_ROWS) has_huge |= is_huge(get(m, i, j));
    }
    return team_has_huge(member, has_huge);
}

// Scales `m` down if it has a huge element, and returns whether it did. It does not end with a barrier.
INLINE bool scale_down(const Member* member, Matrix m) {
    const bool is_scaled = has_huge_element(member, m);
    if (is_scaled) scale_matrix(member, m, SCALE_DOWN);
    return is_scaled;
}

// Undoes any scaling of the R of a QR factorisation. The reflectors do not depend on the scale. It returns the status,
// which is the first column of R that is not finite, and does not end with a barrier.
INLINE int scale_r_back(const Member* member, Matrix a, bool is_scaled) {
    int first = NO_INDEX;
    if (is_scaled) {
        NO_UNROLL for (extent j = member->col; j < a.cols; j += TEAM_COLS) {
            NO_UNROLL for (extent i = member->row; i < MIN(j + 1, a.rows); i += TEAM_ROWS) {
                set(a, i, j, times(1 / SCALE_DOWN, get(a, i, j)));
                if (!is_finite(get(a, i, j))) first = min(first, (int)MIN(j, a.rows) + 1);
            }
        }
    }
    return team_status(member, first);
}
