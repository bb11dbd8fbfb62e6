// The distribution of a tile of C over warps, in atoms of 8 rows by 16 columns. An atom is the result of one mma.sync.
//
// Y is the instruction's operand A and X is its B, so that a lane's two adjacent accumulators are adjacent in C. With
// wgmma, the four warps of a warpgroup multiply together, and their atoms are interleaved across the columns:
//
//     atom across   0 1 2 3 4 5 6 7          0 1 2 3 4 5 6 7
//     warp          0 0 1 1 2 2 3 3          0 1 2 3 0 1 2 3
//                   WARPGROUP = 1            WARPGROUP = 4             COL_ATOMS = 2
//
// The planner defines WARPS_ACROSS, ROW_ATOMS and COL_ATOMS (the atoms of one warp), WARPGROUP (the warps that multiply
// together), and MMA_TYPE (the code of the type that the tensor cores multiply).
#pragma once
#include "dialect/mma.h"

#define ATOM_ROWS 8
#define ATOM_COLS 16
#define WARP_ROWS (ROW_ATOMS * ATOM_ROWS)
// Complex numbers are multiplied in planar form, with separate accumulators for the real and imaginary parts.
#define PLANES (IS_COMPLEX ? 2 : 1)

#if MMA_TYPE == F64
typedef double accumulator;
#else
typedef part accumulator;
#endif

typedef struct {
    accumulator at[PLANES][COL_ATOMS][ROW_ATOMS * 4];
} Accumulators;

#define FOR_EACH_ACCUMULATOR(c, s) \
    UNROLL for (int c = 0; c < COL_ATOMS; ++c) UNROLL for (int s = 0; s < ROW_ATOMS * 4; ++s)

INLINE u32 warp_row() { return warp_id() / WARPS_ACROSS * WARP_ROWS; }

INLINE u32 atom_col(int c) {
    const u32 across = warp_id() % WARPS_ACROSS;
    return ((across / WARPGROUP * COL_ATOMS + c) * WARPGROUP + across % WARPGROUP) * ATOM_COLS;
}

INLINE u32 accumulator_row(int s) { return warp_row() + s / 4 * ATOM_ROWS + 2 * lane_in_quad() + s % 2; }
INLINE u32 accumulator_col(int c, int s) { return atom_col(c) + s / 2 % 2 * 8 + quad_id(); }

INLINE number accumulator_at(const Accumulators* acc, int c, int s) {
    return from_parts((part)acc->at[0][c][s], (part)acc->at[PLANES - 1][c][s]);
}

INLINE void clear_accumulators(Accumulators* acc) {
    FOR_EACH_ACCUMULATOR(c, s) acc->at[PLANES - 1][c][s] = 0, acc->at[0][c][s] = 0;
}
