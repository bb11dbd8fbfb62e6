// Cholesky factorisation A = L L^H of the lower triangle (potrf), followed by the solve if there is a B (posv). In
// place, A's conjugate flag applies only to the solve.
#include "lapack/out_of_place.h"
#include "lapack/routines.h"

SUBGROUP_KERNEL lapack_cholesky(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), bs = BATCH(B, b, number), cs = BATCH(C, c, number);
    stage_in(as, LOWER_TRIANGLE);
    stage_in(bs, WHOLE);
    staging_barrier();

    const Matrix l = working_matrix(member, as, cs, LOWER_TRIANGLE), b = matrix_of(member, bs);
    Matrix stored = l;
    stored.is_conjugated = false;
    factor_cholesky(member, stored);
    if (MAY_HAVE(B)) solve_cholesky(member, l, b);
    const int info = solution_status(member, l, POSITIVE, b);
    fill_nan_if_unusable(member, info, l.rows, b);
    WRITE_STATUS(info);

    staging_barrier();
    if (IS_OUT_OF_PLACE) stage_out(cs, LOWER_AND_ZEROS);
    else stage_out(as, LOWER_TRIANGLE);
    stage_out(bs, WHOLE);
}
