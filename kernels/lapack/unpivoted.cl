// Right-looking LU factorisation of a square A without pivoting (MAGMA's getrf_nopiv). A zero pivot leaves its column
// as it is, so that the elimination goes on to the end.
#include "lapack/memory/columns.h"
#include "lapack/task.h"

SUBGROUP_KERNEL lapack_unpivoted(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number);
    stage_in(as, WHOLE);
    staging_barrier();

    const Matrix a = matrix_of(member, as);
    STEPS(k, a.rows) {
        const Divisor pivot = divisor_of(get(a, k, k));
        if (!is_zero(pivot.scaled)) EACH(i, k + 1, a.rows) set(a, i, k, divide(get(a, i, k), pivot));
        team_barrier();
        EACH_COL(j, k + 1, a.cols) {
            eliminate_in_column(member, trailing(a, 0, j), trailing(a, 0, k), get(a, k, j), k + 1, a.rows, (int)k);
        }
        team_barrier();
    }
    const int info = first_failure(member, a, sized(a, 0, 0), INVERTIBLE);
    WRITE_STATUS(info);

    staging_barrier();
    stage_out(as, WHOLE);
}
