// The minimum-norm least-squares solution by a truncated SVD (gelsd), after a QR factorisation. A holds the square
// triangle R or its transpose, and B holds the right-hand sides. The list gets the rank, which is the number of
// singular values above alpha times the largest. lapack/rank.h has the method.
//
// In global memory, one launch does everything except the triangular solve. Staged matrices take two launches, so that the SVD's
// scratch does not limit the occupancy of the first. Each launch solves for its own items, and substitutes the identity
// for the A of the others. The first marks the items that it leaves to the second with UNKNOWN_RANK.
#include "lapack/routines.h"
#include "lapack/rank.h"
#include "lapack/task.h"

// KIND is a bit mask of these stages.
#define BOUNDS 1
#define SVD 2
#define GIVEN_INVERSE 4  // the scratch starts with the inverse of A

#define UNKNOWN_RANK (-1)

SUBGROUP_KERNEL lapack_truncated_svd(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), bs = BATCH(B, b, number), ranks = BATCH(LIST, list, int);
    const StagedBatch scratches = BATCH(SCRATCH, scratch, number);
    if (KIND == SVD) {
        bool has_work = false;
        for (u32 item = 0; item < range.items; ++item) {
            has_work |= ((GLOBAL const int*)ranks.start)[item * ranks.item_stride] == UNKNOWN_RANK;
        }
        if (!has_work) return;
        // Those reads must come before any work-item's writes to the ranks.
        group_barrier_global();
        stage_in(ranks, WHOLE);
    }
    stage_in(as, TASK_IS_LOWER ? LOWER_TRIANGLE : UPPER_TRIANGLE);
    stage_in(bs, WHOLE);
    staging_barrier();

    const Matrix a = matrix_of(member, as), b = matrix_of(member, bs), scratch = matrix_of(member, scratches);
    const Matrix rank = matrix_of(member, ranks);
    const bool has_item = member->team < (int)range.items;
    const real rcond = real_part(alpha);
    const Matrix r = TASK_IS_LOWER ? transposed(a) : a;
    const bool needs_svd = KIND & GIVEN_INVERSE ? !proves_full_rank(exact_norms(member, r, scratch), rcond) && has_item
                           : KIND & BOUNDS      ? may_be_rank_deficient(member, r, rcond, has_item, scratch)
                                                : has_item && index_at(rank, 0) == UNKNOWN_RANK;
    int found = UNKNOWN_RANK;
    if (KIND & SVD) {
        if (any_in_barrier_scope(member, needs_svd)) {
            found = solve_by_svd(member, a, TASK_IS_LOWER, rcond, needs_svd, b, scratch);
        }
    }
    team_barrier();
    if (member->lane == 0) set_index(rank, 0, needs_svd ? found : (int)a.rows);

    if (IS_STAGED) {
        const bool is_own = needs_svd == (KIND == SVD);
        if (!is_own) set_triangle(member, a, TASK_IS_LOWER, ONE);
        if (KIND == BOUNDS) solve_triangle(member, a, TASK_IS_LOWER, false, ONE, b);
        else team_barrier();
        const int info = conclude_solve(member, task, a, sized(a, 0, 0), b);
        if (is_own) {
            WRITE_STATUS(info);
        }
    }
    staging_barrier();
    stage_out(bs, WHOLE);
    stage_out(ranks, WHOLE);
}
