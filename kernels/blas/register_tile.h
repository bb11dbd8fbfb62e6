// A block of C spread over a grid of work-items, each with ITEM_ROWS by ITEM_COLS sums in registers.
//
// An item owns runs of ROW_VECTOR adjacent rows, one packet of local memory each. The runs of the
// ITEMS_DOWN items take turns, so that neighbours read neighbouring banks. Columns go likewise.
//
//     row     0 1 2 3 4 5 6 7 8 9 10 11      ITEMS_DOWN = 3, ROW_VECTOR = 2, ITEM_ROWS = 4
//     owner   0 0 1 1 2 2 0 0 1 1 2  2
//
// Given: ITEM_ROWS, ITEM_COLS, ITEMS_DOWN, ITEMS_ACROSS, ROW_VECTOR, COL_VECTOR.
#pragma once
#include "dialect/number.h"

typedef struct {
    u32 down, across;
} Seat;

typedef struct {
    number at[ITEM_ROWS][ITEM_COLS];
} Sums;

// Each four consecutive items form a 2 by 2 square where they can: NVIDIA serves a wide load in half
// the passes when lanes want the same address in pairs, and a square pairs them for both factors.
INLINE Seat seat_of(u32 index) {
    const u32 pair = ITEMS_ACROSS % 2 == 0 ? 2 : 1;
    Seat seat = {index / pair % ITEMS_DOWN, index / pair / ITEMS_DOWN * pair + index % pair};
    return seat;
}

INLINE u32 owned_row(Seat seat, int r) {
    return (r / ROW_VECTOR * ITEMS_DOWN + seat.down) * ROW_VECTOR + r % ROW_VECTOR;
}

INLINE u32 owned_col(Seat seat, int c) {
    return (c / COL_VECTOR * ITEMS_ACROSS + seat.across) * COL_VECTOR + c % COL_VECTOR;
}

#define FOR_EACH_SUM(r, c) \
    UNROLL for (int c = 0; c < ITEM_COLS; ++c) UNROLL for (int r = 0; r < ITEM_ROWS; ++r)

INLINE void clear_sums(Sums* sums) {
    FOR_EACH_SUM(r, c) sums->at[r][c] = from_real(0);
}

INLINE void add_outer_product(Sums* sums, const number* left, const number* right) {
    FOR_EACH_SUM(r, c) sums->at[r][c] = multiply_add(left[r], right[c], sums->at[r][c]);
}
