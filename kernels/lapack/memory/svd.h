// The thin singular value decomposition (gesvd) by the Golub-Kahan-Reinsch algorithm: Householder bidiagonalisation
// (gebd2), then implicit QR on the bidiagonal (bdsqr).
#pragma once
#include "lapack/memory/spectrum.h"

// Reduces the first `steps` columns and rows towards A = Q B conj(P)^H. Q's reflectors are stored below the diagonal,
// and P's to the right of the superdiagonal.
INLINE void bidiagonalize(const Member* member, Matrix a, extent steps, Matrix d, Matrix e, Matrix left_tau,
                          Matrix right_tau) {
    UNROLL_IF_TINY for (extent k = 0; k < steps; ++k) {
        const Reflector left = reduce_column(member, trailing(a, k, k));
        if (member->lane == 0) REAL_AT(d, k) = left.beta, set(left_tau, k, 0, left.tau);
        if (k + 1 == a.cols) break;
        const Reflector right = reduce_column(member, transposed(trailing(a, k, k + 1)));
        if (member->lane == 0) REAL_AT(e, k) = right.beta, set(right_tau, k, 0, right.tau);
    }
    team_barrier();
}

// Negates each negative singular value, along with its right singular vector.
INLINE void make_positive(const Member* member, Matrix values, Matrix v) {
    EACH(j, 0, values.rows) {
        if (REAL_AT(values, j) < 0) for (extent i = 0; i < v.rows; ++i) set(v, i, j, negated(get(v, i, j)));
        REAL_AT(values, j) = fabs(REAL_AT(values, j));
    }
    team_barrier();
}

// bdsqr: overwrites `d` with the singular values of the bidiagonal matrix times `unscale`, and multiplies `lefts.z` and
// `rights.z` by its singular vectors. `indices` is scratch. It returns the status.
INLINE int iterate_bidiagonal(const Member* member, Matrix d, Matrix e, real unscale, Rotations lefts, Rotations rights,
                              Matrix indices) {
    Iteration state = first_iteration(d.rows);
    for (bool is_running = true; is_running;) {
        const bool has_sweep = member->lane == 0 && find_sweep(&state, d, e);
        if (has_sweep) sweep_bidiagonal(state, d, e, lefts, rights);
        int first, last;
        is_running = broadcast_sweep(member, has_sweep, state, indices, &first, &last);
        apply_rotations(member, lefts, first, last);
        apply_rotations(member, rights, first, last);
        team_barrier();
    }

    make_positive(member, d, rights.z);
    const int info = sort_spectrum(member, state, unscale, -1, d, indices, lefts.z, rights.z);
    fill_nan_if(member, info, lefts.z);
    fill_nan_if(member, info, rights.z);
    return info;
}

// Finds the singular values of a square or tall `a` in descending order, and the singular vectors in `u` and `v`. `u`
// may be `a` itself. For values alone, `v` is empty and `u` is only scratch. `scratch` needs eight columns of at least
// two rows. It returns the number of values that did not converge.
INLINE int compute_svd(const Member* member, Matrix a, Matrix values, Matrix u, Matrix v, Matrix scratch) {
    const Matrix e = trailing(scratch, 0, 0), left_tau = trailing(scratch, 0, 1), right_tau = trailing(scratch, 0, 2);
    Matrix indices = trailing(scratch, 0, 7);
    indices.rows = values.rows;

    const real unscale = scale_to_unit(member, a, false, u);
    bidiagonalize(member, u, u.cols, values, e, left_tau, right_tau);
    if (v.cols == 0) u.rows = u.cols = 0;
    form_q(member, conjugated(transposed(u)), conjugated(right_tau), 1, v);
    form_q(member, u, left_tau, 0, u);

    const Rotations lefts = {u, trailing(scratch, 0, 3), trailing(scratch, 0, 4)};
    const Rotations rights = {v, trailing(scratch, 0, 5), trailing(scratch, 0, 6)};
    return iterate_bidiagonal(member, values, e, unscale, lefts, rights, indices);
}
