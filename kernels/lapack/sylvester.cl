// Sylvester's equation A X + alpha X B = C for upper Schur forms A and B (trsyl), by Bartels and Stewart's
// substitution. X overwrites C. A block of X depends on those below it and to its left, so the members solve for each
// antidiagonal together.
#include "lapack/schur/blocks.h"
#include "lapack/task.h"

// Whether this member's part of the subdiagonal is finite, with no two nonzero elements in a row.
INLINE bool is_schur_form(const Member* member, Matrix t) {
    bool is_valid = true;
    EACH(k, 1, IS_COMPLEX ? 0 : t.rows) {
        is_valid &= is_finite(get(t, k, k - 1)) && !(starts_block_of_two(t, k - 1) && starts_block_of_two(t, k));
    }
    return is_valid;
}

// Solves for the block whose top right element is (i, j), and returns whether its system was regular.
INLINE bool solve_block_at(Matrix a, number alpha, Matrix b, Matrix c, extent i, extent j) {
    const int rows = 1 + starts_block_of_two(a, i), cols = 1 + starts_block_of_two(b, j - 1);
    const extent left = j + 1 - cols;
    SmallBlock x;
    EACH_IN_BLOCK(p) EACH_IN_BLOCK(q) {
        number sum = ZERO;
        if (p < rows && q < cols) {
            for (extent k = 0; k < left; ++k) sum = multiply_add(get(c, i + p, k), get(b, k, left + q), sum);
            sum = add(get(c, i + p, left + q), negated(scale(alpha, sum)));
            for (extent k = i + rows; k < c.rows; ++k) sum = subtract_product(get(a, i + p, k), get(c, k, left + q), sum);
        }
        x.at[p][q] = sum;
    }
    const bool is_regular = solve_blocks(diagonal_block(a, i, rows, ONE), diagonal_block(b, left, cols, alpha), 0, &x);
    EACH_IN_BLOCK(p) EACH_IN_BLOCK(q) if (p < rows && q < cols) set(c, i + p, left + q, x.at[p][q]);
    return is_regular;
}

SUBGROUP_KERNEL lapack_sylvester(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), bs = BATCH(B, b, number), cs = BATCH(C, c, number);
    stage_in(as, WHOLE);
    stage_in(bs, WHOLE);
    stage_in(cs, WHOLE);
    staging_barrier();

    const Matrix a = matrix_of(member, as), b = matrix_of(member, bs), c = matrix_of(member, cs);
    const bool is_valid = min_over(member, TEAM_SIZE, is_schur_form(member, a) && is_schur_form(member, b));
    bool is_regular = is_valid;
    NO_UNROLL for (extent diagonal = 0; diagonal + 1 < c.rows + c.cols; ++diagonal) {
        EACH(j, MAX(diagonal + 1 - c.rows, 0), MIN(diagonal + 1, c.cols)) {
            const extent i = c.rows - 1 - (diagonal - j);
            if (!is_valid || starts_block_of_two(a, i - 1) || starts_block_of_two(b, j)) continue;
            is_regular &= solve_block_at(a, alpha, b, c, i, j);
        }
        team_barrier();
    }
    const int info = team_status(member, is_regular ? unless_finite(member, c, 2) : 1);
    fill_nan_if_unusable(member, info, 1, c);
    WRITE_STATUS(info);

    staging_barrier();
    stage_out(cs, WHOLE);
}
