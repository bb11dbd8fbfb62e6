// The principal square root of a matrix, by the Schur method of Bjorck and Hammarling in Higham's real form.
#pragma once
#include "lapack/memory/spectrum.h"
#include "lapack/schur/francis.h"

// Overwrites the diagonal block at row k with its root, and returns whether that exists. A block with a negative real
// part whose elements are all `noise` counts as zero.
INLINE bool take_root_of_block(Matrix t, extent k, int size, real noise) {
    const real re = real_part(get(t, k, k));
    const Complex root = principal_root(re, imaginary_part_of_eigenvalue(t, k));
    real largest = 0;
    STEPS(p, size) STEPS(q, size) largest = fmax(largest, largest_part(get(t, k + p, k + q)));
    const bool is_noise = re < 0 && largest <= noise;
    STEPS(p, size) STEPS(q, size) {
        const number own = p == q ? from_parts(root.x, root.y) : times((real)0.5 / root.x, get(t, k + p, k + q));
        set(t, k + p, k + q, is_noise ? ZERO : own);
    }
    return IS_COMPLEX || is_noise || size == 2 || re >= 0;
}

// Solves for the block above the diagonal whose top right element is (i, j), and returns whether it exists. If both its
// eigenvalues are near zero and its right-hand side is noise, any small solution will do.
INLINE bool take_root_beside(Matrix t, extent i, extent j, real noise) {
    const int rows = 1 + starts_block_of_two(t, i), cols = 1 + starts_block_of_two(t, j - 1);
    const extent left = j + 1 - cols;
    if (left < i + rows) return true;
    SmallBlock x;
    real largest = 0;
    EACH_IN_BLOCK(p) EACH_IN_BLOCK(q) {
        number sum = ZERO;
        if (p < rows && q < cols) {
            sum = get(t, i + p, left + q);
            for (extent k = i + rows; k < left; ++k) sum = subtract_product(get(t, i + p, k), get(t, k, left + q), sum);
        }
        x.at[p][q] = sum;
        largest = fmax(largest, largest_part(sum));
    }
    const real min_pivot = largest <= noise ? sqrt(noise) : 0;
    const bool exists = solve_blocks(diagonal_block(t, i, rows, ONE), diagonal_block(t, left, cols, ONE), min_pivot, &x);
    EACH_IN_BLOCK(p) EACH_IN_BLOCK(q) if (p < rows && q < cols) set(t, i + p, left + q, x.at[p][q]);
    return exists;
}

// Sets X to the root of A, and returns the status, which is one for a failure. `work` has twice as many columns as A,
// and one more. It ends with a team barrier.
INLINE int square_root_driver(const Member* member, Matrix a, Matrix x, Matrix work) {
    const extent n = a.rows;
    const Matrix t = sized(work, n, n), z = sized(trailing(work, 0, n), n, n), sizes = trailing(work, 0, 2 * n);
    EACH_COL(j, 0, n) EACH_ROW(i, 0, n) set(t, i, j, get(a, i, j));
    fill(member, z, ONE, ZERO);
    team_barrier();
    isolate_eigenvalues(member, t, z);
    // The scale is made a power of four, so that its root is exact.
    const real unscale = scale_to_unit(member, t, false, t), root_scale = unit_scale(unit_scale(sqrt(unscale)));
    scale_matrix(member, t, unscale * unit_scale(root_scale) * unit_scale(root_scale));
    team_barrier();
    reduce_to_hessenberg(member, t, z);
    bool exists = iterate_francis(member, t, z);
    standardize_blocks(member, t, z);

    const real noise = 8 * ROUNDOFF * (real)n;
    EACH(k, 0, n) set(sizes, k, 0, from_real(starts_block_of_two(t, k - 1) ? 0 : 1 + starts_block_of_two(t, k)));
    team_barrier();
    EACH(k, 0, n) {
        const int size = (int)real_part(get(sizes, k, 0));
        if (size > 0 && exists) exists = take_root_of_block(t, k, size, noise);
    }
    team_barrier();
    exists = min_over(member, TEAM_SIZE, exists);
    bool is_regular = exists;
    NO_UNROLL for (extent distance = 1; distance < n; ++distance) {
        EACH(j, distance, n) {
            if (!exists || starts_block_of_two(t, j - distance - 1) || starts_block_of_two(t, j)) continue;
            is_regular &= take_root_beside(t, j - distance, j, noise);
        }
        team_barrier();
    }

    // Each member takes a row of Z U, and then of its product with Z^H.
    EACH(i, 0, n) STEPS(j, n) {
        number sum = ZERO;
        for (extent k = 0; k < MIN(j + 2, n); ++k) sum = multiply_add(get(z, i, k), get(t, k, j), sum);
        set(x, i, j, sum);
    }
    team_barrier();
    EACH(i, 0, n) STEPS(j, n) {
        number sum = ZERO;
        STEPS(k, n) sum = multiply_add(get(x, i, k), conjugate(get(z, j, k)), sum);
        set(t, i, j, times(root_scale, sum));
        is_regular &= is_finite(get(t, i, j));
    }
    const int info = team_status(member, is_regular ? NO_INDEX : 1);
    EACH(i, 0, n) STEPS(j, n) set(x, i, j, info == 0 ? get(t, i, j) : NAN_NUMBER);
    team_barrier();
    return info;
}
