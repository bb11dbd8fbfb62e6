// A team of work-items has one matrix. It is a grid that is laid over the matrix again and again:
//
//     0 2 0 2 0        TEAM_ROWS = 2, TEAM_COLS = 2
//     1 3 1 3 1
//     0 2 0 2 0        A team of one is an item to a matrix, and one of a single column a row to a lane.
//
// Every work-item of the group calls each routine, with matrices of the same shape.
//
// Given: TEAM_ROWS and TEAM_COLS, powers of two; SPACES, the sum of those in which matrices may be;
// SUMS_AT, the place of a real for each work-item, where reductions need that; IN_REGISTERS, whether the team
// holds its matrix in registers.
#pragma once
#include "team/arithmetic.h"
#include "common/reduce.h"

#define IN_GLOBAL 1
#define IN_LOCAL 2
#define IN_PRIVATE 4

#define TEAM_SIZE (TEAM_ROWS * TEAM_COLS)
#define TEAMS (GROUP_SIZE / TEAM_SIZE)
#define IS_WITHIN_WARP (SHUFFLE == SHUFFLE_PTX && TEAM_SIZE <= SUBGROUP_WIDTH)
// The work-items that wait for each other at a team's barrier.
#define LOCKSTEP (TEAM_SIZE == 1 ? 1 : IS_WITHIN_WARP ? SUBGROUP_WIDTH : GROUP_SIZE)

typedef struct {
    // The team in the group, the work-item in the team, and the same in the grid.
    int team, lane, row, col;
    LOCAL uint4* storage;
    // Which of two lines is the next to exchange elements through.
    int turn;
} Seat;

INLINE Seat take_seat(LOCAL uint4* storage) {
    const u32 id = lane_ordered_id(), lane = id % TEAM_SIZE;
    const int row = TEAM_ROWS > 1 && !IN_REGISTERS ? hide_range((int)(lane % TEAM_ROWS)) : (int)(lane % TEAM_ROWS);
    const Seat seat = {(int)(id / TEAM_SIZE), (int)lane, row, (int)(lane / TEAM_ROWS), storage, 0};
    return seat;
}

// After it, each work-item sees what the others of its team have written.
INLINE void team_barrier() {
#if TEAM_SIZE == 1
#elif IS_WITHIN_WARP
    asm volatile("bar.warp.sync 0xffffffff;" ::: "memory");
#elif SPACES & IN_GLOBAL
    group_barrier_global();
#else
    group_barrier();
#endif
}

// Over runs of `size` work-items: TEAM_ROWS for a column of the grid, or TEAM_SIZE for all of it.
INLINE real reduce_over(const Seat* seat, u32 size, int reduction, real value) {
    const Team run = {size, 1, LOCAL_AT(real, seat->storage, SUMS_AT)};
    return team_reduce(run, reduction, value);
}

INLINE number sum_over(const Seat* seat, u32 size, number z) {
    const real re = reduce_over(seat, size, SUM, real_part(z));
    return from_parts(re, IS_COMPLEX ? reduce_over(seat, size, SUM, imaginary_part(z)) : 0);
}

INLINE u32 least_over(const Seat* seat, u32 size, u32 word) {
    ALWAYS_UNROLL for (u32 flip = 1; flip < SUBGROUP_WIDTH; flip *= 2) {
        if (flip < size) word = min(word, exchange_word(word, flip));
    }
    if (size <= SUBGROUP_WIDTH) return word;
    // In halves, which a float holds exactly.
    const u32 high = (u32)reduce_over(seat, size, MINIMUM, word >> 16);
    return high << 16 | (u32)reduce_over(seat, size, MINIMUM, word >> 16 == high ? word & 0xffff : 0xffff);
}
#define NO_INDEX 0x7fffffff

// Whether any team that shares this one's barriers says so.
INLINE bool any_team(const Seat* seat, bool says) { return reduce_over(seat, LOCKSTEP, MAXIMUM_NUMBER, says) > 0; }
