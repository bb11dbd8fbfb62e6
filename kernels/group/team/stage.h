// One team's copy of a matrix to local memory, whatever its strides. The copy is there after `await_staging`.
#pragma once
#include "group/team/elements.h"

#define NUMBERS_IN_PACKET (16 / (int)sizeof(number))

INLINE bool has_whole_packets(Matrix from, Matrix room) {
    const bool are_aligned = ((size_t)from.far | (size_t)room.near) % 16 == 0;
    return are_aligned && from.row_stride == 1 && (room.rows | room.col_stride) % NUMBERS_IN_PACKET == 0 &&
           (from.rows | from.col_stride) % NUMBERS_IN_PACKET == 0;
}

// Down each column, in runs of `len` elements. Loops go by the room's sizes, which are constants.
INLINE void start_runs(const Seat* seat, Matrix from, Matrix room, int len) {
    const u32 runs = MAX((int)room.rows / len, 1);
    for (u32 nth = seat->lane; nth < runs * (u32)room.cols; nth += TEAM_SIZE) {
        const int i = nth % runs * len, j = nth / runs;
        if (i >= from.rows || j >= from.cols) continue;
        start_copy(NEAR(number, room, i, j), FAR(number, from, i, j), len * sizeof(number));
    }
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
