// One warp's online softmax on tensor-core fragments. Scores, weights and output accumulators all stay in registers.
//
// All matrices are cut into blocks of 16 by 16. A lane holds the same elements of an accumulator fragment as of an A
// fragment, so the scores S become the weights P without any exchange between lanes:
//
//     column       0 1 2 3 4 5 6 7   8 9 ..
//     row q        0 0 1 1 2 2 3 3   0 0 ..        the lanes of quad q
//     row q + 8    0 0 1 1 2 2 3 3   0 0 ..
//
// Rescaling is conditional, as in FlashAttention-4. Weights are relative to `row_max`, which is one of the row's scores
// but may lag behind the true maximum. It is updated only when a score exceeds it by a threshold, so most steps need no
// rescaling and no shuffle.
//
// Given: ROW_BLOCKS, the blocks of rows per warp; KEY_BLOCKS, the blocks of keys per step; STAGES; and FACTOR_TYPE, the
// type of the staged operands and of the weights.
#pragma once
#include "dialect/mma.h"
#include "ops/attention.h"

#define BLOCK 16
#define BLOCK_BYTES (BLOCK * SIZE_OF(FACTOR_TYPE))
#define QK_BLOCKS CEIL_DIV(HEAD_DIM, BLOCK)
#define V_BLOCKS CEIL_DIV(VALUE_DIM, BLOCK)
#define COL_BLOCKS(operand) ((operand) == VALUES ? V_BLOCKS : QK_BLOCKS)
#define WARP_ROWS (ROW_BLOCKS * BLOCK)
#define STEP_KEYS (KEY_BLOCKS * BLOCK)

// A row is rescaled when a weight would exceed that of `row_max` by more than 2 to this power.
#define RESCALE_THRESHOLD 8
// The weight of `row_max` is 2^WEIGHT_BIAS, which keeps small weights out of f16's subnormal range.
#define WEIGHT_BIAS (FACTOR_TYPE == F16 ? 7 : 0)
#define MAX_OFFSET 4096
#define ARE_SCORES_PLAIN (!HAS(MASK) && !HAS(KEY_SCALES))

#define FOR_BLOCKS(b, blocks) UNROLL for (int b = 0; b < (blocks); ++b)
#define FOR_ROWS(r) UNROLL for (int r = 0; r < 2 * ROW_BLOCKS; ++r)
#define FOR_COLUMNS(c, blocks) UNROLL for (int c = 0; c < 4 * (blocks); ++c)
// The lane's element at its own row `r` and column `c`, in an array of accumulator fragments.
#define FRAG_AT(blocks, r, c) (blocks)[(r) / 2][(c) / 4][(c) / 2 % 2 * 4 + (r) % 2 * 2 + (c) % 2]

typedef struct {
    index_t first_row;
    // Keys before this are visible to all of the warp's rows, and need no causal or length mask.
    index_t unmasked_end;
    u32 queries[ROW_BLOCKS][QK_BLOCKS][4];
    // `sum` and `tail` cover only the lane's own columns.
    real row_max[2 * ROW_BLOCKS], sum[2 * ROW_BLOCKS], tail[2 * ROW_BLOCKS];
    real acc[ROW_BLOCKS][V_BLOCKS][8];
} Warp;

typedef struct {
    index_t first_key;
    // A weight is 2^(slope * score + offset).
    real scores[ROW_BLOCKS][KEY_BLOCKS][8], slope, offsets[2 * ROW_BLOCKS];
} Step;

INLINE u32 own_row(int r) { return r * 8 + quad_id(); }
INLINE u32 own_column(int c) { return c / 2 * 8 + lane_in_quad() * 2 + c % 2; }

INLINE real quad_reduce(int reduction, real value) {
    const Team quad = {4, 1, 0};
    return team_reduce(quad, reduction, value);
}

// A positive scale preserves the order of the scores. Unless a mask or per-token scales apply, it is therefore left out
// of the scores and folded into the multiply-add before the exponential.
INLINE bool defers_scale(const IterSpace* space) { return ARE_SCORES_PLAIN && real_scalar(space, SCALE) > 0; }
INLINE real deferred_scale(const IterSpace* space) { return defers_scale(space) ? real_scalar(space, SCALE) : 1; }

// The rounding error of so large an offset could make a weight overflow. In that case `row_max` is subtracted from the
// scores beforehand.
INLINE bool is_huge(real offset) { return fabs(offset) > MAX_OFFSET; }

INLINE real lane_max(const Step* step, int r) {
    real step_max = FRAG_AT(step->scores, r, 0);
    FOR_COLUMNS(c, KEY_BLOCKS) if (c > 0) step_max = fmax(step_max, FRAG_AT(step->scores, r, c));
    return step_max;
}

INLINE void scale_and_mask(const IterSpace* space, Sequence sequence, const Warp* warp, Step* step) {
    const real scale = defers_scale(space) ? 1 : real_scalar(space, SCALE);
    FOR_ROWS(r) {
        const index_t row = warp->first_row + own_row(r), key_end = key_end_of(space, sequence, row);
        const Point point = row_point(space, sequence, row);
        FOR_COLUMNS(c, KEY_BLOCKS) {
            const index_t key = step->first_key + own_column(c);
            FRAG_AT(step->scores, r, c) = score_of(space, point, key, key_end, FRAG_AT(step->scores, r, c), scale);
        }
    }
}

// Updates the maximum of a row that passes the threshold, and rescales it. Any other row keeps its bits, so a row's
// result does not depend on the rows that share its warp.
INLINE void rescale_row(Warp* warp, Step* step, int r) {
    const real step_max = quad_reduce(MAXIMUM_NUMBER, lane_max(step, r));
    const real growth = (step_max - warp->row_max[r]) * step->slope;
    const real correction = growth > RESCALE_THRESHOLD ? fast_exp2(-growth) : 1;
    if (growth > RESCALE_THRESHOLD) warp->row_max[r] = step_max;
    warp->sum[r] *= correction;
    if (growth > RESCALE_THRESHOLD) warp->tail[r] = warp->sum[r];
    FOR_COLUMNS(c, V_BLOCKS) if (STAGES > 1) FRAG_AT(warp->acc, r, c) *= correction;
    const real shift = safe_max(warp->row_max[r]), subtracted = is_huge(step->slope * shift) ? shift : 0;
    FOR_COLUMNS(c, KEY_BLOCKS) FRAG_AT(step->scores, r, c) -= subtracted;
    step->offsets[r] = fma(step->slope, subtracted - shift, (real)WEIGHT_BIAS);
}

// Turns the step's dot products into scores, rescales rows as needed, and sets the slope and offsets.
INLINE void update_maxima(const IterSpace* space, Sequence sequence, Warp* warp, Step* step) {
    const bool is_unmasked = defers_scale(space) && step->first_key + STEP_KEYS <= warp->unmasked_end;
    bool needs_slow_path = !is_unmasked;
    step->slope = deferred_scale(space) * LOG2_E;
    FOR_ROWS(r) {
        step->offsets[r] = fma(step->slope, -warp->row_max[r], (real)WEIGHT_BIAS);
        needs_slow_path |= (lane_max(step, r) - warp->row_max[r]) * step->slope > RESCALE_THRESHOLD;
        needs_slow_path |= is_huge(step->slope * warp->row_max[r]);
    }
    if (STAGES == 1 || !ARE_SCORES_PLAIN || any_lane(needs_slow_path)) {
        if (!is_unmasked) scale_and_mask(space, sequence, warp, step);
        FOR_ROWS(r) rescale_row(warp, step, r);
    }
}

// Computes the weights for block `k` of the keys as A fragments, and adds them to the row sums.
INLINE void softmax_block(const IterSpace* space, Sequence sequence, Warp* warp, const Step* step, int k,
                          u32 words[][4]) {
    UNROLL for (int side = 0; side < 2; ++side) FOR_ROWS(r) {
        real pair[2];
        UNROLL for (int e = 0; e < 2; ++e) {
            const int c = 4 * k + 2 * side + e;
            const real weight = fast_exp2(fma(step->slope, FRAG_AT(step->scores, r, c), step->offsets[r]));
            warp->sum[r] += weight;
            warp->tail[r] += weight == (1 << WEIGHT_BIAS) ? 0 : weight;
            pair[e] = value_weight(space, sequence, step->first_key + own_column(c), weight);
        }
        words[r / 2][2 * side + r % 2] =
            FACTOR_TYPE == F16 ? to_f16_pair(pair[0], pair[1]) : to_bf16_pair(pair[0], pair[1]);
    }
}

// All lanes of the warp must make this call.
INLINE real log_sum_exp(const IterSpace* space, const Warp* warp, int r) {
    const real sum = warp->sum[r] / (1 << WEIGHT_BIAS), tail = warp->tail[r] / (1 << WEIGHT_BIAS);
    const real encoded = quad_reduce(ENCODED_SUM, encode_sum(sum, tail));
    return safe_max(warp->row_max[r]) * deferred_scale(space) + log_of_sum(encoded);
}
