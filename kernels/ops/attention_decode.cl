// Attention for few rows, which streams K and V through registers: the decode path.
//
// A group takes ITEM_ROWS rows over a slice of the keys. Its teams take the keys in turn, ITEM_KEYS at a
// time, each with an online softmax of its own, and merge at the end. A team's lanes share a key's runs:
//
//     key     0       1       2       3             TEAM_SIZE = 4, TEAMS = 2
//     team    0       1       0       1
//     lane    0 1 2 3 0 1 2 3 0 1 2 3 0 1 2 3
//
// A sequence's parts are its slices if it IS_SLICED. Each then writes its greatest score and its sum side by side
// in place of a log-sum-exp, for ops/merge_slices.cl. Otherwise the parts are its tiles of rows.
//
// Given: TEAM_SIZE, ITEM_ROWS, ITEM_KEYS, IS_SLICED; TAKES_LOG, if the caller wants the log-sum-exp.
#include "ops/attention.h"

#define SLICE_LEN 1

#define TEAMS (GROUP_SIZE / TEAM_SIZE)
#define DEPTH_RUNS MAX(CEIL_DIV(DEPTH, TEAM_SIZE * RUN_LEN), 1)
#define VALUE_RUNS MAX(CEIL_DIV(VALUE_DEPTH, TEAM_SIZE * RUN_LEN), 1)

#define FOR_ROWS(r) UNROLL for (int r = 0; r < ITEM_ROWS; ++r)
#define FOR_KEYS(c) UNROLL for (int c = 0; c < ITEM_KEYS; ++c)
#define FOR_DEPTH_RUNS(d) UNROLL for (int d = 0; d < DEPTH_RUNS; ++d)
#define FOR_VALUE_RUNS(v) UNROLL for (int v = 0; v < VALUE_RUNS; ++v)

typedef struct {
    Spot spot;
    position horizon;
    Packet query[DEPTH_RUNS];
    real top, sum, rest;
    Reals result[VALUE_RUNS];
} Row;

INLINE int along_of(int run) { return (run * TEAM_SIZE + lane_ordered_id() % TEAM_SIZE) * RUN_LEN; }

INLINE void raise_top(Row* row, real top) {
    const real fade = decay(row->top - shift_for(top));
    row->sum *= fade;
    if (top > row->top) row->rest = row->sum;
    row->top = top;
    FOR_VALUE_RUNS(v) FOR_ELEMENTS(e) row->result[v].at[e] *= fade;
}

// Adds the keys from `first` on, TEAMS apart.
INLINE void add_keys(const Frame* frame, Sequence sequence, Team team, Row* rows, position first) {
    Packet keys[ITEM_KEYS][DEPTH_RUNS], values[ITEM_KEYS][VALUE_RUNS];
    FOR_KEYS(c) {
        const position key = first + c * TEAMS;
        FOR_DEPTH_RUNS(d) keys[c][d] = load_operand(frame, KEYS, operand_run(frame, KEYS, sequence, key, along_of(d)));
        FOR_VALUE_RUNS(v) {
            values[c][v] = load_operand(frame, VALUES, operand_run(frame, VALUES, sequence, key, along_of(v)));
        }
    }
    const real scale = real_scalar(frame, SCALE);
    real scores[ITEM_ROWS][ITEM_KEYS];
    FOR_KEYS(c) FOR_ROWS(r) {
        number dot = 0;
        FOR_DEPTH_RUNS(d) dot = add_dot(dot, rows[r].query[d], keys[c][d]);
        const real whole_dot = team_reduce(team, SUM, (real)dot);
        scores[r][c] = score_of(frame, rows[r].spot, first + c * TEAMS, rows[r].horizon, whole_dot, scale);
    }
    FOR_ROWS(r) {
        real top = rows[r].top;
        FOR_KEYS(c) top = fmax(top, scores[r][c]);
        if (top > rows[r].top) raise_top(&rows[r], top);
    }
    FOR_KEYS(c) {
        real weights[ITEM_ROWS];
        FOR_ROWS(r) {
            const real power = decay(scores[r][c] - shift_for(rows[r].top));
            rows[r].sum += power;
            rows[r].rest += rest_of(power);
            weights[r] = value_weight(frame, sequence, first + c * TEAMS, power);
        }
        FOR_VALUE_RUNS(v) {
            const Reals value = reals_of(ELEMENT_TYPE, values[c][v]);
            FOR_ROWS(r) FOR_ELEMENTS(e) rows[r].result[v].at[e] += weights[r] * value.at[e];
        }
    }
}

// Merges a row over the teams, and has the first store it.
INLINE void store_row(const Frame* frame, Team across, Row* row, bool exists) {
    raise_top(row, team_reduce(across, MAXIMUM_NUMBER, row->top));
    const real sum = team_reduce(across, SUM, row->sum), inverse = inverse_of_sum(sum);
    const bool stores = exists && lane_ordered_id() < TEAM_SIZE;
    const real split = TAKES_LOG ? team_reduce(across, SPLIT_SUM, split_sum(row->sum, row->rest)) : sum;
    if (HAS(LOG_SUM_EXP) && exists && lane_ordered_id() == 0) {
        Spot next = row->spot;
        next.at[LOG_SUM_EXP] += 1;
        WRITE_ONE(frame, LOG_SUM_EXP, row->spot, IS_SLICED ? row->top : shift_for(row->top) + log_of_sum(split));
        if (IS_SLICED) WRITE_ONE(frame, LOG_SUM_EXP, next, split);
    }
    FOR_VALUE_RUNS(v) FOR_ELEMENTS(e) {
        const real total = team_reduce(across, SUM, row->result[v].at[e]);
        const Spot spot = moved(frame, row->spot, VALUE_AXIS, along_of(v) + e);
        if (stores && along_of(v) + e < VALUE_DEPTH) {
            WRITE_ONE(frame, OUT, spot, post_one(frame, spot, sum == 0 ? 0 : total * inverse));
        }
    }
}

SUBGROUP_KERNEL attention_decode(FRAME_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(storage);
    const Frame frame = FRAME;
    const Team team = {TEAM_SIZE, 1, LOCAL_AT(real, storage, 0)}, across = {TEAMS, TEAM_SIZE, team.scratch};
    const Sequence sequence = sequence_of(&frame, (position)(first_group + group_id()));
    const position first_row = IS_SLICED ? 0 : sequence.part * ITEM_ROWS;

    Row rows[ITEM_ROWS];
    position end = 0;
    FOR_ROWS(r) {
        rows[r].spot = row_spot(&frame, sequence, first_row + r);
        rows[r].horizon = horizon_of(&frame, sequence, first_row + r);
        end = MAX(end, rows[r].horizon);
        FOR_DEPTH_RUNS(d) {
            const Run run = operand_run(&frame, QUERIES, sequence, first_row + r, along_of(d));
            rows[r].query[d] = load_operand(&frame, QUERIES, run);
        }
        rows[r].top = -INF;
        rows[r].sum = rows[r].rest = 0;
        FOR_VALUE_RUNS(v) FOR_ELEMENTS(e) rows[r].result[v].at[e] = 0;
    }
    // A slice is whole turns of the group.
    const position slice_len = (position)integer_scalar(&frame, SLICE_LEN);
    const position start = IS_SLICED ? sequence.part * slice_len : 0;
    if (IS_SLICED) end = MIN(end, start + slice_len);
    NO_UNROLL for (position first = start; first < end; first += TEAMS * ITEM_KEYS) {
        add_keys(&frame, sequence, team, rows, first + lane_ordered_id() / TEAM_SIZE);
    }
    FOR_ROWS(r) store_row(&frame, across, &rows[r], first_row + r < sequence.rows);
}
