// Scaling, masking and dropout of the scores that a warp holds in fragments.
#pragma once
#include "ops/attention_stage.h"

// A warp's part of one step.
typedef struct {
    // The warp's first line within the tile and within the sequence, and the step's first line.
    u32 offset;
    index_t first_owned, first_streamed;
    // Whether the step reaches outside the range of keys of some row, and whether the mask has an effect in it.
    bool is_edge, is_masked;
    LOCAL const u8* staged_mask;
} Step;

// `interior` has the streamed lines that are visible to all of the warp's lines, apart from the mask.
INLINE Step step_of(const IterSpace* space, Sequence sequence, Tile tile, u32 offset, Range interior, index_t first,
                    LOCAL const u8* staged) {
    const Step step = {offset, tile.first_line + (index_t)offset, first, !contains(interior, first, first + STEP_LEN),
                       (step_summary(space, sequence, tile, first) & HAS_EFFECT) != 0, staged + MASK_AT};
    return step;
}

// The row and the key of the lane's score at `r` and `c`.
INLINE index_t row_at(Step step, int r, int c) {
    return OWNS_KEYS ? step.first_streamed + own_column(c) : step.first_owned + own_row(r);
}
INLINE index_t key_at(Step step, int r, int c) {
    return OWNS_KEYS ? step.first_owned + own_row(r) : step.first_streamed + own_column(c);
}

INLINE bool exists(Sequence sequence, Step step, int r, int c) {
    return row_at(step, r, c) < sequence.rows && key_at(step, r, c) < sequence.keys;
}

INLINE void scale_scores(const IterSpace* space, Sequence sequence, Step step, real* scores) {
    FOR_SCORES(r, c) {
        const Point row = row_point(space, sequence, row_at(step, r, c));
        SCORE(scores, r, c) = scaled(space, row, key_at(step, r, c), exists(sequence, step, r, c), SCORE(scores, r, c));
    }
}

INLINE real mask_element(const IterSpace* space, Sequence sequence, Step step, int r, int c) {
#if MASK_PITCH
    const u32 owned = step.offset + own_row(r), bytes = BYTES(MASK);
    // Unless the fragments are transposed, one load serves two neighbouring scores.
    LOCAL const u8* from = step.staged_mask + (OWNS_KEYS ? own_column(c) * MASK_PITCH + owned * bytes
                                                         : owned * MASK_PITCH + own_column(c / 2 * 2) * bytes);
    const Packet packet = load_local_packet(from, OWNS_KEYS ? bytes : 2 * bytes);
    return real_from_bits(TYPE(MASK), bits_at(packet, OWNS_KEYS ? 0 : c % 2, bytes));
#else
    const Point row = row_point(space, sequence, row_at(step, r, c));
    return mask_at(space, row, key_at(step, r, c), exists(sequence, step, r, c));
#endif
}

INLINE void mask_scores(const IterSpace* space, Sequence sequence, Step step, real* scores) {
    if (step.is_masked) FOR_SCORES(r, c) {
        SCORE(scores, r, c) = masked(TYPE(MASK), SCORE(scores, r, c), mask_element(space, sequence, step, r, c));
    }
    if (step.is_edge) FOR_SCORES(r, c) {
        if (!is_visible(keys_of_row(space, sequence, row_at(step, r, c)), key_at(step, r, c))) SCORE(scores, r, c) = -INF;
    }
}

// Zeroes the elements that dropout drops from block `k` of the columns. It leaves the others unscaled.
INLINE void drop_block(const IterSpace* space, Sequence sequence, Step step, int k, real* weights) {
    if (HAS(SEEDS)) FOR_BLOCKS(b, ROW_BLOCKS) UNROLL for (int e = 0; e < 2; ++e) {
        const Packet words = dropout_words(sequence, row_at(step, 2 * b, 4 * k + e), key_at(step, 2 * b, 4 * k + e));
        UNROLL for (int lower = 0; lower < 2; ++lower) UNROLL for (int right = 0; right < 2; ++right) {
            const int r = 2 * b + lower, c = 4 * k + 2 * right + e;
            if (!is_kept(space, words, OWNS_KEYS ? right : lower, OWNS_KEYS ? lower : right)) SCORE(weights, r, c) = 0;
        }
    }
}

INLINE real keep_scale(const IterSpace* space) { return HAS(SEEDS) ? real_scalar(space, KEEP_SCALE) : 1; }
