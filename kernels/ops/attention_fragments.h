// How a warp holds a tile of attention's scores in tensor-core fragments.
//
// All matrices are cut into blocks of 16 by 16. A lane holds the same elements of an accumulator fragment as of an A
// fragment, so the scores S become the weights P without any exchange between lanes:
//
//     column       0 1 2 3 4 5 6 7   8 9 ..
//     row q        0 0 1 1 2 2 3 3   0 0 ..        the lanes of quad q
//     row q + 8    0 0 1 1 2 2 3 3   0 0 ..
//
// The rows of a fragment are lines that the tile owns, and its columns are those of a step. So with OWNS_KEYS, the
// fragments hold the transpose of S.
//
// Given: ROW_BLOCKS, the blocks of rows per warp; STEP_BLOCKS; and FACTOR_TYPE, the type of the staged operands and of
// the weights.
#pragma once
#include "dialect/mma.h"
#include "ops/attention_steps.h"

#define BLOCK 16
#define BLOCK_BYTES (BLOCK * SIZE_OF(FACTOR_TYPE))
#define LINE_BLOCKS(operand) CEIL_DIV(LINE_LEN(operand), BLOCK)
#define WARP_LINES (ROW_BLOCKS * BLOCK)
#define STEP_LEN (STEP_BLOCKS * BLOCK)

#define FOR_BLOCKS(b, blocks) UNROLL for (int b = 0; b < (blocks); ++b)
#define FOR_ROWS(r) UNROLL for (int r = 0; r < 2 * ROW_BLOCKS; ++r)
#define FOR_COLUMNS(c, blocks) UNROLL for (int c = 0; c < 4 * (blocks); ++c)
#define FOR_SCORES(r, c) FOR_ROWS(r) FOR_COLUMNS(c, STEP_BLOCKS)

// A lane's registers for a matrix that is `blocks` wide, and the index of those for one block.
#define FRAGMENTS(name, blocks) real name[ROW_BLOCKS * (blocks) * 8]
#define FRAGMENT(blocks, block_row, block_col) (((block_row) * (blocks) + (block_col)) * 8)
// The lane's element at its own row `r` and column `c`.
#define ELEMENT(fragments, blocks, r, c) \
    (fragments)[FRAGMENT(blocks, (r) / 2, (c) / 4) + (c) / 2 % 2 * 4 + (r) % 2 * 2 + (c) % 2]
#define SCORE(fragments, r, c) ELEMENT(fragments, STEP_BLOCKS, r, c)

INLINE u32 own_row(int r) { return r * 8 + quad_id(); }
INLINE u32 own_column(int c) { return c / 2 * 8 + lane_in_quad() * 2 + c % 2; }

INLINE Team quad() {
    const Team team = {4, 1, 0};
    return team;
}

INLINE void clear_fragments(real* fragments, int blocks) {
    UNROLL for (int at = 0; at < ROW_BLOCKS * blocks * 8; ++at) fragments[at] = 0;
}

INLINE void scale_row(real* fragments, int blocks, int r, real factor) {
    FOR_COLUMNS(c, blocks) ELEMENT(fragments, blocks, r, c) *= factor;
}

INLINE u32 round_pair(real low, real high) { return FACTOR_TYPE == F16 ? to_f16_pair(low, high) : to_bf16_pair(low, high); }

// Rounds block `k` of a step's columns to A fragments.
INLINE void round_block(const real* scores, int k, u32 words[][4]) {
    UNROLL for (int side = 0; side < 2; ++side) FOR_ROWS(r) {
        const real low = SCORE(scores, r, 4 * k + 2 * side), high = SCORE(scores, r, 4 * k + 2 * side + 1);
        words[r / 2][2 * side + r % 2] = round_pair(low, high);
    }
}

// A weight is a power of two, whose exponent is one multiply-add of a dot product and an offset. The rounding error of
// an offset beyond this could make the weight overflow, so the shift is then subtracted from the score beforehand.
#define MAX_OFFSET 4096
INLINE bool is_huge(real offset) { return !(fabs(offset) <= MAX_OFFSET); }
