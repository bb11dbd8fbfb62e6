// The backward pass of attention without tensor cores. This kernel serves the packed and register-tiled paths, and
// ops/attention_gradient.h describes the algorithm.
//
// Given: the layout of local memory in bytes, as an _AT and a _PITCH for each of Q, K, V and D_OUT, and as D_SCORES_AT
// and WEIGHTS_AT.
#include "ops/attention_gradient.h"
#include "ops/attention_teams.h"

typedef struct {
    // Only a tile that owns rows has these.
    RowStatistics statistics[ITEM_ROWS];
    // The sums of the weights of a row, or of dS for a key.
    real sum[ITEM_ROWS];
    Reals d_owned[ITEM_ROWS * LANE_VECS(D_OWNED)], d_values[ITEM_ROWS * LANE_VECS(D_VALUES)];
} Accumulators;

INLINE Staged staged(int operand) {
    if (operand == QUERIES) return staged_at(operand, Q_AT, Q_PITCH);
    if (operand == KEYS) return staged_at(operand, K_AT, K_PITCH);
    return operand == VALUES ? staged_at(operand, V_AT, V_PITCH) : staged_at(operand, D_OUT_AT, D_OUT_PITCH);
}

// Replaces the dot products of the step from `first` on with P after dropout, and those of dP with the gradients of the
// scaled dot products.
INLINE void differentiate(const IterSpace* space, const Member* member, index_t first, Accumulators* acc,
                          real dots[ITEM_ROWS][ITEM_COLS], real d_weights[ITEM_ROWS][ITEM_COLS]) {
    const Sequence sequence = member->sequence;
    FOR_COLS(c) {
        const index_t streamed = first + own_col(member->lane, c);
        RowStatistics of_streamed = {0, 0, 0, 0};
        if (OWNS_KEYS && streamed < sequence.rows) of_streamed = *statistics_at(space, sequence, streamed);
        FOR_ROWS(r) {
            const index_t row = OWNS_KEYS ? streamed : own_line(member, r);
            const index_t key = OWNS_KEYS ? own_line(member, r) : streamed;
            const RowStatistics statistics = OWNS_KEYS ? of_streamed : acc->statistics[r];
            const Point point = row_point(space, sequence, row);
            const bool visible = is_visible(keys_of_row(space, sequence, row), key);
            const real capped = scaled(space, point, key, visible, dots[r][c]);
            const real weight = fast_exp2(log2_of_weight(mask_score(space, point, key, visible, capped), statistics));
            const real kept = dropout_factor(space, sequence, row, key);
            const real d_score = weight * (kept * d_weights[r][c] - statistics.delta);
            record_d_score(space, sequence, row, key, unless_hidden(weight, d_score), &acc->sum[r]);
            if (!OWNS_KEYS) acc->sum[r] += weight;
            dots[r][c] = weight * kept;
            d_weights[r][c] = unless_hidden(weight, d_score * cap_slope(space, capped));
        }
    }
}

INLINE void finish_line(const IterSpace* space, const Member* member, const Accumulators* acc, int r) {
    const index_t line = own_line(member, r);
#if OWNS_KEYS
    finish_d_mask(space, member->sequence, line, member->team, member->lane, acc->sum[r]);
    store_line(space, member, D_OWNED, r, acc->d_owned, real_scalar(space, SCALE));
    store_line(space, member, D_VALUES, r, acc->d_values, 1);
#else
    const real factor =
        finish_row(space, member->sequence, line, member->team, member->lane, acc->statistics[r], acc->sum[r]);
    store_line(space, member, D_OWNED, r, acc->d_owned, factor);
#endif
}

SUBGROUP_KERNEL attention_tiled_backward(ITER_SPACE_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(storage);
    const IterSpace space = ITER_SPACE;
    const Member member = member_of(&space, first_group, storage);
    stage_owned(&space, &member, staged(OWNED_OF_SCORES));
    stage_owned(&space, &member, staged(OWNED_OF_D_WEIGHTS));

    Accumulators acc;
    FOR_ROWS(r) {
        if (!OWNS_KEYS) {
            acc.statistics[r] = begin_row(&space, member.sequence, own_line(&member, r), member.team, member.lane);
        }
        acc.sum[r] = 0;
    }
    clear_sums(D_OWNED, acc.d_owned);
    clear_sums(D_VALUES, acc.d_values);
    FOR_TILE_STEPS(first, &space, member) {
        stage_streamed(&space, &member, staged(STREAMED_OF_SCORES), first, true);
        stage_streamed(&space, &member, staged(STREAMED_OF_D_WEIGHTS), first, OWNS_KEYS);
        cp_async_wait_all();
        group_barrier();
        real weights[ITEM_ROWS][ITEM_COLS], d_scores[ITEM_ROWS][ITEM_COLS];
        multiply_lines(&member, staged(OWNED_OF_SCORES), staged(STREAMED_OF_SCORES), weights);
        multiply_lines(&member, staged(OWNED_OF_D_WEIGHTS), staged(STREAMED_OF_D_WEIGHTS), d_scores);
        differentiate(&space, &member, first, &acc, weights, d_scores);
        FOR_ROWS(r) {
            store_weights(&member, D_SCORES_AT, r, d_scores[r]);
            if (OWNS_KEYS) store_weights(&member, WEIGHTS_AT, r, weights[r]);
        }
        group_barrier();
        // A hidden query or key has dS = 0, which must not be multiplied by its NaN.
        accumulate(&member, D_SCORES_AT, staged(STREAMED_OF_SCORES), true, acc.d_owned);
        if (OWNS_KEYS) accumulate(&member, WEIGHTS_AT, staged(D_OUT), false, acc.d_values);
        group_barrier();
    }
    // If there was no step, the owned lines are still in flight.
    cp_async_wait_all();
    FOR_ROWS(r) finish_line(&space, &member, &acc, r);
}
