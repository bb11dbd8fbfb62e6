// Stages one team's matrix, with any strides, from global memory to a shared tile in local memory. The copy is
// asynchronous, and is complete after `await_staging`.
#pragma once
#include "team/elements.h"

#define NUMBERS_IN_PACKET (16 / (int)sizeof(number))

INLINE bool has_whole_packets(Matrix from, Matrix tile) {
    const bool are_aligned = ((size_t)from.in_global | (size_t)tile.in_local) % 16 == 0;
    return are_aligned && from.row_stride == 1 && (tile.rows | tile.col_stride) % NUMBERS_IN_PACKET == 0 &&
           (from.rows | from.col_stride) % NUMBERS_IN_PACKET == 0;
}

// The number of work-items that cover a column of `vectors` vectors: a power of two, no larger than the team.
INLINE int lanes_per_column(int vectors) {
    int lanes = 1;
    ALWAYS_UNROLL for (int fewer = 1; fewer < TEAM_SIZE; fewer *= 2) lanes = fewer < vectors ? 2 * fewer : lanes;
    return lanes;
}

// Runs `statement` for each of this work-item's vectors of `len` elements. A vector starts at element (`i`, `j`) and
// runs down its column, and `in_global` and `in_local` point to it in `m` and in `tile`. The thread map follows the
// tile, whose sizes are constants, and stops at the edges of the global matrix `m`.
#define FOR_VECTORS(m, tile, len, statement)                                                       \
    const int down = lanes_per_column((tile).rows / (len)), across = TEAM_SIZE / down;             \
    const int first_row = (u32)member->lane % down * (len), first_col = (u32)member->lane / down;  \
    for (int above = 0; above < (tile).rows; above += down * (len)) {                              \
        const int i = above + first_row;                                                           \
        if (i >= MIN((m).rows, (tile).rows)) break;                                                \
        GLOBAL number* in_global = GLOBAL_ELEMENT(number, m, i, first_col);                        \
        LOCAL number* in_local = LOCAL_ELEMENT(number, tile, i, first_col);                        \
        _Pragma("unroll 4") for (int j = first_col; j < MIN((m).cols, (tile).cols); j += across) { \
            statement;                                                                             \
            in_global += across * (m).col_stride, in_local += across * (int)(tile).col_stride;     \
        }                                                                                          \
    }

INLINE void start_vector_copies(const Member* member, Matrix from, Matrix tile, int len) {
    FOR_VECTORS(from, tile, len, cp_async(in_local, in_global, len * sizeof(number)))
}

// Starts to copy as much of a global matrix as fits into the top left of `tile`, and returns a view of the tile.
INLINE Matrix start_staging(const Member* member, Matrix from, Matrix tile) {
    from = sized(from, from.is_absent ? 0 : MIN(from.rows, tile.rows), from.cols);
    if (has_whole_packets(from, tile)) start_vector_copies(member, from, tile, NUMBERS_IN_PACKET);
    else if (from.col_stride == 1 && from.cols > 1) start_vector_copies(member, transposed(from), transposed(tile), 1);
    else start_vector_copies(member, from, tile, 1);
    return conjugated_if(from.is_conjugated, tile);
}

INLINE void await_staging() {
    cp_async_wait_all();
    team_barrier();
}
