// All-reduce over a team of work-items: the counterpart of CUB's WarpReduce and BlockReduce. It uses butterfly shuffles
// within a subgroup and a tree in local memory beyond it. The order is fixed, so results are reproducible.
//
// A team is `size` work-items whose ids are `stride` apart, and both numbers are powers of two. If the group is laid
// out as a tile, a team is one of its rows or columns. With `size` = GROUP_SIZE, it is the whole group.
//
//     0 1 2 3        rows:     size = 4, stride = 1
//     4 5 6 7        columns:  size = 2, stride = 4
//
// Work-items are numbered by `lane_ordered_id`.
#pragma once
#include "dialect/intrinsics.h"
#include "dialect/shuffle.h"

#define SUM 0
#define PRODUCT 1
#define MINIMUM 2
#define MAXIMUM 3
#define MAXIMUM_NUMBER 4  // ignores NaN, whereas MINIMUM and MAXIMUM propagate it
#define ENCODED_SUM 5     // a negative value stands for one plus its magnitude: see ops/softmax.h

// The number of values that a work-item combines from local memory between two barriers.
#define FAN_IN 16

typedef struct {
    u32 size, stride;
    // One real for each work-item of the group. It is not used if the team lies within a subgroup.
    LOCAL real* scratch;
} Team;

INLINE real identity_of(int reduction) {
    return reduction == SUM ? 0 : reduction == PRODUCT ? 1 : reduction == MINIMUM ? INF : -INF;
}

INLINE real combine(int reduction, real a, real b) {
    if (reduction == SUM) return a + b;
    if (reduction == PRODUCT) return a * b;
    if (reduction == MAXIMUM_NUMBER) return fmax(a, b);
    if (reduction == ENCODED_SUM) {
        const real magnitude = fabs(a) + fabs(b);
        return (a < 0) != (b < 0) ? -magnitude : a < 0 ? magnitude + 2 : magnitude;
    }
    return reduction == MINIMUM ? min_or_nan(a, b) : max_or_nan(a, b);
}

// Every work-item of the group must make this call. Each receives the result for its own team.
INLINE real team_reduce(Team team, int reduction, real value) {
    const u32 id = lane_ordered_id(), span = team.size * team.stride;
    ALWAYS_UNROLL for (u32 lane_mask = 1; lane_mask < SUBGROUP_WIDTH; lane_mask *= 2) {
        if (lane_mask >= team.stride && lane_mask < span) {
            value = combine(reduction, value, shuffle_xor_real(value, lane_mask));
        }
    }
    for (u32 stride = MAX(team.stride, SUBGROUP_WIDTH); stride < span; stride *= FAN_IN) {
        const u32 width = MIN(stride * FAN_IN, span), first = id / width * width + id % stride;
        team.scratch[id] = value;
        group_barrier();
        value = team.scratch[first];
        for (u32 other = stride; other < width; other += stride) {
            value = combine(reduction, value, team.scratch[first + other]);
        }
        group_barrier();
    }
    return value;
}
