// Householder tridiagonalisation of a Hermitian A (hetrd), or bidiagonalisation of a square or tall A (gebrd). The main
// diagonal goes to the list, the reflectors to B, and everything else to the band in C. When they are staged, A and B
// share their local memory.
//
// Given, besides the constants of task.h: TRAILING_COLS, the width of the trailing submatrix that an unstaged kernel
// moves to local memory for its last steps, or zero; TRAILING_AT and TRAILING_PITCH, which lay out that shared tile.
#include "lapack/band.h"
#include "lapack/memory/eigen.h"
#include "lapack/memory/svd.h"
#include "lapack/task.h"
#include "team/elements.h"

// A column of reals in global memory, starting at element `first`.
INLINE Matrix reals_from(Matrix column, extent first) {
    if (first > 0) column.in_global = (GLOBAL char*)GLOBAL_ELEMENT(real, column, first, 0);
    return column;
}

// Runs `steps` steps of the reduction on `a`, the trailing submatrix after the `first` steps.
INLINE void reduce(const Member* member, Matrix a, extent first, extent steps, Matrix diagonal, Matrix band) {
    const Matrix d = reals_from(diagonal, first), e = reals_from(trailing(band, 0, OFF_DIAGONAL), first);
    if (KIND == TRIDIAGONAL) tridiagonalize(member, a, steps, d, e, trailing(band, first, LEFT_TAU));
    else bidiagonalize(member, a, steps, d, e, trailing(band, first, LEFT_TAU), trailing(band, first, RIGHT_TAU));
}

SUBGROUP_KERNEL lapack_band(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), bs = BATCH(B, b, number), bands = BATCH(C, c, number);
    const StagedBatch diagonals = BATCH(LIST, list, real);
    stage_in(as, KIND == TRIDIAGONAL ? LOWER_TRIANGLE : WHOLE);
    staging_barrier();

    const Matrix b = matrix_of(member, bs), band = matrix_of(member, bands), diagonal = matrix_of(member, diagonals);
    const real unscale = scale_to_unit(member, matrix_of(member, as), KIND == TRIDIAGONAL, b);
    const extent leading_cols = b.cols - TRAILING_COLS;
    reduce(member, b, 0, leading_cols, diagonal, band);
#if TRAILING_COLS > 0
    const Matrix in_global = trailing(b, leading_cols, leading_cols);
    const Matrix in_local =
        local_matrix(LOCAL_AT(char, storage, TRAILING_AT), in_global.rows, in_global.cols, TRAILING_PITCH);
    copy_elements(team_thread_map(member), in_global, in_local);
    team_barrier();
    reduce(member, in_local, leading_cols, TRAILING_COLS, diagonal, band);
    copy_elements(team_thread_map(member), in_local, in_global);
#endif
    if (member->lane == 0) UNSCALE_OF(band) = unscale;

    staging_barrier();
    stage_out(diagonals, WHOLE);
    stage_out(bs, WHOLE);
    stage_out(bands, WHOLE);
}
