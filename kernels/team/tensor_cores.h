// Real double-precision products on tensor cores (mma.sync m16n8k8), for teams of whole warps. Each warp computes a
// block of the result. A lane's accumulators form a micro-tile of that block: every eighth row, starting at the index
// of the lane's quad, and every fourth column, starting at its index within the quad.
#pragma once
#include "dialect/mma.h"
#include "team/product.h"

INLINE number term_or_zero(Matrix m, extent i, extent p) { return p < m.cols ? get(m, i, p) : 0; }

INLINE void accumulate_by_mma(number acc[][MAX_MICRO_TILE], MicroTile tile, Matrix x, Matrix y) {
    // The instruction gives each lane two adjacent columns of the result. Y's columns are permuted as they are loaded,
    // so that those two are four apart in the matrix.
    const extent first_col = tile.col - lane_in_quad() + quad_id() / 2 + quad_id() % 2 * 4;
    EACH_GLOBAL_TERM(step, CEIL_DIV(x.cols, 8)) {
        const extent p = 8 * step + lane_in_quad();
        double b[MAX_MICRO_TILE];
        MICRO_COL(c) b[c] = term_or_zero(transposed(y), MIN(first_col + c / 2 * 8, tile.last_col), p + c % 2 * 4);
        ALWAYS_UNROLL for (int r = 0; r < tile.rows; r += 2) {
            double a[4];
            ALWAYS_UNROLL for (int part = 0; part < 4; ++part) {
                a[part] = term_or_zero(x, row_in(tile, r + part % 2), p + part / 2 * 4);
            }
            ALWAYS_UNROLL for (int c = 0; c < tile.cols; c += 2) {
                double atom[4] = {acc[r][c], acc[r][c + 1], acc[r + 1][c], acc[r + 1][c + 1]};
                mma_doubles(atom, a, b + c);
                acc[r][c] = atom[0], acc[r][c + 1] = atom[1], acc[r + 1][c] = atom[2], acc[r + 1][c + 1] = atom[3];
            }
        }
    }
}

// `tile_rows` and `tile_cols` must be even.
INLINE void multiply_by_mma(const Member* member, int tile_rows, int tile_cols, Matrix x, Matrix y, Epilogue epilogue) {
    const extent rows = epilogue.result.rows, cols = epilogue.result.cols, blocks_down = CEIL_DIV(rows, 8 * tile_rows);
    const ThreadMap threads = {member->lane / WARP_SIZE, TEAM_SIZE / WARP_SIZE};
    EACH_ASSIGNED(nth, blocks_down * CEIL_DIV(cols, 4 * tile_cols)) {
        const extent row = nth % blocks_down * 8 * tile_rows + quad_id();
        const extent col = nth / blocks_down * 4 * tile_cols + lane_in_quad();
        const MicroTile tile = {tile_rows, tile_cols, row, col, 8, 4, rows - 1, cols - 1};
        ZERO_ACCUMULATORS(acc);
        accumulate_by_mma(acc, tile, x, y);
        store_accumulators(acc, tile, epilogue);
    }
}
