// The two kinds of matrix product in attention on tensor cores: the dot products of owned and streamed lines, such as
// S = Q K', and weighted sums of streamed lines, such as O += P V. On Hopper, a warpgroup of four warps computes them
// asynchronously with wgmma. Otherwise each warp uses ldmatrix and mma.sync, and has nothing to wait for.
#pragma once
#include "ops/attention_stage.h"

// The A fragments of a warp's owned lines, if they stay in registers for all steps.
typedef struct {
    u32 words[LINE_BLOCKS(QUERIES)][ROW_BLOCKS][4];
} Held;

#if WARPGROUP == 1

// Loads one block of a staged operand as a fragment. A B fragment has a column for each line, unless it is `summed`.
INLINE void load_block(u32* words, int operand, bool is_b, bool summed, LOCAL const u8* staged, int block_row,
                       int block_col) {
    const u32 octet = lane_id() / 8;
    const u32 lower = is_b && !summed ? octet / 2 : octet % 2, right = is_b && !summed ? octet % 2 : octet / 2;
    LOCAL const u8* own = staged + staged_offset(operand, lower * 8 + lane_id() % 8, right * BLOCK_BYTES / 2);
    ldmatrix(words, 4, summed, own + staged_offset(operand, block_row * BLOCK, block_col * BLOCK_BYTES));
}

INLINE void hold(Held* held, LOCAL const u8* queries) {
    FOR_BLOCKS(d, LINE_BLOCKS(QUERIES)) FOR_BLOCKS(b, ROW_BLOCKS) {
        load_block(held->words[d][b], QUERIES, false, false, queries, b, d);
    }
}

INLINE void add_product(real* acc, const u32* a, const u32* b) {
    mma_floats(FACTOR_TYPE, acc, a, b);
    mma_floats(FACTOR_TYPE, acc + 4, a, b + 2);
}

INLINE void start_dots(real* dots, int m, LOCAL const u8* owned, const Held* held, int n, LOCAL const u8* streamed) {
    clear_fragments(dots, STEP_BLOCKS);
    FOR_BLOCKS(d, LINE_BLOCKS(m)) {
        u32 rows[ROW_BLOCKS][4];
        if (!held) FOR_BLOCKS(b, ROW_BLOCKS) load_block(rows[b], m, false, false, owned, b, d);
        FOR_BLOCKS(k, STEP_BLOCKS) {
            u32 block[4];
            load_block(block, n, true, false, streamed, k, d);
            FOR_BLOCKS(b, ROW_BLOCKS) {
                add_product(dots + FRAGMENT(STEP_BLOCKS, b, k), held ? held->words[d][b] : rows[b], block);
            }
        }
    }
}

// Starts adding block `k` of the streamed lines to `sums`, with these weights.
INLINE void start_sums(real* sums, u32 weights[][4], int n, LOCAL const u8* streamed, int k) {
    FOR_BLOCKS(v, LINE_BLOCKS(n)) {
        u32 block[4];
        load_block(block, n, true, true, streamed, k, v);
        FOR_BLOCKS(b, ROW_BLOCKS) add_product(sums + FRAGMENT(LINE_BLOCKS(n), b, v), weights[b], block);
    }
}

INLINE void fence_fragments(real* fragments, int blocks) {}
INLINE void fence_fragment(u32* words) {}
INLINE void begin_sums() {}
INLINE void commit_products() {}
INLINE void await_products(int pending) {}

#else

// Each warp has one block of rows. One wgmma covers 128 columns if the matrix has a multiple of that, and otherwise 64.
#define WGMMA_BLOCKS(blocks) ((blocks) % 8 == 0 ? 8 : 4)
#define FOR_WGMMA_TILES(first, blocks) UNROLL for (int first = 0; first < (blocks); first += WGMMA_BLOCKS(blocks))

INLINE u64 block_descriptor(int operand, LOCAL const u8* staged, int block_row, int block_col) {
    return wgmma_panel_descriptor(staged, STAGED_LINES(operand)) +
           staged_offset(operand, block_row * BLOCK, block_col * BLOCK_BYTES) / 16;
}

// This must come before the products that change the fragments, and after waiting for them.
INLINE void fence_fragments(real* fragments, int blocks) {
    UNROLL for (int first = 0; first < blocks; first += 4) fence_accumulators(fragments + FRAGMENT(0, 0, first));
}

// The owned lines are never held in registers.
INLINE void start_dots(real* dots, int m, LOCAL const u8* owned, const Held* held, int n, LOCAL const u8* streamed) {
    fence_fragments(dots, STEP_BLOCKS);
    wgmma_fence();
    FOR_BLOCKS(d, LINE_BLOCKS(m)) FOR_WGMMA_TILES(k, STEP_BLOCKS) {
        wgmma_k_major(dots + FRAGMENT(0, 0, k), WGMMA_BLOCKS(STEP_BLOCKS) * BLOCK, block_descriptor(m, owned, 0, d),
                      block_descriptor(n, streamed, k, d), d > 0);
    }
}

// This must come between the `fence_fragment` of some weights and the sums that use them.
INLINE void begin_sums() { wgmma_fence(); }

INLINE void start_sums(real* sums, u32 weights[][4], int n, LOCAL const u8* streamed, int k) {
    FOR_WGMMA_TILES(v, LINE_BLOCKS(n)) {
        wgmma_from_registers(sums + FRAGMENT(0, 0, v), WGMMA_BLOCKS(LINE_BLOCKS(n)) * BLOCK, weights[0],
                             block_descriptor(n, streamed, k, v));
    }
}

INLINE void commit_products() { wgmma_commit(); }

// Waits until at most `pending` of the committed groups of products, which is zero or one, are still in flight.
INLINE void await_products(int pending) {
    if (pending == 0) WGMMA_WAIT(0);
    if (pending == 1) WGMMA_WAIT(1);
}

#endif
