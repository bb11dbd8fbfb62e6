// Columns of pivots or of reals.
#pragma once
#include "team/matrix.h"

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
