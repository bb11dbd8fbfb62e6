// The Hermitian eigenvalue problem (heev): Householder tridiagonalisation (hetd2), then implicit QR with Wilkinson's
// shift (steqr).
#pragma once
#include "lapack/memory/spectrum.h"

// The two-sided update A = H^H A H of a Hermitian A that has both triangles stored. With w = tau A v, which is kept in
// the scratch column `w`, this is the rank-two update A - w v^H - v (w - (conj(tau) v^H w) v)^H. A is read twice and
// written once.
INLINE void reflect_both_sides(const Member* member, Matrix v, number tau, Matrix a, Matrix w) {
    real correction = 0;
    UNROLL_IF_TINY for (extent first = 0; first < a.cols; first += TEAM_COLS) {
        const extent j = first + member->col;
        const bool has_head = j < a.cols && member->row == 0;
        const number sum = dot_with_reflector(member, v, trailing(a, 0, j), has_head ? get(a, 0, j) : ZERO);
        if (!has_head) continue;
        set(w, j, 0, multiply(tau, conjugate(sum)));
        correction += real_part(j == 0 ? sum : multiply(sum, get(v, j, 0)));
    }
    correction = squared(tau) * reduce_over(member, TEAM_SIZE, SUM, correction);
    team_barrier();
    UNROLL_IF_TINY for (extent j = member->col; j < a.cols; j += TEAM_COLS) {
        const Matrix column = trailing(a, 0, j);
        // The multiples of w and of v to subtract from column j.
        const number of_w = j == 0 ? ONE : conjugate(get(v, j, 0));
        const number of_v = add(conjugate(get(w, j, 0)), times(-correction, of_w));
        if (member->row == 0) set(a, 0, j, subtract_product(get(w, 0, 0), of_w, add(get(a, 0, j), negated(of_v))));
        UPDATE_ROWS(column, i, 1, a.rows,
                    subtract_product(get(w, i, 0), of_w, subtract_product(get(v, i, 0), of_v, get(column, i, 0))));
    }
    team_barrier();
}

// Reduces the first `steps` columns. Each step uses its own row, which is no longer needed, as scratch.
INLINE void tridiagonalize(const Member* member, Matrix z, extent steps, Matrix d, Matrix e, Matrix tau) {
    UNROLL_IF_TINY for (extent k = 0; k < MIN(steps, z.rows - 1); ++k) {
        const Matrix v = trailing(z, k + 1, k);
        const Reflector h = generate_reflector(member, v);
        reflect_both_sides(member, v, h.tau, trailing(z, k + 1, k + 1), transposed(trailing(z, k, k + 1)));
        if (member->lane == 0) REAL_AT(e, k) = h.beta, set(tau, k, 0, h.tau);
    }
    EACH(k, 0, steps) REAL_AT(d, k) = real_part(get(z, k, k));
    team_barrier();
}

// steqr: overwrites `d` with the eigenvalues of the tridiagonal matrix times `unscale`, and multiplies `rotations.z` by
// its eigenvectors. `indices` is scratch. It returns the status.
INLINE int iterate_tridiagonal(const Member* member, Matrix d, Matrix e, real unscale, Rotations rotations,
                               Matrix indices) {
    Iteration state = first_iteration(d.rows);
    for (bool is_running = true; is_running;) {
        const bool has_sweep = member->lane == 0 && find_sweep(&state, d, e);
        if (has_sweep) sweep_tridiagonal(state, d, e, rotations);
        int first, last;
        is_running = broadcast_sweep(member, has_sweep, state, indices, &first, &last);
        apply_rotations(member, rotations, first, last);
        team_barrier();
    }

    const int info = sort_spectrum(member, state, unscale, 1, d, indices, rotations.z, sized(rotations.z, 0, 0));
    fill_nan_if(member, info, rotations.z);
    return info;
}

// Finds the eigenvalues of the lower triangle of `a` in ascending order, and the eigenvectors in `z` if they are
// wanted. `z` is overwritten in either case, and may be `a` itself. `scratch` needs five columns of at least two rows.
// It returns the number of values that did not converge.
INLINE int diagonalize(const Member* member, Matrix a, Matrix values, Matrix z, bool wants_vectors, Matrix scratch) {
    const Matrix e = trailing(scratch, 0, 0), tau = trailing(scratch, 0, 1);
    Matrix indices = trailing(scratch, 0, 4);
    indices.rows = values.rows;

    const real unscale = scale_to_unit(member, a, true, z);
    tridiagonalize(member, z, z.cols, values, e, tau);
    Matrix vectors = z;
    if (!wants_vectors) vectors.rows = vectors.cols = 0;
    form_q(member, z, tau, 1, vectors);

    const Rotations rotations = {vectors, trailing(scratch, 0, 2), trailing(scratch, 0, 3)};
    return iterate_tridiagonal(member, values, e, unscale, rotations, indices);
}
