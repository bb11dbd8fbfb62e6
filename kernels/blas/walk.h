// Strided indexing of two operands together. A `Walk` maps a linear index to an offset in each operand. Its axes have
// been coalesced as far as the strides allow, so most walks have one axis, and then need no division.
#pragma once
#include "dialect/core.h"

#define MAX_AXES 6

typedef struct {
    i64 first, second;
} Offsets;

typedef struct {
    i64 count, axes, len[MAX_AXES];
    Offsets stride[MAX_AXES];
} Walk;

// Returns `start` plus the offsets of element `index`. `axes` is the walk's number of axes, which callers pass as a
// compile-time constant where they can.
INLINE Offsets walk_to(const Walk* walk, int axes, Offsets start, i64 index) {
    ALWAYS_UNROLL for (int axis = 0; axis < MAX_AXES; ++axis) {
        if (axis < axes) {
            i64 rest = axis + 1 < axes ? index / walk->len[axis] : 0;
            index -= rest * walk->len[axis];
            start.first += index * walk->stride[axis].first;
            start.second += index * walk->stride[axis].second;
            index = rest;
        }
    }
    return start;
}
