// Multiplying a left and a right panel on Hopper, four warps together and straight from local memory.
// Each product runs on while the next panels are asked for, so it holds its stage for one more step.
#pragma once
#include "blas/tensor/panel.h"
#include "blas/tensor/warp_tile.h"

#define MMA_DEPTH (32 / (int)sizeof(input))

// Whichever way its lines run, a panel has a square for each 64 rows.
INLINE u64 operand_at(Panel panel, u32 row, int depth) {
    const u32 within = depth * (panel.is_along_depth ? sizeof(input) : SQUARE_LINE_BYTES);
    return describe_operand((LOCAL u8*)panel.start + row / SQUARE_LINES * SQUARE_BYTES) + within / 16;
}

INLINE void pin_all_sums(Sums* sums) {
    UNROLL for (int c = 0; c < COL_ATOMS; ++c) pin_sums(sums->at[0][c]);
}

INLINE void multiply_panels(Sums* sums, Panel left, Panel right) {
    pin_all_sums(sums);
    begin_mma_batch();
    UNROLL for (int depth = 0; depth < TILE_DEPTH; depth += MMA_DEPTH) UNROLL for (int c = 0; c < COL_ATOMS; ++c) {
        start_mma(sums->at[0][c], operand_at(right, atom_col(c), depth), right.is_along_depth,
                  operand_at(left, warp_row(), depth), left.is_along_depth);
    }
    end_mma_batch();
    AWAIT_MMA_BATCHES(1);
}

INLINE void await_sums(Sums* sums) {
    AWAIT_MMA_BATCHES(0);
    pin_all_sums(sums);
}
