// The sum, product, least or greatest over a team of work-items, in a fixed order.
//
// A team is `size` items, `gap` apart; both are powers of two. So with the group laid over a tile, a
// team is one of its rows or one of its columns, and with `size` = GROUP_SIZE it is the whole group:
//
//     0 1 2 3        rows:     size = 4, gap = 1
//     4 5 6 7        columns:  size = 2, gap = 4
//
// Items are numbered by `lane_ordered_id`.
#pragma once
#include "dialect/shuffle.h"

#define SUM 0
#define PRODUCT 1
#define MINIMUM 2
#define MAXIMUM 3
#define MAXIMUM_NUMBER 4  // which passes over NaN, where MINIMUM and MAXIMUM give it
#define SPLIT_SUM 5        // see ops/softmax.h: a negative value stands for one plus its magnitude

// The values that one item combines from local memory between barriers.
#define FAN_IN 16

typedef struct {
    u32 size, gap;
    // A real for each item of the group, unless the team is within a subgroup.
    LOCAL real* scratch;
} Team;

INLINE real identity_of(int reduction) {
    return reduction == SUM ? 0 : reduction == PRODUCT ? 1 : reduction == MINIMUM ? INF : -INF;
}

INLINE real combine(int reduction, real a, real b) {
    if (reduction == SUM) return a + b;
    if (reduction == PRODUCT) return a * b;
    if (reduction == MAXIMUM_NUMBER) return fmax(a, b);
    if (reduction == SPLIT_SUM) {
        const real magnitude = fabs(a) + fabs(b);
        return (a < 0) != (b < 0) ? -magnitude : a < 0 ? magnitude + 2 : magnitude;
    }
#if PTX_ARCH >= 80 && !IS_DOUBLE
    if (reduction == MINIMUM) asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    if (reduction == MAXIMUM) asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
#else
    return (reduction == MINIMUM ? a < b : a > b) || a != a ? a : b;
#endif
}

// All items of the group make the call, and each gets its team's result.
INLINE real team_reduce(Team team, int reduction, real value) {
    const u32 id = lane_ordered_id(), span = team.size * team.gap;
    ALWAYS_UNROLL for (u32 flip = 1; flip < SUBGROUP_WIDTH; flip *= 2) {
        if (flip >= team.gap && flip < span) value = combine(reduction, value, exchange_real(value, flip));
    }
    for (u32 gap = MAX(team.gap, SUBGROUP_WIDTH); gap < span; gap *= FAN_IN) {
        const u32 reach = MIN(gap * FAN_IN, span), first = id / reach * reach + id % gap;
        team.scratch[id] = value;
        group_barrier();
        value = team.scratch[first];
        for (u32 other = gap; other < reach; other += gap) {
            value = combine(reduction, value, team.scratch[first + other]);
        }
        group_barrier();
    }
    return value;
}
