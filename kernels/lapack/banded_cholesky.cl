// Right-looking Cholesky of a band matrix (pbtf2), and solves with its factor (pbtrs). A is in LAPACK's band storage,
// and B has any right-hand sides.
//
// Given: a KIND that is nonzero if A is the factor already.
#include "lapack/banded.h"

SUBGROUP_KERNEL lapack_banded_cholesky(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), bs = BATCH(B, b, number);
    stage_in(as, WHOLE);
    stage_in(bs, WHOLE);
    staging_barrier();

    // The transpose of a Hermitian matrix has the lower factor U^T.
    const extent width = as.rows - 1;
    const Matrix band = matrix_of(member, as), b = matrix_of(member, bs);
    const Matrix a = TASK_IS_LOWER ? unpacked(band, 0) : transposed(unpacked(band, width));
    if (!KIND) factor_cholesky_in_band(member, a, width);
    const Matrix l = conjugated_if(!TASK_IS_LOWER, a);
    EACH(j, 0, b.cols) {
        substitute_in_band(l, width, true, b, j);
        substitute_in_band(conjugated(transposed(l)), width, false, b, j);
    }
    team_barrier();
    const int info = conclude_solve(member, task, l, sized(l, 0, 0), b);
    WRITE_STATUS(info);

    staging_barrier();
    if (!KIND) stage_out(as, WHOLE);
    stage_out(bs, WHOLE);
}
