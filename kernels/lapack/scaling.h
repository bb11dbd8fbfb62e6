// Keeps Householder reflections from overflowing before their results do.
//
// A reflection's intermediate values reach twice the norm of a column. So a matrix with a huge element is scaled down
// by a power of two first, and scaled back afterwards. Other matrices pay one comparison for each element.
#pragma once
#include "lapack/status.h"

// This leaves room for the norm of any column that fits in memory.
#define SCALE_DOWN ROUNDOFF
#define HUGE_ELEMENT (SCALE_DOWN / MIN_NORMAL)

// What is not finite counts too, so that the result of a matrix which is not scaled is certain to be finite.
INLINE bool is_huge(number z) { return !(fabs(real_part(z)) < HUGE_ELEMENT && fabs(imaginary_part(z)) < HUGE_ELEMENT); }

// Whether any work-item of the team `has_huge`.
INLINE bool team_has_huge(const Seat* seat, bool has_huge) { return !least_over(seat, TEAM_SIZE, !has_huge); }

INLINE void scale_matrix(const Seat* seat, Matrix m, real factor) {
    EACH_COL(j, 0, m.cols) EACH_ROW(i, 0, m.rows) set(m, i, j, times(factor, get(m, i, j)));
}

// Scales `m` down if it needs that, and tells whether it did. It ends without a barrier.
INLINE bool scale_down(const Seat* seat, Matrix m) {
    bool has_huge = false;
    EACH_COL(j, 0, m.cols) {
        _Pragma("unroll 4") for (extent i = seat->row; i < m.rows; i += TEAM_ROWS) has_huge |= is_huge(get(m, i, j));
    }
    const bool is_scaled = team_has_huge(seat, has_huge);
    if (is_scaled) scale_matrix(seat, m, SCALE_DOWN);
    return is_scaled;
}

// Undoes any scaling in the R of a QR factorisation, whose reflectors do not depend on it. It gives the status: the first
// column of R that is not finite. It ends without a barrier.
INLINE int scale_r_back(const Seat* seat, Matrix a, bool is_scaled) {
    int first = NO_INDEX;
    if (is_scaled) {
        NO_UNROLL for (extent j = seat->col; j < a.cols; j += TEAM_COLS) {
            NO_UNROLL for (extent i = seat->row; i < MIN(j + 1, a.rows); i += TEAM_ROWS) {
                set(a, i, j, times(1 / SCALE_DOWN, get(a, i, j)));
                if (!is_finite(get(a, i, j))) first = min(first, (int)MIN(j, a.rows) + 1);
            }
        }
    }
    return team_status(seat, first);
}
