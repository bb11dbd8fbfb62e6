// Attention for a few queries, as in Flash-Decoding (Dao, Haziza, Massa and Sizov, 2023). This is the decode path. It
// streams K and V through registers, with no staging in local memory.
//
// A group computes ITEM_ROWS rows over one split of the keys. The keys are distributed cyclically over its teams, which
// load ITEM_KEYS keys per iteration. Each team keeps its own online softmax, and the teams merge at the end. The lanes
// of a team share the vectors of each key:
//
//     key     0       1       2       3             TEAM_SIZE = 4, TEAMS = 2
//     team    0       1       0       1
//     lane    0 1 2 3 0 1 2 3 0 1 2 3 0 1 2 3
//
// With IS_SPLIT_KV, the parts of a sequence are splits of its keys. In place of the log-sum-exp, each split then writes
// its maximum score and its sum side by side, for ops/attention_combine.cl. Otherwise the parts are tiles of rows.
//
// Given: TEAM_SIZE, ITEM_ROWS, ITEM_KEYS, IS_SPLIT_KV; and NEEDS_LOG, if the caller wants the log-sum-exp.
#include "ops/attention.h"

#define SPLIT_LEN 6

#define TEAMS (GROUP_SIZE / TEAM_SIZE)
#define QK_VECS MAX(CEIL_DIV(HEAD_DIM, TEAM_SIZE * VEC_LEN), 1)
#define V_VECS MAX(CEIL_DIV(VALUE_DIM, TEAM_SIZE * VEC_LEN), 1)

#define FOR_ROWS(r) UNROLL for (int r = 0; r < ITEM_ROWS; ++r)
#define FOR_KEYS(c) UNROLL for (int c = 0; c < ITEM_KEYS; ++c)
#define FOR_QK_VECS(d) UNROLL for (int d = 0; d < QK_VECS; ++d)
#define FOR_V_VECS(v) UNROLL for (int v = 0; v < V_VECS; ++v)

typedef struct {
    Point point;
    Range keys;
    Packet query[QK_VECS];
    real row_max, sum, tail;
    Reals acc[V_VECS];
} Row;

INLINE int col_of(int vec) { return (vec * TEAM_SIZE + lane_ordered_id() % TEAM_SIZE) * VEC_LEN; }

// The rescaling step of the online softmax: makes the row's sum and accumulators relative to a new maximum.
INLINE void rescale_row(Row* row, real new_max) {
    const real correction = fast_exp(row->row_max - safe_max(new_max));
    row->sum *= correction;
    if (new_max > row->row_max) row->tail = row->sum;
    row->row_max = new_max;
    FOR_V_VECS(v) FOR_ELEMENTS(e) row->acc[v].at[e] *= correction;
}

// Accumulates the keys `first`, `first` + TEAMS, and so on.
INLINE void accumulate_keys(const IterSpace* space, Sequence sequence, Team team, Row* rows, index_t first) {
    Packet keys[ITEM_KEYS][QK_VECS], values[ITEM_KEYS][V_VECS];
    FOR_KEYS(c) {
        const index_t key = first + c * TEAMS;
        FOR_QK_VECS(d) keys[c][d] = load_operand(space, KEYS, operand_vec(space, KEYS, sequence, key, col_of(d)));
        FOR_V_VECS(v) {
            values[c][v] = load_operand(space, VALUES, operand_vec(space, VALUES, sequence, key, col_of(v)));
        }
    }
    real scores[ITEM_ROWS][ITEM_KEYS];
    FOR_KEYS(c) FOR_ROWS(r) {
        number dot = 0;
        FOR_QK_VECS(d) dot = add_dot(dot, QUERIES, rows[r].query[d], KEYS, keys[c][d]);
        const real full_dot = team_reduce(team, SUM, (real)dot);
        scores[r][c] = score_of(space, rows[r].point, first + c * TEAMS, rows[r].keys, full_dot);
    }
    FOR_ROWS(r) {
        real row_max = rows[r].row_max;
        FOR_KEYS(c) row_max = fmax(row_max, scores[r][c]);
        if (row_max > rows[r].row_max) rescale_row(&rows[r], row_max);
    }
    FOR_KEYS(c) {
        real weights[ITEM_ROWS];
        FOR_ROWS(r) {
            const real weight = fast_exp(scores[r][c] - safe_max(rows[r].row_max));
            rows[r].sum += weight;
            rows[r].tail += tail_term(weight);
            weights[r] = value_weight(space, sequence, first + c * TEAMS, weight);
        }
        FOR_V_VECS(v) {
            const Reals value = reals_of(TYPE(VALUES), values[c][v]);
            FOR_ROWS(r) FOR_ELEMENTS(e) rows[r].acc[v].at[e] += weights[r] * value.at[e];
        }
    }
}

// Merges the teams' partial results for one row. The first team stores it.
INLINE void store_row(const IterSpace* space, Team all_teams, Row* row, bool exists) {
    rescale_row(row, team_reduce(all_teams, MAXIMUM_NUMBER, row->row_max));
    const real sum = team_reduce(all_teams, SUM, row->sum), inverse = inverse_of_sum(sum);
    const bool stores = exists && lane_ordered_id() < TEAM_SIZE;
    const real encoded = NEEDS_LOG ? team_reduce(all_teams, ENCODED_SUM, encode_sum(row->sum, row->tail)) : sum;
    if (HAS(LOG_SUM_EXP) && exists && lane_ordered_id() == 0) {
        Point next = row->point;
        next.at[LOG_SUM_EXP] += 1;
        WRITE_ONE(space, LOG_SUM_EXP, row->point,
                  IS_SPLIT_KV ? row->row_max : safe_max(row->row_max) + log_of_sum(encoded));
        if (IS_SPLIT_KV) WRITE_ONE(space, LOG_SUM_EXP, next, encoded);
    }
    FOR_V_VECS(v) FOR_ELEMENTS(e) {
        const real total = team_reduce(all_teams, SUM, row->acc[v].at[e]);
        const Point point = advance(space, row->point, VALUE_AXIS, col_of(v) + e);
        if (stores && col_of(v) + e < VALUE_DIM) {
            WRITE_ONE(space, OUT, point, post_one(space, point, sum == 0 ? 0 : total * inverse));
        }
    }
}

SUBGROUP_KERNEL attention_decode(ITER_SPACE_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(storage);
    const IterSpace space = ITER_SPACE;
    const Team team = {TEAM_SIZE, 1, LOCAL_AT(real, storage, 0)}, all_teams = {TEAMS, TEAM_SIZE, team.scratch};
    Sequence sequence = sequence_of(&space, (index_t)(first_group + group_id()));
    const index_t first_row = IS_SPLIT_KV ? 0 : sequence.part * ITEM_ROWS;

    Row rows[ITEM_ROWS];
    index_t end = 0;
    FOR_ROWS(r) {
        rows[r].point = row_point(&space, sequence, first_row + r);
        rows[r].keys = keys_of_row(&space, sequence, first_row + r);
        end = MAX(end, rows[r].keys.end);
        FOR_QK_VECS(d) {
            const Vec vec = operand_vec(&space, QUERIES, sequence, first_row + r, col_of(d));
            rows[r].query[d] = load_operand(&space, QUERIES, vec);
        }
        rows[r].row_max = -INF;
        rows[r].sum = rows[r].tail = 0;
        FOR_V_VECS(v) FOR_ELEMENTS(e) rows[r].acc[v].at[e] = 0;
    }
    // The length of a split is a multiple of the keys that the group takes in one iteration.
    const index_t split_len = (index_t)integer_scalar(&space, SPLIT_LEN);
    const index_t start = IS_SPLIT_KV ? sequence.part * split_len : 0, step = TEAMS * ITEM_KEYS;
    if (IS_SPLIT_KV) end = MIN(end, start + split_len);
    // Whatever follows the last of the packed sequences is not read.
    if (HAS_OFFSETS) sequence.keys = end;
    NO_UNROLL for (index_t first = MAX(start, rows[0].keys.begin / step * step); first < end; first += step) {
        accumulate_keys(&space, sequence, team, rows, first + lane_ordered_id() / TEAM_SIZE);
    }
    FOR_ROWS(r) store_row(&space, all_teams, &rows[r], first_row + r < sequence.rows);
}
