// Eigenvalues and vectors of a Hermitian matrix: reflections make it tridiagonal, and QR sweeps diagonal.
#pragma once
#include "lapack/rotate.h"

// A = H^H A H, for a Hermitian A with both triangles. With w = tau A v in the room `w`, that is
// A - w v^H - v (w - (conj(tau) v^H w) v)^H, so A is read twice and written once.
INLINE void reflect_both_sides(const Seat* seat, Matrix v, number tau, Matrix a, Matrix w) {
    real overlap = 0;
    UNROLL_IF_TINY for (extent first = 0; first < a.cols; first += TEAM_COLS) {
        const extent j = first + seat->col;
        const bool has_head = j < a.cols && seat->row == 0;
        const number sum = dot_with_reflector(seat, v, corner(a, 0, j), has_head ? get(a, 0, j) : ZERO);
        if (!has_head) continue;
        set(w, j, 0, multiply(tau, conjugate(sum)));
        overlap += real_part(j == 0 ? sum : multiply(sum, get(v, j, 0)));
    }
    overlap = squared(tau) * reduce_over(seat, TEAM_SIZE, SUM, overlap);
    team_barrier();
    UNROLL_IF_TINY for (extent j = seat->col; j < a.cols; j += TEAM_COLS) {
        const Matrix column = corner(a, 0, j);
        const number of_w = j == 0 ? ONE : conjugate(get(v, j, 0));
        const number of_v = add(conjugate(get(w, j, 0)), times(-overlap, of_w));
        if (seat->row == 0) set(a, 0, j, subtract_product(get(w, 0, 0), of_w, add(get(a, 0, j), negated(of_v))));
        UPDATE_ROWS(column, i, 1, a.rows,
                    subtract_product(get(w, i, 0), of_w, subtract_product(get(v, i, 0), of_v, get(column, i, 0))));
    }
    team_barrier();
}

// The first `steps` columns. Each step's row, which it has no more use for, is its room.
INLINE void tridiagonalize(const Seat* seat, Matrix z, extent steps, Matrix d, Matrix e, Matrix tau) {
    UNROLL_IF_TINY for (extent k = 0; k < MIN(steps, z.rows - 1); ++k) {
        const Matrix v = corner(z, k + 1, k);
        const Reflector h = find_reflector(seat, v);
        reflect_both_sides(seat, v, h.tau, corner(z, k + 1, k + 1), transposed(corner(z, k, k + 1)));
        if (seat->lane == 0) REAL_AT(e, k) = h.beta, set(tau, k, 0, h.tau);
    }
    EACH(k, 0, steps) REAL_AT(d, k) = real_part(get(z, k, k));
    team_barrier();
}

INLINE void sweep_tridiagonal(Progress at, Matrix d, Matrix e, Rotations rotations) {
    const real shift = wilkinson_shift(REAL_AT(d, at.last - 1), REAL_AT(e, at.last - 1), REAL_AT(d, at.last));
    real diagonal = REAL_AT(d, at.first), beside = REAL_AT(e, at.first), x = diagonal - shift, bulge = beside;
    for (int k = at.first; k < at.last; ++k) {
        const real next = REAL_AT(d, k + 1), next_beside = k + 1 < at.last ? REAL_AT(e, k + 1) : 0;
        const Rotation g = rotation_of(x, bulge);
        const real mixed = g.sine * (next - diagonal) + 2 * g.cosine * beside;
        if (k > at.first) REAL_AT(e, k - 1) = g.length;
        REAL_AT(d, k) = diagonal + g.sine * mixed;
        note(rotations, k, g);
        diagonal = next - g.sine * mixed;
        x = g.cosine * mixed - beside;
        bulge = g.sine * next_beside;
        beside = g.cosine * next_beside;
    }
    REAL_AT(d, at.last) = diagonal;
    REAL_AT(e, at.last - 1) = x;
}

// From the lower triangle of `a`, which may be `z`, to ascending `values` and the vectors in `z`.
// `scratch` has five columns of at least two rows. It gives the number of values that were not found.
INLINE int diagonalize(const Seat* seat, Matrix a, Matrix values, Matrix z, bool wants_vectors, Matrix scratch) {
    const Matrix e = corner(scratch, 0, 0), tau = corner(scratch, 0, 1);
    Matrix indices = corner(scratch, 0, 4);
    indices.rows = values.rows;

    const real unscale = bring_near_one(seat, a, true, z);
    tridiagonalize(seat, z, z.cols, values, e, tau);
    Matrix vectors = z;
    if (!wants_vectors) vectors.rows = vectors.cols = 0;
    accumulate(seat, z, tau, 1, vectors);

    const Rotations rotations = {vectors, corner(scratch, 0, 2), corner(scratch, 0, 3)};
    Progress at = no_progress(values.rows);
    for (bool goes_on = true; goes_on;) {
        const bool has_sweep = seat->lane == 0 && find_sweep(&at, values, e);
        if (has_sweep) sweep_tridiagonal(at, values, e, rotations);
        int first, last;
        goes_on = share_sweep(seat, has_sweep, at, indices, &first, &last);
        apply_rotations(seat, rotations, first, last);
        team_barrier();
    }

    const int info = put_in_order(seat, at, unscale, 1, values, indices, vectors, sized(vectors, 0, 0));
    spoil_if(seat, info, vectors);
    return info;
}
