// A team's view of one matrix, in local memory if IS_STAGED and otherwise where the caller has it.
//
// Given: IS_EXACT, whether sizes are constants.
#pragma once
#include "group/lapack/seat.h"

#if IS_STAGED
#define SPACE LOCAL
typedef int spacing;
#else
#define SPACE GLOBAL
typedef i64 spacing;
#endif
#if IS_EXACT
typedef int extent;
#else
typedef i64 extent;
#endif

// A single column may hold reals or indices instead of numbers. Strides count its own elements.
typedef struct {
    SPACE char* start;
    extent rows, cols;
    spacing row_stride, col_stride;
    bool is_conjugated;
} Matrix;

// The indices from `from` that are a work-item's: among the whole team, down its grid, and across it.
#define EACH(i, from, to) for (extent i = (from) + seat->lane; i < (to); i += TEAM_SIZE)
#define EACH_ROW(i, from, to) for (extent i = (from) + seat->row; i < (to); i += TEAM_ROWS)
#define EACH_COL(j, from, to) for (extent j = (from) + seat->col; j < (to); j += TEAM_COLS)

#define REAL_AT(column, i) ((SPACE real*)(column).start)[(i) * (column).row_stride]
#define INDEX_AT(column, i) ((SPACE int*)(column).start)[(i) * (column).row_stride]

INLINE SPACE number* place_of(Matrix m, extent i, extent j) {
    return (SPACE number*)m.start + (i * m.row_stride + j * m.col_stride);
}
INLINE number get(Matrix m, extent i, extent j) { return conjugate_if(m.is_conjugated, *place_of(m, i, j)); }
// No matrix that is written is conjugated.
INLINE void set(Matrix m, extent i, extent j, number value) { *place_of(m, i, j) = value; }

INLINE Matrix transposed(Matrix m) {
    const Matrix other = {m.start, m.cols, m.rows, m.col_stride, m.row_stride, m.is_conjugated};
    return other;
}

INLINE Matrix conjugated(Matrix m) {
    m.is_conjugated = !m.is_conjugated;
    return m;
}

// All from element (i, j) on.
INLINE Matrix corner(Matrix m, extent i, extent j) {
    m.start = (SPACE char*)place_of(m, i, j);
    m.rows -= i;
    m.cols -= j;
    return m;
}

INLINE void fill(const Seat* seat, Matrix m, number diagonal, number elsewhere) {
    EACH_COL(j, 0, m.cols) EACH_ROW(i, 0, m.rows) set(m, i, j, i == j ? diagonal : elsewhere);
}

// A matrix that failed gives NaN.
INLINE void spoil_if(const Seat* seat, int info, Matrix m) {
    if (info != 0) fill(seat, m, NAN_NUMBER, NAN_NUMBER);
}

// Swaps rows k and pivots[k] - base for each k, or undoes that. A pivot that is no row is passed over.
INLINE void swap_rows(const Seat* seat, Matrix m, Matrix pivots, int base, bool undoes) {
    EACH(j, 0, m.cols) {
        for (extent step = 0; step < pivots.rows; ++step) {
            const extent k = undoes ? pivots.rows - 1 - step : step;
            const u32 other = (u32)INDEX_AT(pivots, k) - base;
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

// LAPACK's `info`: the first diagonal element, from one, that breaks `rule` or has a pivot that is no row.
INLINE int first_failure(const Seat* seat, Matrix factor, Matrix pivots, int rule) {
    int first = NO_INDEX;
    EACH(k, 0, MIN(factor.rows, factor.cols)) {
        const number z = get(factor, k, k);
        const bool is_stray = k < pivots.rows && (u32)INDEX_AT(pivots, k) - 1 >= factor.rows;
        const bool holds = rule == POSITIVE ? real_part(z) > 0 && real_part(z) < INF
                                            : rule == FINITE ? is_finite(z) : is_invertible(z);
        if (is_stray || (rule != ANYTHING && !holds)) first = min(first, (int)k + 1);
    }
    first = least_over(seat, TEAM_SIZE, first);
    return first == NO_INDEX ? 0 : first;
}
