// What the backward kernels of attention share. As in FlashAttention-2 (Dao, 2023), they recompute each weight P from
// its score and the row's saved log-sum-exp. With dO the gradient of the output O,
//
//     dP = dO V'     delta = the sum of dO * O in each row     dS = P * (dP - delta)
//     dQ = dS K      dK = dS' Q                                dV = P' dO
//
// There are two launches, so that every sum has a fixed order and none needs atomics. In the first, tiles own rows and
// compute dQ. In the second (OWNS_KEYS), tiles own keys and compute dK, dV and the gradient of the mask.
//
// A log-sum-exp of large magnitude, as under a mask of -1e30, has lost the logarithm of the sum to rounding. So the
// first launch also sums each row's recomputed weights, and both launches divide by that sum.
//
// Given: SUMS_ROWS, if the mask's gradient is summed over the rows of a sequence.
#pragma once
#include "ops/attention_steps.h"

// The operands whose dot products are the scores, and those whose dot products are dP.
#define OWNED_OF_SCORES (OWNS_KEYS ? KEYS : QUERIES)
#define STREAMED_OF_SCORES (OWNS_KEYS ? QUERIES : KEYS)
#define OWNED_OF_D_WEIGHTS (OWNS_KEYS ? VALUES : D_OUT)
#define STREAMED_OF_D_WEIGHTS (OWNS_KEYS ? D_OUT : VALUES)

// What the first launch passes to the second for each row.
typedef struct {
    // `correction` is the base-2 logarithm of one over the sum of the recomputed weights.
    real log_sum_exp, correction;
    // The base-2 logarithm of the weight of a score of zero.
    real offset, delta;
} RowStatistics;

INLINE GLOBAL RowStatistics* statistics_at(const IterSpace* space, Sequence sequence, index_t row) {
    return (GLOBAL RowStatistics*)ADDRESS(space, STATISTICS, sequence.start) + row;
}

// The statistics of a row before its weights are summed. The lanes of `team` compute them together.
INLINE RowStatistics begin_row(const IterSpace* space, Sequence sequence, index_t row, Team team, u32 lane) {
    real delta = 0;
    UNROLL for (int first = 0; first < VALUE_DIM; first += team.size * VEC_LEN) {
        const Vec vec = operand_vec(space, OUT, sequence, row, first + lane * VEC_LEN);
        const Packet out = load_operand(space, OUT, vec), d_out = load_operand(space, D_OUT, vec);
        delta = add_dot(delta, OUT, out, D_OUT, d_out);
    }
    const real logarithm = row < sequence.rows ? READ_ONE(space, LOG_SUM_EXP, row_point(space, sequence, row)) : 0;
    const RowStatistics statistics = {logarithm, 0, -logarithm * LOG2_E, team_reduce(team, SUM, delta)};
    return statistics;
}

// Returns the factor of the row's dQ, given each lane's part of the `sum` of its weights, and stores its statistics.
INLINE real finish_row(const IterSpace* space, Sequence sequence, index_t row, Team team, u32 lane,
                       RowStatistics statistics, real sum) {
    const real inverse = inverse_of_sum(team_reduce(team, SUM, sum));
    statistics.correction = log2(inverse);
    statistics.offset += statistics.correction;
    if (row < sequence.rows && lane == 0) *statistics_at(space, sequence, row) = statistics;
    return inverse * real_scalar(space, SCALE);
}

// The base-2 logarithm of a score's weight. No score exceeds the log-sum-exp, except by a rounding error, which could be
// large enough to overflow.
INLINE real log2_of_weight(real score, RowStatistics statistics) {
    return score == -INF ? -INF : fma(min_or_nan(score - statistics.log_sum_exp, 0), LOG2_E, statistics.correction);
}

// `value`, or zero for a hidden key even if `value` is NaN.
INLINE real unless_hidden(real weight, real value) { return weight == 0 ? 0 : value; }

// Stores dS as the gradient of the mask, or adds it to the key's `sum` over the rows.
INLINE void record_d_score(const IterSpace* space, Sequence sequence, index_t row, index_t key, real d_score, real* sum) {
#if OWNS_KEYS
    if (SUMS_ROWS) *sum += d_score;
    if (HAS(D_MASK) && !SUMS_ROWS && row < sequence.rows && key < sequence.keys) {
        WRITE_ONE(space, D_MASK, advance(space, row_point(space, sequence, row), KEY_AXIS, key), d_score);
    }
#endif
}

// Stores the total of what the lanes of `team` have summed for `key`.
INLINE void finish_d_mask(const IterSpace* space, Sequence sequence, index_t key, Team team, u32 lane, real sum) {
    const real total = SUMS_ROWS ? team_reduce(team, SUM, sum) : 0;
    if (SUMS_ROWS && lane == 0 && key < sequence.keys) {
        WRITE_ONE(space, D_MASK, advance(space, sequence.start, KEY_AXIS, key), total);
    }
}
