// A tile of C spread over warps, in atoms of 8 rows by 16 columns: the sums of one instruction.
//
// Y is the instruction's A and X its B, so that a lane's two adjacent sums are adjacent in C. The warps
// of a crew multiply together, and take turns in the columns:
//
//     atom across   0 1 2 3 4 5 6 7          0 1 2 3 4 5 6 7
//     warp          0 0 1 1 2 2 3 3          0 1 2 3 0 1 2 3
//                   WARPGROUP = 1                 WARPGROUP = 4             COL_ATOMS = 2
//
// Given: WARPS_ACROSS, ROW_ATOMS, COL_ATOMS, WARPGROUP; MMA_TYPE, the code of the type that is multiplied.
#pragma once
#include "dialect/mma.h"

#define ATOM_ROWS 8
#define ATOM_COLS 16
#define WARP_ROWS (ROW_ATOMS * ATOM_ROWS)
// Complex numbers are multiplied as two planes of reals.
#define PLANES (IS_COMPLEX ? 2 : 1)

#if MMA_TYPE == F64
typedef double sum;
#else
typedef part sum;
#endif

typedef struct {
    sum at[PLANES][COL_ATOMS][ROW_ATOMS * 4];
} Sums;

#define FOR_EACH_SUM(c, s) UNROLL for (int c = 0; c < COL_ATOMS; ++c) UNROLL for (int s = 0; s < ROW_ATOMS * 4; ++s)

INLINE u32 warp_row() { return warp_id() / WARPS_ACROSS * WARP_ROWS; }

INLINE u32 atom_col(int c) {
    const u32 across = warp_id() % WARPS_ACROSS;
    return ((across / WARPGROUP * COL_ATOMS + c) * WARPGROUP + across % WARPGROUP) * ATOM_COLS;
}

INLINE u32 sum_row(int s) { return warp_row() + s / 4 * ATOM_ROWS + 2 * lane_in_quad() + s % 2; }
INLINE u32 sum_col(int c, int s) { return atom_col(c) + s / 2 % 2 * 8 + quad_id(); }

INLINE number sum_at(const Sums* sums, int c, int s) {
    return from_parts((part)sums->at[0][c][s], (part)sums->at[PLANES - 1][c][s]);
}

INLINE void clear_sums(Sums* sums) {
    FOR_EACH_SUM(c, s) sums->at[PLANES - 1][c][s] = 0, sums->at[0][c][s] = 0;
}
