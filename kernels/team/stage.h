// One team's copy of a matrix to local memory, whatever its strides. The copy is there after `await_staging`.
#pragma once
#include "team/elements.h"

#define NUMBERS_IN_PACKET (16 / (int)sizeof(number))

INLINE bool has_whole_packets(Matrix from, Matrix room) {
    const bool are_aligned = ((size_t)from.far | (size_t)room.near) % 16 == 0;
    return are_aligned && from.row_stride == 1 && (room.rows | room.col_stride) % NUMBERS_IN_PACKET == 0 &&
           (from.rows | from.col_stride) % NUMBERS_IN_PACKET == 0;
}

// So many work-items go down a column together, to take its `runs`: a power of two, up to the whole team.
INLINE int lanes_down(int runs) {
    int lanes = 1;
    ALWAYS_UNROLL for (int fewer = 1; fewer < TEAM_SIZE; fewer *= 2) lanes = fewer < runs ? 2 * fewer : lanes;
    return lanes;
}

// Runs `statement` with `far` and `near` at each of this work-item's runs of `len` elements, from (`i`, `j`) down.
// The team is laid over the room, whose sizes are constants, and stops where the global matrix `m` does.
#define FOR_RUNS(m, room, len, statement)                                                            \
    const int down = lanes_down((room).rows / (len)), across = TEAM_SIZE / down;                     \
    const int first_row = (u32)seat->lane % down * (len), first_col = (u32)seat->lane / down;        \
    for (int above = 0; above < (room).rows; above += down * (len)) {                                \
        const int i = above + first_row;                                                             \
        if (i >= MIN((m).rows, (room).rows)) break;                                                  \
        GLOBAL number* far = FAR(number, m, i, first_col);                                           \
        LOCAL number* near = NEAR(number, room, i, first_col);                                       \
        _Pragma("unroll 4") for (int j = first_col; j < MIN((m).cols, (room).cols); j += across) {   \
            statement;                                                                               \
            far += across * (m).col_stride, near += across * (int)(room).col_stride;                 \
        }                                                                                            \
    }

INLINE void start_runs(const Seat* seat, Matrix from, Matrix room, int len) {
    FOR_RUNS(from, room, len, start_copy(near, far, len * sizeof(number)))
}

// Starts to copy as much of a global matrix as fits into the corner of `room`, and gives that room.
INLINE Matrix start_staging(const Seat* seat, Matrix from, Matrix room) {
    from = sized(from, from.is_absent ? 0 : MIN(from.rows, room.rows), from.cols);
    if (has_whole_packets(from, room)) start_runs(seat, from, room, NUMBERS_IN_PACKET);
    else if (from.col_stride == 1 && from.cols > 1) start_runs(seat, transposed(from), transposed(room), 1);
    else start_runs(seat, from, room, 1);
    return conjugated_if(from.is_conjugated, room);
}

INLINE void await_staging() {
    await_copies();
    team_barrier();
}
