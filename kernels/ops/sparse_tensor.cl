// Block-sparse weights on tensor cores. A warp takes a row of blocks, which has 16 channels.
//
// That row is a list of columns of weights, each at some depth, whether the blocks are 16 by 16 or 16 by 1. One
// instruction multiplies the next 16 of them, or 32 of bytes, by X at those depths. Each warp wants other depths,
// so lanes load their parts straight into registers, and the cache does the sharing.
//
//     lane of quad q    0         1         2           3
//     loads columns     0 - 3     4 - 7     8 - 11      12 - 15      of channels 2q and 2q + 1, and tokens 8q to 8q + 7
//     gets tokens       0 - 15    16 - 31   32 - 47     48 - 63      of the same channels
//
// So instruction t of a turn has token t of every quad.
//
// Given: LINES_ARE_TOKENS, if X's depths are adjacent in memory. Otherwise its tokens are, padded to whole runs.
#include "dialect/mma.h"
#include "ops/sparse.h"

#define QUADS (WARP_SIZE / LANES)
#define QUAD_TOKENS (LANES * TOKEN_RUN / QUADS)
// A lane's part of a channel or a token is two words.
#define PART_BYTES 8
#define PART_LEN (PART_BYTES / BYTES(X))
#define STEP_BLOCKS (LANES * PART_LEN / BLOCK_COLS)
// The places in X from which a lane counts depths, in each turn.
#define STARTS_PER_TURN (LINES_ARE_TOKENS ? QUAD_TOKENS : 1)
#define FOR_PART(e) UNROLL for (int e = 0; e < PART_LEN; ++e)
#define FOR_TURNS(turn) UNROLL for (int turn = 0; turn < ITERATIONS; ++turn)

// Element `index` of each of a part's packets.
INLINE Packet part_across(const Packet* packets, int index) {
    Packet part = zero_packet();
    FOR_PART(e) set_bits(&part, e, BYTES(X), bits_at(packets[e], index, BYTES(X)));
    return part;
}

// The lane's columns in one step. Past the row's end both factors are zero, so no NaN of X gets in.
typedef struct {
    bool exists[PART_LEN];
    position depth[PART_LEN];
    u32 weights[4];
} Columns;

INLINE Columns load_columns(const Frame* frame, position first_block, position end_block) {
    const u32 first = lane_in_quad() * PART_LEN;
    GLOBAL const u8* pairs = ADDRESS(frame, VALUES, origin()) + (first * BLOCK_ROWS + 2 * quad_id()) * BYTES(X) +
                             (i64)first_block * (BLOCK_COLS * BLOCK_ROWS * BYTES(X));
    Columns columns;
    Packet loaded[PART_LEN];
    FOR_PART(e) {
        // A part lies within one block, unless the blocks are single columns.
        const position block = first_block + (position)(first / BLOCK_COLS) + e / BLOCK_COLS;
        const bool exists = STEP_BLOCKS == 1 || block < end_block;
        const position column = exists ? index_in(frame, COLUMNS, block) : 0;
        columns.exists[e] = exists;
        columns.depth[e] = column * BLOCK_COLS + (position)(first % BLOCK_COLS) + e % BLOCK_COLS;
        loaded[e] = exists ? load_packet(pairs + e * BLOCK_ROWS * BYTES(X), 2 * BYTES(X)) : zero_packet();
    }
    UNROLL for (int w = 0; w < 4; ++w) columns.weights[w] = part_across(loaded, w % 2).word[w / 2];
    return columns;
}

// The lane's part of each of its quad's tokens.
INLINE void load_tokens(const Frame* frame, Packet* parts, const Columns* columns, GLOBAL const u8* const* starts) {
#if LINES_ARE_TOKENS
    UNROLL for (int t = 0; t < QUAD_TOKENS; ++t) {
        GLOBAL const u8* from = starts[t] + (i64)columns->depth[0] * BYTES(X);
        parts[t] = columns->exists[0] ? load_packet(from, PART_BYTES) : zero_packet();
    }
#else
    Packet runs[PART_LEN];
    FOR_PART(e) {
        GLOBAL const u8* from = starts[0] + (i64)(columns->depth[e] * stride_of(frame, X, 1)) * BYTES(X);
        runs[e] = columns->exists[e] ? load_packet(from, QUAD_TOKENS * BYTES(X)) : zero_packet();
    }
    UNROLL for (int t = 0; t < QUAD_TOKENS; ++t) parts[t] = part_across(runs, t);
#endif
}

INLINE void multiply(number* sums, const Columns* columns, Packet part) {
#if IS_INTEGER
    mma_bytes(TYPE(VALUES), TYPE(X), sums, columns->weights, part.word);
#else
    mma_floats(TYPE(X), sums, columns->weights, part.word);
#endif
}

KERNEL sparse_tensor(FRAME_PARAMETERS, i64 first_group) {
    const Frame frame = FRAME;
    const position group = (position)(first_group + group_id());
    const Share share = share_of(&frame, group, local_id() / LANES, lane_in_quad());
    if (share.channel >= len_of(&frame, 0)) return;

    // Tokens past the last repeat the first of all; their sums are dropped.
    GLOBAL const u8* starts[ITERATIONS][STARTS_PER_TURN];
    FOR_TURNS(turn) UNROLL for (int t = 0; t < STARTS_PER_TURN; ++t) {
        const position own = token_of(share_of(&frame, group, 0, 0), turn, quad_id() * QUAD_TOKENS + t);
        const position token = own < token_count(&frame) ? own : 0;
        const position at = LINES_ARE_TOKENS ? token * stride_of(&frame, X, 1) : token;
        starts[turn][t] = ADDRESS(&frame, X, origin()) + (i64)at * BYTES(X);
    }

    const position row = share.channel / BLOCK_ROWS, end = index_in(&frame, STARTS, row + 1);
    number products[ITERATIONS][QUAD_TOKENS][4] = {{{0}}}, weight_sums[4] = {0};
    NO_UNROLL for (position block = index_in(&frame, STARTS, row); block < end; block += STEP_BLOCKS) {
        const Columns columns = load_columns(&frame, block, end);
        Packet parts[ITERATIONS][QUAD_TOKENS];
        FOR_TURNS(turn) load_tokens(&frame, parts[turn], &columns, starts[turn]);
        // Without this, the compiler saves registers by loading each part just before it is used.
        warp_barrier();
        FOR_TURNS(turn) UNROLL for (int t = 0; t < QUAD_TOKENS; ++t) {
            multiply(products[turn][t], &columns, parts[turn][t]);
        }
        if (IS_INTEGER) multiply(weight_sums, &columns, packet_of_bits(0x0101010101010101));
    }

    Sums sums;
    UNROLL for (int channel = 0; channel < ITEM_CHANNELS; ++channel) FOR_TOKENS(turn, t) {
        number sum = products[turn][t % QUAD_TOKENS][2 * channel + t / QUAD_TOKENS];
#if IS_INTEGER
        // Either term may have wrapped, but their difference fits.
        sum = (u32)sum - (u32)integer_scalar(&frame, ZERO_POINT) * (u32)weight_sums[2 * channel];
#endif
        sums.at[channel][turn][t] = sum;
    }
    store_sums(&frame, &sums, share);
}
