// Householder QR with column pivoting (geqp3, unblocked as in laqp2). The list gets tau, and B gets the original number
// of each column, counted from one.
//
// Each row of the scratch has the norm of the rest of one column, and what that norm was when it was last computed
// from the elements. It is downdated in each step, and computed again once that has cancelled half of its digits.
#include "lapack/memory/factor.h"
#include "lapack/task.h"

// Sets both norms of column j to that of its rows from `top` on.
INLINE void compute_norm(Matrix a, extent top, extent j, Matrix norms) {
    real largest = 0, squares = 0;
    for (extent i = top; i < a.rows; ++i) largest = fmax(largest, largest_part(get(a, i, j)));
    const real scale = unit_scale(largest);
    for (extent i = top; i < a.rows; ++i) squares += squared(times(scale, get(a, i, j)));
    STEPS(copy, 2) set(norms, j, copy, from_real(sqrt(squares) * unit_scale(scale)));
}

INLINE void downdate_norm(Matrix a, extent k, extent j, Matrix norms) {
    const real norm = real_part(get(norms, j, 0));
    if (!(norm > 0)) return;
    const real kept = 1 - squared(divide(get(a, k, j), divisor_of(from_real(norm))));
    const real ratio = norm / real_part(get(norms, j, 1));
    if (kept * ratio * ratio > sqrt(ROUNDOFF)) set(norms, j, 0, from_real(norm * sqrt(kept)));
    else compute_norm(a, k + 1, j, norms);
}

SUBGROUP_KERNEL lapack_pivoted_qr(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), orders = BATCH(B, b, int), taus = BATCH(LIST, list, number);
    const StagedBatch scratch = BATCH(SCRATCH, scratch, number);
    stage_in(as, WHOLE);
    staging_barrier();

    const Matrix a = matrix_of(member, as), order = matrix_of(member, orders), tau = matrix_of(member, taus);
    const Matrix norms = matrix_of(member, scratch);
    const bool is_scaled = scale_down(member, a);
    team_barrier();
    EACH(j, 0, a.cols) compute_norm(a, 0, j, norms), set_index(order, j, (int)j + 1);
    team_barrier();
    NO_UNROLL for (extent k = 0; k < tau.rows; ++k) {
        const int other = pivot_row(member, norms, 0, k, a.cols);
        team_barrier();
        EACH(i, 0, a.rows) swap_in_column(transposed(a), i, k, other);
        if (member->lane == 0) {
            const int own = index_at(order, k);
            set_index(order, k, index_at(order, other)), set_index(order, other, own);
            STEPS(copy, 2) swap_in_column(norms, copy, k, other);
        }
        team_barrier();
        const Reflector h = reduce_column(member, trailing(a, k, k));
        if (member->lane == 0) set(a, k, k, from_real(h.beta)), set(tau, k, 0, h.tau);
        EACH(j, k + 1, a.cols) downdate_norm(a, k, j, norms);
        team_barrier();
    }
    const int info = scale_r_back(member, a, is_scaled);
    WRITE_STATUS(info);

    staging_barrier();
    stage_out(as, WHOLE);
    stage_out(orders, WHOLE);
    stage_out(taus, WHOLE);
}
