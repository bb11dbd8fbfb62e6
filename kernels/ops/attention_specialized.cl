// The forward pass of FlashAttention-3 (Shah et al., 2024) on Hopper, for long sequences without a mask.
//
// The kernel is persistent and warp-specialised. One producer warpgroup copies the operands to local memory, and each
// consumer warpgroup computes 64 rows of the tile. They meet only at mbarriers, so the producer is already loading the
// next tile while the consumers store this one.
//
// A consumer starts Q K' of one step together with P V of the step before, and then computes the softmax. The consumers
// take turns at starting their products, so that one's softmax overlaps with the products of the others.
//
// Given: STAGES; the registers of each role, as PRODUCER_REGISTERS and CONSUMER_REGISTERS; and the layout of
// local memory in bytes, as STAGE_BYTES, OWNED_AT, SCRATCH_AT and BARRIERS_AT.
#define STAGING_ITEMS 128
#include "ops/attention_products.h"
#include "ops/attention_softmax.h"

#define GROUPS 6

#define CONSUMERS (WARPS / WARPGROUP)
// The buffers are the stages of K, those of V, and Q. Each has an mbarrier for being full and one for being empty.
#define BUFFERS (2 * STAGES + 1)

typedef struct {
    LOCAL u8* storage;
    // The numbers of steps and of tiles so far, over all tasks.
    u32 steps, tiles;
} Pipeline;

// One use of a buffer, and the parity of that use.
typedef struct {
    LOCAL u8* data;
    LOCAL Mbarrier* barriers;
    u32 parity;
} Slot;

INLINE LOCAL Mbarrier* barriers_of(LOCAL u8* storage, u32 buffer) {
    return LOCAL_AT(Mbarrier, storage, BARRIERS_AT) + 2 * buffer;
}

INLINE Slot slot_of(const Pipeline* pipeline, int operand, u32 use) {
    const u32 stage = use % STAGES;
    const u32 at = operand == QUERIES ? OWNED_AT : stage * STAGE_BYTES + (operand == VALUES ? SECOND_AT : 0);
    const u32 buffer = operand == QUERIES ? 2 * STAGES : stage + (operand == VALUES ? STAGES : 0);
    const Slot slot = {pipeline->storage + at, barriers_of(pipeline->storage, buffer),
                       (operand == QUERIES ? use : use / STAGES) % 2};
    return slot;
}

INLINE void fill(const IterSpace* space, int operand, Sequence sequence, index_t first, Slot slot) {
    mbarrier_wait(slot.barriers + 1, slot.parity ^ 1);
    stage(space, operand, sequence, first, slot.data);
    mbarrier_arrive_after_copies(slot.barriers);
}

// The proxy fence is slow, so two slots share it, and it stays out of the consumer's turn.
INLINE void acquire(Slot first, Slot second) {
    mbarrier_wait(first.barriers, first.parity);
    mbarrier_wait(second.barriers, second.parity);
    fence_proxy_async();
}

INLINE void release(Slot slot) {
    if (lane_id() == 0) mbarrier_arrive(slot.barriers + 1);
}

INLINE void await_turn(u32 consumer) { wait_at_named_barrier(1 + consumer, 2 * STAGING_ITEMS); }
INLINE void pass_turn(u32 consumer) { arrive_at_named_barrier(1 + (consumer + 1) % CONSUMERS, 2 * STAGING_ITEMS); }

// The operands are copied in the order in which the consumers use them.
INLINE void produce(const IterSpace* space, Pipeline* pipeline, Sequence sequence, Tile tile) {
    const Sequence streamed = streamed_part(sequence, tile);
    fill(space, KEYS, streamed, tile.span.begin, slot_of(pipeline, KEYS, pipeline->steps));
    fill(space, QUERIES, sequence, tile.first_line, slot_of(pipeline, QUERIES, pipeline->tiles++));
    NO_UNROLL for (index_t first = tile.span.begin; first < tile.span.end; first += STEP_LEN) {
        const u32 step = pipeline->steps++;
        const index_t next = first + STEP_LEN;
        if (next < tile.span.end) fill(space, KEYS, streamed, next, slot_of(pipeline, KEYS, step + 1));
        fill(space, VALUES, streamed, first, slot_of(pipeline, VALUES, step));
    }
}

INLINE void start_qk(real* scores, LOCAL const u8* queries, Slot keys) {
    start_dots(scores, QUERIES, queries, 0, KEYS, keys.data);
    commit_products();
}

INLINE void start_pv(real* out, u32 weights[][ROW_BLOCKS][4], Slot values) {
    fence_fragments(out, OUT_BLOCKS);
    FOR_BLOCKS(k, STEP_BLOCKS) fence_fragment(weights[k][0]);
    begin_sums();
    FOR_BLOCKS(k, STEP_BLOCKS) start_sums(out, weights[k], VALUES, values.data, k);
    commit_products();
}

INLINE void finish_pv(real* out, Slot values) {
    await_products(0);
    fence_fragments(out, OUT_BLOCKS);
    release(values);
}

// Replaces the dot products with their weights, and returns whether the accumulators need the corrections.
INLINE bool softmax_step(const IterSpace* space, Sequence sequence, Step step, Softmax* softmax, real* scores) {
    fence_fragments(scores, STEP_BLOCKS);
    const bool is_rescaled = update_maxima(space, sequence, step, softmax, scores);
    FOR_BLOCKS(k, STEP_BLOCKS) softmax_block(space, sequence, step, softmax, scores, k);
    return is_rescaled;
}

INLINE void consume(const IterSpace* space, Pipeline* pipeline, Sequence sequence, Tile tile, u32 consumer,
                    Softmax* softmax, real* out) {
    const u32 offset = (warp_id() - WARPGROUP) * BLOCK, warpgroup_row = warp_uniform(consumer * WARPGROUP * BLOCK);
    const Range interior = visible_lines(space, sequence, tile.first_line + warpgroup_row, WARPGROUP * BLOCK, true);
    const Slot of_tile = slot_of(pipeline, QUERIES, pipeline->tiles++);
    LOCAL const u8* queries = of_tile.data + staged_offset(QUERIES, warpgroup_row, 0);
    FRAGMENTS(scores, STEP_BLOCKS);
    u32 weights[STEP_BLOCKS][ROW_BLOCKS][4];

    Slot keys = slot_of(pipeline, KEYS, pipeline->steps);
    acquire(keys, of_tile);
    start_qk(scores, queries, keys);
    await_products(0);
    release(keys);
    // Q is released as soon as possible, because the next tile cannot start until the producer has replaced it.
    if (tile.span.begin + STEP_LEN >= tile.span.end) release(of_tile);
    softmax_step(space, sequence, step_of(space, sequence, tile, offset, interior, tile.span.begin, 0), softmax, scores);
    FOR_BLOCKS(k, STEP_BLOCKS) round_block(scores, k, weights[k]);

    NO_UNROLL for (index_t first = tile.span.begin + STEP_LEN; first < tile.span.end; first += STEP_LEN) {
        const u32 step = warp_uniform(pipeline->steps++);
        const Slot values = slot_of(pipeline, VALUES, step);
        keys = slot_of(pipeline, KEYS, step + 1);
        acquire(keys, values);
        await_turn(consumer);
        start_qk(scores, queries, keys);
        start_pv(out, weights, values);
        pass_turn(consumer);
        await_products(1);
        release(keys);
        if (first + STEP_LEN >= tile.span.end) release(of_tile);
        const bool is_rescaled =
            softmax_step(space, sequence, step_of(space, sequence, tile, offset, interior, first, 0), softmax, scores);
        finish_pv(out, values);
        if (is_rescaled) apply_corrections(softmax, out);
        FOR_BLOCKS(k, STEP_BLOCKS) round_block(scores, k, weights[k]);
    }
    const Slot values = slot_of(pipeline, VALUES, pipeline->steps++);
    acquire(values, values);
    start_pv(out, weights, values);
    finish_pv(out, values);
}

// Finds the sequence of the group's `turn`, unless that is past its last. Each round of turns runs through the groups in
// the other direction, which balances the tiles of a causal mask.
INLINE bool find_task(const IterSpace* space, i64 first_group, u32 turn, Sequence* sequence) {
    const u64 groups = integer_scalar(space, GROUPS), group = first_group + group_id();
    const u64 task = turn * groups + (turn % 2 ? groups - 1 - group : group);
    *sequence = sequence_of(space, swizzle_task(space, task));
    return task < (u64)CEIL_DIV(count_of(space, SEQUENCE_AXIS, AXES), SWIZZLE) * SWIZZLE * len_of(space, PART_AXIS);
}

KERNEL attention_specialized_tensor(ITER_SPACE_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(storage);
    const IterSpace space = ITER_SPACE;
    Pipeline pipeline = {LOCAL_AT(u8, storage, 0), 0, 0};
    if (local_id() < BUFFERS) {
        mbarrier_init(barriers_of(pipeline.storage, local_id()), STAGING_ITEMS);
        mbarrier_init(barriers_of(pipeline.storage, local_id()) + 1, WARPS);
    }
    group_barrier();

    Sequence sequence;
    const u32 warpgroup = warp_uniform(warp_id() / WARPGROUP);
    if (warpgroup == 0) {
        RELEASE_REGISTERS(PRODUCER_REGISTERS);
        NO_UNROLL for (u32 turn = 0; find_task(&space, first_group, turn, &sequence); ++turn) {
            const Tile tile = tile_of(&space, sequence, TILE_LINES, STEP_LEN);
            if (tile.span.begin < tile.span.end) produce(&space, &pipeline, sequence, tile);
        }
        cp_async_wait_all();
    } else {
        TAKE_REGISTERS(CONSUMER_REGISTERS);
        const u32 consumer = warpgroup - 1, rank = warp_id() - WARPGROUP;
        if (consumer == CONSUMERS - 1) pass_turn(consumer);
        NO_UNROLL for (u32 turn = 0; find_task(&space, first_group, turn, &sequence); ++turn) {
            const Tile tile = tile_of(&space, sequence, TILE_LINES, STEP_LEN);
            Softmax softmax;
            begin_softmax(&softmax);
            FRAGMENTS(out, OUT_BLOCKS);
            clear_fragments(out, OUT_BLOCKS);
            if (tile.span.begin < tile.span.end) consume(&space, &pipeline, sequence, tile, consumer, &softmax, out);
            LOCAL u8* scratch = pipeline.storage + SCRATCH_AT + rank * BLOCK * OUT_PITCH;
            store_rows(&space, sequence, tile.first_line + rank * BLOCK, &softmax, out, scratch);
        }
    }
}
