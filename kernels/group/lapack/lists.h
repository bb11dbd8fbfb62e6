// Columns of pivots or of reals, and the status that a factor's diagonal and its pivots give.
#pragma once
#include "group/team/matrix.h"

// Reals are local only where all matrices are.
#if SPACES == IN_LOCAL
#define REAL_AT(column, i) (*NEAR(real, column, i, 0))
#else
#define REAL_AT(column, i) (*FAR(real, column, i, 0))
#endif

// Indices are never private.
INLINE int index_at(Matrix column, extent i) {
    if (IS_IN(column, IN_LOCAL)) return *NEAR(int, column, i, 0);
    return column.is_absent ? 0 : *FAR(int, column, i, 0);
}

INLINE void set_index(Matrix column, extent i, int index) {
    if (IS_IN(column, IN_LOCAL)) *NEAR(int, column, i, 0) = index;
    else if (!column.is_absent) *FAR(int, column, i, 0) = index;
}

// A matrix that failed gives NaN.
INLINE void spoil_if(const Seat* seat, int info, Matrix m) {
    if (info != 0) fill(seat, m, NAN_NUMBER, NAN_NUMBER);
}

// Swaps rows k and pivots[k] - base for each k, or undoes that. A pivot that is no row is passed over.
INLINE void swap_rows(const Seat* seat, Matrix m, Matrix pivots, int base, bool undoes) {
    EACH(j, 0, m.cols) {
        STEPS(step, pivots.rows) {
            const extent k = undoes ? pivots.rows - 1 - step : step;
            const u32 other = (u32)index_at(pivots, k) - base;
            if (other >= m.rows) continue;
            const number moved = get(m, other, j);
            set(m, other, j, get(m, k, j));
            set(m, k, j, moved);
        }
    }
    team_barrier();
}

// What a factor's diagonal must be.
#define ANYTHING 0
#define FINITE 1
#define INVERTIBLE 2
#define POSITIVE 3

INLINE bool breaks(int rule, number z) {
    if (rule == POSITIVE) return !(real_part(z) > 0 && real_part(z) < INF);
    return rule != ANYTHING && !(rule == FINITE ? is_finite(z) : is_invertible(z));
}

// LAPACK's `info`: the first diagonal element, from one, that breaks `rule` or has a pivot that is no row.
INLINE int first_failure(const Seat* seat, Matrix factor, Matrix pivots, int rule) {
    int first = NO_INDEX;
    EACH(k, 0, MIN(factor.rows, factor.cols)) {
        const bool is_stray = k < pivots.rows && (u32)index_at(pivots, k) - 1 >= factor.rows;
        if (is_stray || breaks(rule, get(factor, k, k))) first = min(first, (int)k + 1);
    }
    first = least_over(seat, TEAM_SIZE, first);
    return first == NO_INDEX ? 0 : first;
}
