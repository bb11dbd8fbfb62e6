// The thin QR factorisation of a square or tall A, by Householder reflections (geqr2) from which Q is then formed (ung2r).
// It is also one node of TSQR. B gets Q, and C gets R with zeros below its diagonal. The list is scratch for tau.
//
// The matrices are staged, and the team works in registers. B shares the local memory of A, and may be A itself.
#include "lapack/routines.h"
#include "lapack/task.h"

SUBGROUP_KERNEL lapack_orthogonalize(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), bs = BATCH(B, b, number), cs = BATCH(C, c, number);
    const StagedBatch taus = BATCH(LIST, list, number);
    stage_in(as, WHOLE);
    staging_barrier();

    const Matrix a = matrix_of(member, as), triangle = matrix_of(member, cs), tau = matrix_of(member, taus);
    const int info = scale_r_back(member, a, factor_qr(member, a, tau));
    WRITE_STATUS(info);
    team_barrier();
    EACH_COL(j, 0, a.cols) EACH_ROW(i, 0, a.cols) set(triangle, i, j, i <= j ? get(a, i, j) : ZERO);

    Rhs q;
    q.rows = A_ROWS, q.cols = A_COLS;
    TILE_COL(c) TILE_ROW(r) q.at[r][c] = ROW_OF(r) == COL_OF(c) ? ONE : ZERO;
    apply_reflectors(member, a, tau, false, &q);
    team_barrier();
    store_rhs(member, &q, a);

    staging_barrier();
    stage_out(bs, WHOLE);
    stage_out(cs, WHOLE);
}
