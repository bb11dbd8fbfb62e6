// Block-sparse weights by dense tokens, with no local memory and no barrier.
//
// X is token-fastest, and padded to whole runs of tokens. A team of LANES items goes through the blocks
// of ITEM_CHANNELS channels together, so that weights are broadcast and X is coalesced. All teams of a
// group have the same tokens, and so find much of X in the cache:
//
//     token    0 1 2 3 4 5 6 7 8 ...        TOKEN_RUN = 2, LANES = 2, TURNS = 2
//     lane     0 0 1 1 0 0 1 1 | next group
//
// The frame's axes are the channels, the depth, and those of the tokens.
//
// Given: BLOCK_ROWS, BLOCK_COLS, ITEM_CHANNELS, TOKEN_RUN, TURNS, LANES.
#include "group/post.h"

#define OUT 0
#define X 1
#define STARTS 2
#define COLUMNS 3
#define VALUES 4
#define INTEGER_BIAS 5

#define ZERO_POINT 0

#define BLOCK_LEN (BLOCK_ROWS * BLOCK_COLS)
#define VALUE_RUN MIN(BLOCK_LEN, 16 / BYTES(VALUES))
#define TEAMS (GROUP_SIZE / LANES)
#define FOR_TOKENS(turn, t) UNROLL for (int turn = 0; turn < TURNS; ++turn) UNROLL for (int t = 0; t < TOKEN_RUN; ++t)

typedef struct {
    number at[ITEM_CHANNELS][TURNS][TOKEN_RUN];
} Sums;

// Adds block `index` to the sums of the channels from `first` on. `xs` has depth zero of each turn.
INLINE void add_block(const Frame* frame, Sums* sums, int first, position index, GLOBAL const u8* const* xs) {
    const position column = ((GLOBAL const int*)ADDRESS(frame, COLUMNS, origin()))[index];
    GLOBAL const u8* block = ADDRESS(frame, VALUES, origin()) + (i64)index * (BLOCK_LEN * BYTES(VALUES));
    const number zero_point = IS_INTEGER ? (int)integer_scalar(frame, ZERO_POINT) : 0;
    Packet weights = zero_packet();
    UNROLL for (int col = 0; col < BLOCK_COLS; ++col) {
        const i64 depth = (i64)((column * BLOCK_COLS + col) * stride_of(frame, X, 1)) * BYTES(X);
        Packet tokens[TURNS];
        UNROLL for (int turn = 0; turn < TURNS; ++turn) {
            tokens[turn] = load_packet(xs[turn] + depth, TOKEN_RUN * BYTES(X));
        }
        UNROLL for (int row = 0; row < BLOCK_ROWS; ++row) {
            const int at = col * BLOCK_ROWS + row, within = at % VALUE_RUN;
            if (within == 0) weights = load_packet(block + at * BYTES(VALUES), VALUE_RUN * BYTES(VALUES));
            const number weight = number_from_bits(TYPE(VALUES), bits_at(weights, within, BYTES(VALUES)));
            FOR_TOKENS(turn, t) {
                const number x = number_from_bits(TYPE(X), bits_at(tokens[turn], t, BYTES(X)));
                sums->at[first + row][turn][t] += weight * (IS_INTEGER ? x - zero_point : x);
            }
        }
    }
}

INLINE void store_token(const Frame* frame, const Sums* sums, position channel, position token, int turn, int t) {
    const Spot start = walk(frame, origin(), 2, AXES, token);
    UNROLL for (int first = 0; first < ITEM_CHANNELS; first += RUN_LEN) {
        const Run run = run_from(frame, start, 0, 1, channel + first);
        const Packet biases = LOAD(frame, INTEGER_BIAS, run);
        Reals values;
        FOR_ELEMENTS(e) {
            const number sum = sums->at[first + e][turn][t];
            values.at[e] = HAS(INTEGER_BIAS) ? (real)((i64)sum + (int)bits_at(biases, e, 4)) : (real)sum;
        }
        STORE(frame, OUT, run, FINISHED(frame, OUT, run, values));
    }
}

KERNEL sparse(FRAME_PARAMETERS, i64 first_group) {
    const Frame frame = FRAME;
    const position channels = len_of(&frame, 0), tokens = count_of(&frame, 2, AXES);
    const position group = (position)(first_group + group_id()), across = CEIL_DIV(channels, TEAMS * ITEM_CHANNELS);
    const position channel = (group % across * TEAMS + local_id() / LANES) * ITEM_CHANNELS;
    const position token = (group / across * (TURNS * LANES) + local_id() % LANES) * TOKEN_RUN;
    if (channel >= channels || token >= tokens) return;

    // Turns past the last token repeat the first; their sums are dropped.
    GLOBAL const u8* xs[TURNS];
    UNROLL for (int turn = 0; turn < TURNS; ++turn) {
        const position own = token + turn * (LANES * TOKEN_RUN);
        xs[turn] = ADDRESS(&frame, X, origin()) + (i64)(own < tokens ? own : token) * BYTES(X);
    }
    GLOBAL const int* starts = (GLOBAL const int*)ADDRESS(&frame, STARTS, origin());
    Sums sums = {{{{0}}}};
    UNROLL for (int first = 0; first < ITEM_CHANNELS; first += BLOCK_ROWS) {
        if (channel + first >= channels) continue;
        const position row = (channel + first) / BLOCK_ROWS, end = starts[row + 1];
#if UNROLLS && BLOCK_LEN == 4
        _Pragma("unroll 4")
#elif UNROLLS && BLOCK_COLS == 1
        _Pragma("unroll 2")
#endif
        for (position index = starts[row]; index < end; ++index) add_block(&frame, &sums, first, index, xs);
    }
    FOR_TOKENS(turn, t) {
        const position own = token + turn * (LANES * TOKEN_RUN) + t;
        if (own < tokens) store_token(&frame, &sums, channel, own, turn, t);
    }
}
