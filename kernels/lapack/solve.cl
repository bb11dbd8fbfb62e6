// Forward and back substitution with the factors in A (trsm, potrs, getrs). The solution goes to B, or to C if there
// is one. It is NaN if the factors' diagonal violates the task's rule.
//
// B_IS_IDENTITY is defined if a staged B is not read but starts as the identity (getri).
#include "lapack/out_of_place.h"
#include "lapack/routines.h"
#define IS_DIAGONAL_BLOCK (IS_BOUNDED && !IN_REGISTERS)
#if IS_DIAGONAL_BLOCK
#include "lapack/memory/row_blocks.h"
#endif

#define TRIANGULAR 0     // trsm, which also multiplies by alpha
#define CHOLESKY 1       // potrs
#define LU 2             // getrs, with the pivots in the list
#define TRANSPOSED_LU 3  // getrs with the transpose

SUBGROUP_KERNEL lapack_solve(TASK_PARAMETERS) {
    BEGIN_TASK();
    if (IS_BOUNDED && task.slices > 1) {
        // Each slice is a panel with as many columns as the size class has.
        task.b.items.offset += range.outer * B_COLS * task.b.col_stride;
        task.b.cols -= range.outer * B_COLS;
    }
    const StagedBatch as = BATCH(A, a, number), bs = BATCH(B, b, number), list = BATCH(LIST, list, int);
    const StagedBatch cs = BATCH(C, c, number);
    stage_in(as, KIND >= LU ? WHOLE : TASK_IS_LOWER ? LOWER_TRIANGLE : UPPER_TRIANGLE);
#ifdef B_IS_IDENTITY
    fill(member, matrix_of(member, bs), ONE, ZERO);
#else
    stage_in(bs, WHOLE);
#endif
    stage_in(list, WHOLE);
    staging_barrier();

    const Matrix a = matrix_of(member, as), b = working_matrix(member, bs, cs, WHOLE), pivots = matrix_of(member, list);
    if (KIND == TRIANGULAR) {
#if IS_DIAGONAL_BLOCK
        solve_by_row_blocks(member, a, TASK_IS_LOWER, TASK_IS_UNIT, alpha, b);
#else
        solve_triangle(member, a, TASK_IS_LOWER, TASK_IS_UNIT, alpha, b);
#endif
        if (is_zero(alpha)) fill(member, b, ZERO, ZERO);
    } else if (KIND == CHOLESKY) {
        solve_cholesky(member, a, b);
    } else {
        solve_lu(member, a, pivots, KIND == TRANSPOSED_LU, b);
    }
    const int info = IS_EXACT && RULE == ANYTHING ? 0 : conclude_solve(member, task, a, pivots, b);
    WRITE_STATUS(info);

    staging_barrier();
    if (IS_OUT_OF_PLACE) stage_out(cs, WHOLE);
    else stage_out(bs, WHOLE);
}
