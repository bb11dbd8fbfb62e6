// The determinant of A, by LU with partial pivoting. The matrices are staged, and the factors are not stored. The list is
// scratch for the pivots. B and any C are the results of lapack/determinant.h.
#include "lapack/determinant.h"
#include "lapack/routines.h"
#include "lapack/task.h"

SUBGROUP_KERNEL lapack_lu_determinant(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), bs = BATCH(B, b, number), cs = BATCH(C, c, real);
    const StagedBatch list = BATCH(LIST, list, int);
    stage_in(as, WHOLE);
    staging_barrier();

    const Matrix a = matrix_of(member, as), pivots = matrix_of(member, list);
    factor_lu(member, a, pivots, 1, sized(a, 0, 0));
    if (member->lane == 0) store_determinant(a, pivots, false, matrix_of(member, bs), matrix_of(member, cs));

    staging_barrier();
    stage_out(bs, WHOLE);
    stage_out(cs, WHOLE);
}
