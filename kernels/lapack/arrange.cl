// The steps between the blocks of a large factorisation, and unpacking a factor. Each works where the
// matrices are.
#include "lapack/memory/columns.h"
#include "lapack/task.h"

#define COPY 0        // B = A
#define TRIANGLE 1    // B = a triangle of A, with zeros in the other
#define DIAGONAL 2    // B = alpha I
#define REFLECTORS 3  // B = the reflectors below A's diagonal, and C = B times the tau in the list
#define SWAP 4        // the pivots in the list, applied to B
#define UNSWAP 5
#define JUDGE 6       // the status from A's diagonal and the solution in B, which gets NaN if A fails

INLINE number in_triangle(Matrix a, extent i, extent j, bool is_lower, bool is_unit) {
    return i == j && is_unit ? ONE : (is_lower ? i >= j : i <= j) ? get(a, i, j) : ZERO;
}

// The columns that a work-item loads before any stores.
#define MOVED_TOGETHER 8

// As `swap_rows`, but for its last barrier, where each work-item has a row. It traces which row ends as its own, so
// that each column moves at once, and is not fetched again for every swap.
INLINE void permute_rows(const Seat* seat, Matrix m, Matrix pivots, int base, bool undoes) {
    u32 source = seat->lane;
    STEPS(step, pivots.rows) {
        const u32 k = (u32)(undoes ? step : pivots.rows - 1 - step), other = (u32)index_at(pivots, k) - base;
        if (other < m.rows) source = source == k ? other : source == other ? k : source;
    }
    const extent cols = source == seat->lane ? 0 : m.cols;
    for (extent first = 0; first < m.cols; first += MOVED_TOGETHER) {
        number moved[MOVED_TOGETHER];
        AHEAD(c, MOVED_TOGETHER) moved[c] = first + c < cols ? get(m, source, first + c) : ZERO;
        team_barrier();
        AHEAD(c, MOVED_TOGETHER) if (first + c < cols) set(m, seat->lane, first + c, moved[c]);
    }
}

SUBGROUP_KERNEL lapack_arrange(TASK_PARAMETERS) {
    BEGIN_TASK();
    const Stack as = STACK(A, a, number), bs = STACK(B, b, number), cs = STACK(C, c, number);
    const Stack taus = STACK(LIST, list, number), list = STACK(LIST, list, int);
    const Matrix a = matrix_of(seat, as), b = matrix_of(seat, bs), pivots = matrix_of(seat, list);

    if (KIND == DIAGONAL) {
        fill(seat, b, alpha, ZERO);
    } else if (KIND == SWAP || KIND == UNSWAP) {
        const bool has_rows = TEAM_SIZE > 1 && b.rows <= TEAM_SIZE && b.row_stride == 1;
        if (has_rows) permute_rows(seat, b, pivots, (int)task.pivot_base, KIND == UNSWAP);
        else swap_rows(seat, b, pivots, (int)task.pivot_base, KIND == UNSWAP);
    } else if (KIND == JUDGE) {
        const int info = conclude_solve(seat, task, a, pivots, b);
        REPORT(info);
    } else {
        EACH_COL(j, 0, b.cols) EACH_ROW(i, 0, b.rows) {
            const number z = KIND == COPY ? get(a, i, j) : in_triangle(a, i, j, TASK_IS_LOWER, TASK_IS_UNIT);
            set(b, i, j, z);
            if (KIND == REFLECTORS) set(matrix_of(seat, cs), i, j, multiply(z, get(matrix_of(seat, taus), j, 0)));
        }
    }
}
