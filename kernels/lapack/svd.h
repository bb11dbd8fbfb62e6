// The thin singular value decomposition (gesvd) by the Golub-Kahan-Reinsch algorithm: Householder bidiagonalisation
// (gebd2), then implicit QR on the bidiagonal (bdsqr).
#pragma once
#include "lapack/qr_iteration.h"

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

// Demmel and Kahan's zero-shift QR sweep, which moves a zero on the diagonal to the end of the block.
INLINE void sweep_zero_shift(Iteration state, Matrix d, Matrix e, Rotations lefts, Rotations rights) {
    Givens left = {1, 0, 0}, right = left;
    for (int k = state.first; k < state.last; ++k) {
        right = givens_of(REAL_AT(d, k) * right.cosine, REAL_AT(e, k));
        if (k > state.first) REAL_AT(e, k - 1) = left.sine * right.length;
        left = givens_of(left.cosine * right.length, REAL_AT(d, k + 1) * right.sine);
        REAL_AT(d, k) = left.length;
        record_rotation(lefts, k, left);
        record_rotation(rights, k, right);
    }
    const real end = REAL_AT(d, state.last) * right.cosine;
    REAL_AT(d, state.last) = end * left.cosine;
    REAL_AT(e, state.last - 1) = end * left.sine;
}

// Golub and Kahan's SVD step with Wilkinson's shift. Only the shift and the first rotation square any elements, and
// those elements are scaled first.
INLINE void sweep_shifted(Iteration state, Matrix d, Matrix e, Rotations lefts, Rotations rights) {
    const real scale = unit_scale(state.norm), end = scale * REAL_AT(d, state.last);
    const real before = scale * REAL_AT(d, state.last - 1), between = scale * REAL_AT(e, state.last - 1);
    const real shift = wilkinson_shift(before * before + between * between, between * end, end * end);
    real diagonal = REAL_AT(d, state.first), off_diagonal = REAL_AT(e, state.first);
    real x = (scale * diagonal) * (scale * diagonal) - shift;
    real bulge = (scale * diagonal) * (scale * off_diagonal);
    for (int k = state.first; k < state.last; ++k) {
        const real next = REAL_AT(d, k + 1), next_off_diagonal = k + 1 < state.last ? REAL_AT(e, k + 1) : 0;
        const Givens right = givens_of(x, bulge);
        const real upper = right.cosine * off_diagonal - right.sine * diagonal, lower = right.cosine * next;
        const Givens left = givens_of(right.cosine * diagonal + right.sine * off_diagonal, right.sine * next);
        if (k > state.first) REAL_AT(e, k - 1) = right.length;
        REAL_AT(d, k) = left.length;
        record_rotation(lefts, k, left);
        record_rotation(rights, k, right);
        x = left.cosine * upper + left.sine * lower;
        diagonal = left.cosine * lower - left.sine * upper;
        bulge = left.sine * next_off_diagonal;
        off_diagonal = left.cosine * next_off_diagonal;
    }
    REAL_AT(d, state.last) = diagonal;
    REAL_AT(e, state.last - 1) = x;
}

INLINE void sweep_bidiagonal(Iteration state, Matrix d, Matrix e, Rotations lefts, Rotations rights) {
    bool has_zero = false;
    for (int k = state.first; k <= state.last; ++k) has_zero |= is_negligible(state, REAL_AT(d, k));
    if (!has_zero) {
        sweep_shifted(state, d, e, lefts, rights);
        return;
    }
    for (int k = state.first; k <= state.last; ++k) if (is_negligible(state, REAL_AT(d, k))) REAL_AT(d, k) = 0;
    sweep_zero_shift(state, d, e, lefts, rights);
}

// Negates each negative singular value, along with its right singular vector.
INLINE void make_positive(const Member* member, Matrix values, Matrix v) {
    EACH(j, 0, values.rows) {
        if (REAL_AT(values, j) < 0) for (extent i = 0; i < v.rows; ++i) set(v, i, j, negated(get(v, i, j)));
        REAL_AT(values, j) = fabs(REAL_AT(values, j));
    }
    team_barrier();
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
    Iteration state = first_iteration(values.rows);
    for (bool is_running = true; is_running;) {
        const bool has_sweep = member->lane == 0 && find_sweep(&state, values, e);
        if (has_sweep) sweep_bidiagonal(state, values, e, lefts, rights);
        int first, last;
        is_running = broadcast_sweep(member, has_sweep, state, indices, &first, &last);
        apply_rotations(member, lefts, first, last);
        apply_rotations(member, rights, first, last);
        team_barrier();
    }

    make_positive(member, values, v);
    const int info = sort_spectrum(member, state, unscale, -1, values, indices, u, v);
    fill_nan_if(member, info, u);
    fill_nan_if(member, info, v);
    return info;
}
