// Multiplies a left and a right panel with wgmma, which reads both directly from local memory. The instructions are
// still in flight while the next panels are requested, so each pipeline stage stays in use for one more iteration.
#pragma once
#include "blas/tensor/panel.h"
#include "blas/tensor/warp_tile.h"

#define MMA_DEPTH (32 / (int)sizeof(input))

// A panel has one swizzled block for every 64 rows, whether it is K-major or MN-major.
INLINE u64 descriptor_at(Panel panel, u32 row, int depth) {
    const u32 within = depth * (panel.is_k_major ? sizeof(input) : SWIZZLE_LINE_BYTES);
    return wgmma_descriptor((LOCAL u8*)panel.start + row / SWIZZLE_BLOCK_LINES * SWIZZLE_BLOCK_BYTES) + within / 16;
}

INLINE void fence_all_accumulators(Accumulators* acc) {
    UNROLL for (int c = 0; c < COL_ATOMS; ++c) fence_accumulators(acc->at[0][c]);
}

INLINE void multiply_panels(Accumulators* acc, Panel left, Panel right) {
    fence_all_accumulators(acc);
    wgmma_fence();
    UNROLL for (int depth = 0; depth < TILE_DEPTH; depth += MMA_DEPTH) UNROLL for (int c = 0; c < COL_ATOMS; ++c) {
        wgmma(acc->at[0][c], descriptor_at(right, atom_col(c), depth), right.is_k_major,
              descriptor_at(left, warp_row(), depth), left.is_k_major);
    }
    wgmma_commit();
    WGMMA_WAIT(1);
}

INLINE void await_accumulators(Accumulators* acc) {
    WGMMA_WAIT(0);
    fence_all_accumulators(acc);
}
