// Attention's two products: by a crew of four warps on Hopper, and otherwise by each warp alone.
//
// Given: HOLDS_QUERIES, if they stay in registers, which a crew's do not.
#pragma once
#include "ops/attention_stage.h"

#if WARPGROUP == 1

// The block at `down` and `across` of a staged operand, as its side of a product takes it.
INLINE void load_block(u32* words, int operand, LOCAL const u8* staged, int down, int across) {
    const u32 eighth = lane_id() / 8;
    const u32 lower = operand == KEYS ? eighth / 2 : eighth % 2, right = operand == KEYS ? eighth % 2 : eighth / 2;
    LOCAL const u8* own = staged + place_of(operand, lower * 8 + lane_id() % 8, right * BLOCK_BYTES / 2);
    load_blocks(words, 4, operand == VALUES, own + place_of(operand, down * BLOCK, across * BLOCK_BYTES));
}

INLINE void load_queries(Warp* warp, LOCAL const u8* queries, int d) {
    FOR_BLOCKS(b, ROW_BLOCKS) load_block(warp->queries[b][d], QUERIES, queries, b, d);
}

INLINE void hold_queries(Warp* warp, LOCAL const u8* queries) {
    FOR_BLOCKS(d, DEPTH_BLOCKS) load_queries(warp, queries, d);
    tile_barrier();
}

INLINE void add_product(real* sums, const u32* a, const u32* b) {
    mma_floats(FACTOR_TYPE, sums, a, b);
    mma_floats(FACTOR_TYPE, sums + 4, a, b + 2);
}

INLINE void start_dots(Warp* warp, Step* step, LOCAL const u8* queries, LOCAL const u8* keys) {
    FOR_BLOCKS(d, DEPTH_BLOCKS) {
        if (!HOLDS_QUERIES) load_queries(warp, queries, d);
        FOR_BLOCKS(k, KEY_BLOCKS) {
            u32 block[4];
            load_block(block, KEYS, keys, k, d);
            FOR_BLOCKS(b, ROW_BLOCKS) add_product(step->scores[b][k], warp->queries[b][d], block);
        }
    }
}

INLINE void await_dots(Step* step) {}

INLINE void add_values(const Frame* frame, Sequence sequence, Warp* warp, const Step* step, LOCAL const u8* values) {
    FOR_BLOCKS(k, KEY_BLOCKS) {
        u32 weights[ROW_BLOCKS][4];
        weigh(frame, sequence, warp, step, k, weights);
        FOR_BLOCKS(v, VALUE_BLOCKS) {
            u32 block[4];
            load_block(block, VALUES, values, k, v);
            FOR_BLOCKS(b, ROW_BLOCKS) add_product(warp->results[b][v], weights[b], block);
        }
    }
}

#else

// Each warp has one block of rows, and an instruction takes a square's width of blocks.
#define FOR_SQUARES(first, blocks) UNROLL for (int first = 0; first < (blocks); first += SQUARE_LINES / BLOCK)

INLINE u64 describe_block(int operand, LOCAL const u8* staged, int down, int across) {
    return describe_operand(staged) + place_of(operand, down * BLOCK, across * BLOCK_BYTES) / 16;
}

INLINE void start_dots(Warp* warp, Step* step, LOCAL const u8* queries, LOCAL const u8* keys) {
    FOR_SQUARES(k, KEY_BLOCKS) pin_sums(step->scores[0][k]);
    begin_mma_batch();
    FOR_BLOCKS(d, DEPTH_BLOCKS) FOR_SQUARES(k, KEY_BLOCKS) {
        const u64 block = describe_block(KEYS, keys, k, d);
        start_mma(step->scores[0][k], describe_block(QUERIES, queries, 0, d), true, block, true);
    }
    end_mma_batch();
}

INLINE void await_dots(Step* step) {
    AWAIT_MMA_BATCHES(0);
    FOR_SQUARES(k, KEY_BLOCKS) pin_sums(step->scores[0][k]);
}

INLINE void add_values(const Frame* frame, Sequence sequence, Warp* warp, const Step* step, LOCAL const u8* values) {
    FOR_SQUARES(v, VALUE_BLOCKS) pin_sums(warp->results[0][v]);
    // Each block is weighed while the one before it is multiplied.
    FOR_BLOCKS(k, KEY_BLOCKS) {
        u32 weights[ROW_BLOCKS][4];
        weigh(frame, sequence, warp, step, k, weights);
        pin_words(weights[0]);
        begin_mma_batch();
        FOR_SQUARES(v, VALUE_BLOCKS) {
            start_mma_of_words(warp->results[0][v], weights[0], describe_block(VALUES, values, k, v), false);
        }
    }
    end_mma_batch();
    AWAIT_MMA_BATCHES(0);
    FOR_SQUARES(v, VALUE_BLOCKS) pin_sums(warp->results[0][v]);
}

#endif
