// The forward pass of FlashAttention (Dao et al., 2022) without tensor cores: tiled attention with an online softmax.
// This kernel serves the packed and register-tiled paths. The weights overwrite the staged keys.
//
// Given: the layout of local memory in bytes, as Q_AT, K_AT, V_AT, Q_PITCH, K_PITCH and V_PITCH.
#include "ops/attention_teams.h"

typedef struct {
    real row_max[ITEM_ROWS], sum[ITEM_ROWS], tail[ITEM_ROWS];
    Reals out[ITEM_ROWS * LANE_VECS(OUT)];
} Accumulators;

// One step of the online softmax for one row. It rescales the row's accumulators to the new maximum, and writes the
// weights to local memory.
INLINE void softmax_row(const IterSpace* space, const Member* member, index_t first_key, const number* dots,
                        Accumulators* acc, int r) {
    const Sequence sequence = member->sequence;
    const index_t row = own_line(member, r);
    const Point point = row_point(space, sequence, row);
    const Range keys = keys_of_row(space, sequence, row);
    real scores[ITEM_COLS], row_max = acc->row_max[r];
    FOR_COLS(c) {
        scores[c] = score_of(space, point, first_key + own_col(member->lane, c), keys, (real)dots[c]);
        row_max = fmax(row_max, scores[c]);
    }
    row_max = team_reduce(member->team, MAXIMUM_NUMBER, row_max);
    const real shift = safe_max(row_max), correction = fast_exp(acc->row_max[r] - shift);
    acc->sum[r] *= correction;
    if (row_max > acc->row_max[r]) acc->tail[r] = acc->sum[r];
    acc->row_max[r] = row_max;
    FOR_LANE_VECS(v, OUT) FOR_ELEMENTS(e) acc->out[r * LANE_VECS(OUT) + v].at[e] *= correction;

    real weights[ITEM_COLS];
    FOR_COLS(c) {
        const real term = fast_exp(scores[c] - shift);
        const index_t key = first_key + own_col(member->lane, c);
        acc->sum[r] += term;
        acc->tail[r] += tail_term(term);
        weights[c] = value_weight(space, sequence, key, term) * dropout_factor(space, sequence, row, key);
    }
    store_weights(member, K_AT, r, weights);
}

INLINE void finish_row(const IterSpace* space, const Member* member, const Accumulators* acc, int r) {
    const real sum = team_reduce(member->team, SUM, acc->sum[r]), own_encoded = encode_sum(acc->sum[r], acc->tail[r]);
    const real encoded = HAS(LOG_SUM_EXP) ? team_reduce(member->team, ENCODED_SUM, own_encoded) : 0;
    const index_t row = own_line(member, r);
    if (HAS(LOG_SUM_EXP) && row < member->sequence.rows && member->lane == 0) {
        const Point point = row_point(space, member->sequence, row);
        WRITE_ONE(space, LOG_SUM_EXP, point, safe_max(acc->row_max[r]) + log_of_sum(encoded));
    }
    store_line(space, member, OUT, r, acc->out, inverse_of_sum(sum));
}

SUBGROUP_KERNEL attention_tiled(ITER_SPACE_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(storage);
    const IterSpace space = ITER_SPACE;
    const Member member = member_of(&space, first_group, storage);
    const Staged queries = staged_at(QUERIES, Q_AT, Q_PITCH), keys = staged_at(KEYS, K_AT, K_PITCH);
    const Staged values = staged_at(VALUES, V_AT, V_PITCH);

    Accumulators acc;
    FOR_ROWS(r) {
        acc.row_max[r] = -INF;
        acc.sum[r] = acc.tail[r] = 0;
    }
    clear_sums(OUT, acc.out);
    stage_owned(&space, &member, queries);
    FOR_TILE_STEPS(first_key, &space, member) {
        stage_streamed(&space, &member, keys, first_key, false);
        stage_streamed(&space, &member, values, first_key, true);
        cp_async_wait_all();
        group_barrier();
        number dots[ITEM_ROWS][ITEM_COLS];
        multiply_lines(&member, queries, keys, dots);
        group_barrier();
        FOR_ROWS(r) softmax_row(&space, &member, first_key, dots[r], &acc, r);
        group_barrier();
        accumulate(&member, K_AT, values, false, acc.out);
        group_barrier();
    }
    // If there was no step, the queries are still in flight.
    cp_async_wait_all();
    FOR_ROWS(r) finish_row(&space, &member, &acc, r);
}
