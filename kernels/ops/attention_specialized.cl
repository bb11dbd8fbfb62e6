// The forward pass of FlashAttention-3 (Shah et al., 2024) on Hopper, for long sequences without a mask operand.
//
// The kernel is persistent and warp-specialised. The first warpgroup is the producer, which loads the operands by TMA,
// and each consumer warpgroup computes 64 rows of the tile. They meet only at mbarriers.
//
// A consumer starts Q K' of one step together with P V of the step before, and then computes the softmax. The consumers
// take turns at starting their products, so that one's softmax overlaps with the products of the others. This pipeline
// runs on from one tile to the next, so the first step of a tile finishes the tile before it.
//
// Given: STAGES; the registers of each role, as PRODUCER_REGISTERS and CONSUMER_REGISTERS; and the layout of
// local memory in bytes, as STAGE_BYTES, OWNED_AT, SCRATCH_AT and BARRIERS_AT.
#include "ops/attention_products.h"
#include "ops/attention_softmax.h"

#define GROUPS 6

#define CONSUMERS (WARPS / WARPGROUP)
#define QUERY_STAGES 2
#define STAGES_OF(operand) ((operand) == QUERIES ? QUERY_STAGES : STAGES)
// The buffers are the stages of Q, of K and of V. Each has an mbarrier for being full and one for being empty.
#define BUFFERS (QUERY_STAGES + 2 * STAGES)

// A tile of one sequence's rows.
typedef struct {
    Sequence sequence;
    Tile tile;
} Task;

// Finds the group's task number `nth`, unless it has none. Under a causal mask, a group takes the longest
// remaining tile of a sequence and then the shortest, so that all groups have the same work.
INLINE bool find_task(const IterSpace* space, u32 nth, Task* task) {
    const u32 groups = integer_scalar(space, GROUPS), parts = len_of(space, PART_AXIS);
    u32 index = nth * groups + group_id();
    if (CAUSAL != NOT_CAUSAL) {
        index = (nth / 2 * groups + group_id()) * 2 + nth % 2;
        const u32 sequence = div_by_len(space, index, PART_AXIS), forwards = index - sequence * parts;
        // Every other sequence is reversed, so that the middle tiles of an odd number pair up.
        const u32 rank = sequence % 2 ? parts - 1 - forwards : forwards;
        index = sequence * parts + (rank % 2 ? parts - 1 - rank / 2 : rank / 2);
    }
    task->sequence = sequence_of(space, index);
    task->tile = tile_of(space, task->sequence, TILE_LINES, STEP_LEN);
    // A tile that sees no key takes one step, in which all are hidden.
    task->tile.span.end = MAX(task->tile.span.end, task->tile.span.begin + 1);
    return index < (u32)count_of(space, PART_AXIS, AXES);
}

// One use of a buffer, and the parity of that use.
typedef struct {
    LOCAL u8* data;
    LOCAL Mbarrier *full, *empty;
    u32 parity;
} Slot;

INLINE Slot slot_of(LOCAL u8* storage, int operand, u32 use) {
    const u32 stage = use % STAGES_OF(operand);
    const u32 at = operand == QUERIES ? OWNED_AT + stage * TILE_LINES * line_bytes(QUERIES)
                                      : stage * STAGE_BYTES + (operand == VALUES ? SECOND_AT : 0);
    const u32 buffer = stage + (operand == QUERIES ? 0 : QUERY_STAGES + (operand == VALUES ? STAGES : 0));
    LOCAL Mbarrier* barriers = LOCAL_AT(Mbarrier, storage, BARRIERS_AT) + 2 * buffer;
    const Slot slot = {storage + at, barriers, barriers + 1, use / STAGES_OF(operand) % 2};
    return slot;
}

// The third axis of a tensor map counts packets from the operand's start, so it reaches a sequence of any batch.
INLINE void fill(const TensorMap* map, int operand, Sequence sequence, index_t first, Slot slot) {
    const int columns = SWIZZLE_LINE_BYTES / BYTES(operand), packet = sequence.start.at[operand] / VEC_LEN;
    mbarrier_wait(slot.empty, slot.parity ^ 1);
    mbarrier_expect_tx(slot.full, STAGED_LINES(operand) * line_bytes(operand));
    UNROLL for (int col = 0; col < LINE_BLOCKS(operand) * BLOCK; col += columns) {
        tma_load(slot.data + staged_offset(operand, 0, col * BYTES(operand)), map, col, first, packet, 0, slot.full);
    }
}

// Each operand has a work-item of its own, so that none waits for another's buffer.
INLINE void produce(const IterSpace* space, LOCAL u8* storage, int operand, const TensorMap* map) {
    if (local_id() != operand * WARP_SIZE) return;
    Task task;
    NO_UNROLL for (u32 nth = 0, use = 0; find_task(space, nth, &task); ++nth) {
        const Range lines = operand == QUERIES ? range_from(task.tile.first_line, task.tile.first_line + 1) : task.tile.span;
        NO_UNROLL for (index_t first = lines.begin; first < lines.end; first += STEP_LEN) {
            fill(map, operand, task.sequence, first, slot_of(storage, operand, use++));
        }
    }
}

INLINE void acquire(Slot slot) { mbarrier_wait(slot.full, slot.parity); }

INLINE void release(Slot slot) {
    if (lane_id() == 0) mbarrier_arrive(slot.empty);
}

// A consumer's barrier is between it and the consumer before it.
#define TURN_ITEMS (2 * WARPGROUP * WARP_SIZE)
INLINE void await_turn(u32 consumer) { wait_at_named_barrier(1 + consumer, TURN_ITEMS); }
INLINE void pass_turn(u32 consumer) { arrive_at_named_barrier(1 + (consumer + 1) % CONSUMERS, TURN_ITEMS); }

typedef struct {
    LOCAL u8* storage;
    // Its own number, that of its task, and that of its step among those of all tasks.
    u32 index, nth_task, step;
    Task task;
    // The keys that are visible to all of its rows.
    Range interior;
    Softmax softmax;
    FRAGMENTS(scores, STEP_BLOCKS);
    // The weights of the step before, which are not yet in `out`.
    u32 weights[STEP_BLOCKS][ROW_BLOCKS][4];
    FRAGMENTS(out, OUT_BLOCKS);
} Consumer;

INLINE u32 warp_rank() { return warp_id() - WARPGROUP; }

INLINE void begin_task(const IterSpace* space, Consumer* it) {
    const index_t first_row = it->task.tile.first_line + it->index * WARPGROUP * BLOCK;
    it->interior = visible_lines(space, it->task.sequence, first_row, WARPGROUP * BLOCK, true);
    begin_softmax(&it->softmax);
    acquire(slot_of(it->storage, QUERIES, it->nth_task));
}

INLINE void start_qk(Consumer* it) {
    const u32 own_rows = staged_offset(QUERIES, it->index * WARPGROUP * BLOCK, 0);
    start_dots(it->scores, QUERIES, slot_of(it->storage, QUERIES, it->nth_task).data + own_rows, 0, KEYS,
               slot_of(it->storage, KEYS, it->step).data);
    commit_products();
}

INLINE Slot earlier_values(const Consumer* it) { return slot_of(it->storage, VALUES, it->step - 1); }

INLINE void start_pv(Consumer* it) {
    fence_fragments(it->out, OUT_BLOCKS);
    FOR_BLOCKS(k, STEP_BLOCKS) fence_fragment(it->weights[k][0]);
    begin_sums();
    FOR_BLOCKS(k, STEP_BLOCKS) start_sums(it->out, it->weights[k], VALUES, earlier_values(it).data, k);
    commit_products();
}

INLINE void finish_pv(Consumer* it) {
    await_products(0);
    fence_fragments(it->out, OUT_BLOCKS);
    release(earlier_values(it));
}

// Replaces the dot products with their weights, and returns whether the accumulators need the corrections.
INLINE bool softmax_step(const IterSpace* space, Consumer* it, index_t first) {
    const Sequence sequence = it->task.sequence;
    const Step step = step_of(space, sequence, it->task.tile, warp_rank() * BLOCK, it->interior, first, 0);
    fence_fragments(it->scores, STEP_BLOCKS);
    release(slot_of(it->storage, KEYS, it->step));
    const bool is_rescaled = update_maxima(space, sequence, step, &it->softmax, it->scores);
    FOR_BLOCKS(k, STEP_BLOCKS) softmax_block(space, sequence, step, &it->softmax, it->scores, k);
    return is_rescaled;
}

INLINE void end_step(Consumer* it) {
    FOR_BLOCKS(k, STEP_BLOCKS) round_block(it->scores, k, it->weights[k]);
    it->step = warp_uniform(it->step + 1);
}

// Computes the weights of the keys from `first` on, while it adds the step before to `out`.
INLINE bool overlapped_step(const IterSpace* space, Consumer* it, index_t first) {
    acquire(slot_of(it->storage, KEYS, it->step));
    acquire(earlier_values(it));
    await_turn(it->index);
    start_qk(it);
    start_pv(it);
    pass_turn(it->index);
    await_products(1);
    const bool is_rescaled = softmax_step(space, it, first);
    finish_pv(it);
    end_step(it);
    return is_rescaled;
}

INLINE void store_task(const IterSpace* space, const Consumer* it, Task task, const Softmax* softmax) {
    LOCAL u8* scratch = it->storage + SCRATCH_AT + warp_rank() * BLOCK * ROUNDED_PITCH;
    store_rows(space, task.sequence, task.tile.first_line + warp_rank() * BLOCK, softmax, it->out, scratch);
}

INLINE void consume(const IterSpace* space, LOCAL u8* storage, u32 index) {
    Consumer it;
    it.storage = storage, it.index = index, it.nth_task = it.step = 0;
    if (!find_task(space, 0, &it.task)) return;
    if (index == CONSUMERS - 1) pass_turn(index);
    begin_task(space, &it);
    acquire(slot_of(storage, KEYS, 0));
    start_qk(&it);
    await_products(0);
    softmax_step(space, &it, it.task.tile.span.begin);
    end_step(&it);
    NO_UNROLL for (;;) {
        clear_fragments(it.out, OUT_BLOCKS);
        NO_UNROLL for (index_t first = it.task.tile.span.begin + STEP_LEN; first < it.task.tile.span.end; first += STEP_LEN) {
            if (overlapped_step(space, &it, first)) apply_corrections(&it.softmax, it.out);
        }
        release(slot_of(storage, QUERIES, it.nth_task));
        const Task ending = it.task;
        const Softmax softmax = it.softmax;
        const bool has_next = find_task(space, ++it.nth_task, &it.task);
        if (has_next) {
            begin_task(space, &it);
            overlapped_step(space, &it, it.task.tile.span.begin);
        } else {
            acquire(earlier_values(&it));
            start_pv(&it);
            finish_pv(&it);
        }
        store_task(space, &it, ending, &softmax);
        if (!has_next) return;
    }
}

KERNEL attention_specialized_tensor(TENSOR_MAP of_queries, TENSOR_MAP of_keys, TENSOR_MAP of_values, ITER_SPACE_PARAMETERS,
                                    i64 first_group) {
    LOCAL_STORAGE(all_storage);
    const IterSpace space = ITER_SPACE;
    LOCAL u8* storage = LOCAL_AT(u8, all_storage, 0);
    // One work-item fills a buffer, and each warp of the consumers releases it.
    const u32 id = local_id();
    if (id < 2 * BUFFERS) mbarrier_init(LOCAL_AT(Mbarrier, storage, BARRIERS_AT) + id, id % 2 ? WARPS : 1);
    group_barrier();

    const u32 warpgroup = warp_uniform(warp_id() / WARPGROUP);
    if (warpgroup == 0) {
        RELEASE_REGISTERS(PRODUCER_REGISTERS);
        produce(&space, storage, QUERIES, &of_queries);
        produce(&space, storage, KEYS, &of_keys);
        produce(&space, storage, VALUES, &of_values);
    } else {
        TAKE_REGISTERS(CONSUMER_REGISTERS);
        consume(&space, storage, warpgroup - 1);
    }
}
