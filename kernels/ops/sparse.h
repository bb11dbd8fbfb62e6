// What the block-sparse (BSR) SpMM kernels share: their operands, a work-item's accumulators, and the epilogue.
//
// The axes of the iteration space are the output channels, the lines of X, and then the token axes. A work-item's
// micro-tile is ITEM_CHANNELS consecutive channels by ITERATIONS vectors of tokens, which are LANES vectors apart.
//
// Given: BLOCK_ROWS, BLOCK_COLS, ITEM_CHANNELS, TOKEN_VEC, ITERATIONS and LANES.
#pragma once
#include "common/post.h"

#define OUT 0
#define X 1
#define STARTS 2
#define COLUMNS 3
#define VALUES 4
#define INTEGER_BIAS 5

#define ZERO_POINT 0

#define TEAMS (GROUP_SIZE / LANES)
#define FOR_TOKENS(it, t) UNROLL for (int it = 0; it < ITERATIONS; ++it) UNROLL for (int t = 0; t < TOKEN_VEC; ++t)

typedef struct {
    number at[ITEM_CHANNELS][ITERATIONS][TOKEN_VEC];
} Accumulators;

// The first channel and the first token of a micro-tile. Either may be out of bounds.
typedef struct {
    index_t channel, token;
} MicroTile;

INLINE index_t token_count(const IterSpace* space) { return count_of(space, 2, AXES); }
INLINE index_t token_of(MicroTile tile, int it, int t) { return tile.token + it * (LANES * TOKEN_VEC) + t; }

// All teams of a group work on the same tokens, so most of their loads of X hit in cache.
INLINE MicroTile micro_tile_of(const IterSpace* space, index_t group, u32 team, u32 lane) {
    const index_t channel_tiles = CEIL_DIV(len_of(space, 0), TEAMS * ITEM_CHANNELS);
    const MicroTile tile = {(index_t)((group % channel_tiles * TEAMS + team) * ITEM_CHANNELS),
                            (index_t)((group / channel_tiles * (ITERATIONS * LANES) + lane) * TOKEN_VEC)};
    return tile;
}

INLINE index_t index_in(const IterSpace* space, int n, index_t at) {
    return ((GLOBAL const int*)ADDRESS(space, n, origin()))[at];
}

INLINE void store_token(const IterSpace* space, const Accumulators* acc, MicroTile tile, int it, int t) {
    const Point start = unravel(space, origin(), 2, AXES, token_of(tile, it, t));
    UNROLL for (int first = 0; first < ITEM_CHANNELS; first += VEC_LEN) {
        const Vec vec = vec_from(space, start, 0, 1, tile.channel + first);
        const Packet biases = LOAD(space, INTEGER_BIAS, vec);
        Reals values;
        FOR_ELEMENTS(e) {
            const number sum = acc->at[first + e][it][t];
            values.at[e] = HAS(INTEGER_BIAS) ? (real)((i64)sum + (int)bits_at(biases, e, 4)) : (real)sum;
        }
        STORE(space, OUT, vec, EPILOGUE(space, OUT, vec, values));
    }
}

INLINE void store_tile(const IterSpace* space, const Accumulators* acc, MicroTile tile) {
    FOR_TOKENS(it, t) {
        if (token_of(tile, it, t) < token_count(space)) store_token(space, acc, tile, it, t);
    }
}
