// Inverts a triangular matrix in place (trtri), by substitution on the columns of the identity in the scratch B.
//
// Given: a KIND that is nonzero if a blocked solve has already left the inverse in B.
#include "lapack/routines.h"
#include "lapack/task.h"

SUBGROUP_KERNEL lapack_triangular_inverse(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), bs = BATCH(B, b, number);
    const int triangle = TASK_IS_LOWER ? LOWER_TRIANGLE : UPPER_TRIANGLE;
    stage_in(as, triangle);
    staging_barrier();

    const Matrix a = matrix_of(member, as), inverse = matrix_of(member, bs);
    if (!KIND) {
        fill(member, inverse, ONE, ZERO);
        team_barrier();
        solve_triangle(member, a, TASK_IS_LOWER, TASK_IS_UNIT, ONE, inverse);
    }
    const int info = conclude_solve(member, task, a, sized(a, 0, 0), inverse);
    WRITE_STATUS(info);

    // The status depends on A's diagonal, so every member must have read it before any overwrites it.
    team_barrier();
    EACH_COL(j, 0, a.cols) EACH_ROW(i, 0, a.rows) {
        if (!IS_OUTSIDE(triangle, i, j) && !(TASK_IS_UNIT && i == j)) set(a, i, j, get(inverse, i, j));
    }
    staging_barrier();
    stage_out(as, triangle);
}
