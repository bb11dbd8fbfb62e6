// One tile of a product, by a single work-item, in VECTORS by TILE_COLS vector registers.
//
// A vector that would pass the matrix's edge slides back to end on it, so every load is whole:
//
//     row        0 1 2 3 4 5 6 7 8 9        m = 10, LANES = 4
//     vector 0   x x x x
//     vector 1           x x x x
//     vector 2               x x x x
//
// Given: VECTORS, which with LANES makes TILE_ROWS. LANES is no more than m.
#pragma once
#include "dialect/lanes.h"
#include "group/epilogue.h"
#include "group/factor.h"
#include "group/tiles.h"

typedef struct {
    lanes at[TILE_COLS][VECTORS];
} Columns;

#define FOR_EACH_VECTOR(c, v) UNROLL for (int c = 0; c < TILE_COLS; ++c) UNROLL for (int v = 0; v < VECTORS; ++v)

INLINE extent vector_row(const Job* job, Tile tile, int v) {
#if !WIDE_SIZES
    // Without this, NVIDIA's driver 580 crashes on hemm from the right with m = 13 and n = 16 in f64.
    OPAQUE(tile.row);
#endif
    if (M != ANY && M % TILE_ROWS == 0) return tile.row + v * LANES;
    return MIN(tile.row + v * LANES, (extent)job->m - LANES);
}

// Columns past the matrix's edge repeat its last; their sums are dropped.
INLINE extent tile_col(const Job* job, Tile tile, int c) {
    if (N != ANY && N % TILE_COLS == 0) return tile.col + c;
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

INLINE void add_depth(const Job* job, Columns* sums, const Term* term, Tile tile, extent p) {
    lanes left[VECTORS];
    UNROLL for (int v = 0; v < VECTORS; ++v) left[v] = load_vector(&term->left, vector_row(job, tile, v), p);
    UNROLL for (int c = 0; c < TILE_COLS; ++c) {
        number right = element_of(&term->right, tile_col(job, tile, c), p);
        UNROLL for (int v = 0; v < VECTORS; ++v) sums->at[c][v] = lanes_multiply_add(left[v], right, sums->at[c][v]);
    }
}

INLINE void add_term(const Job* job, Columns* sums, Term term, Tile tile) {
    for (extent p = tile.first_depth; p < tile.end_depth; ++p) add_depth(job, sums, &term, tile, p);
}

// All of a column is read before any is written, since its vectors may overlap.
INLINE void store_vectors(const Job* job, const Columns* sums, Tile tile, GLOBAL number* matrix, number alpha,
                          number beta) {
    UNROLL for (int c = 0; c < TILE_COLS; ++c) {
        if (tile_col(job, tile, c) != tile.col + c) break;
        GLOBAL number* column = matrix + (tile.col + c) * job->c.col_stride;
        lanes results[VECTORS];
        UNROLL for (int v = 0; v < VECTORS; ++v) {
            results[v] = lanes_scale(alpha, sums->at[c][v]);
            if (!is_zero(beta)) {
                results[v] = lanes_add(results[v], lanes_scale(beta, lanes_load(column + vector_row(job, tile, v))));
            }
        }
        UNROLL for (int v = 0; v < VECTORS; ++v) lanes_store(column + vector_row(job, tile, v), results[v]);
    }
}

INLINE void store_elements(const Job* job, const Columns* sums, Tile tile, Target target, number alpha,
                           number beta) {
    number elements[TILE_COLS][TILE_ROWS];
    FOR_EACH_VECTOR(c, v) lanes_scatter(&elements[c][v * LANES], sums->at[c][v]);
    for (int c = 0; c < TILE_COLS; ++c) {
        for (int r = 0; r < TILE_ROWS; ++r) {
            extent row = vector_row(job, tile, r / LANES) + r % LANES, col = tile.col + c;
            // A lane that has slid back holds a row that another has stored.
            if (row < tile.row + r / LANES * LANES) continue;
            output old = load_old(job, target, row, col, beta);
            store_result(job, target, row, col, scale(alpha, elements[c][r]), beta, old);
        }
    }
}

// A column's results come before any of its stores, so that the compiler can vectorise their post-ops.
INLINE void store_columns(const Job* job, const Columns* sums, Tile tile, Target target, number alpha) {
    number elements[TILE_COLS][TILE_ROWS];
    FOR_EACH_VECTOR(c, v) lanes_scatter(&elements[c][v * LANES], lanes_scale(alpha, sums->at[c][v]));
    NO_UNROLL for (int c = 0; c < MIN(TILE_COLS, (extent)job->n - tile.col); ++c) {
        const number zero = from_real(0);
        output results[TILE_ROWS];
        for (int r = 0; r < TILE_ROWS; ++r) {
            results[r] = updated(job, target, tile.row + r, tile.col + c, elements[c][r], zero, to_output(zero));
        }
        for (int r = 0; r < TILE_ROWS; ++r) *result_at(job, target, tile.row + r, tile.col + c) = results[r];
    }
}

INLINE void store_tile(const Job* job, const Columns* sums, Tile tile, Target target, number alpha,
                       number beta) {
    const int triangle = (int)job->c.triangle;
    const bool is_whole = triangle == WHOLE || block_is_outside(-triangle, tile.row, TILE_ROWS, tile.col, TILE_COLS);
    const bool is_own = vector_row(job, tile, 0) == tile.row;
    if (!IS_FUSED && OUTPUT_TYPE == NUMBER_TYPE && C_ROW_STRIDE == 1 && is_whole && is_own) {
        store_vectors(job, sums, tile, (GLOBAL number*)target.matrix, alpha, beta);
    } else if (IS_FUSED && LANES > 1 && tile.row + TILE_ROWS <= (extent)job->m) {
        store_columns(job, sums, tile, target, alpha);
    } else {
        store_elements(job, sums, tile, target, alpha, beta);
    }
}
