// Finishes the QR iteration of the rare matrix whose log filled up in chase.cl. The list holds the main diagonal and is
// overwritten with the values, and the scratch holds the band. A has the left vectors and C, if present, the right
// ones, with all logged rotations applied. B is scratch. One work-item does all the work for a matrix.
#include "lapack/band.h"
#include "lapack/memory/eigen.h"
#include "lapack/memory/svd.h"
#include "lapack/task.h"

SUBGROUP_KERNEL lapack_resume(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch us = BATCH(A, a, number), scratch = BATCH(B, b, int), vs = BATCH(C, c, number);
    const StagedBatch diagonals = BATCH(LIST, list, real), bands = BATCH(SCRATCH, scratch, real);
    const Matrix d = matrix_of(member, diagonals), e = matrix_of(member, bands), indices = matrix_of(member, scratch);
    if (member->team >= (int)range.items || UNSCALE_OF(e) == 0) return;

    // A team of one records no rotations, so it needs no room for them.
    const Rotations lefts = {matrix_of(member, us), e, e}, rights = {matrix_of(member, vs), e, e};
    const int info = KIND == TRIDIAGONAL ? iterate_tridiagonal(member, d, e, UNSCALE_OF(e), lefts, indices)
                                         : iterate_bidiagonal(member, d, e, UNSCALE_OF(e), lefts, rights, indices);
    WRITE_STATUS(info);
}
