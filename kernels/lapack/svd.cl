// The thin SVD (gesvd) of a square or tall A in one kernel, by Householder bidiagonalisation and implicit QR. The
// singular values go to the list. B is the working matrix. If there is a C, then B gets U and C gets V. When they are
// staged, A and B share their local memory.
#include "lapack/memory/svd.h"
#include "lapack/task.h"

SUBGROUP_KERNEL lapack_svd(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), us = BATCH(B, b, number), vs = BATCH(C, c, number);
    const StagedBatch values = BATCH(LIST, list, real), scratch = BATCH(SCRATCH, scratch, number);
    stage_in(as, WHOLE);
    staging_barrier();

    const int info = compute_svd(member, matrix_of(member, as), matrix_of(member, values), matrix_of(member, us),
                               matrix_of(member, vs), matrix_of(member, scratch));
    WRITE_STATUS(info);

    staging_barrier();
    stage_out(values, WHOLE);
    if (vs.cols > 0) stage_out(us, WHOLE);
    stage_out(vs, WHOLE);
}
