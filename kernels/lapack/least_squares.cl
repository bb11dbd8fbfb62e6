// gelsd in one kernel, for a square or tall A. It does not modify A and the right-hand sides B. C gets the solution, and
// the list gets the rank, which is the number of singular values above alpha times the largest.
//
// B is staged beside A, and the two are factored as one matrix in the team's registers. That gives R and Q^H B at once,
// and any scaling applies to both and so leaves the solution unchanged. lapack/rank.h does the rest, with its scratch.
// It comes first, because routines.h includes some of the same files only for matrices in memory.
#include "lapack/rank.h"
#include "lapack/routines.h"
#include "lapack/task.h"

SUBGROUP_KERNEL lapack_least_squares(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), ranks = BATCH(LIST, list, int);
    const StagedBatch scratches = BATCH(SCRATCH, scratch, number);
    StagedBatch bs = BATCH(B, b, number), xs = BATCH(C, c, number);
    bs.in_local = xs.in_local = as.in_local + as.cols * as.pitch * sizeof(number);
    stage_in(as, WHOLE);
    stage_in(bs, WHOLE);
    staging_barrier();

    const Matrix a = matrix_of(member, as), x = matrix_of(member, xs), scratch = matrix_of(member, scratches);
    const extent n = a.cols;
    factor_qr(member, sized(a, a.rows, n + x.cols), sized(scratch, n, 1));

    const Matrix r = sized(a, n, n);
    const real rcond = real_part(alpha);
    const bool needs_svd = may_be_rank_deficient(member, r, rcond, member->team < (int)range.items, scratch);
    int rank = n;
    if (any_in_barrier_scope(member, needs_svd)) {
        const int found = solve_by_svd(member, r, false, rcond, needs_svd, x, scratch);
        rank = needs_svd ? found : n;
    }
    team_barrier();
    if (member->lane == 0) set_index(matrix_of(member, ranks), 0, rank);
    solve_triangle(member, r, false, false, ONE, x);
    const int info = conclude_solve(member, task, r, sized(r, 0, 0), x);
    WRITE_STATUS(info);

    staging_barrier();
    stage_out(xs, WHOLE);
    stage_out(ranks, WHOLE);
}
