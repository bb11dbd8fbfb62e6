// Copying part of a factor to local memory as plain numbers, in the order in which patches read it.
// Its strides, structure, type and weight are then dealt with once, and not in the inner loop.
//
// Given: DEPTH, the most depths that are laid out at a time, which is a multiple of LANES.
#pragma once
#include "blas/item_product.h"

// A complex vector of `left` is followed by i times itself. The two meet the real and the imaginary
// part of `right`, so the inner loop is a real one of twice the depth.
#define PARTS (IS_COMPLEX ? 2 : 1)

INLINE Factor transposed(Factor factor) {
    const i64 row_stride = factor.row_stride;
    factor.row_stride = factor.depth_stride;
    factor.depth_stride = row_stride;
    factor.triangle = -factor.triangle;
    return factor;
}

// A vector of what is stored, whatever the structure.
INLINE lanes stored_vector(Factor factor, extent row, extent p) {
    GLOBAL const input* first = factor.start + row * factor.row_stride + p * factor.depth_stride;
    number elements[LANES];
    if (factor.row_stride == 1) {
#if INPUT_TYPE == F16 && NUMBER_TYPE == F32 && LANES > 1
        // PoCL converts single halves in software.
        return JOIN(vload_half, LANES)(0, (GLOBAL const half*)first);
#endif
        UNROLL for (int lane = 0; lane < LANES; ++lane) elements[lane] = weigh(&factor, from_input(first[lane]));
        return lanes_gather(elements);
    }
    UNROLL for (int lane = 0; lane < LANES; ++lane) {
        elements[lane] = weigh(&factor, from_input(first[lane * factor.row_stride]));
    }
    return lanes_gather(elements);
}

// A vector from `row` on, of which only the rows from `first_row` to before `end_row` are read.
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

// The rows of `pass`, as [patch][depth][part][row]. No other row is read: in place, it may be changing.
INLINE void lay_out_left(const Job* job, LOCAL number* to, Factor factor, Tile pass, int rows) {
    for (int down = 0; down < rows; down += MICRO_TILE_ROWS) {
        Tile patch = pass;
        patch.row += down;
        for (extent p = pass.first_depth; p < pass.end_depth; ++p) {
            UNROLL for (int v = 0; v < VECTORS; ++v) {
                const lanes vector = vector_within(factor, vector_row(job, patch, v), p, pass.row, (extent)job->m);
                LOCAL number* place = to + (down * DEPTH + (p - pass.first_depth) * MICRO_TILE_ROWS) * PARTS + v * LANES;
                lanes_store_local(place, vector);
#if IS_COMPLEX
                lanes_store_local(place + MICRO_TILE_ROWS, lanes_times_i(vector));
#endif
            }
        }
    }
}

// The columns of one patch, as [column][depth].
INLINE void lay_out_right(const Job* job, LOCAL number* to, Factor factor, Tile patch) {
    for (extent p = patch.first_depth; p < patch.end_depth; p += LANES) {
        for (int c = 0; c < MICRO_TILE_COLS; ++c) {
            const lanes vector = vector_within(transposed(factor), p, patch_col(job, patch, c), p, patch.end_depth);
            lanes_store_local(to + c * DEPTH + (p - patch.first_depth), vector);
        }
    }
}
