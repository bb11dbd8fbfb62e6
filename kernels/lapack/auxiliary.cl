// LAPACK's auxiliary routines lacpy, laset and laswp, and a few like them. They run between the blocks of a large
// factorisation, and unpack factors. All work directly in global memory.
#include "lapack/memory/columns.h"
#include "lapack/task.h"

#define COPY 0        // lacpy: B = A
#define TRIANGLE 1    // B = a triangle of A, with zeros in the other
#define DIAGONAL 2    // laset: B = alpha I
#define REFLECTORS 3  // B = the reflectors below A's diagonal, and C = B times the tau in the list
#define SWAP 4        // laswp: applies the pivots in the list to B
#define UNSWAP 5      // the same in reverse order
#define STATUS 6      // finds the status of the factor A and the solution B, and fills B with NaN if A is unusable

INLINE number in_triangle(Matrix a, extent i, extent j, bool is_lower, bool is_unit) {
    return i == j && is_unit ? ONE : (is_lower ? i >= j : i <= j) ? get(a, i, j) : ZERO;
}

// The number of columns that a work-item loads before it stores any.
#define COLS_PER_PASS 8

// `swap_rows` for a team that has a member for each row, without the final barrier. Each member traces the interchanges
// back to find which row ends up as its own. Each element then moves once, instead of being loaded again for every
// swap.
INLINE void permute_rows(const Member* member, Matrix m, Matrix pivots, int base, bool is_reversed) {
    u32 source = member->lane;
    STEPS(step, pivots.rows) {
        const u32 k = (u32)(is_reversed ? step : pivots.rows - 1 - step), other = (u32)index_at(pivots, k) - base;
        if (other < m.rows) source = source == k ? other : source == other ? k : source;
    }
    const extent cols = source == member->lane ? 0 : m.cols;
    for (extent first = 0; first < m.cols; first += COLS_PER_PASS) {
        number moved[COLS_PER_PASS];
        UNROLLED(c, COLS_PER_PASS) moved[c] = first + c < cols ? get(m, source, first + c) : ZERO;
        team_barrier();
        UNROLLED(c, COLS_PER_PASS) if (first + c < cols) set(m, member->lane, first + c, moved[c]);
    }
}

SUBGROUP_KERNEL lapack_auxiliary(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), bs = BATCH(B, b, number), cs = BATCH(C, c, number);
    const StagedBatch taus = BATCH(LIST, list, number), list = BATCH(LIST, list, int);
    const Matrix a = matrix_of(member, as), b = matrix_of(member, bs), pivots = matrix_of(member, list);

    if (KIND == DIAGONAL) {
        fill(member, b, alpha, ZERO);
    } else if (KIND == SWAP || KIND == UNSWAP) {
        const bool has_row_per_member = TEAM_SIZE > 1 && b.rows <= TEAM_SIZE && b.row_stride == 1;
        if (has_row_per_member) permute_rows(member, b, pivots, (int)task.pivot_base, KIND == UNSWAP);
        else swap_rows(member, b, pivots, (int)task.pivot_base, KIND == UNSWAP);
    } else if (KIND == STATUS) {
        const int info = conclude_solve(member, task, a, pivots, b);
        WRITE_STATUS(info);
    } else {
        EACH_COL(j, 0, b.cols) EACH_ROW(i, 0, b.rows) {
            const number z = KIND == COPY ? get(a, i, j) : in_triangle(a, i, j, TASK_IS_LOWER, TASK_IS_UNIT);
            set(b, i, j, z);
            if (KIND == REFLECTORS) set(matrix_of(member, cs), i, j, multiply(z, get(matrix_of(member, taus), j, 0)));
        }
    }
}
