// A patch of a product, by a single work-item, in VECTORS by MICRO_TILE_COLS vector registers.
//
// A vector that would pass the matrix's edge slides back to end on it, so every load is whole:
//
//     row        0 1 2 3 4 5 6 7 8 9        m = 10, LANES = 4
//     vector 0   x x x x
//     vector 1           x x x x
//     vector 2               x x x x
//
// A patch is a whole tile, or a part of a cache-blocked one. LANES is no more than m.
#pragma once
#include "dialect/lanes.h"
#include "blas/epilogue.h"
#include "blas/factor.h"
#include "blas/tiles.h"

#define MICRO_TILE_ROWS (VECTORS * LANES)

typedef struct {
    lanes at[MICRO_TILE_COLS][VECTORS];
} Columns;

#define FOR_EACH_VECTOR(c, v) UNROLL for (int c = 0; c < MICRO_TILE_COLS; ++c) UNROLL for (int v = 0; v < VECTORS; ++v)

INLINE extent vector_row(const Job* job, Tile patch, int v) {
#if !WIDE_SIZES
    // Without this, NVIDIA's driver 580 crashes on hemm from the right with m = 13 and n = 16 in f64.
    OPAQUE_IN_OPENCL(patch.row);
#endif
    if (M != ANY && M % MICRO_TILE_ROWS == 0) return patch.row + v * LANES;
    return MIN(patch.row + v * LANES, (extent)job->m - LANES);
}

// Columns past the matrix's edge repeat its last; their sums are dropped.
INLINE extent patch_col(const Job* job, Tile patch, int c) {
    if (N != ANY && N % MICRO_TILE_COLS == 0) return patch.col + c;
    return MIN(patch.col + c, (extent)job->n - 1);
}

INLINE lanes load_vector(const Factor* factor, extent row, extent p) {
    const bool is_stored = factor->triangle == WHOLE || block_is_outside(-factor->triangle, row, LANES, p, 1);
    if (INPUT_TYPE == NUMBER_TYPE && X_ROW_STRIDE == 1 && factor->row_stride == 1 && is_stored) {
        lanes stored = lanes_load((GLOBAL const number*)factor->start + row + p * factor->depth_stride);
        stored = lanes_conjugate_if(factor->conjugate, stored);
        return factor->is_weighted ? lanes_scale(factor->weight, stored) : stored;
    }
    number elements[LANES];
    UNROLL for (int lane = 0; lane < LANES; ++lane) elements[lane] = element_of(factor, row + lane, p);
    return lanes_gather(elements);
}

INLINE void add_depth(const Job* job, Columns* sums, const Term* term, Tile patch, extent p) {
    lanes left[VECTORS];
    UNROLL for (int v = 0; v < VECTORS; ++v) left[v] = load_vector(&term->left, vector_row(job, patch, v), p);
    UNROLL for (int c = 0; c < MICRO_TILE_COLS; ++c) {
        number right = element_of(&term->right, patch_col(job, patch, c), p);
        UNROLL for (int v = 0; v < VECTORS; ++v) sums->at[c][v] = lanes_multiply_add(left[v], right, sums->at[c][v]);
    }
}

INLINE void add_term(const Job* job, Columns* sums, Term term, Tile patch) {
    for (extent p = patch.first_depth; p < patch.end_depth; ++p) add_depth(job, sums, &term, patch, p);
}

// A CPU's own prefetcher loses track within a matrix of several patches. So each of the `steps` asks for
// its share of the next item's matrices, where those follow this one's without gaps.
INLINE void fetch_next_item(const Job* job, Term term, Target target, extent step, extent steps) {
    const i64 x_len = job->m * job->k, y_len = job->n * job->k, c_len = job->m * job->n;
    if (job->x.item_stride == x_len) fetch_following(term.left.start, x_len * sizeof(input), step, steps);
    if (job->y.item_stride == y_len) fetch_following(term.right.start, y_len * sizeof(input), step, steps);
    if (job->c.item_stride == c_len) fetch_following(target.matrix, c_len * sizeof(output), step, steps);
}

// All of a column is read before any is written, since its vectors may overlap.
INLINE void store_vectors(const Job* job, const Columns* sums, Tile patch, GLOBAL number* matrix, number alpha,
                          number beta) {
    UNROLL for (int c = 0; c < MICRO_TILE_COLS; ++c) {
        if (patch_col(job, patch, c) != patch.col + c) break;
        GLOBAL number* column = matrix + (patch.col + c) * job->c.col_stride;
        lanes results[VECTORS];
        UNROLL for (int v = 0; v < VECTORS; ++v) {
            results[v] = lanes_scale(alpha, sums->at[c][v]);
            if (!is_zero(beta)) {
                results[v] = lanes_add(results[v], lanes_scale(beta, lanes_load(column + vector_row(job, patch, v))));
            }
        }
        UNROLL for (int v = 0; v < VECTORS; ++v) lanes_store(column + vector_row(job, patch, v), results[v]);
    }
}

INLINE void store_elements(const Job* job, const Columns* sums, Tile patch, Target target, number alpha,
                           number beta) {
    number elements[MICRO_TILE_COLS][MICRO_TILE_ROWS];
    FOR_EACH_VECTOR(c, v) lanes_scatter(&elements[c][v * LANES], sums->at[c][v]);
    for (int c = 0; c < MICRO_TILE_COLS; ++c) {
        for (int r = 0; r < MICRO_TILE_ROWS; ++r) {
            extent row = vector_row(job, patch, r / LANES) + r % LANES, col = patch.col + c;
            // A lane that has slid back holds a row that another has stored.
            if (row < patch.row + r / LANES * LANES) continue;
            output old = load_old(job, target, row, col, beta);
            store_result(job, target, row, col, scale(alpha, elements[c][r]), beta, old);
        }
    }
}

// A column's results come before any of its stores, so that the compiler can vectorise their post-ops.
INLINE void store_columns(const Job* job, const Columns* sums, Tile patch, Target target, number alpha) {
    number elements[MICRO_TILE_COLS][MICRO_TILE_ROWS];
    FOR_EACH_VECTOR(c, v) lanes_scatter(&elements[c][v * LANES], lanes_scale(alpha, sums->at[c][v]));
    NO_UNROLL for (int c = 0; c < MIN(MICRO_TILE_COLS, (extent)job->n - patch.col); ++c) {
        const number zero = from_real(0);
        output results[MICRO_TILE_ROWS];
        for (int r = 0; r < MICRO_TILE_ROWS; ++r) {
            results[r] = updated(job, target, patch.row + r, patch.col + c, elements[c][r], zero, to_output(zero));
        }
        for (int r = 0; r < MICRO_TILE_ROWS; ++r) *result_at(job, target, patch.row + r, patch.col + c) = results[r];
    }
}

INLINE void store_patch(const Job* job, const Columns* sums, Tile patch, Target target, number alpha,
                       number beta) {
    const int triangle = (int)job->c.triangle;
    const bool is_whole =
        triangle == WHOLE || block_is_outside(-triangle, patch.row, MICRO_TILE_ROWS, patch.col, MICRO_TILE_COLS);
    const bool is_own = vector_row(job, patch, 0) == patch.row;
    if (!IS_FUSED && OUTPUT_TYPE == NUMBER_TYPE && C_ROW_STRIDE == 1 && is_whole && is_own) {
        store_vectors(job, sums, patch, (GLOBAL number*)target.matrix, alpha, beta);
    } else if (IS_FUSED && LANES > 1 && patch.row + MICRO_TILE_ROWS <= (extent)job->m) {
        store_columns(job, sums, patch, target, alpha);
    } else {
        store_elements(job, sums, patch, target, alpha, beta);
    }
}
