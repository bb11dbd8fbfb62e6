// Reduces a Hermitian A to tridiagonal form (hetrd and ungtr), or a square or tall A to bidiagonal form (gebrd and
// ungbr), in a team's registers. The main diagonal goes to the list, and the band to the scratch. B, if present, gets
// the left transformation, and C the right one. When they are staged, A, B and C share their local memory.
#include "lapack/band.h"
#include "lapack/registers/condense.h"
#include "lapack/task.h"

INLINE void swap_with_tile(const Member* member, Tile* tile, Matrix m) {
    const Matrix own = trailing(m, member->row, member->col);
    TILE_COL(c) TILE_ROW(r) {
        if (!is_held(member, r, c, m, false)) continue;
        const number moved = get(own, r * TEAM_ROWS, c * TEAM_COLS);
        set(own, r * TEAM_ROWS, c * TEAM_COLS, tile->at[r][c]);
        tile->at[r][c] = moved;
    }
}

SUBGROUP_KERNEL lapack_condense(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), us = BATCH(B, b, number), vs = BATCH(C, c, number);
    const StagedBatch diagonals = BATCH(LIST, list, real), bands = BATCH(SCRATCH, scratch, real);
    stage_in(as, KIND == TRIDIAGONAL ? LOWER_TRIANGLE : WHOLE);
    staging_barrier();

    const Matrix a = matrix_of(member, as), u = matrix_of(member, us), v = matrix_of(member, vs);
    const Matrix d = matrix_of(member, diagonals), e = matrix_of(member, bands);
    Tile tile;
    const real unscale = load_scaled(member, &tile, a, KIND == TRIDIAGONAL);
    if (member->lane == 0) UNSCALE_OF(e) = unscale;
    if (KIND == TRIDIAGONAL) tridiagonalize(member, &tile, d, e, u);
    else bidiagonalize(member, &tile, a.rows, d, e, u);

    if (MAY_HAVE(C)) {
        form_q(member, &tile, right_reflectors(u), v.cols, 1);
        if (IS_STAGED) {
            // V leaves through the local memory of the reflectors, which wait in the tile meanwhile.
            swap_with_tile(member, &tile, v);
            staging_barrier();
            stage_out(vs, WHOLE);
            staging_barrier();
        }
        store_tile(member, &tile, v, false);
    }
    if (MAY_HAVE(B)) {
        form_q(member, &tile, u, u.cols, KIND == TRIDIAGONAL);
        store_tile(member, &tile, u, false);
    }

    staging_barrier();
    stage_out(us, WHOLE);
    stage_out(diagonals, WHOLE);
    stage_out(bands, WHOLE);
}
