// Writes the principal square root of A to B.
#include "lapack/schur/square_root.h"
#include "lapack/task.h"

SUBGROUP_KERNEL lapack_square_root(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), roots = BATCH(B, b, number), scratch = BATCH(SCRATCH, scratch, number);
    stage_in(as, WHOLE);
    staging_barrier();

    const Matrix a = matrix_of(member, as);
    const int info = square_root_driver(member, a, matrix_of(member, roots), matrix_of(member, scratch));
    WRITE_STATUS(info);

    staging_barrier();
    stage_out(roots, WHOLE);
}
