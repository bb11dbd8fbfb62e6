// Inverts A by Gauss-Jordan elimination with partial pivoting, which does the work of getrf and getri in one pass. The
// scratch is one column, for the permutation.
#include "lapack/out_of_place.h"
#include "lapack/routines.h"

SUBGROUP_KERNEL lapack_inverse(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), cs = BATCH(C, c, number), scratch = BATCH(SCRATCH, scratch, number);
    stage_in(as, WHOLE);
    staging_barrier();

    const Matrix a = working_matrix(member, as, cs, WHOLE);
    const int info = invert(member, a, matrix_of(member, scratch));
    fill_nan_if_unusable(member, info, a.rows, a);
    WRITE_STATUS(info);

    staging_barrier();
    if (IS_OUT_OF_PLACE) stage_out(cs, WHOLE);
    else stage_out(as, WHOLE);
}
