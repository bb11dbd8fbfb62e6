// Which steps a tile of attention must take, and which of those need masking.
//
// A tile owns some lines of a sequence, and streams the other side past them one step at a time. It normally owns rows
// and streams keys. With OWNS_KEYS, which the gradients of K and V need, it owns keys and streams rows.
#pragma once
#include "ops/attention.h"

// The first line of the tile. Under a causal mask the last rows and the first keys have the most steps, so their tiles
// are launched first.
INLINE index_t first_line_of(const IterSpace* space, Sequence sequence, int lines) {
    return (OWNS_KEYS ? sequence.part : len_of(space, PART_AXIS) - 1 - sequence.part) * lines;
}

// The first row whose range of keys ends after `key`, or with `by_begin`, begins after it.
INLINE index_t first_row_after(const IterSpace* space, Sequence sequence, bool by_begin, index_t key) {
    const bool varies = HAS_WINDOW || HAS_OFFSETS || (CAUSAL != NOT_CAUSAL && !by_begin);
    if (!varies) return !by_begin && sequence.keys > key ? 0 : sequence.rows;
    index_t below = 0;
    NO_UNROLL for (index_t above = sequence.rows; below < above;) {
        const index_t middle = below + (above - below) / 2;
        const Range keys = keys_of_valid_row(space, sequence, middle);
        if ((by_begin ? keys.begin : keys.end) > key) above = middle;
        else below = middle + 1;
    }
    return below;
}

// The streamed lines that are visible to any of the `lines` owned lines from `first` on, or with `to_all`, to each.
INLINE Range visible_lines(const IterSpace* space, Sequence sequence, index_t first, int lines, bool to_all) {
    const index_t last = MIN(first + lines, OWNS_KEYS ? len_of(space, KEY_AXIS) : sequence.rows) - 1;
    // If none of the lines exists, the result does not matter, but their ranges must not be read.
    if (HAS_OFFSETS && last < first) return range_from(0, 0);
    const index_t for_begin = to_all ? last : first, for_end = to_all ? first : last;
    if (OWNS_KEYS) {
        return range_from(first_row_after(space, sequence, false, for_begin),
                          first_row_after(space, sequence, true, for_end));
    }
    return range_from(keys_of_valid_row(space, sequence, for_begin).begin,
                      keys_of_valid_row(space, sequence, for_end).end);
}

typedef struct {
    index_t first_line;
    int lines, step_len;
    // Its steps cover these streamed lines. They start at multiples of `step_len`, so that the bits of a line's result
    // do not depend on which others share its tile.
    Range span;
} Tile;

INLINE Tile tile_of(const IterSpace* space, Sequence sequence, int lines, int step_len) {
    const index_t first = first_line_of(space, sequence, lines);
    const Range span = visible_lines(space, sequence, first, lines, false);
    const Tile tile = {first, lines, step_len, {span.begin / step_len * step_len, span.end}};
    return tile;
}

// The sequence without the lines that the tile never streams, so that they are not read.
INLINE Sequence streamed_part(Sequence sequence, Tile tile) {
    if (OWNS_KEYS) sequence.rows = tile.span.end;
    else sequence.keys = tile.span.end;
    return sequence;
}

// The summary of the mask in the step from `first` on, which must be within the span.
INLINE u32 step_summary(const IterSpace* space, Sequence sequence, Tile tile, index_t first) {
    if (!HAS(MASK_BLOCKS)) return HAS_VISIBLE | (HAS(MASK) ? HAS_EFFECT : 0);
    const index_t row = OWNS_KEYS ? first : tile.first_line, key = OWNS_KEYS ? tile.first_line : first;
    const int rows = OWNS_KEYS ? tile.step_len : tile.lines, keys = OWNS_KEYS ? tile.lines : tile.step_len;
    const index_t last_row = MIN(row + rows, sequence.rows) - 1, last_key = MIN(key + keys, len_of(space, KEY_AXIS)) - 1;
    u32 summary = 0;
    // A side that neither divides that of a block nor is a multiple of it may reach into one more block.
    const int row_blocks = CEIL_DIV(rows, MASK_BLOCK) + (rows % MASK_BLOCK != 0 && MASK_BLOCK % rows != 0);
    const int key_blocks = CEIL_DIV(keys, MASK_BLOCK) + (keys % MASK_BLOCK != 0 && MASK_BLOCK % keys != 0);
    UNROLL for (int down = 0; down < row_blocks; ++down) UNROLL for (int across = 0; across < key_blocks; ++across) {
        const Point line = advance(space, sequence.start, QUERY_AXIS, MIN(row + down * MASK_BLOCK, last_row) / MASK_BLOCK);
        const Point block = advance(space, line, KEY_AXIS, MIN(key + across * MASK_BLOCK, last_key) / MASK_BLOCK);
        summary |= (u32)READ_INTEGER(space, MASK_BLOCKS, block);
    }
    return summary;
}

// The first step from `first` on that the mask does not hide entirely. It is past the span if there is none.
INLINE index_t next_step(const IterSpace* space, Sequence sequence, Tile tile, index_t first) {
    if (!HAS(MASK_BLOCKS)) return first;
    NO_UNROLL while (first < tile.span.end && !(step_summary(space, sequence, tile, first) & HAS_VISIBLE)) {
        first += tile.step_len;
    }
    return first;
}

#define FOR_STEPS(first, space, sequence, tile)                                                             \
    NO_UNROLL for (index_t first = next_step(space, sequence, tile, (tile).span.begin); first < (tile).span.end; \
                   first = next_step(space, sequence, tile, first + (tile).step_len))
