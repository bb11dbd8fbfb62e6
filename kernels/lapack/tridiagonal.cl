// Solves a tridiagonal system by Gaussian elimination with partial pivoting (gtsv), or without pivoting if it is
// Hermitian and positive definite (ptsv). A has the diagonal, C the subdiagonal and the list the superdiagonal. None of
// them is modified, and the solution overwrites B. A team has one member.
//
// The triangular factor is never stored. The forward pass keeps only a checkpoint before each chunk of rows, and the
// backward pass eliminates that chunk again in registers. All loads of a chunk are in flight together. The checkpoints
// are the columns of the scratch, or are private if there is none.
//
// Given: CHUNK_ROWS; PRIVATE_CHECKPOINTS, which is at least one; a KIND that is nonzero for ptsv, which has no list.
#include "lapack/memory/columns.h"
#include "lapack/task.h"

// An equation, from the column that is being eliminated on.
typedef struct {
    number first, second, third, rhs;
} Equation;

typedef struct {
    Matrix below, diagonal, above, rhs;
} System;

// The given equation k, from column k - 1 on. Those past the end say that their unknown is zero.
INLINE Equation equation_at(System system, extent k) {
    const extent n = system.diagonal.rows;
    Equation equation = {ZERO, ONE, ZERO, ZERO};
    if (k > 0 && k < n) equation.first = get(system.below, k - 1, 0);
    if (k < n) equation.second = get(system.diagonal, k, 0);
    if (k + 1 < n) equation.third = get(system.above, k, 0);
    if (k < n && system.rhs.cols > 0) equation.rhs = get(system.rhs, k, 0);
    if (KIND) equation.second = from_real(real_part(equation.second));
    return equation;
}

// Eliminates the columns from `top` on. `rest` is the equation that earlier steps have left, and `pivots` gets the rows
// of the triangular factor.
INLINE void eliminate_chunk(System system, extent top, Equation* rest, Equation pivots[CHUNK_ROWS]) {
    UNROLLED(r, CHUNK_ROWS) pivots[r] = equation_at(system, top + r + 1);
    UNROLLED(r, CHUNK_ROWS) {
        const Equation given = pivots[r];
        const bool swaps = !KIND && pivot_magnitude(given.first) > pivot_magnitude(rest->first);
        const Equation pivot = swaps ? given : *rest, other = swaps ? *rest : given;
        const number multiplier = divide_finite(other.first, finite_divisor_of(pivot.first));
        rest->first = subtract_product(multiplier, pivot.second, other.second);
        rest->second = KIND ? other.third : subtract_product(multiplier, pivot.third, other.third);
        rest->rhs = subtract_product(multiplier, pivot.rhs, other.rhs);
        if (KIND) rest->first = from_real(real_part(rest->first));
        pivots[r] = pivot;
    }
}

// Solves for the first column of the right-hand sides, if there is one. It returns the status, or NO_INDEX for success.
INLINE int solve_tridiagonal(System system, Matrix checkpoints) {
    const extent n = system.diagonal.rows, last = MAX(n - 1, 0) / CHUNK_ROWS;
    const Equation start = equation_at(system, 0);
    Equation rest = {start.second, start.third, ZERO, start.rhs}, pivots[CHUNK_ROWS];
    number own_checkpoints[PRIVATE_CHECKPOINTS][3];
    NO_UNROLL for (extent chunk = 0; chunk < last; ++chunk) {
        const number saved[3] = {rest.first, rest.second, rest.rhs};
        UNROLLED(i, 3) {
            if (MAY_HAVE(SCRATCH)) set(checkpoints, i, chunk, saved[i]);
            else own_checkpoints[chunk][i] = saved[i];
        }
        eliminate_chunk(system, chunk * CHUNK_ROWS, &rest, pivots);
    }
    int status = NO_INDEX;
    number next = ZERO, after_next = ZERO;
    NO_UNROLL for (extent chunk = last; chunk >= 0; --chunk) {
        if (chunk < last) {
            number saved[3];
            UNROLLED(i, 3) saved[i] = MAY_HAVE(SCRATCH) ? get(checkpoints, i, chunk) : own_checkpoints[chunk][i];
            rest.first = saved[0], rest.second = saved[1], rest.rhs = saved[2];
        }
        eliminate_chunk(system, chunk * CHUNK_ROWS, &rest, pivots);
        UNROLLED(from_end, CHUNK_ROWS) {
            const Equation pivot = pivots[CHUNK_ROWS - 1 - from_end];
            const extent k = (chunk + 1) * CHUNK_ROWS - 1 - from_end;
            if (k >= n) continue;
            // Each unknown is stored one step late, because its place held a right-hand side of this chunk.
            if (k + 1 < n && system.rhs.cols > 0) set(system.rhs, k + 1, 0, next);
            const number known = subtract_product(pivot.third, after_next, pivot.rhs);
            after_next = next;
            next = divide_finite(subtract_product(pivot.second, next, known), finite_divisor_of(pivot.first));
            if (violates(KIND ? POSITIVE : INVERTIBLE, pivot.first)) status = (int)k + 1;
        }
    }
    if (n > 0 && system.rhs.cols > 0) set(system.rhs, 0, 0, next);
    // Back substitution carries an infinity or NaN up to the first unknown.
    return is_finite(next) ? status : min(status, (int)n + 1);
}

SUBGROUP_KERNEL lapack_tridiagonal(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch diagonals = BATCH(A, a, number), bs = BATCH(B, b, number), below = BATCH(C, c, number);
    const StagedBatch above = BATCH(LIST, list, number), scratch = BATCH(SCRATCH, scratch, number);
    stage_in(diagonals, WHOLE);
    stage_in(below, WHOLE);
    if (!KIND) stage_in(above, WHOLE);
    stage_in(bs, WHOLE);
    staging_barrier();

    const Matrix b = matrix_of(member, bs), subdiagonal = matrix_of(member, below);
    System system = {subdiagonal, matrix_of(member, diagonals), KIND ? conjugated(subdiagonal) : matrix_of(member, above), b};
    int status = NO_INDEX;
    NO_UNROLL for (extent j = 0; j < MAX(b.cols, 1); ++j) {
        system.rhs = trailing(b, 0, j);
        status = min(status, solve_tridiagonal(system, matrix_of(member, scratch)));
    }
    const int info = team_status(member, status);
    fill_nan_if_unusable(member, info, b.rows, b);
    WRITE_STATUS(info);

    staging_barrier();
    stage_out(bs, WHOLE);
}
