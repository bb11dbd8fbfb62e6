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
// Given: STAGES, at most three; SWIZZLE; and the layout of local memory in bytes, as QUERIES_AT, STAGE_BYTES, OUT_PITCH
// and TILE_BYTES.
#include "ops/attention_products.h"

#define STEPS_AHEAD MAX(STAGES - 1, 1)

// Swizzles the launch order so that the tiles of SWIZZLE sequences are interleaved. The longest tiles of all of them
// then start early, while their keys still fit in L2 together.
INLINE index_t swizzle_task(const IterSpace* space, u64 task) {
    const index_t it = (index_t)(task / SWIZZLE), cohort = div_by_len(space, it, PART_AXIS);
    return it + (cohort * (SWIZZLE - 1) + (index_t)(task % SWIZZLE)) * len_of(space, PART_AXIS);
}

// One past the last key that any of the `rows` rows from `first` on attends to.
INLINE index_t end_of(const IterSpace* space, Sequence sequence, index_t first, int rows) {
    return first < sequence.rows ? key_end_of(space, sequence, MIN(first + rows, sequence.rows) - 1) : 0;
}

// The epilogue for one block of rows. It normalises the accumulators and passes them through local memory, at `lines`,
// so that each lane can apply the post-ops to whole vectors and store them.
INLINE void store_rows(const IterSpace* space, Sequence sequence, const Warp* warp, int block, LOCAL u8* lines) {
    UNROLL for (int r = 2 * block; r < 2 * block + 2; ++r) {
        const index_t row = warp->first_row + own_row(r);
        const real sum = quad_reduce(SUM, warp->sum[r]), inverse = inverse_of_sum(sum);
        const real logarithm = HAS(LOG_SUM_EXP) ? log_sum_exp(space, warp, r) : 0;
        if (HAS(LOG_SUM_EXP) && row < sequence.rows && lane_in_quad() == 0) {
            WRITE_ONE(space, LOG_SUM_EXP, row_point(space, sequence, row), logarithm);
        }
        UNROLL for (int c = 0; c < 4 * V_BLOCKS; c += 2) {
            Packet pair = zero_packet();
            UNROLL for (int e = 0; e < 2; ++e) {
                pair.word[e] = float_bits(sum == 0 ? 0 : FRAG_AT(warp->acc, r, c + e) * inverse);
            }
            store_local_packet(lines + own_row(r % 2) * OUT_PITCH + own_column(c) * sizeof(real), pair, 8);
        }
    }
    sync_warp();
    const u32 vecs = CEIL_DIV(VALUE_DIM, VEC_LEN), piece = MIN(VEC_LEN, 4);
    _Pragma("unroll 4") for (u32 it = 0; it < CEIL_DIV(BLOCK * vecs, WARP_SIZE); ++it) {
        const u32 index = it * WARP_SIZE + lane_id(), line = index / vecs, col = index % vecs * VEC_LEN;
        const index_t row = warp->first_row + block * BLOCK + line;
        if (BLOCK * vecs % WARP_SIZE != 0 && line >= BLOCK) break;
        Reals result;
        FOR_ELEMENTS(e) {
            LOCAL const u8* from = lines + line * OUT_PITCH + (col + e / piece * piece) * sizeof(real);
            result.at[e] = float_from_bits(load_local_packet(from, piece * sizeof(real)).word[e % piece]);
        }
        const Point point = row_point(space, sequence, row);
        const Vec vec = only_if(row < sequence.rows, vec_from(space, point, VALUE_AXIS, VALUE_AXIS + 1, col));
        STORE(space, OUT, vec, EPILOGUE(space, OUT, vec, result));
    }
    sync_warp();
}

KERNEL attention_tensor(ITER_SPACE_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(storage);
    const IterSpace space = ITER_SPACE;
    const u32 tiles = GROUP_SIZE / TILE_ITEMS, index = warp_id() / WARPS % tiles;
    LOCAL u8* tile = LOCAL_AT(u8, storage, index * TILE_BYTES);
    const Sequence sequence = sequence_of(&space, swizzle_task(&space, (first_group + group_id()) * tiles + index));
    if (sequence.rows == 0) return;
    // Under a causal mask the last rows have the most keys, so their tiles are launched first.
    const index_t first_row = (len_of(&space, PART_AXIS) - 1 - sequence.part) * TILE_ROWS;
    const index_t end = end_of(&space, sequence, first_row, TILE_ROWS);
    stage(&space, QUERIES, sequence, first_row, TILE_ROWS, tile + QUERIES_AT);
    NO_UNROLL for (int step = 0; step < STEPS_AHEAD; ++step) {
        stage_step(&space, sequence, step * STEP_KEYS, end, tile + step * STAGE_BYTES);
    }

    const u32 rank = warp_id() % WARPS, warpgroup_row = rank / WARPGROUP * WARPGROUP * WARP_ROWS;
    const index_t warpgroup_end = end_of(&space, sequence, first_row + warpgroup_row, WARPGROUP * WARP_ROWS);
    LOCAL const u8* queries = tile + QUERIES_AT + staged_offset(QUERIES, warpgroup_row, 0);
    Warp warp;
    warp.first_row = first_row + rank * WARP_ROWS;
    warp.unmasked_end = key_end_of(&space, sequence, first_row + warpgroup_row);
    FOR_ROWS(r) {
        warp.row_max[r] = -INF;
        warp.sum[r] = warp.tail[r] = 0;
        FOR_COLUMNS(c, V_BLOCKS) FRAG_AT(warp.acc, r, c) = 0;
    }
    await_stages(STEPS_AHEAD - 1);
#if Q_IN_REGISTERS
    preload_queries(&warp, queries);
#endif

    u32 current = 0, next = (STAGES - 1) * STAGE_BYTES;
    NO_UNROLL for (index_t first_key = 0; first_key < end; first_key += STEP_KEYS) {
        const index_t next_key = first_key + STEPS_AHEAD * STEP_KEYS;
        if (WARPS == WARPGROUP || first_key < warpgroup_end) {
            Step step = {first_key};
            start_qk(&warp, &step, queries, tile + current);
            // Issuing the copies here overlaps their address arithmetic with the work of the tensor cores.
            if (STAGES > 1) stage_step(&space, sequence, next_key, end, tile + next);
            await_qk(&step);
            update_maxima(&space, sequence, &warp, &step);
            accumulate_pv(&space, sequence, &warp, &step, tile + current + VALUES_AT);
        } else if (STAGES > 1) {
            stage_step(&space, sequence, next_key, end, tile + next);
        }
        await_stages(STEPS_AHEAD - 1);
        if (STAGES == 1) break;
        next = current;
        current = current == (STAGES - 1) * STAGE_BYTES ? 0 : current + STAGE_BYTES;
    }
    // Zero-filling copies may still be in flight to the memory that the epilogue reuses.
    if (STEPS_AHEAD > 1) await_stages(0);
    FOR_BLOCKS(b, ROW_BLOCKS) store_rows(&space, sequence, &warp, b, tile + rank * BLOCK * OUT_PITCH);
}
