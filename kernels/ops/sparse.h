// What the block-sparse kernels share: their operands, a work-item's sums, and storing those.
//
// The frame's axes are the channels, X's lines, and those of the tokens. A work-item has ITEM_CHANNELS
// adjacent channels of ITERATIONS runs of tokens, which are LANES runs apart.
//
// Given: BLOCK_ROWS, BLOCK_COLS, ITEM_CHANNELS, TOKEN_RUN, ITERATIONS, LANES.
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
#define FOR_TOKENS(turn, t) UNROLL for (int turn = 0; turn < ITERATIONS; ++turn) UNROLL for (int t = 0; t < TOKEN_RUN; ++t)

typedef struct {
    number at[ITEM_CHANNELS][ITERATIONS][TOKEN_RUN];
} Sums;

// The first of a work-item's channels and of its tokens. Either may be past the end.
typedef struct {
    position channel, token;
} Share;

INLINE position token_count(const Frame* frame) { return count_of(frame, 2, AXES); }
INLINE position token_of(Share share, int turn, int t) { return share.token + turn * (LANES * TOKEN_RUN) + t; }

// All teams of a group have the same tokens, and so find much of X in the cache.
INLINE Share share_of(const Frame* frame, position group, u32 team, u32 lane) {
    const position across = CEIL_DIV(len_of(frame, 0), TEAMS * ITEM_CHANNELS);
    const Share share = {(position)((group % across * TEAMS + team) * ITEM_CHANNELS),
                         (position)((group / across * (ITERATIONS * LANES) + lane) * TOKEN_RUN)};
    return share;
}

INLINE position index_in(const Frame* frame, int n, position at) {
    return ((GLOBAL const int*)ADDRESS(frame, n, origin()))[at];
}

INLINE void store_token(const Frame* frame, const Sums* sums, Share share, int turn, int t) {
    const Spot start = walk(frame, origin(), 2, AXES, token_of(share, turn, t));
    UNROLL for (int first = 0; first < ITEM_CHANNELS; first += RUN_LEN) {
        const Run run = run_from(frame, start, 0, 1, share.channel + first);
        const Packet biases = LOAD(frame, INTEGER_BIAS, run);
        Reals values;
        FOR_ELEMENTS(e) {
            const number sum = sums->at[first + e][turn][t];
            values.at[e] = HAS(INTEGER_BIAS) ? (real)((i64)sum + (int)bits_at(biases, e, 4)) : (real)sum;
        }
        STORE(frame, OUT, run, FINISHED(frame, OUT, run, values));
    }
}

INLINE void store_sums(const Frame* frame, const Sums* sums, Share share) {
    FOR_TOKENS(turn, t) {
        if (token_of(share, turn, t) < token_count(frame)) store_token(frame, sums, share, turn, t);
    }
}
