// One node of TSQR: the Householder QR factorisation of a tall A (geqr2), after which the leading columns of Q are formed
// in A's place (ung2r). C gets R, with zeros below its diagonal. The list is scratch for tau. The matrices are staged,
// and the team works in registers.
#include "lapack/routines.h"
#include "lapack/task.h"

SUBGROUP_KERNEL lapack_orthogonalize(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), cs = BATCH(C, c, number), taus = BATCH(LIST, list, number);
    stage_in(as, WHOLE);
    staging_barrier();

    const Matrix a = matrix_of(member, as), triangle = matrix_of(member, cs), tau = matrix_of(member, taus);
    scale_r_back(member, a, factor_qr(member, a, tau));
    team_barrier();
    EACH_COL(j, 0, a.cols) EACH_ROW(i, 0, a.cols) set(triangle, i, j, i <= j ? get(a, i, j) : ZERO);

    Rhs q;
    q.rows = a.rows, q.cols = a.cols;
    TILE_COL(c) TILE_ROW(r) q.at[r][c] = ROW_OF(r) == COL_OF(c) ? ONE : ZERO;
    apply_reflectors(member, a, tau, false, &q);
    team_barrier();
    store_rhs(member, &q, a);

    staging_barrier();
    stage_out(as, WHOLE);
    stage_out(cs, WHOLE);
}
