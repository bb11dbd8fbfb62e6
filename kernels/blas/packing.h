// Packing, as in BLIS: a block of a factor is copied to local memory as plain numbers, in the order in which the
// micro-kernel reads it. Its strides, structure, type and weight are handled here once, and not in the inner loop.
//
// The planner defines DEPTH, the largest number of depths that are packed at a time, which is a multiple of LANES.
#pragma once
#include "blas/item_product.h"

// Complex products use BLIS's 1m method. Each vector of `left` is followed by i times itself, and the two are
// multiplied by the real and the imaginary part of `right`. The micro-kernel is then a real one of twice the depth.
#define PARTS (IS_COMPLEX ? 2 : 1)

INLINE Factor transposed(Factor factor) {
    const i64 row_stride = factor.row_stride;
    factor.row_stride = factor.depth_stride;
    factor.depth_stride = row_stride;
    factor.triangle = -factor.triangle;
    return factor;
}

// Loads a vector of the stored elements, ignoring the factor's structure.
INLINE lanes stored_vector(Factor factor, extent row, extent p) {
    GLOBAL const input* first = factor.start + row * factor.row_stride + p * factor.depth_stride;
    number elements[LANES];
    if (factor.row_stride == 1) {
#if INPUT_TYPE == F16 && NUMBER_TYPE == F32 && LANES > 1
        // PoCL converts a single half in software, but a whole vector in hardware.
        return lanes_load_f16(first);
#endif
        UNROLL for (int lane = 0; lane < LANES; ++lane) elements[lane] = transform(&factor, from_input(first[lane]));
        return lanes_gather(elements);
    }
    UNROLL for (int lane = 0; lane < LANES; ++lane) {
        elements[lane] = transform(&factor, from_input(first[lane * factor.row_stride]));
    }
    return lanes_gather(elements);
}

// The vector that starts at `row`, with the structure applied. Only rows in [first_row, end_row) are read.
INLINE lanes vector_within(Factor factor, extent row, extent p, extent first_row, extent end_row) {
    if (first_row <= row && row + LANES <= end_row) {
        if (factor.triangle == WHOLE || block_is_outside(-factor.triangle, row, LANES, p, 1)) {
            return stored_vector(factor, row, p);
        }
        if (block_is_outside(factor.triangle, row, LANES, p, 1)) {
            Factor opposite = transposed(factor);
            opposite.conjugate ^= factor.structure == HERMITIAN;
            return is_triangular(factor.structure) ? lanes_zero() : stored_vector(opposite, row, p);
        }
    }
    number elements[LANES];
    NO_UNROLL for (int lane = 0; lane < LANES; ++lane) {
        elements[lane] = element_of(&factor, CLAMP(row + lane, first_row, end_row - 1), p);
    }
    return lanes_gather(elements);
}

// Packs the rows of `pass` as [micro-tile][depth][part][row]. It reads no other row, since in place another work-item
// may be overwriting that.
INLINE void pack_left(const Job* job, LOCAL number* to, Factor factor, Tile pass, int rows) {
    for (int down = 0; down < rows; down += MICRO_TILE_ROWS) {
        Tile micro_tile = pass;
        micro_tile.row += down;
        for (extent p = pass.first_depth; p < pass.end_depth; ++p) {
            UNROLL for (int v = 0; v < VECTORS; ++v) {
                const lanes vector = vector_within(factor, vector_row(job, micro_tile, v), p, pass.row, (extent)job->m);
                LOCAL number* place =
                    to + (down * DEPTH + (p - pass.first_depth) * MICRO_TILE_ROWS) * PARTS + v * LANES;
                lanes_store_local(place, vector);
#if IS_COMPLEX
                lanes_store_local(place + MICRO_TILE_ROWS, lanes_times_i(vector));
#endif
            }
        }
    }
}

// Packs the columns of one micro-tile as [column][depth].
INLINE void pack_right(const Job* job, LOCAL number* to, Factor factor, Tile micro_tile) {
    for (extent p = micro_tile.first_depth; p < micro_tile.end_depth; p += LANES) {
        for (int c = 0; c < MICRO_TILE_COLS; ++c) {
            const extent col = micro_tile_col(job, micro_tile, c);
            const lanes vector = vector_within(transposed(factor), p, col, p, micro_tile.end_depth);
            lanes_store_local(to + c * DEPTH + (p - micro_tile.first_depth), vector);
        }
    }
}
