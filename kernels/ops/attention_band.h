// The band of keys that a query may attend to under a causal mask and a sliding window.
//
// Given: CAUSAL, one of the codes below; and HAS_WINDOW.
#pragma once
#include "common/iter_space.h"

#define NOT_CAUSAL 0
#define TOP_LEFT 1
#define BOTTOM_RIGHT 2

// The indices from `begin` up to, but not including, `end`. It is empty if `end` is not the greater.
typedef struct {
    index_t begin, end;
} Range;

INLINE Range range_from(index_t begin, index_t end) {
    const Range range = {begin, end};
    return range;
}

INLINE bool contains(Range range, index_t begin, index_t end) { return begin >= range.begin && end <= range.end; }

// Neither bound decreases from one query to the next. `begin` may be past the keys, and `end` may be negative.
INLINE Range band_of(index_t query, index_t queries, index_t keys, index_t before, index_t after) {
    const index_t diagonal = query + (CAUSAL == BOTTOM_RIGHT ? keys - queries : 0);
    const index_t last = diagonal + (CAUSAL == NOT_CAUSAL ? after : 0);
    const bool is_bounded = CAUSAL != NOT_CAUSAL || HAS_WINDOW;
    return range_from(HAS_WINDOW ? MAX(diagonal - before, 0) : 0, is_bounded ? MIN(last + 1, keys) : keys);
}
