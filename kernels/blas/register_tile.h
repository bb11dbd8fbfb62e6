// Register tiling: a block of C is spread over a grid of THREADS_DOWN by THREADS_ACROSS work-items, each of which
// accumulates a micro-tile of THREAD_ROWS by THREAD_COLS elements by outer products.
//
// A work-item's rows come in vectors of ROW_VECTOR adjacent rows, and each vector is one packet in local memory. The
// vectors of different work-items are interleaved, so that neighbours read neighbouring banks. Columns are distributed
// in the same way, in vectors of COL_VECTOR. The planner defines all six macros.
//
//     row     0 1 2 3 4 5 6 7 8 9 10 11      THREADS_DOWN = 3, ROW_VECTOR = 2, THREAD_ROWS = 4
//     owner   0 0 1 1 2 2 0 0 1 1 2  2
#pragma once
#include "dialect/number.h"

typedef struct {
    u32 down, across;
} ThreadCoord;

typedef struct {
    number at[THREAD_ROWS][THREAD_COLS];
} Accumulators;

// Where possible, every four consecutive work-items form a 2 by 2 square. NVIDIA's GPUs serve a wide load from local
// memory in half as many passes if pairs of lanes read the same address, and a square forms such pairs for both
// factors.
INLINE ThreadCoord thread_coord(u32 index) {
    const u32 pair = THREADS_ACROSS % 2 == 0 ? 2 : 1;
    ThreadCoord thread = {index / pair % THREADS_DOWN, index / pair / THREADS_DOWN * pair + index % pair};
    return thread;
}

INLINE u32 owned_row(ThreadCoord thread, int r) {
    return (r / ROW_VECTOR * THREADS_DOWN + thread.down) * ROW_VECTOR + r % ROW_VECTOR;
}

INLINE u32 owned_col(ThreadCoord thread, int c) {
    return (c / COL_VECTOR * THREADS_ACROSS + thread.across) * COL_VECTOR + c % COL_VECTOR;
}

#define FOR_EACH_ACCUMULATOR(r, c) \
    UNROLL for (int c = 0; c < THREAD_COLS; ++c) UNROLL for (int r = 0; r < THREAD_ROWS; ++r)

INLINE void clear_accumulators(Accumulators* acc) {
    FOR_EACH_ACCUMULATOR(r, c) acc->at[r][c] = from_real(0);
}

INLINE void add_outer_product(Accumulators* acc, const number* left, const number* right) {
    FOR_EACH_ACCUMULATOR(r, c) acc->at[r][c] = multiply_add(left[r], right[c], acc->at[r][c]);
}
