// Access to single columns that hold pivot indices or reals rather than numbers.
#pragma once
#include "team/matrix.h"

#define PACKET_REALS (16 / (int)sizeof(real))

// A column of reals is in local memory only in kernels that keep all their matrices there.
#if SPACES == IN_LOCAL
#define REAL_AT(column, i) (*LOCAL_ELEMENT(real, column, i, 0))
#else
#define REAL_AT(column, i) (*GLOBAL_ELEMENT(real, column, i, 0))
#endif

// A column of indices is never in private memory.
INLINE int index_at(Matrix column, extent i) {
    if (IS_IN(column, IN_LOCAL)) return *LOCAL_ELEMENT(int, column, i, 0);
    return column.is_absent ? 0 : *GLOBAL_ELEMENT(int, column, i, 0);
}

INLINE void set_index(Matrix column, extent i, int index) {
    if (IS_IN(column, IN_LOCAL)) *LOCAL_ELEMENT(int, column, i, 0) = index;
    else if (!column.is_absent) *GLOBAL_ELEMENT(int, column, i, 0) = index;
}

// LAPACK's laswp: swaps rows k and pivots[k] - base for each k, in forward or reverse order. A pivot that is out of
// range is skipped.
INLINE void swap_rows(const Member* member, Matrix m, Matrix pivots, int base, bool is_reversed) {
    EACH(j, 0, m.cols) {
        STEPS(step, pivots.rows) {
            const extent k = is_reversed ? pivots.rows - 1 - step : step;
            const u32 other = (u32)index_at(pivots, k) - base;
            if (other >= m.rows) continue;
            const number moved = get(m, other, j);
            set(m, other, j, get(m, k, j));
            set(m, k, j, moved);
        }
    }
    team_barrier();
}
