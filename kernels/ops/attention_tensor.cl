// Attention on NVIDIA's tensor cores: the tensor path.
//
// WARPS warps take a tile of a sequence's rows through its keys, a step at a time. They share K and V,
// whose next steps are on their way to the other stages of local memory meanwhile:
//
//                   K'  |step 0|step 1|step 2|  ..
//     Q  |warp 0|       |      |      |      |        stage 0, 1, 0 ..
//        |warp 1|       |      |      |      |
//
// One stage is for sequences of one step. A tile of one warp needs no barrier of the group, so a group may
// hold several. Queries that stay in registers pass through the last stage, and results leave through all.
//
// Given: STAGES, up to three; BAND; and in bytes of local memory, QUERIES_AT, STAGE_BYTES,
// RESULT_PITCH and TILE_BYTES.
#include "ops/attention_products.h"

#define STEPS_AHEAD MAX(STAGES - 1, 1)

// Takes BAND sequences side by side. Their longest tiles then start early, and their keys share the cache.
INLINE position in_bands(const Frame* frame, u64 task) {
    const position turn = (position)(task / BAND), band = over_len(frame, turn, PART_AXIS);
    return turn + (band * (BAND - 1) + (position)(task % BAND)) * len_of(frame, PART_AXIS);
}

// The keys that any of `rows` rows from `first` on sees.
INLINE position end_of(const Frame* frame, Sequence sequence, position first, int rows) {
    return first < sequence.rows ? horizon_of(frame, sequence, MIN(first + rows, sequence.rows) - 1) : 0;
}

// Lays a block of rows out in `lines`, so that each lane gets runs of them to finish and store.
INLINE void store_rows(const Frame* frame, Sequence sequence, const Warp* warp, int block, LOCAL u8* lines) {
    UNROLL for (int r = 2 * block; r < 2 * block + 2; ++r) {
        const position row = warp->first_row + own_row(r);
        const real sum = quad_reduce(SUM, warp->sum[r]), inverse = inverse_of_sum(sum);
        const real logarithm = HAS(LOG_SUM_EXP) ? log_sum_exp(frame, warp, r) : 0;
        if (HAS(LOG_SUM_EXP) && row < sequence.rows && lane_in_quad() == 0) {
            WRITE_ONE(frame, LOG_SUM_EXP, row_spot(frame, sequence, row), logarithm);
        }
        UNROLL for (int c = 0; c < 4 * VALUE_BLOCKS; c += 2) {
            Packet pair = zero_packet();
            UNROLL for (int e = 0; e < 2; ++e) {
                pair.word[e] = float_bits(sum == 0 ? 0 : OWN(warp->results, r, c + e) * inverse);
            }
            store_local_packet(lines + own_row(r % 2) * RESULT_PITCH + own_column(c) * sizeof(real), pair, 8);
        }
    }
    warp_barrier();
    const u32 runs = CEIL_DIV(VALUE_DEPTH, RUN_LEN), piece = MIN(RUN_LEN, 4);
    _Pragma("unroll 4") for (u32 turn = 0; turn < CEIL_DIV(BLOCK * runs, WARP_SIZE); ++turn) {
        const u32 index = turn * WARP_SIZE + lane_id(), line = index / runs, along = index % runs * RUN_LEN;
        const position row = warp->first_row + block * BLOCK + line;
        if (BLOCK * runs % WARP_SIZE != 0 && line >= BLOCK) break;
        Reals result;
        FOR_ELEMENTS(e) {
            LOCAL const u8* from = lines + line * RESULT_PITCH + (along + e / piece * piece) * sizeof(real);
            result.at[e] = float_from_bits(load_local_packet(from, piece * sizeof(real)).word[e % piece]);
        }
        const Spot spot = row_spot(frame, sequence, row);
        const Run run = only_if(row < sequence.rows, run_from(frame, spot, VALUE_AXIS, VALUE_AXIS + 1, along));
        STORE(frame, OUT, run, FINISHED(frame, OUT, run, result));
    }
    warp_barrier();
}

KERNEL attention_tensor(FRAME_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(storage);
    const Frame frame = FRAME;
    const u32 tiles = GROUP_SIZE / SEATS, index = warp_id() / WARPS % tiles;
    LOCAL u8* tile = LOCAL_AT(u8, storage, index * TILE_BYTES);
    const Sequence sequence = sequence_of(&frame, in_bands(&frame, (first_group + group_id()) * tiles + index));
    if (sequence.rows == 0) return;
    // The last rows have the most to do when causal, so they start first.
    const position first_row = (len_of(&frame, PART_AXIS) - 1 - sequence.part) * TILE_ROWS;
    const position end = end_of(&frame, sequence, first_row, TILE_ROWS);
    stage(&frame, QUERIES, sequence, first_row, TILE_ROWS, tile + QUERIES_AT);
    NO_UNROLL for (int step = 0; step < STEPS_AHEAD; ++step) {
        stage_step(&frame, sequence, step * STEP_KEYS, end, tile + step * STAGE_BYTES);
    }

    const u32 rank = warp_id() % WARPS, crew_row = rank / WARPGROUP * WARPGROUP * WARP_ROWS;
    const position crew_end = end_of(&frame, sequence, first_row + crew_row, WARPGROUP * WARP_ROWS);
    LOCAL const u8* queries = tile + QUERIES_AT + place_of(QUERIES, crew_row, 0);
    Warp warp;
    warp.first_row = first_row + rank * WARP_ROWS;
    warp.clear_end = horizon_of(&frame, sequence, first_row + crew_row);
    FOR_ROWS(r) {
        warp.top[r] = -INF;
        warp.sum[r] = warp.rest[r] = 0;
        FOR_COLUMNS(c, VALUE_BLOCKS) OWN(warp.results, r, c) = 0;
    }
    await_batches(STEPS_AHEAD - 1);
#if HOLDS_QUERIES
    hold_queries(&warp, queries);
#endif

    u32 current = 0, spare = (STAGES - 1) * STAGE_BYTES;
    NO_UNROLL for (position first_key = 0; first_key < end; first_key += STEP_KEYS) {
        const position next_key = first_key + STEPS_AHEAD * STEP_KEYS;
        if (WARPS == WARPGROUP || first_key < crew_end) {
            Step step = {first_key};
            start_dots(&warp, &step, queries, tile + current);
            // Here the copies' addresses are worked out while the tensor cores are busy.
            if (STAGES > 1) stage_step(&frame, sequence, next_key, end, tile + spare);
            await_dots(&step);
            level(&frame, sequence, &warp, &step);
            add_values(&frame, sequence, &warp, &step, tile + current + VALUES_AT);
        } else if (STAGES > 1) {
            stage_step(&frame, sequence, next_key, end, tile + spare);
        }
        await_batches(STEPS_AHEAD - 1);
        if (STAGES == 1) break;
        spare = current;
        current = current == (STAGES - 1) * STAGE_BYTES ? 0 : current + STAGE_BYTES;
    }
    // Zeros may still be on their way to where the results go.
    if (STEPS_AHEAD > 1) await_batches(0);
    FOR_BLOCKS(b, ROW_BLOCKS) store_rows(&frame, sequence, &warp, b, tile + rank * BLOCK * RESULT_PITCH);
}
