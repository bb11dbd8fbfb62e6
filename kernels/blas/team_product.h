// The mainloop and the epilogue of blas/subgroup.cl, in which TILE_ROWS lanes compute one tile without local memory.
//
// Lane l accumulates row l of the tile. It loads its own row of the left factor and depth l of the right factor, and
// broadcasts the latter to its team when the sum reaches that depth.
//
// The planner defines TEAM_DEPTH, the depths in one iteration. That is the team's size, or less if k is less.
#pragma once
#include "dialect/shuffle.h"
#include "blas/epilogue.h"
#include "blas/factor.h"
#include "blas/tiles.h"

#define TEAM_SIZE TILE_ROWS

typedef struct {
    number at[TILE_COLS];
} Accumulators;

INLINE number element_or_zero(const Factor* factor, bool loads, extent row, extent p, extent end_depth) {
    return loads && row < factor->rows && p < end_depth ? element_of(factor, row, p) : from_real(0);
}

// If `loads` is false, the team reads no memory and adds zeros, but still takes part in the shuffles.
INLINE void mainloop(Accumulators* acc, u32 lane, bool loads, Term term, Tile tile) {
    for (extent first = tile.first_depth; first < tile.end_depth; first += TEAM_SIZE) {
        number left[TEAM_DEPTH], right[TILE_COLS];
        UNROLL for (int p = 0; p < TEAM_DEPTH; ++p) {
            left[p] = element_or_zero(&term.left, loads, tile.row + lane, first + p, tile.end_depth);
        }
        UNROLL for (int c = 0; c < TILE_COLS; ++c) {
            right[c] = element_or_zero(&term.right, loads, tile.col + c, first + lane, tile.end_depth);
        }
        UNROLL for (int p = 0; p < TEAM_DEPTH; ++p) {
            UNROLL for (int c = 0; c < TILE_COLS; ++c) {
                acc->at[c] = multiply_add(left[p], team_shuffle(right[c], p, TEAM_SIZE), acc->at[c]);
            }
        }
    }
}

INLINE void store_row(const Job* job, const Accumulators* acc, u32 lane, Tile tile, Target target, number alpha,
                      number beta) {
    const extent row = tile.row + lane;
    output old[TILE_COLS];
    UNROLL for (int c = 0; c < TILE_COLS; ++c) old[c] = load_old(job, target, row, tile.col + c, beta);
    UNROLL for (int c = 0; c < TILE_COLS; ++c) {
        store_result(job, target, row, tile.col + c, scale(alpha, acc->at[c]), beta, old[c]);
    }
}
