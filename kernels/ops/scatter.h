// scatter_add as a sort followed by a segmented reduction, like CUB's ReduceByKey. A segment is all pairs with one key.
// Its terms are added sequentially in source order, so the result needs no atomics and does not depend on the tiling.
//
// A group takes a window of WINDOW pairs, and TILE_VECS vectors of columns. A segment belongs to the group in whose
// window it starts. If it extends past the end of that window, the same group follows it:
//
//     key      0 0 2 5 | 5 5 5 5 | 5 7 7 9        WINDOW = 4
//     group    0 0 0 0 | 0 0 0 0 | 0 2 2 2
//
// The axes of the iteration space are, in order: the COLUMN_AXES axes that input and output share, the input's
// INDEX_AXES axes, the output's indexed axis, and the sorted pairs. The remaining axes number the groups: tiles of
// columns, windows, and the batch axes.
//
// Given: COLUMN_AXES, INDEX_AXES, WINDOW, TILE_VECS; and INTEGER_BYTES, the size of an integer accumulator, or zero if
// the accumulator is a real.
#pragma once
#include "ops/pairs.h"
#include "common/vector.h"

#define OUT 0
#define INPUT 1
#define PAIRS 2
#define FLAG 3
#define FIRST_VEC 4   // a counter
#define FIRST_PAIR 5  // a counter

#define KEY_AXIS (COLUMN_AXES + INDEX_AXES)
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

INLINE index_t key_at(const IterSpace* space, Point start, index_t index) {
    const bool exists = index >= 0 && index < len_of(space, PAIR_AXIS);
    return exists ? (index_t)READ_INTEGER(space, PAIRS, advance(space, start, PAIR_AXIS, index)) : NO_KEY;
}

// Returns the point where the group's work starts. One work-item also raises the flag if the last key is out of range.
INLINE Point begin_group(const IterSpace* space, i64 first_group) {
    const Point start = unravel(space, origin(), PAIR_AXIS + 1, AXES, (index_t)(first_group + group_id()));
    if (HAS(FLAG) && start.at[FIRST_PAIR] == 0 && local_id() == 0) {
        if (key_at(space, start, len_of(space, PAIR_AXIS) - 1) == len_of(space, KEY_AXIS)) RAISE_FLAG(space, FLAG);
    }
    return start;
}

INLINE void store_segment(const IterSpace* space, Vec column, index_t key, const accumulator* acc) {
    Packet packet = zero_packet();
    FOR_ELEMENTS(e) set_bits(&packet, e, BYTES(OUT), INTEGER_BYTES ? (u64)acc[e] : real_to_bits(TYPE(OUT), acc[e]));
    column.point = advance(space, column.point, KEY_AXIS, key);
    STORE(space, OUT, column, packet);
}
