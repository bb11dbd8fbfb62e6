// The thin singular value decomposition: reflections make a matrix bidiagonal, and QR sweeps diagonal.
#pragma once
#include "lapack/rotate.h"

// A = Q B conj(P)^H, with Q's reflectors below the diagonal and P's to the right of the one beside it.
// It makes those of the first `steps` columns and rows.
INLINE void bidiagonalize(const Seat* seat, Matrix a, extent steps, Matrix d, Matrix e, Matrix left_tau,
                          Matrix right_tau) {
    UNROLL_IF_TINY for (extent k = 0; k < steps; ++k) {
        const Reflector left = reduce_column(seat, corner(a, k, k));
        if (seat->lane == 0) REAL_AT(d, k) = left.beta, set(left_tau, k, 0, left.tau);
        if (k + 1 == a.cols) break;
        const Reflector right = reduce_column(seat, transposed(corner(a, k, k + 1)));
        if (seat->lane == 0) REAL_AT(e, k) = right.beta, set(right_tau, k, 0, right.tau);
    }
    team_barrier();
}

// Demmel and Kahan's sweep without a shift, which moves a zero on the diagonal to the end.
INLINE void sweep_unshifted(Progress at, Matrix d, Matrix e, Rotations lefts, Rotations rights) {
    Rotation left = {1, 0, 0}, right = left;
    for (int k = at.first; k < at.last; ++k) {
        right = rotation_of(REAL_AT(d, k) * right.cosine, REAL_AT(e, k));
        if (k > at.first) REAL_AT(e, k - 1) = left.sine * right.length;
        left = rotation_of(left.cosine * right.length, REAL_AT(d, k + 1) * right.sine);
        REAL_AT(d, k) = left.length;
        note(lefts, k, left);
        note(rights, k, right);
    }
    const real end = REAL_AT(d, at.last) * right.cosine;
    REAL_AT(d, at.last) = end * left.cosine;
    REAL_AT(e, at.last - 1) = end * left.sine;
}

// Golub and Kahan's sweep. Only the shift and the first rotation see squares, and those are scaled.
INLINE void sweep_shifted(Progress at, Matrix d, Matrix e, Rotations lefts, Rotations rights) {
    const real scale = unit_scale(at.size), end = scale * REAL_AT(d, at.last);
    const real before = scale * REAL_AT(d, at.last - 1), between = scale * REAL_AT(e, at.last - 1);
    const real shift = wilkinson_shift(before * before + between * between, between * end, end * end);
    real diagonal = REAL_AT(d, at.first), beside = REAL_AT(e, at.first);
    real x = (scale * diagonal) * (scale * diagonal) - shift, bulge = (scale * diagonal) * (scale * beside);
    for (int k = at.first; k < at.last; ++k) {
        const real next = REAL_AT(d, k + 1), next_beside = k + 1 < at.last ? REAL_AT(e, k + 1) : 0;
        const Rotation right = rotation_of(x, bulge);
        const real upper = right.cosine * beside - right.sine * diagonal, lower = right.cosine * next;
        const Rotation left = rotation_of(right.cosine * diagonal + right.sine * beside, right.sine * next);
        if (k > at.first) REAL_AT(e, k - 1) = right.length;
        REAL_AT(d, k) = left.length;
        note(lefts, k, left);
        note(rights, k, right);
        x = left.cosine * upper + left.sine * lower;
        diagonal = left.cosine * lower - left.sine * upper;
        bulge = left.sine * next_beside;
        beside = left.cosine * next_beside;
    }
    REAL_AT(d, at.last) = diagonal;
    REAL_AT(e, at.last - 1) = x;
}

INLINE void sweep_bidiagonal(Progress at, Matrix d, Matrix e, Rotations lefts, Rotations rights) {
    bool has_zero = false;
    for (int k = at.first; k <= at.last; ++k) has_zero |= is_negligible(at, REAL_AT(d, k));
    if (!has_zero) {
        sweep_shifted(at, d, e, lefts, rights);
        return;
    }
    for (int k = at.first; k <= at.last; ++k) if (is_negligible(at, REAL_AT(d, k))) REAL_AT(d, k) = 0;
    sweep_unshifted(at, d, e, lefts, rights);
}

INLINE void make_positive(const Seat* seat, Matrix values, Matrix v) {
    EACH(j, 0, values.rows) {
        if (REAL_AT(values, j) < 0) for (extent i = 0; i < v.rows; ++i) set(v, i, j, negated(get(v, i, j)));
        REAL_AT(values, j) = fabs(REAL_AT(values, j));
    }
    team_barrier();
}

// From `a`, which is not wide and may be `u`, to descending `values` and the vectors. Without vectors,
// `v` is empty and `u` is only room. `scratch` has eight columns of at least two rows. It gives the number
// of values that were not found.
INLINE int decompose(const Seat* seat, Matrix a, Matrix values, Matrix u, Matrix v, Matrix scratch) {
    const Matrix e = corner(scratch, 0, 0), left_tau = corner(scratch, 0, 1), right_tau = corner(scratch, 0, 2);
    Matrix indices = corner(scratch, 0, 7);
    indices.rows = values.rows;

    const real unscale = bring_near_one(seat, a, false, u);
    bidiagonalize(seat, u, u.cols, values, e, left_tau, right_tau);
    if (v.cols == 0) u.rows = u.cols = 0;
    accumulate(seat, conjugated(transposed(u)), conjugated(right_tau), 1, v);
    accumulate(seat, u, left_tau, 0, u);

    const Rotations lefts = {u, corner(scratch, 0, 3), corner(scratch, 0, 4)};
    const Rotations rights = {v, corner(scratch, 0, 5), corner(scratch, 0, 6)};
    Progress at = no_progress(values.rows);
    for (bool goes_on = true; goes_on;) {
        const bool has_sweep = seat->lane == 0 && find_sweep(&at, values, e);
        if (has_sweep) sweep_bidiagonal(at, values, e, lefts, rights);
        int first, last;
        goes_on = share_sweep(seat, has_sweep, at, indices, &first, &last);
        apply_rotations(seat, lefts, first, last);
        apply_rotations(seat, rights, first, last);
        team_barrier();
    }

    make_positive(seat, values, v);
    const int info = put_in_order(seat, at, unscale, -1, values, indices, u, v);
    spoil_if(seat, info, u);
    spoil_if(seat, info, v);
    return info;
}
