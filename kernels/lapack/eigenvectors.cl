// The right eigenvectors of Z T Z^-1 (trevc), by back-substitution in a Schur form T whose elements are at most about
// one. A has T and is overwritten, and C has Z. B gets the vectors, which are always complex. Each has norm one, and its
// largest element is real and positive.
//
// Until the end, a pair of complex vectors of a real matrix is held as two real columns: the real and the imaginary part
// of the first.
#include "lapack/schur/blocks.h"
#include "lapack/task.h"

// Starts the vector of the block at row k with the eigenvector of that block itself. It returns the negated matrix by
// which T acts on the vector's columns.
INLINE SmallBlock start_vector(Matrix t, extent k, int size, Matrix x) {
    SmallBlock negated_value = diagonal_block(t, k, 1, negated(ONE));
    set(x, k, k, ONE);
#if !IS_COMPLEX
    if (size == 2) {
        const real above = sqrt(fabs(get(t, k, k + 1))), below = sqrt(fabs(get(t, k + 1, k)));
        const real scale = unit_scale(fmax(above, below));
        set(x, k, k, scale * above), set(x, k + 1, k, 0);
        set(x, k, k + 1, 0), set(x, k + 1, k + 1, copysign(scale * below, get(t, k, k + 1)));
        negated_value.at[0][1] = -above * below, negated_value.at[1][0] = above * below;
    }
#endif
    return negated_value;
}

// Each small system is scaled to about one, and its pivots are at least the machine epsilon. The vector is scaled down
// whenever a new element would exceed two. Together these keep every value finite.
INLINE void substitute_back(Matrix t, extent k, int size, Matrix x) {
    const SmallBlock negated_value = start_vector(t, k, size, x);
    for (extent end = k; end > 0;) {
        const int rows = 1 + starts_block_of_two(t, end - 2);
        const extent top = end - rows;
        SmallBlock a = diagonal_block(t, top, rows, ONE), b = negated_value, next;
        real largest = 0;
        EACH_IN_BLOCK(p) EACH_IN_BLOCK(q) {
            largest = fmax(largest, fmax(largest_part(a.at[p][q]), largest_part(b.at[p][q])));
            number sum = ZERO;
            if (p < rows && q < size) {
                for (extent j = end; j < k + size; ++j) sum = subtract_product(get(t, top + p, j), get(x, j, k + q), sum);
            }
            next.at[p][q] = sum;
        }
        real gain = unit_scale(largest);
        EACH_IN_BLOCK(p) EACH_IN_BLOCK(q) a.at[p][q] = times(gain, a.at[p][q]), b.at[p][q] = times(gain, b.at[p][q]);
        solve_blocks(a, b, 2 * ROUNDOFF, &next);

        largest = 0;
        EACH_IN_BLOCK(p) EACH_IN_BLOCK(q) largest = fmax(largest, largest_part(next.at[p][q]));
        if (largest * gain > 2) {
            const real shrinking = unit_scale(largest) * unit_scale(gain);
            STEPS(q, size) for (extent i = end; i < k + size; ++i) set(x, i, k + q, times(shrinking, get(x, i, k + q)));
            gain = unit_scale(largest);
        }
        EACH_IN_BLOCK(p) EACH_IN_BLOCK(q) if (p < rows && q < size) set(x, top + p, k + q, times(gain, next.at[p][q]));
        end = top;
    }
}

// Element i of the vector in the `size` columns from k on, times `scale`.
INLINE Complex element_of(Matrix v, extent i, extent k, int size, real scale) {
    Complex element;
    element.x = scale * real_part(get(v, i, k));
    element.y = scale * (size == 2 ? real_part(get(v, i, k + 1)) : imaginary_part(get(v, i, k)));
    return element;
}

INLINE void store_normalized(Matrix v, extent k, int size, Matrix vectors) {
    real largest = 0, squares = 0, peak_square = 0;
    STEPS(q, size) STEPS(i, v.rows) largest = fmax(largest, largest_part(get(v, i, k + q)));
    const real scale = unit_scale(largest);
    extent peak = 0;
    STEPS(i, v.rows) {
        const Complex z = element_of(v, i, k, size, scale);
        const real square = z.x * z.x + z.y * z.y;
        if (square > peak_square) peak_square = square, peak = i;
        squares += square;
    }
    const Complex phase = element_of(v, peak, k, size, scale / sqrt(peak_square));
    const real inverse_norm = 1 / sqrt(squares);
    STEPS(i, v.rows) {
        const Complex z = element_of(v, i, k, size, scale);
        const real re = inverse_norm * (z.x * phase.x + z.y * phase.y);
        const real im = i == peak ? 0 : inverse_norm * (z.y * phase.x - z.x * phase.y);
        set_complex(vectors, i, k, re, im);
        if (size == 2) set_complex(vectors, i, k + 1, re, -im);
    }
}

SUBGROUP_KERNEL lapack_eigenvectors(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch ts = BATCH(A, a, number), zs = BATCH(C, c, number), results = BATCH(B, b, Complex);
    const StagedBatch block_sizes = BATCH(LIST, list, int);
    stage_in(ts, WHOLE);
    stage_in(zs, WHOLE);
    staging_barrier();

    const Matrix t = matrix_of(member, ts), z = matrix_of(member, zs), vectors = matrix_of(member, results);
    const Matrix x = parts_of(vectors, false), sizes = matrix_of(member, block_sizes);
    EACH(k, 0, t.cols) {
        const int size = starts_block_of_two(t, k - 1) ? 0 : 1 + starts_block_of_two(t, k);
        set_index(sizes, k, size);
        if (size > 0) substitute_back(t, k, size, x);
    }
    team_barrier();
    // T is no longer needed, so it takes Z X.
    EACH(j, 0, t.cols) {
        const extent len = j + (index_at(sizes, j) == 2 ? 2 : 1);
        STEPS(i, t.rows) {
            number sum = ZERO;
            for (extent p = 0; p < len; ++p) sum = multiply_add(get(z, i, p), get(x, p, j), sum);
            set(t, i, j, sum);
        }
    }
    team_barrier();
    EACH(k, 0, t.cols) if (index_at(sizes, k) > 0) store_normalized(t, k, index_at(sizes, k), vectors);

    staging_barrier();
    stage_out(results, WHOLE);
}
