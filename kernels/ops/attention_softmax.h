// One warp's online softmax on tensor-core fragments. Scores, weights and output accumulators all stay in registers.
//
// Rescaling is conditional, as in FlashAttention-4. Weights are relative to `row_max`, which is one of the row's scores
// but may lag behind the true maximum. It is updated only when a score exceeds it by a threshold, so most steps need no
// rescaling and no shuffle.
#pragma once
#include "ops/attention_masking.h"

#define OUT_BLOCKS LINE_BLOCKS(OUT)

// A row is rescaled when a weight would exceed that of `row_max` by more than 2 to this power.
#define RESCALE_THRESHOLD 8
// The weight of `row_max` is 2^WEIGHT_BIAS, which keeps small weights out of f16's subnormal range.
#define WEIGHT_BIAS (FACTOR_TYPE == F16 ? 7 : 0)

typedef struct {
    // `sum` and `tail` cover only the lane's own columns.
    real row_max[2 * ROW_BLOCKS], sum[2 * ROW_BLOCKS], tail[2 * ROW_BLOCKS];
    // A weight of the current step is 2^(slope * score + offset).
    real offsets[2 * ROW_BLOCKS];
    // What the current step has multiplied each row's earlier weights by, if it has rescaled any.
    real corrections[2 * ROW_BLOCKS];
    // The sum of the current step's weights, and whether `tail` already has them.
    real step_sum[2 * ROW_BLOCKS];
    bool is_in_tail[2 * ROW_BLOCKS];
} Softmax;

INLINE void begin_softmax(Softmax* softmax) {
    FOR_ROWS(r) {
        softmax->row_max[r] = -INF;
        softmax->sum[r] = softmax->tail[r] = 0;
    }
}

// A positive scale preserves the order of the scores. Unless something is added to them or they are capped, it is
// therefore left out of the scores and folded into the multiply-add before the exponential.
INLINE bool defers_scale(const IterSpace* space) {
    return (!HAS(MASK) || TYPE(MASK) == U8) && !HAS_SCALES && !HAS_SOFT_CAP && real_scalar(space, SCALE) > 0;
}
INLINE real deferred_scale(const IterSpace* space) { return defers_scale(space) ? real_scalar(space, SCALE) : 1; }
INLINE real slope_of(const IterSpace* space) { return deferred_scale(space) * LOG2_E; }

INLINE real lane_max(const real* scores, int r) {
    real step_max = SCORE(scores, r, 0);
    FOR_COLUMNS(c, STEP_BLOCKS) if (c > 0) step_max = fmax(step_max, SCORE(scores, r, c));
    return step_max;
}

INLINE real weight_at(const Softmax* softmax, real slope, const real* scores, int r, int c) {
    return fast_exp2(fma(slope, SCORE(scores, r, c), softmax->offsets[r]));
}

// Updates the maximum of a row that passes the threshold, and rescales its sum. Any other row keeps its bits, so a
// row's result does not depend on the rows that share its warp.
INLINE void rescale_row(Softmax* softmax, real slope, real* scores, int r) {
    const real step_max = team_reduce(quad(), MAXIMUM_NUMBER, lane_max(scores, r));
    const real growth = (step_max - softmax->row_max[r]) * slope;
    softmax->corrections[r] = growth > RESCALE_THRESHOLD ? fast_exp2(-growth) : 1;
    if (growth > RESCALE_THRESHOLD) softmax->row_max[r] = step_max;
    softmax->sum[r] *= softmax->corrections[r];
    const real shift = safe_max(softmax->row_max[r]), subtracted = is_huge(slope * shift) ? shift : 0;
    FOR_COLUMNS(c, STEP_BLOCKS) SCORE(scores, r, c) -= subtracted;
    softmax->offsets[r] = fma(slope, subtracted - shift, (real)WEIGHT_BIAS);
    // Only a step with a new maximum has a term to leave out of the tail, so the other steps need not look for one.
    real tail = softmax->sum[r];
    FOR_COLUMNS(c, STEP_BLOCKS) {
        const real weight = weight_at(softmax, slope, scores, r, c);
        tail += weight == (1 << WEIGHT_BIAS) ? 0 : weight;
    }
    softmax->is_in_tail[r] = growth > RESCALE_THRESHOLD;
    if (growth > RESCALE_THRESHOLD) softmax->tail[r] = tail;
}

// Turns the step's dot products into scores, and sets the offsets. It returns whether it has set the corrections too,
// which the caller must then apply to the accumulators.
INLINE bool update_maxima(const IterSpace* space, Sequence sequence, Step step, Softmax* softmax, real* scores) {
    if (!defers_scale(space) || step.is_edge || step.is_masked) {
        if (!defers_scale(space)) scale_scores(space, sequence, step, scores);
        mask_scores(space, sequence, step, scores);
    }
    const real slope = slope_of(space);
    bool needs_rescaling = false;
    FOR_ROWS(r) {
        softmax->step_sum[r] = 0;
        softmax->is_in_tail[r] = false;
        softmax->offsets[r] = fma(slope, -softmax->row_max[r], (real)WEIGHT_BIAS);
        needs_rescaling |= (lane_max(scores, r) - softmax->row_max[r]) * slope > RESCALE_THRESHOLD;
        needs_rescaling |= is_huge(slope * softmax->row_max[r]);
    }
    if (STAGES > 1 && !any_lane(needs_rescaling)) return false;
    FOR_ROWS(r) rescale_row(softmax, slope, scores, r);
    return true;
}

INLINE void apply_corrections(const Softmax* softmax, real* out) {
    FOR_ROWS(r) scale_row(out, OUT_BLOCKS, r, softmax->corrections[r]);
}

// Replaces block `k` of the scores with the weights of V, and adds it to the row sums.
INLINE void softmax_block(const IterSpace* space, Sequence sequence, Step step, Softmax* softmax, real* scores, int k) {
    UNROLL for (int side = 0; side < 2; ++side) FOR_ROWS(r) UNROLL for (int e = 0; e < 2; ++e) {
        const int c = 4 * k + 2 * side + e;
        const real weight = weight_at(softmax, slope_of(space), scores, r, c);
        softmax->step_sum[r] += weight;
        SCORE(scores, r, c) = value_weight(space, sequence, key_at(step, r, c), weight);
    }
    drop_block(space, sequence, step, k, scores);
    if (k == STEP_BLOCKS - 1) FOR_ROWS(r) {
        softmax->sum[r] += softmax->step_sum[r];
        if (!softmax->is_in_tail[r]) softmax->tail[r] += softmax->step_sum[r];
    }
}

INLINE real log_sum_exp(const IterSpace* space, const Softmax* softmax, int r) {
    const real sum = softmax->sum[r] / (1 << WEIGHT_BIAS), tail = softmax->tail[r] / (1 << WEIGHT_BIAS);
    const real encoded = team_reduce(quad(), ENCODED_SUM, encode_sum(sum, tail));
    return safe_max(softmax->row_max[r]) * deferred_scale(space) + log_of_sum(encoded);
}

// Normalises and stores the warp's rows from `first` on, and their log-sum-exp.
INLINE void store_rows(const IterSpace* space, Sequence sequence, index_t first, const Softmax* softmax, const real* out,
                       LOCAL u8* scratch) {
    real factors[2 * ROW_BLOCKS];
    FOR_ROWS(r) {
        const index_t row = first + own_row(r);
        factors[r] = inverse_of_sum(team_reduce(quad(), SUM, softmax->sum[r])) * keep_scale(space);
        const real logarithm = HAS(LOG_SUM_EXP) ? log_sum_exp(space, softmax, r) : 0;
        if (HAS(LOG_SUM_EXP) && row < sequence.rows && lane_in_quad() == 0) {
            WRITE_ONE(space, LOG_SUM_EXP, row_point(space, sequence, row), logarithm);
        }
    }
    FOR_BLOCKS(b, ROW_BLOCKS) {
        store_block(space, OUT, sequence, first + b * BLOCK, out + FRAGMENT(OUT_BLOCKS, b, 0), factors + 2 * b, scratch);
    }
}
