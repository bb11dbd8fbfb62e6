// Block-sparse weights by dense tokens, with no local memory and no barrier.
//
// X is token-fastest, and padded to whole runs of tokens. A team of LANES items goes through the blocks
// of ITEM_CHANNELS channels together, so that weights are broadcast and X is coalesced:
//
//     token    0 1 2 3 4 5 6 7 8 ...        TOKEN_RUN = 2, LANES = 2, ITERATIONS = 2
//     lane     0 0 1 1 0 0 1 1 | next group
#include "ops/sparse.h"

#define BLOCK_LEN (BLOCK_ROWS * BLOCK_COLS)
#define VALUE_RUN MIN(BLOCK_LEN, 16 / BYTES(VALUES))

// Adds block `index` to the sums of the channels from `first` on. `xs` has depth zero of each turn.
INLINE void add_block(const Frame* frame, Sums* sums, int first, position index, GLOBAL const u8* const* xs) {
    const position column = index_in(frame, COLUMNS, index);
    GLOBAL const u8* block = ADDRESS(frame, VALUES, origin()) + (i64)index * (BLOCK_LEN * BYTES(VALUES));
    const number zero_point = IS_INTEGER ? (int)integer_scalar(frame, ZERO_POINT) : 0;
    Packet weights = zero_packet();
    UNROLL for (int col = 0; col < BLOCK_COLS; ++col) {
        const i64 depth = (i64)((column * BLOCK_COLS + col) * stride_of(frame, X, 1)) * BYTES(X);
        Packet tokens[ITERATIONS];
        UNROLL for (int turn = 0; turn < ITERATIONS; ++turn) {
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

KERNEL sparse(FRAME_PARAMETERS, i64 first_group) {
    const Frame frame = FRAME;
    const Share share = share_of(&frame, (position)(first_group + group_id()), local_id() / LANES, local_id() % LANES);
    const position channels = len_of(&frame, 0), tokens = token_count(&frame);
    if (share.channel >= channels || share.token >= tokens) return;

    // Turns past the last token repeat the first; their sums are dropped.
    GLOBAL const u8* xs[ITERATIONS];
    UNROLL for (int turn = 0; turn < ITERATIONS; ++turn) {
        const position own = token_of(share, turn, 0);
        xs[turn] = ADDRESS(&frame, X, origin()) + (i64)(own < tokens ? own : share.token) * BYTES(X);
    }
    Sums sums = {{{{0}}}};
    UNROLL for (int first = 0; first < ITEM_CHANNELS; first += BLOCK_ROWS) {
        if (share.channel + first >= channels) continue;
        const position row = (share.channel + first) / BLOCK_ROWS;
        const position start = index_in(&frame, STARTS, row), end = index_in(&frame, STARTS, row + 1);
#if UNROLLS && BLOCK_LEN == 4
        _Pragma("unroll 4")
#elif UNROLLS && BLOCK_COLS == 1
        _Pragma("unroll 2")
#endif
        for (position index = start; index < end; ++index) add_block(&frame, &sums, first, index, xs);
    }
    store_sums(&frame, &sums, share);
}
