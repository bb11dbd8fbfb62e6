// Right-looking LU with partial pivoting (getrf), followed by the solve if there is a B (gesv). The pivots go to the
// list. With both a B and a C, only the solution is kept: the factors go to the scratch, and the list is scratch too.
#include "lapack/out_of_place.h"
#include "lapack/routines.h"

SUBGROUP_KERNEL lapack_lu(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), bs = BATCH(B, b, number), list = BATCH(LIST, list, int);
    const StagedBatch cs = BATCH(C, c, number), scratch = BATCH(SCRATCH, scratch, number);
    stage_in(as, WHOLE);
    stage_in(bs, WHOLE);
    staging_barrier();

    const Matrix a = MAY_HAVE(B) ? working_matrix(member, as, scratch, WHOLE) : working_matrix(member, as, cs, WHOLE);
    const Matrix b = MAY_HAVE(B) ? working_matrix(member, bs, cs, WHOLE) : sized(a, 0, 0);
    const Matrix pivots = matrix_of(member, list);
    factor_lu(member, a, pivots, (int)task.pivot_base, b);
    if (MAY_HAVE(B)) solve_triangle(member, a, false, false, ONE, b);
    const int info = solution_status(member, a, INVERTIBLE, b);
    fill_nan_if_unusable(member, info, a.rows, b);
    WRITE_STATUS(info);

    staging_barrier();
    if (IS_OUT_OF_PLACE) stage_out(cs, WHOLE);
    else stage_out(as, WHOLE), stage_out(bs, WHOLE);
    if (!(IS_OUT_OF_PLACE && MAY_HAVE(B))) stage_out(list, WHOLE);
}
