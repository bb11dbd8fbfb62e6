// Right-looking LU with partial pivoting of a band matrix (gbtf2), and solves with its factors (gbtrs). A is in LAPACK's
// band storage, whose first rows take the fill-in. The list has the pivots, and B has any right-hand sides.
//
// Given: SUBDIAGONALS, which is used like the macros of lapack/task.h; a KIND of the following.
#include "lapack/banded.h"

#define FACTOR 0  // It also solves if there is a B.
#define SOLVE 1
#define SOLVE_TRANSPOSED 2

// L has `below` subdiagonals, and U has `above` superdiagonals. It returns whether this member's part of U is finite.
INLINE bool factor_band(const Member* member, Matrix a, extent below, extent above, Matrix pivots) {
    EACH(j, 0, a.cols) for (extent i = MAX(j - above, 0); i < j - above + below; ++i) set(a, i, j, ZERO);
    team_barrier();
    bool are_finite = true;
    NO_UNROLL for (extent k = 0; k < a.rows; ++k) {
        const extent bottom = MIN(k + below + 1, a.rows), right = MIN(k + above + 1, a.cols);
        const int row = pivot_row(member, a, k, k, bottom);
        team_barrier();
        EACH(j, k, right) {
            swap_in_column(a, j, k, row);
            are_finite &= is_finite(get(a, k, j));
        }
        if (member->lane == 0) set_index(pivots, k, row + 1);
        team_barrier();
        const Divisor pivot = divisor_of(get(a, k, k));
        if (!is_zero(pivot.scaled)) EACH(i, k + 1, bottom) set(a, i, k, divide(get(a, i, k), pivot));
        team_barrier();
        EACH_COL(j, k + 1, right) {
            subtract_multiple(member, trailing(a, 0, j), trailing(a, 0, k), get(a, k, j), k + 1, bottom);
        }
        team_barrier();
    }
    return are_finite;
}

// Applies the interchanges and eliminations to column j of `b`, or their transposes in reverse order.
INLINE void apply_eliminations(Matrix l, extent below, Matrix pivots, bool is_transposed, Matrix b, extent j) {
    NO_UNROLL for (extent step = 0; step < l.rows; ++step) {
        const extent k = is_transposed ? l.rows - 1 - step : step;
        const u32 row = (u32)index_at(pivots, k) - 1;
        if (!is_transposed && row < l.rows) swap_in_column(b, j, k, row);
        number own = get(b, k, j);
        for (extent i = k + 1; i < MIN(k + below + 1, l.rows); ++i) {
            if (is_transposed) own = subtract_product(get(l, i, k), get(b, i, j), own);
            else set(b, i, j, subtract_product(get(l, i, k), own, get(b, i, j)));
        }
        if (is_transposed) set(b, k, j, own);
        if (is_transposed && row < l.rows) swap_in_column(b, j, k, row);
    }
}

SUBGROUP_KERNEL lapack_banded_lu(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), bs = BATCH(B, b, number), lists = BATCH(LIST, list, int);
    stage_in(as, WHOLE);
    stage_in(bs, WHOLE);
    if (KIND != FACTOR) stage_in(lists, WHOLE);
    staging_barrier();

    const extent below = STATIC_OR(SUBDIAGONALS, task.subdiagonals), above = as.rows - 1 - below;
    const Matrix a = unpacked(matrix_of(member, as), above), b = matrix_of(member, bs);
    const Matrix pivots = matrix_of(member, lists);
    const bool are_finite = KIND != FACTOR || factor_band(member, a, below, above, pivots);
    EACH(j, 0, b.cols) {
        if (KIND == SOLVE_TRANSPOSED) substitute_in_band(transposed(a), above, true, b, j);
        apply_eliminations(a, below, pivots, KIND == SOLVE_TRANSPOSED, b, j);
        if (KIND != SOLVE_TRANSPOSED) substitute_in_band(a, above, false, b, j);
    }
    team_barrier();
    const int of_solve = conclude_solve(member, task, a, pivots, b);
    const int of_factors = team_status(member, are_finite ? NO_INDEX : overflow_status(a));
    WRITE_STATUS(of_solve != 0 ? of_solve : of_factors);

    staging_barrier();
    if (KIND == FACTOR) stage_out(as, WHOLE), stage_out(lists, WHOLE);
    stage_out(bs, WHOLE);
}
