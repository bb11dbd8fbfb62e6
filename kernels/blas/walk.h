// A walk over the elements of two operands together, along axes that have been merged where their
// strides allow. Most walks have one axis, and then need no division.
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

// `start`, moved to the walk's element `index`. `axes` is the walk's, as a constant where possible.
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
