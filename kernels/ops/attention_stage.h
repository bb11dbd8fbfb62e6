// Staging Q, K and V in local memory for the tensor cores, a line for each position.
//
// Given: WARPS, those that share a tile; WARPGROUP, those that multiply together, which are four for Hopper's
// own instructions and otherwise one; IS_COPIED, if all runs are whole and aligned, and need no conversion.
#pragma once
#include "ops/attention_warp.h"

#if WARPGROUP > 1
#define INPUT_TYPE FACTOR_TYPE
#define ROW_ATOMS 8
#include "dialect/tma.h"
#include "dialect/wgmma.h"
#endif

#define SEATS (WARPS * WARP_SIZE)
#define TILE_ROWS (WARPS * WARP_ROWS)
#define STAGED_RUNS(operand) (BLOCKS_ACROSS(operand) * BLOCK / RUN_LEN)
#define VALUES_AT (STEP_KEYS * line_bytes(KEYS))

// Without a swizzle, a packet between lines puts eight that are read together in different banks.
INLINE u32 line_bytes(int operand) { return BLOCKS_ACROSS(operand) * BLOCK_BYTES + (WARPGROUP > 1 ? 0 : 16); }

// Where byte `along` of a line is. A crew takes columns of squares.
INLINE u32 place_of(int operand, u32 line, u32 along) {
#if WARPGROUP > 1
    const u32 column = along / SQUARE_LINE_BYTES, lines = operand == QUERIES ? TILE_ROWS : STEP_KEYS;
    return (column * lines + line) * SQUARE_LINE_BYTES + (along % SQUARE_LINE_BYTES ^ line % 8 * 16);
#else
    return line * line_bytes(operand) + along;
#endif
}

INLINE u32 seat_id() { return local_id() % SEATS; }

INLINE void tile_barrier() {
    if (WARPS == 1) {
        warp_barrier();
    } else {
        group_barrier();
    }
}

// Waits for the tile's copies: all of them, or all but the newest batch.
INLINE void await_batches(int newest) {
    if (newest == 0) AWAIT_COPY_BATCHES(0);
    if (newest == 1) AWAIT_COPY_BATCHES(1);
#if WARPGROUP > 1
    publish_stores();
#endif
    tile_barrier();
}

// A work-item takes one run of each few lines.
INLINE void start_copies(const Frame* frame, int operand, Sequence sequence, position first, int lines,
                         LOCAL u8* staged) {
    const int runs = STAGED_RUNS(operand), at_once = SEATS / runs, line = seat_id() / runs, run = seat_id() % runs;
    const Run top = operand_run(frame, operand, sequence, first + line, run * RUN_LEN);
    const i64 stride = stride_of(frame, operand, operand == QUERIES ? QUERY_AXIS : KEY_AXIS);
    UNROLL for (int down = 0; down < lines; down += at_once) {
        if (line >= at_once || (down + at_once > lines && line + down >= lines)) continue;
        const Run own = operand_run(frame, operand, sequence, first + line + down, run * RUN_LEN);
        // Evenly spaced lines take one multiply-add each.
        GLOBAL const u8* from = operand == QUERIES && SHARES_KEYS
                                    ? ADDRESS(frame, operand, own.spot)
                                    : ADDRESS(frame, operand, top.spot) + stride * (down * BYTES(operand));
        LOCAL u8* to = staged + place_of(operand, line + down % 8, run * RUN_BYTES);
        start_partial_copy(to + place_of(operand, down / 8 * 8, 0), from, RUN_BYTES, own.mask != 0 ? RUN_BYTES : 0);
    }
}

// Starts to copy `lines` rows of an operand from `first` on. What the sequence lacks becomes zero.
INLINE void stage(const Frame* frame, int operand, Sequence sequence, position first, int lines, LOCAL u8* staged) {
    if (IS_COPIED) {
        start_copies(frame, operand, sequence, first, lines, staged);
        return;
    }
    const u32 runs = STAGED_RUNS(operand), bytes = RUN_LEN * SIZE_OF(FACTOR_TYPE);
    _Pragma("unroll 4") for (u32 index = seat_id(); index < lines * runs; index += SEATS) {
        // Where a head's elements are apart, its positions are likely to be adjacent.
        const bool goes_down = ACCESS(operand) == STRIDED;
        const u32 line = goes_down ? index % lines : index / runs, run = goes_down ? index / lines : index % runs;
        const Packet packet =
            load_operand(frame, operand, operand_run(frame, operand, sequence, first + line, run * RUN_LEN));
        store_local_packet(staged + place_of(operand, line, run * bytes),
                           cast_packet(FACTOR_TYPE, ELEMENT_TYPE, packet), bytes);
    }
}

// One batch of copies, which reads no key from `end` on.
INLINE void stage_step(const Frame* frame, Sequence sequence, position first_key, position end, LOCAL u8* staged) {
    sequence.keys = end;
    stage(frame, KEYS, sequence, first_key, STEP_KEYS, staged);
    stage(frame, VALUES, sequence, first_key, STEP_KEYS, staged + VALUES_AT);
    end_copy_batch();
}
