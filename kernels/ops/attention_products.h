// The two matrix products of attention on tensor cores, S = Q K' and O += P V. On Hopper, a warpgroup of four warps
// computes them with wgmma. Otherwise each warp uses ldmatrix and mma.sync.
//
// Given: Q_IN_REGISTERS, if the fragments of Q stay in registers for the whole loop. With wgmma they never do.
#pragma once
#include "ops/attention_stage.h"

#if WARPGROUP == 1

// Loads one block of a staged operand as an mma fragment: an A fragment for Q, and a B fragment for K or V.
INLINE void load_block(u32* words, int operand, LOCAL const u8* staged, int block_row, int block_col) {
    const u32 octet = lane_id() / 8;
    const u32 lower = operand == KEYS ? octet / 2 : octet % 2, right = operand == KEYS ? octet % 2 : octet / 2;
    LOCAL const u8* own = staged + staged_offset(operand, lower * 8 + lane_id() % 8, right * BLOCK_BYTES / 2);
    ldmatrix(words, 4, operand == VALUES, own + staged_offset(operand, block_row * BLOCK, block_col * BLOCK_BYTES));
}

INLINE void load_queries(Warp* warp, LOCAL const u8* queries, int d) {
    FOR_BLOCKS(b, ROW_BLOCKS) load_block(warp->queries[b][d], QUERIES, queries, b, d);
}

INLINE void preload_queries(Warp* warp, LOCAL const u8* queries) {
    FOR_BLOCKS(d, QK_BLOCKS) load_queries(warp, queries, d);
    tile_barrier();
}

INLINE void add_product(real* acc, const u32* a, const u32* b) {
    mma_floats(FACTOR_TYPE, acc, a, b);
    mma_floats(FACTOR_TYPE, acc + 4, a, b + 2);
}

INLINE void start_qk(Warp* warp, Step* step, LOCAL const u8* queries, LOCAL const u8* keys) {
    FOR_BLOCKS(d, QK_BLOCKS) {
        if (!Q_IN_REGISTERS) load_queries(warp, queries, d);
        FOR_BLOCKS(k, KEY_BLOCKS) {
            u32 block[4];
            load_block(block, KEYS, keys, k, d);
            FOR_BLOCKS(b, ROW_BLOCKS) add_product(step->scores[b][k], warp->queries[b][d], block);
        }
    }
}

INLINE void await_qk(Step* step) {}

INLINE void accumulate_pv(const IterSpace* space, Sequence sequence, Warp* warp, const Step* step,
                          LOCAL const u8* values) {
    FOR_BLOCKS(k, KEY_BLOCKS) {
        u32 weights[ROW_BLOCKS][4];
        softmax_block(space, sequence, warp, step, k, weights);
        FOR_BLOCKS(v, V_BLOCKS) {
            u32 block[4];
            load_block(block, VALUES, values, k, v);
            FOR_BLOCKS(b, ROW_BLOCKS) add_product(warp->acc[b][v], weights[b], block);
        }
    }
}

#else

// Each warp has one block of rows. One wgmma covers 64 columns, so this loop takes four blocks per iteration.
#define FOR_WGMMA_TILES(first, blocks) \
    UNROLL for (int first = 0; first < (blocks); first += SWIZZLE_BLOCK_LINES / BLOCK)

INLINE u64 block_descriptor(int operand, LOCAL const u8* staged, int block_row, int block_col) {
    return wgmma_descriptor(staged) + staged_offset(operand, block_row * BLOCK, block_col * BLOCK_BYTES) / 16;
}

INLINE void start_qk(Warp* warp, Step* step, LOCAL const u8* queries, LOCAL const u8* keys) {
    FOR_WGMMA_TILES(k, KEY_BLOCKS) fence_accumulators(step->scores[0][k]);
    wgmma_fence();
    FOR_BLOCKS(d, QK_BLOCKS) FOR_WGMMA_TILES(k, KEY_BLOCKS) {
        const u64 block = block_descriptor(KEYS, keys, k, d);
        wgmma(step->scores[0][k], block_descriptor(QUERIES, queries, 0, d), true, block, true);
    }
    wgmma_commit();
}

INLINE void await_qk(Step* step) {
    WGMMA_WAIT(0);
    FOR_WGMMA_TILES(k, KEY_BLOCKS) fence_accumulators(step->scores[0][k]);
}

INLINE void accumulate_pv(const IterSpace* space, Sequence sequence, Warp* warp, const Step* step,
                          LOCAL const u8* values) {
    FOR_WGMMA_TILES(v, V_BLOCKS) fence_accumulators(warp->acc[0][v]);
    // The softmax of each block overlaps with the asynchronous product of the block before it.
    FOR_BLOCKS(k, KEY_BLOCKS) {
        u32 weights[ROW_BLOCKS][4];
        softmax_block(space, sequence, warp, step, k, weights);
        fence_fragment(weights[0]);
        wgmma_fence();
        FOR_WGMMA_TILES(v, V_BLOCKS) {
            wgmma_from_registers(warp->acc[0][v], weights[0], block_descriptor(VALUES, values, k, v), false);
        }
    }
    wgmma_commit();
    WGMMA_WAIT(0);
    FOR_WGMMA_TILES(v, V_BLOCKS) fence_accumulators(warp->acc[0][v]);
}

#endif
