// The Hermitian eigenvalue problem (syev, heev) in one kernel, by Householder tridiagonalisation and implicit QR with
// Wilkinson's shift. It reads A's lower triangle and writes the eigenvalues to the list. B is the working matrix, and
// holds the eigenvectors at the end if KIND is 1. When they are staged, A and B share their local memory.
#include "lapack/memory/eigen.h"
#include "lapack/task.h"

SUBGROUP_KERNEL lapack_eigen(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), vectors = BATCH(B, b, number), values = BATCH(LIST, list, real);
    const StagedBatch scratch = BATCH(SCRATCH, scratch, number);
    stage_in(as, LOWER_TRIANGLE);
    staging_barrier();

    const int info = diagonalize(member, matrix_of(member, as), matrix_of(member, values), matrix_of(member, vectors),
                                 KIND, matrix_of(member, scratch));
    WRITE_STATUS(info);

    staging_barrier();
    stage_out(values, WHOLE);
    if (KIND) stage_out(vectors, WHOLE);
}
