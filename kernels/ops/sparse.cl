// SpMM of block-sparse (BSR) weights by dense activations, with no local memory and no barriers.
//
// In X, tokens are contiguous and padded to whole vectors. A team of LANES work-items loops over the blocks of
// ITEM_CHANNELS output channels together, so loads of the weights are broadcasts and loads of X are coalesced:
//
//     token    0 1 2 3 4 5 6 7 8 ...        TOKEN_VEC = 2, LANES = 2, ITERATIONS = 2
//     lane     0 0 1 1 0 0 1 1 | next group
#include "ops/sparse.h"

#define BLOCK_LEN (BLOCK_ROWS * BLOCK_COLS)
#define VALUE_VEC MIN(BLOCK_LEN, 16 / BYTES(VALUES))

// Accumulates block `index` into the channels from `first` on. `xs` points to each iteration's tokens at depth zero.
INLINE void add_block(const IterSpace* space, Accumulators* acc, int first, index_t index, GLOBAL const u8* const* xs) {
    const index_t column = index_in(space, COLUMNS, index);
    GLOBAL const u8* block = ADDRESS(space, VALUES, origin()) + (i64)index * (BLOCK_LEN * BYTES(VALUES));
    const number zero_point = IS_INTEGER ? (int)integer_scalar(space, ZERO_POINT) : 0;
    Packet weights = zero_packet();
    UNROLL for (int col = 0; col < BLOCK_COLS; ++col) {
        const i64 depth = (i64)((column * BLOCK_COLS + col) * stride_of(space, X, 1)) * BYTES(X);
        Packet tokens[ITERATIONS];
        UNROLL for (int it = 0; it < ITERATIONS; ++it) {
            tokens[it] = load_packet(xs[it] + depth, TOKEN_VEC * BYTES(X));
        }
        UNROLL for (int row = 0; row < BLOCK_ROWS; ++row) {
            const int at = col * BLOCK_ROWS + row, within = at % VALUE_VEC;
            if (within == 0) weights = load_packet(block + at * BYTES(VALUES), VALUE_VEC * BYTES(VALUES));
            const number weight = number_from_bits(TYPE(VALUES), bits_at(weights, within, BYTES(VALUES)));
            FOR_TOKENS(it, t) {
                const number x = number_from_bits(TYPE(X), bits_at(tokens[it], t, BYTES(X)));
                acc->at[first + row][it][t] += weight * (IS_INTEGER ? x - zero_point : x);
            }
        }
    }
}

KERNEL sparse(ITER_SPACE_PARAMETERS, i64 first_group) {
    const IterSpace space = ITER_SPACE;
    const index_t group = (index_t)(first_group + group_id());
    const MicroTile tile = micro_tile_of(&space, group, local_id() / LANES, local_id() % LANES);
    const index_t channels = len_of(&space, 0), tokens = token_count(&space);
    if (tile.channel >= channels || tile.token >= tokens) return;

    // An iteration that is past the last token reads the first iteration's tokens instead. Its results are not stored.
    GLOBAL const u8* xs[ITERATIONS];
    UNROLL for (int it = 0; it < ITERATIONS; ++it) {
        const index_t own = token_of(tile, it, 0);
        xs[it] = ADDRESS(&space, X, origin()) + (i64)(own < tokens ? own : tile.token) * BYTES(X);
    }
    Accumulators acc = {{{{0}}}};
    UNROLL for (int first = 0; first < ITEM_CHANNELS; first += BLOCK_ROWS) {
        if (tile.channel + first >= channels) continue;
        const index_t row = (tile.channel + first) / BLOCK_ROWS;
        const index_t start = index_in(&space, STARTS, row), end = index_in(&space, STARTS, row + 1);
#if UNROLLS && BLOCK_LEN == 4
        _Pragma("unroll 4")
#elif UNROLLS && BLOCK_COLS == 1
        _Pragma("unroll 2")
#endif
        for (index_t index = start; index < end; ++index) add_block(&space, &acc, first, index, xs);
    }
    store_tile(&space, &acc, tile);
}
