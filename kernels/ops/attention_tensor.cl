// The forward pass of FlashAttention-2 (Dao, 2023) on NVIDIA's tensor cores. This is the tensor path.
//
// WARPS warps own a tile of a sequence's rows, and loop over its keys one step at a time. They share the tiles of K and
// V, which a multistage cp.async pipeline prefetches into local memory:
//
//                   K'  |step 0|step 1|step 2|  ..
//     Q  |warp 0|       |      |      |      |        stage 0, 1, 0 ..
//        |warp 1|       |      |      |      |
//
// A sequence that takes only one step has a single stage. A tile of one warp needs no group barrier, so a group may
// hold several such tiles. If Q stays in registers, it is loaded through the last stage. The epilogue reuses all of the
// stages to rearrange the output.
//
// Given: STAGES, at most three; Q_IN_REGISTERS; and the layout of local memory in bytes, as OWNED_AT, STAGE_BYTES and
// TILE_BYTES.
#include "ops/attention_products.h"
#include "ops/attention_softmax.h"

#define STEPS_AHEAD MAX(STAGES - 1, 1)

// Stages the first step from `*first` on that is not hidden, as one cp.async group, and moves `*first` past it.
INLINE void prefetch_step(const IterSpace* space, Sequence sequence, Tile tile, index_t* first, LOCAL u8* staged) {
    *first = next_step(space, sequence, tile, *first);
    stage_step(space, sequence, tile, *first, staged);
    cp_async_commit();
    *first += STEP_LEN;
}

INLINE void accumulate_pv(const IterSpace* space, Sequence sequence, Step step, Softmax* softmax, real* scores, real* out,
                          LOCAL const u8* values) {
    fence_fragments(out, OUT_BLOCKS);
    // With wgmma, the softmax of each block overlaps with the product of the block before it.
    FOR_BLOCKS(k, STEP_BLOCKS) {
        u32 weights[ROW_BLOCKS][4];
        softmax_block(space, sequence, step, softmax, scores, k);
        round_block(scores, k, weights);
        fence_fragment(weights[0]);
        begin_sums();
        start_sums(out, weights, VALUES, values, k);
    }
    commit_products();
    await_products(0);
    fence_fragments(out, OUT_BLOCKS);
}

KERNEL attention_tensor(ITER_SPACE_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(all_storage);
    const IterSpace space = ITER_SPACE;
    const u32 tiles = GROUP_SIZE / STAGING_ITEMS, index = warp_id() / WARPS % tiles;
    LOCAL u8* storage = LOCAL_AT(u8, all_storage, index * TILE_BYTES);
    const Sequence sequence = sequence_of(&space, swizzle_task(&space, (first_group + group_id()) * tiles + index));
    if (sequence.rows == 0) return;
    const Tile tile = tile_of(&space, sequence, TILE_LINES, STEP_LEN);
    stage(&space, QUERIES, sequence, tile.first_line, storage + OWNED_AT);
    index_t unstaged = tile.span.begin;
    NO_UNROLL for (int step = 0; step < STEPS_AHEAD; ++step) {
        prefetch_step(&space, sequence, tile, &unstaged, storage + step * STAGE_BYTES);
    }

    const u32 rank = warp_id() % WARPS, warpgroup_row = warpgroup_line();
    const index_t first_row = tile.first_line + warpgroup_row;
    const Range visible = visible_lines(&space, sequence, first_row, WARPGROUP * WARP_LINES, false);
    const Range interior = visible_lines(&space, sequence, first_row, WARPGROUP * WARP_LINES, true);
    LOCAL const u8* queries = storage + OWNED_AT + staged_offset(QUERIES, warpgroup_row, 0);
    Softmax softmax;
    begin_softmax(&softmax);
    FRAGMENTS(out, OUT_BLOCKS);
    clear_fragments(out, OUT_BLOCKS);
    await_stages(STEPS_AHEAD - 1);
    Held held;
#if Q_IN_REGISTERS
    hold(&held, queries);
    tile_barrier();
#endif

    u32 current = 0, next = (STAGES - 1) * STAGE_BYTES;
    FOR_STEPS(first_key, &space, sequence, tile) {
        // If no step is skipped, this spares a register.
        if (!HAS(MASK_BLOCKS)) unstaged = first_key + STEPS_AHEAD * STEP_LEN;
        const bool is_seen = first_key < visible.end && first_key + STEP_LEN > visible.begin;
        if (WARPS == WARPGROUP || (first_row < sequence.rows && is_seen)) {
            const Step step = step_of(&space, sequence, tile, rank * WARP_LINES, interior, first_key, storage + current);
            FRAGMENTS(scores, STEP_BLOCKS);
            start_dots(scores, QUERIES, queries, Q_IN_REGISTERS ? &held : 0, KEYS, storage + current);
            commit_products();
            // Issuing the copies here overlaps their address arithmetic with the work of the tensor cores.
            if (STAGES > 1) prefetch_step(&space, sequence, tile, &unstaged, storage + next);
            await_products(0);
            fence_fragments(scores, STEP_BLOCKS);
            if (update_maxima(&space, sequence, step, &softmax, scores) && STAGES > 1) apply_corrections(&softmax, out);
            accumulate_pv(&space, sequence, step, &softmax, scores, out, storage + current + SECOND_AT);
        } else if (STAGES > 1) {
            prefetch_step(&space, sequence, tile, &unstaged, storage + next);
        }
        await_stages(STEPS_AHEAD - 1);
        if (STAGES == 1) break;
        next = current;
        current = current == (STAGES - 1) * STAGE_BYTES ? 0 : current + STAGE_BYTES;
    }
    // Zero-filling copies may still be in flight to the memory that the epilogue reuses.
    if (STEPS_AHEAD > 1) await_stages(0);
    store_rows(&space, sequence, tile.first_line + rank * WARP_LINES, &softmax, out, storage + rank * BLOCK * OUT_PITCH);
}
