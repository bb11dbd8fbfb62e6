// scatter_add as a segmented reduction over sorted pairs. A segment is all pairs with one key. Its terms are added one
// after another in the order of their picks, so the result needs no atomics and does not depend on the tiling.
//
// A group takes a window of WINDOW pairs, for TILE_RUNS runs of the columns. A segment belongs to the group in whose
// window it starts. If it runs past the end of the window, that group follows it:
//
//     key      0 0 2 5 | 5 5 5 5 | 5 7 7 9        WINDOW = 4
//     group    0 0 0 0 | 0 0 0 0 | 0 2 2 2
//
// The frame's axes are COLUMN_AXES that input and output share, PICK_AXES of the input, the output's indexed axis, the
// position among the pairs, and then those that number the groups: tiles of columns, windows and the batch axes.
//
// Given: COLUMN_AXES, PICK_AXES, WINDOW, TILE_RUNS; INTEGER_BYTES, the size of an accumulator, or zero if it is a real.
#pragma once
#include "ops/pairs.h"
#include "common/run.h"

#define OUT 0
#define INPUT 1
#define PAIRS 2
#define FLAG 3
#define FIRST_RUN 4  // counters
#define FIRST_PAIR 5

#define KEY_AXIS (COLUMN_AXES + PICK_AXES)
#define PAIR_AXIS (KEY_AXIS + 1)

#define NO_KEY (-1)

// Integers wrap, so their low bits are right in any accumulator that is wide enough.
#if INTEGER_BYTES == 8
typedef u64 accumulator;
#elif INTEGER_BYTES
typedef u32 accumulator;
#else
typedef real accumulator;
#endif

INLINE accumulator element_of(int type, Packet packet, int e) {
    const u64 bits = bits_at(packet, e, SIZE_OF(type));
    return INTEGER_BYTES ? (accumulator)bits : (accumulator)real_from_bits(type, bits);
}

INLINE position key_at(const Frame* frame, Spot start, position index) {
    const bool exists = index >= 0 && index < len_of(frame, PAIR_AXIS);
    return exists ? (position)READ_INTEGER(frame, PAIRS, moved(frame, start, PAIR_AXIS, index)) : NO_KEY;
}

// Where the group's work starts. One work-item also sets the flag if the last key shows an index out of range.
INLINE Spot begin_group(const Frame* frame, i64 first_group) {
    const Spot start = walk(frame, origin(), PAIR_AXIS + 1, AXES, (position)(first_group + group_id()));
    if (HAS(FLAG) && start.at[FIRST_PAIR] == 0 && local_id() == 0) {
        if (key_at(frame, start, len_of(frame, PAIR_AXIS) - 1) == len_of(frame, KEY_AXIS)) RAISE(frame, FLAG);
    }
    return start;
}

INLINE void store_sums(const Frame* frame, Run column, position key, const accumulator* sums) {
    Packet packet = zero_packet();
    FOR_ELEMENTS(e) set_bits(&packet, e, BYTES(OUT), INTEGER_BYTES ? (u64)sums[e] : real_to_bits(TYPE(OUT), sums[e]));
    column.spot = moved(frame, column.spot, KEY_AXIS, key);
    STORE(frame, OUT, column, packet);
}
