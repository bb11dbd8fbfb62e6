// Householder reconstruction (Ballard et al., and LAPACK's unhr_col): finds the reflectors whose product has the
// orthonormal columns Q, up to the signs S.
//
// With the unpivoted LU factorisation Q - S = V U, the columns of V are those reflectors, and tau is the diagonal of
// -U S. Each sign is chosen so that its pivot has a magnitude of at least one. This kernel factors only the top square
// of Q, which is the product A B. C holds the R that goes with Q. It becomes S R, with the top of V below its diagonal.
// The list gets tau, and the scratch gets U in its upper triangle.
#include "lapack/task.h"

SUBGROUP_KERNEL lapack_reconstruct(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), bs = BATCH(B, b, number), cs = BATCH(C, c, number);
    const StagedBatch taus = BATCH(LIST, list, number), us = BATCH(SCRATCH, scratch, number);
    stage_in(as, WHOLE);
    stage_in(bs, WHOLE);
    stage_in(cs, WHOLE);
    staging_barrier();

    const Matrix a = matrix_of(member, as), b = matrix_of(member, bs), packed = matrix_of(member, cs);
    const Matrix tau = matrix_of(member, taus), u = matrix_of(member, us);
    const extent n = u.rows;
    EACH_COL(j, 0, n) EACH_ROW(i, 0, n) {
        number sum = ZERO;
        for (extent k = 0; k < n; ++k) sum = multiply_add(get(a, i, k), get(b, k, j), sum);
        set(u, i, j, sum);
    }
    team_barrier();

    NO_UNROLL for (extent k = 0; k < n; ++k) {
        const real sign = real_part(get(u, k, k)) < 0 ? 1 : -1;
        const number pivot = add(get(u, k, k), from_real(-sign)), inverse = reciprocal(pivot);
        EACH_COL(j, k + 1, n) EACH_ROW(i, k + 1, n) {
            set(u, i, j, subtract_product(multiply(get(u, i, k), inverse), get(u, k, j), get(u, i, j)));
        }
        EACH(i, k + 1, n) set(packed, i, k, multiply(get(u, i, k), inverse));
        EACH(j, k, n) set(packed, k, j, times(sign, get(packed, k, j)));
        team_barrier();
        if (member->lane == 0) set(u, k, k, pivot), set(tau, k, 0, times(-sign, pivot));
    }

    staging_barrier();
    stage_out(cs, WHOLE);
    stage_out(taus, WHOLE);
    stage_out(us, WHOLE);
}
