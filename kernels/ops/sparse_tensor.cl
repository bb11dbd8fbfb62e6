// SpMM of block-sparse (BSR) weights on tensor cores. Each warp takes one block row, which is 16 output channels.
//
// Whether the blocks are 16 by 16 or 16 by 1, a block row is a list of weight columns, each at some depth (input
// channel). One mma.sync multiplies the next 16 columns, or 32 for 8-bit types, by X at those depths. Different warps
// need different depths, so lanes load their fragments straight from global memory, and reuse comes from the cache.
//
//     lane of quad q    0         1         2           3
//     loads columns     0 - 3     4 - 7     8 - 11      12 - 15      of channels 2q and 2q + 1, and tokens 8q to 8q + 7
//     gets tokens       0 - 15    16 - 31   32 - 47     48 - 63      of the same channels
//
// Instruction t of an iteration therefore covers token t of every quad.
//
// Given: LINES_ARE_TOKENS, if X is contiguous along the depth. Otherwise its tokens are contiguous, and are padded to
// whole vectors.
#include "dialect/mma.h"
#include "ops/sparse.h"

#define QUADS (WARP_SIZE / LANES)
#define QUAD_TOKENS (LANES * TOKEN_VEC / QUADS)
// A lane's fragment of one channel or one token is two 32-bit words.
#define FRAG_BYTES 8
#define FRAG_LEN (FRAG_BYTES / BYTES(X))
#define STEP_BLOCKS (LANES * FRAG_LEN / BLOCK_COLS)
// The number of base pointers into X that a lane keeps for each iteration.
#define BASE_POINTERS (LINES_ARE_TOKENS ? QUAD_TOKENS : 1)
#define FOR_FRAG(e) UNROLL for (int e = 0; e < FRAG_LEN; ++e)
#define FOR_ITERATIONS(it) UNROLL for (int it = 0; it < ITERATIONS; ++it)

// Transposes in registers: gathers element `index` of each of FRAG_LEN packets into one fragment.
INLINE Packet gather_fragment(const Packet* packets, int index) {
    Packet fragment = zero_packet();
    FOR_FRAG(e) set_bits(&fragment, e, BYTES(X), bits_at(packets[e], index, BYTES(X)));
    return fragment;
}

// The lane's weight columns for one step. Past the end of the block row both factors are zero, which keeps a NaN in X
// out of the result.
typedef struct {
    bool exists[FRAG_LEN];
    index_t depth[FRAG_LEN];
    u32 weights[4];
} Columns;

INLINE Columns load_columns(const IterSpace* space, index_t first_block, index_t end_block) {
    const u32 first = lane_in_quad() * FRAG_LEN;
    GLOBAL const u8* pairs = ADDRESS(space, VALUES, origin()) + (first * BLOCK_ROWS + 2 * quad_id()) * BYTES(X) +
                             (i64)first_block * (BLOCK_COLS * BLOCK_ROWS * BYTES(X));
    Columns columns;
    Packet loaded[FRAG_LEN];
    FOR_FRAG(e) {
        // A fragment lies within one block, unless the blocks are single columns.
        const index_t block = first_block + (index_t)(first / BLOCK_COLS) + e / BLOCK_COLS;
        const bool exists = STEP_BLOCKS == 1 || block < end_block;
        const index_t column = exists ? index_in(space, COLUMNS, block) : 0;
        columns.exists[e] = exists;
        columns.depth[e] = column * BLOCK_COLS + (index_t)(first % BLOCK_COLS) + e % BLOCK_COLS;
        loaded[e] = exists ? load_packet(pairs + e * BLOCK_ROWS * BYTES(X), 2 * BYTES(X)) : zero_packet();
    }
    UNROLL for (int w = 0; w < 4; ++w) columns.weights[w] = gather_fragment(loaded, w % 2).word[w / 2];
    return columns;
}

// Loads the lane's fragment of each of its quad's tokens.
INLINE void load_tokens(const IterSpace* space, Packet* fragments, const Columns* columns,
                        GLOBAL const u8* const* starts) {
#if LINES_ARE_TOKENS
    UNROLL for (int t = 0; t < QUAD_TOKENS; ++t) {
        GLOBAL const u8* from = starts[t] + (i64)columns->depth[0] * BYTES(X);
        fragments[t] = columns->exists[0] ? load_packet(from, FRAG_BYTES) : zero_packet();
    }
#else
    Packet vecs[FRAG_LEN];
    FOR_FRAG(e) {
        GLOBAL const u8* from = starts[0] + (i64)(columns->depth[e] * stride_of(space, X, 1)) * BYTES(X);
        vecs[e] = columns->exists[e] ? load_packet(from, QUAD_TOKENS * BYTES(X)) : zero_packet();
    }
    UNROLL for (int t = 0; t < QUAD_TOKENS; ++t) fragments[t] = gather_fragment(vecs, t);
#endif
}

INLINE void multiply(number* acc, const Columns* columns, Packet fragment) {
#if IS_INTEGER
    mma_bytes(TYPE(VALUES), TYPE(X), acc, columns->weights, fragment.word);
#else
    mma_floats(TYPE(X), acc, columns->weights, fragment.word);
#endif
}

KERNEL sparse_tensor(ITER_SPACE_PARAMETERS, i64 first_group) {
    const IterSpace space = ITER_SPACE;
    const index_t group = (index_t)(first_group + group_id());
    const MicroTile tile = micro_tile_of(&space, group, local_id() / LANES, lane_in_quad());
    if (tile.channel >= len_of(&space, 0)) return;

    // A token that is out of bounds reads token zero instead. Its results are not stored.
    GLOBAL const u8* starts[ITERATIONS][BASE_POINTERS];
    FOR_ITERATIONS(it) UNROLL for (int t = 0; t < BASE_POINTERS; ++t) {
        const index_t own = token_of(micro_tile_of(&space, group, 0, 0), it, quad_id() * QUAD_TOKENS + t);
        const index_t token = own < token_count(&space) ? own : 0;
        const index_t at = LINES_ARE_TOKENS ? token * stride_of(&space, X, 1) : token;
        starts[it][t] = ADDRESS(&space, X, origin()) + (i64)at * BYTES(X);
    }

    const index_t row = tile.channel / BLOCK_ROWS, end = index_in(&space, STARTS, row + 1);
    number products[ITERATIONS][QUAD_TOKENS][4] = {{{0}}}, weight_sums[4] = {0};
    NO_UNROLL for (index_t block = index_in(&space, STARTS, row); block < end; block += STEP_BLOCKS) {
        const Columns columns = load_columns(&space, block, end);
        Packet fragments[ITERATIONS][QUAD_TOKENS];
        FOR_ITERATIONS(it) load_tokens(&space, fragments[it], &columns, starts[it]);
        // This keeps the loads in flight together. Without it, the compiler sinks each load to its use to save
        // registers.
        sync_warp();
        FOR_ITERATIONS(it) UNROLL for (int t = 0; t < QUAD_TOKENS; ++t) {
            multiply(products[it][t], &columns, fragments[it][t]);
        }
        if (IS_INTEGER) multiply(weight_sums, &columns, packet_of_bits(0x0101010101010101));
    }

    Accumulators acc;
    UNROLL for (int channel = 0; channel < ITEM_CHANNELS; ++channel) FOR_TOKENS(it, t) {
        number sum = products[it][t % QUAD_TOKENS][2 * channel + t / QUAD_TOKENS];
#if IS_INTEGER
        // Applies the zero point of X. Either term may have wrapped, but their difference fits.
        sum = (u32)sum - (u32)integer_scalar(&space, ZERO_POINT) * (u32)weight_sums[2 * channel];
#endif
        acc.at[channel][it][t] = sum;
    }
    store_tile(&space, &acc, tile);
}
