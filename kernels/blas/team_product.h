// One tile of a product, by a team of TILE_ROWS lanes of a subgroup, with no local memory.
//
// Lane l keeps row l of the tile. It loads its own row of the left factor, and depth l of the right
// factor, which it shows to the others when the sum reaches that depth.
//
// Given: TEAM_DEPTH, the depths of one round of loads: the team's size, or less if that covers k.
#pragma once
#include "dialect/shuffle.h"
#include "blas/epilogue.h"
#include "blas/factor.h"
#include "blas/tiles.h"

#define TEAM_SIZE TILE_ROWS

typedef struct {
    number at[TILE_COLS];
} Row;

INLINE number element_or_zero(const Factor* factor, bool loads, extent row, extent p, extent end_depth) {
    return loads && row < factor->rows && p < end_depth ? element_of(factor, row, p) : from_real(0);
}

// A team that `loads` nothing adds zero, and still takes part in the shuffles.
INLINE void add_term(Row* sums, u32 lane, bool loads, Term term, Tile tile) {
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
                sums->at[c] = multiply_add(left[p], team_shuffle(right[c], p, TEAM_SIZE), sums->at[c]);
            }
        }
    }
}

INLINE void store_row(const Job* job, const Row* sums, u32 lane, Tile tile, Target target, number alpha,
                      number beta) {
    const extent row = tile.row + lane;
    output old[TILE_COLS];
    UNROLL for (int c = 0; c < TILE_COLS; ++c) old[c] = load_old(job, target, row, tile.col + c, beta);
    UNROLL for (int c = 0; c < TILE_COLS; ++c) {
        store_result(job, target, row, tile.col + c, scale(alpha, sums->at[c]), beta, old[c]);
    }
}
