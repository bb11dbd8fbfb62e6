// A warp's rows of attention on tensor cores: scores, an online softmax and results, all in registers.
//
// Everything is in blocks of 16 by 16. A lane has the same places in each, so its scores become its
// part of the weights without changing hands:
//
//     column       0 1 2 3 4 5 6 7   8 9 ..
//     row q        0 0 1 1 2 2 3 3   0 0 ..        the lanes of quad q
//     row q + 8    0 0 1 1 2 2 3 3   0 0 ..
//
// Weights are taken relative to a row's `top`, which is one of its scores and near the greatest so far.
// It is raised only for a score far above it, so most steps rescale nothing and exchange nothing.
//
// Given: ROW_BLOCKS; KEY_BLOCKS, those of a step; STAGES; FACTOR_TYPE, that of staged operands and weights.
#pragma once
#include "dialect/mma.h"
#include "ops/attention.h"

#define BLOCK 16
#define BLOCK_BYTES (BLOCK * SIZE_OF(FACTOR_TYPE))
#define DEPTH_BLOCKS CEIL_DIV(DEPTH, BLOCK)
#define VALUE_BLOCKS CEIL_DIV(VALUE_DEPTH, BLOCK)
#define BLOCKS_ACROSS(operand) ((operand) == VALUES ? VALUE_BLOCKS : DEPTH_BLOCKS)
#define WARP_ROWS (ROW_BLOCKS * BLOCK)
#define STEP_KEYS (KEY_BLOCKS * BLOCK)

// The binary orders by which a weight may exceed the top's.
#define HEADROOM 8
// The top's weight is 2^LIFT, which keeps small ones from f16's subnormals.
#define LIFT (FACTOR_TYPE == F16 ? 7 : 0)
#define LARGEST_OFFSET 4096
#define ARE_SCORES_PLAIN (!HAS(MASK) && !HAS(KEY_SCALES))

#define FOR_BLOCKS(b, blocks) UNROLL for (int b = 0; b < (blocks); ++b)
#define FOR_ROWS(r) UNROLL for (int r = 0; r < 2 * ROW_BLOCKS; ++r)
#define FOR_COLUMNS(c, blocks) UNROLL for (int c = 0; c < 4 * (blocks); ++c)
// The lane's column `c` of its row `r`.
#define OWN(blocks, r, c) (blocks)[(r) / 2][(c) / 4][(c) / 2 % 2 * 4 + (r) % 2 * 2 + (c) % 2]

typedef struct {
    position first_row;
    // All of its rows see the keys before this.
    position clear_end;
    u32 queries[ROW_BLOCKS][DEPTH_BLOCKS][4];
    // `sum` and `rest` are of the lane's own columns.
    real top[2 * ROW_BLOCKS], sum[2 * ROW_BLOCKS], rest[2 * ROW_BLOCKS];
    real results[ROW_BLOCKS][VALUE_BLOCKS][8];
} Warp;

typedef struct {
    position first_key;
    // A weight is 2^(slope * score + offset).
    real scores[ROW_BLOCKS][KEY_BLOCKS][8], slope, offsets[2 * ROW_BLOCKS];
} Step;

INLINE u32 own_row(int r) { return r * 8 + quad_id(); }
INLINE u32 own_column(int c) { return c / 2 * 8 + lane_in_quad() * 2 + c % 2; }

INLINE real quad_reduce(int reduction, real value) {
    const Team quad = {4, 1, 0};
    return team_reduce(quad, reduction, value);
}

// A positive scale keeps the order of plain scores, so they go without it and it joins the exponent.
INLINE bool defers_scale(const Frame* frame) { return ARE_SCORES_PLAIN && real_scalar(frame, SCALE) > 0; }
INLINE real deferred_scale(const Frame* frame) { return defers_scale(frame) ? real_scalar(frame, SCALE) : 1; }

// The rounding of such an offset could make a weight overflow, so the top is subtracted from the scores first.
INLINE bool is_vast(real offset) { return fabs(offset) > LARGEST_OFFSET; }

INLINE real own_greatest(const Step* step, int r) {
    real greatest = OWN(step->scores, r, 0);
    FOR_COLUMNS(c, KEY_BLOCKS) if (c > 0) greatest = fmax(greatest, OWN(step->scores, r, c));
    return greatest;
}

INLINE void score_dots(const Frame* frame, Sequence sequence, const Warp* warp, Step* step) {
    const real scale = defers_scale(frame) ? 1 : real_scalar(frame, SCALE);
    FOR_ROWS(r) {
        const position row = warp->first_row + own_row(r), horizon = horizon_of(frame, sequence, row);
        const Spot spot = row_spot(frame, sequence, row);
        FOR_COLUMNS(c, KEY_BLOCKS) {
            const position key = step->first_key + own_column(c);
            OWN(step->scores, r, c) = score_of(frame, spot, key, horizon, OWN(step->scores, r, c), scale);
        }
    }
}

// Raises the top of a row that needs it. Any other keeps its bits, which so depend on no neighbour.
INLINE void level_row(Warp* warp, Step* step, int r) {
    const real greatest = quad_reduce(MAXIMUM_NUMBER, own_greatest(step, r));
    const real rise = (greatest - warp->top[r]) * step->slope, fade = rise > HEADROOM ? power_of_two(-rise) : 1;
    if (rise > HEADROOM) warp->top[r] = greatest;
    warp->sum[r] *= fade;
    if (rise > HEADROOM) warp->rest[r] = warp->sum[r];
    FOR_COLUMNS(c, VALUE_BLOCKS) if (STAGES > 1) OWN(warp->results, r, c) *= fade;
    const real shift = shift_for(warp->top[r]), taken = is_vast(step->slope * shift) ? shift : 0;
    FOR_COLUMNS(c, KEY_BLOCKS) OWN(step->scores, r, c) -= taken;
    step->offsets[r] = fma(step->slope, taken - shift, (real)LIFT);
}

// Turns the step's dot products into scores, and finds their slope and offsets.
INLINE void level(const Frame* frame, Sequence sequence, Warp* warp, Step* step) {
    const bool is_clear = defers_scale(frame) && step->first_key + STEP_KEYS <= warp->clear_end;
    bool needs_care = !is_clear;
    step->slope = deferred_scale(frame) * LOG2_E;
    FOR_ROWS(r) {
        step->offsets[r] = fma(step->slope, -warp->top[r], (real)LIFT);
        needs_care |= (own_greatest(step, r) - warp->top[r]) * step->slope > HEADROOM;
        needs_care |= is_vast(step->slope * warp->top[r]);
    }
    if (STAGES == 1 || !ARE_SCORES_PLAIN || any_lane(needs_care)) {
        if (!is_clear) score_dots(frame, sequence, warp, step);
        FOR_ROWS(r) level_row(warp, step, r);
    }
}

// The weights of block `k` of the keys, as the left side of a product takes them. They join their rows' sums.
INLINE void weigh(const Frame* frame, Sequence sequence, Warp* warp, const Step* step, int k, u32 words[][4]) {
    UNROLL for (int side = 0; side < 2; ++side) FOR_ROWS(r) {
        real pair[2];
        UNROLL for (int e = 0; e < 2; ++e) {
            const int c = 4 * k + 2 * side + e;
            const real power = power_of_two(fma(step->slope, OWN(step->scores, r, c), step->offsets[r]));
            warp->sum[r] += power;
            warp->rest[r] += power == (1 << LIFT) ? 0 : power;
            pair[e] = value_weight(frame, sequence, step->first_key + own_column(c), power);
        }
        words[r / 2][2 * side + r % 2] =
            FACTOR_TYPE == F16 ? to_f16_pair(pair[0], pair[1]) : to_bf16_pair(pair[0], pair[1]);
    }
}

// All lanes of the warp make the call.
INLINE real log_sum_exp(const Frame* frame, const Warp* warp, int r) {
    const real split = quad_reduce(SPLIT_SUM, split_sum(warp->sum[r] / (1 << LIFT), warp->rest[r] / (1 << LIFT)));
    return shift_for(warp->top[r]) * deferred_scale(frame) + log_of_sum(split);
}
