// A micro-tile of a product, which one work-item accumulates by outer products in VECTORS by MICRO_TILE_COLS vector
// registers.
//
// A vector that would cross the edge of the matrix is moved back so that it ends there. No load is then partial:
//
//     row        0 1 2 3 4 5 6 7 8 9        m = 10, LANES = 4
//     vector 0   x x x x
//     vector 1           x x x x
//     vector 2               x x x x
//
// The planner defines VECTORS, MICRO_TILE_COLS and LANES, which is at most m.
#pragma once
#include "dialect/lanes.h"
#include "blas/epilogue.h"
#include "blas/factor.h"
#include "blas/tiles.h"

#define MICRO_TILE_ROWS (VECTORS * LANES)

typedef struct {
    lanes at[MICRO_TILE_COLS][VECTORS];
} Accumulators;

#define FOR_EACH_VECTOR(c, v) UNROLL for (int c = 0; c < MICRO_TILE_COLS; ++c) UNROLL for (int v = 0; v < VECTORS; ++v)

INLINE extent vector_row(const Job* job, Tile tile, int v) {
#if !WIDE_SIZES
    // Without this, NVIDIA's driver 580 crashes on hemm from the right with m = 13 and n = 16 in f64.
    OPAQUE_IN_OPENCL(tile.row);
#endif
    if (M != ANY && M % MICRO_TILE_ROWS == 0) return tile.row + v * LANES;
    return MIN(tile.row + v * LANES, (extent)job->m - LANES);
}

// Columns past the matrix's edge repeat its last column. The epilogue discards their accumulators.
INLINE extent micro_tile_col(const Job* job, Tile tile, int c) {
    if (N != ANY && N % MICRO_TILE_COLS == 0) return tile.col + c;
    return MIN(tile.col + c, (extent)job->n - 1);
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

INLINE void add_outer_product(const Job* job, Accumulators* acc, const Term* term, Tile tile, extent p) {
    lanes left[VECTORS];
    UNROLL for (int v = 0; v < VECTORS; ++v) left[v] = load_vector(&term->left, vector_row(job, tile, v), p);
    UNROLL for (int c = 0; c < MICRO_TILE_COLS; ++c) {
        number right = element_of(&term->right, micro_tile_col(job, tile, c), p);
        UNROLL for (int v = 0; v < VECTORS; ++v) acc->at[c][v] = lanes_multiply_add(left[v], right, acc->at[c][v]);
    }
}

INLINE void mainloop(const Job* job, Accumulators* acc, Term term, Tile tile) {
    for (extent p = tile.first_depth; p < tile.end_depth; ++p) add_outer_product(job, acc, &term, tile, p);
}

// A CPU's hardware prefetcher cannot follow the accesses to a matrix of several micro-tiles. So each of the `steps`
// prefetches a part of the next item's matrices, provided that they follow this item's without a gap.
INLINE void prefetch_next_item(const Job* job, Term term, Target target, extent step, extent steps) {
    const i64 x_len = job->m * job->k, y_len = job->n * job->k, c_len = job->m * job->n;
    if (job->x.item_stride == x_len) prefetch_following(term.left.start, x_len * sizeof(input), step, steps);
    if (job->y.item_stride == y_len) prefetch_following(term.right.start, y_len * sizeof(input), step, steps);
    if (job->c.item_stride == c_len) prefetch_following(target.matrix, c_len * sizeof(output), step, steps);
}

// A whole column is read before any of it is written, since its vectors may overlap.
INLINE void store_vectors(const Job* job, const Accumulators* acc, Tile tile, GLOBAL number* matrix, number alpha,
                          number beta) {
    UNROLL for (int c = 0; c < MICRO_TILE_COLS; ++c) {
        if (micro_tile_col(job, tile, c) != tile.col + c) break;
        GLOBAL number* column = matrix + (tile.col + c) * job->c.col_stride;
        lanes results[VECTORS];
        UNROLL for (int v = 0; v < VECTORS; ++v) {
            results[v] = lanes_scale(alpha, acc->at[c][v]);
            if (!is_zero(beta)) {
                results[v] = lanes_add(results[v], lanes_scale(beta, lanes_load(column + vector_row(job, tile, v))));
            }
        }
        UNROLL for (int v = 0; v < VECTORS; ++v) lanes_store(column + vector_row(job, tile, v), results[v]);
    }
}

INLINE void store_elements(const Job* job, const Accumulators* acc, Tile tile, Target target, number alpha,
                           number beta) {
    number elements[MICRO_TILE_COLS][MICRO_TILE_ROWS];
    FOR_EACH_VECTOR(c, v) lanes_scatter(&elements[c][v * LANES], acc->at[c][v]);
    for (int c = 0; c < MICRO_TILE_COLS; ++c) {
        for (int r = 0; r < MICRO_TILE_ROWS; ++r) {
            extent row = vector_row(job, tile, r / LANES) + r % LANES, col = tile.col + c;
            // If the vector was moved back, this lane holds a row that another vector has already stored.
            if (row < tile.row + r / LANES * LANES) continue;
            output old = load_old(job, target, row, col, beta);
            store_result(job, target, row, col, scale(alpha, elements[c][r]), beta, old);
        }
    }
}

// All results of a column are computed before any is stored, so that the compiler can vectorise the post-ops.
INLINE void store_columns(const Job* job, const Accumulators* acc, Tile tile, Target target, number alpha) {
    number elements[MICRO_TILE_COLS][MICRO_TILE_ROWS];
    FOR_EACH_VECTOR(c, v) lanes_scatter(&elements[c][v * LANES], lanes_scale(alpha, acc->at[c][v]));
    NO_UNROLL for (int c = 0; c < MIN(MICRO_TILE_COLS, (extent)job->n - tile.col); ++c) {
        const number zero = from_real(0);
        output results[MICRO_TILE_ROWS];
        for (int r = 0; r < MICRO_TILE_ROWS; ++r) {
            results[r] = apply_epilogue(job, target, tile.row + r, tile.col + c, elements[c][r], zero, to_output(zero));
        }
        for (int r = 0; r < MICRO_TILE_ROWS; ++r) *result_at(job, target, tile.row + r, tile.col + c) = results[r];
    }
}

INLINE void store_micro_tile(const Job* job, const Accumulators* acc, Tile tile, Target target, number alpha,
                             number beta) {
    const int triangle = (int)job->c.triangle;
    const bool is_whole =
        triangle == WHOLE || block_is_outside(-triangle, tile.row, MICRO_TILE_ROWS, tile.col, MICRO_TILE_COLS);
    const bool is_own = vector_row(job, tile, 0) == tile.row;
    if (!IS_FUSED && OUTPUT_TYPE == NUMBER_TYPE && C_ROW_STRIDE == 1 && is_whole && is_own) {
        store_vectors(job, acc, tile, (GLOBAL number*)target.matrix, alpha, beta);
    } else if (IS_FUSED && LANES > 1 && tile.row + MICRO_TILE_ROWS <= (extent)job->m) {
        store_columns(job, acc, tile, target, alpha);
    } else {
        store_elements(job, acc, tile, target, alpha, beta);
    }
}
