// Attention by tiles, with an online softmax: the packed and register-tiled paths.
//
// TEAMS teams take a tile of a sequence's rows through its keys, a tile at a time. A team shares
// ITEM_ROWS rows. Each of its lanes has ITEM_KEYS of their scores, and then VALUE_RUNS runs of their
// results, so the weights change hands through local memory, where they replace the keys:
//
//                 K'  |0 1 2 3|          V  |0 1 2 3|        lanes, for TEAM_SIZE = 4
//     Q  |team 0|     |       |   ->   P    |       |
//        |team 1|     |scores |             |results|
//
// A group holds several such tiles, of different sequences, if one is too small to fill it. Q, K and V
// are staged as they are stored.
//
// Given: TEAM_SIZE, TEAM_GAP, TEAMS, ITEM_ROWS, ITEM_KEYS, KEY_RUN, VALUE_RUNS; and in bytes of local
// memory, DEPTH_PITCH, WEIGHT_PITCH, KEYS_AT, VALUES_AT, TILE_BYTES and SCRATCH_AT.
#include "ops/attention.h"

#define SEATS (TEAMS * TEAM_SIZE)
#define TILE_ROWS (TEAMS * ITEM_ROWS)
#define TILE_KEYS (TEAM_SIZE * ITEM_KEYS)
#define DEPTH_RUNS CEIL_DIV(DEPTH, RUN_LEN)
#define VALUE_PITCH (TEAM_SIZE * VALUE_RUNS * RUN_BYTES)
// The weights that one read of local memory takes.
#define WEIGHT_RUN MIN(TILE_KEYS & -TILE_KEYS, 16 / (int)sizeof(real))

#define FOR_ROWS(r) UNROLL for (int r = 0; r < ITEM_ROWS; ++r)
#define FOR_KEYS(c) UNROLL for (int c = 0; c < ITEM_KEYS; ++c)
#define FOR_VALUE_RUNS(v) UNROLL for (int v = 0; v < VALUE_RUNS; ++v)

typedef struct {
    u32 index, team, lane;
    LOCAL u8* tile;
} Seat;

typedef struct {
    real top[ITEM_ROWS], sum[ITEM_ROWS], rest[ITEM_ROWS];
    Reals result[ITEM_ROWS][VALUE_RUNS];
} Progress;

INLINE u32 own_row(Seat seat, int r) { return r * TEAMS + seat.team; }

// A lane's keys come in runs, so that it stores their weights as packets. K's lines are staged in another
// order, in which neighbouring lanes read neighbouring lines.
INLINE u32 own_key(u32 lane, int c) { return (c / KEY_RUN * TEAM_SIZE + lane) * KEY_RUN + c % KEY_RUN; }

// Starts to copy `lines` rows of an operand from `first` on. What the sequence lacks becomes zero.
INLINE void stage(const Frame* frame, int operand, Sequence sequence, Seat seat, position first, int lines, int runs,
                  int pitch, int at) {
    UNROLL for (int turn = 0; turn < CEIL_DIV(lines * runs, SEATS); ++turn) {
        const u32 index = turn * SEATS + seat.index, line = index / runs, along = index % runs;
        if (lines * runs % SEATS != 0 && line >= lines) continue;
        const u32 source = operand == KEYS ? own_key(line % TEAM_SIZE, line / TEAM_SIZE) : line;
        const Run run = operand_run(frame, operand, sequence, first + source, along * RUN_LEN);
        LOCAL u8* to = seat.tile + at + line * pitch + along * RUN_BYTES;
        if (ACCESS(operand) != PACKED || RAGGED) {
            store_local_packet(to, load_operand(frame, operand, run), RUN_BYTES);
        } else if (run.mask != 0) {
            start_copy(to, ADDRESS(frame, operand, run.spot), RUN_BYTES);
        } else {
            store_local_packet(to, zero_packet(), RUN_BYTES);
        }
    }
}

INLINE void multiply_keys(Seat seat, number dots[ITEM_ROWS][ITEM_KEYS]) {
    LOCAL const u8* queries = seat.tile + seat.team * DEPTH_PITCH;
    LOCAL const u8* keys = seat.tile + KEYS_AT + seat.lane * DEPTH_PITCH;
    FOR_ROWS(r) FOR_KEYS(c) dots[r][c] = 0;
    _Pragma("unroll 2") for (int along = 0; along < DEPTH_RUNS * RUN_BYTES; along += RUN_BYTES) {
        Packet query[ITEM_ROWS];
        FOR_ROWS(r) query[r] = load_local_packet(queries + r * TEAMS * DEPTH_PITCH + along, RUN_BYTES);
        FOR_KEYS(c) {
            const Packet key = load_local_packet(keys + c * TEAM_SIZE * DEPTH_PITCH + along, RUN_BYTES);
            FOR_ROWS(r) dots[r][c] = add_dot(dots[r][c], query[r], key);
        }
    }
}

// Turns one row's dot products into weights in local memory, and rescales what the row has so far.
INLINE void weigh_row(const Frame* frame, Sequence sequence, Seat seat, Team team, position row, position first_key,
                      const number* dots, Progress* progress, int r) {
    const Spot spot = row_spot(frame, sequence, row);
    const position horizon = horizon_of(frame, sequence, row);
    const real scale = real_scalar(frame, SCALE);
    real scores[ITEM_KEYS], top = progress->top[r];
    FOR_KEYS(c) {
        scores[c] = score_of(frame, spot, first_key + own_key(seat.lane, c), horizon, (real)dots[c], scale);
        top = fmax(top, scores[c]);
    }
    top = team_reduce(team, MAXIMUM_NUMBER, top);
    const real shift = shift_for(top), fade = decay(progress->top[r] - shift);
    progress->sum[r] *= fade;
    if (top > progress->top[r]) progress->rest[r] = progress->sum[r];
    progress->top[r] = top;
    FOR_VALUE_RUNS(v) FOR_ELEMENTS(e) progress->result[r][v].at[e] *= fade;

    LOCAL real* weights = (LOCAL real*)(seat.tile + KEYS_AT + own_row(seat, r) * WEIGHT_PITCH);
    Packet packet = zero_packet();
    FOR_KEYS(c) {
        const real power = decay(scores[c] - shift);
        const u32 key = own_key(seat.lane, c);
        progress->sum[r] += power;
        progress->rest[r] += rest_of(power);
        const real weight = value_weight(frame, sequence, first_key + key, power);
        set_bits(&packet, c % KEY_RUN, sizeof(real), real_to_bits(REAL_TYPE, weight));
        if (c % KEY_RUN == KEY_RUN - 1) store_local_packet(weights + key + 1 - KEY_RUN, packet, KEY_RUN * sizeof(real));
    }
}

INLINE void add_values(Seat seat, Progress* progress) {
    LOCAL const u8* weights = seat.tile + KEYS_AT + seat.team * WEIGHT_PITCH;
    LOCAL const u8* values = seat.tile + VALUES_AT + seat.lane * RUN_BYTES;
    _Pragma("unroll 2") for (int first = 0; first < TILE_KEYS; first += WEIGHT_RUN) {
        Packet packets[ITEM_ROWS];
        FOR_ROWS(r) {
            packets[r] = load_local_packet(weights + r * TEAMS * WEIGHT_PITCH + first * sizeof(real),
                                           WEIGHT_RUN * sizeof(real));
        }
        UNROLL for (int key = 0; key < WEIGHT_RUN; ++key) FOR_VALUE_RUNS(v) {
            LOCAL const u8* from = values + (first + key) * VALUE_PITCH + v * TEAM_SIZE * RUN_BYTES;
            const Reals value = reals_of(ELEMENT_TYPE, load_local_packet(from, RUN_BYTES));
            FOR_ROWS(r) {
                const real weight = real_from_bits(REAL_TYPE, bits_at(packets[r], key, sizeof(real)));
                FOR_ELEMENTS(e) progress->result[r][v].at[e] += weight * value.at[e];
            }
        }
    }
}

INLINE void store_row(const Frame* frame, Sequence sequence, Seat seat, Team team, position row,
                      const Progress* progress, int r) {
    const real sum = team_reduce(team, SUM, progress->sum[r]), inverse = inverse_of_sum(sum);
    const real own_split = split_sum(progress->sum[r], progress->rest[r]);
    const real split = HAS(LOG_SUM_EXP) ? team_reduce(team, SPLIT_SUM, own_split) : 0;
    if (row >= sequence.rows) return;
    const Spot spot = row_spot(frame, sequence, row);
    if (HAS(LOG_SUM_EXP) && seat.lane == 0) {
        WRITE_ONE(frame, LOG_SUM_EXP, spot, shift_for(progress->top[r]) + log_of_sum(split));
    }
    FOR_VALUE_RUNS(v) {
        const Run run = run_from(frame, spot, VALUE_AXIS, VALUE_AXIS + 1, (v * TEAM_SIZE + seat.lane) * RUN_LEN);
        Reals result = progress->result[r][v];
        FOR_ELEMENTS(e) result.at[e] = sum == 0 ? 0 : result.at[e] * inverse;
        STORE(frame, OUT, run, FINISHED(frame, OUT, run, result));
    }
}

SUBGROUP_KERNEL attention_tiled(FRAME_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(storage);
    const Frame frame = FRAME;
    const u32 id = lane_ordered_id(), index = id % SEATS;
    const Seat seat = {index, index / (TEAM_SIZE * TEAM_GAP) * TEAM_GAP + index % TEAM_GAP,
                       index / TEAM_GAP % TEAM_SIZE, LOCAL_AT(u8, storage, id / SEATS * TILE_BYTES)};
    const Team team = {TEAM_SIZE, TEAM_GAP, LOCAL_AT(real, storage, SCRATCH_AT)};
    const position task = (position)(first_group + group_id()) * (GROUP_SIZE / SEATS) + id / SEATS;
    const Sequence sequence = sequence_of(&frame, task);
    // The last rows have the most to do when causal, so they start first.
    const position first_row = (len_of(&frame, PART_AXIS) - 1 - sequence.part) * TILE_ROWS;
    const position last_row = MIN(first_row + TILE_ROWS, sequence.rows) - 1;
    // All of a group must reach the same barriers.
    const position end = GROUP_SIZE > SEATS ? len_of(&frame, KEY_AXIS) : horizon_of(&frame, sequence, last_row);

    Progress progress;
    FOR_ROWS(r) {
        progress.top[r] = -INF;
        progress.sum[r] = progress.rest[r] = 0;
        FOR_VALUE_RUNS(v) FOR_ELEMENTS(e) progress.result[r][v].at[e] = 0;
    }
    if (end > 0) stage(&frame, QUERIES, sequence, seat, first_row, TILE_ROWS, DEPTH_RUNS, DEPTH_PITCH, 0);
    NO_UNROLL for (position first_key = 0; first_key < end; first_key += TILE_KEYS) {
        stage(&frame, KEYS, sequence, seat, first_key, TILE_KEYS, DEPTH_RUNS, DEPTH_PITCH, KEYS_AT);
        stage(&frame, VALUES, sequence, seat, first_key, TILE_KEYS, TEAM_SIZE * VALUE_RUNS, VALUE_PITCH, VALUES_AT);
        await_copies();
        group_barrier();
        number dots[ITEM_ROWS][ITEM_KEYS];
        multiply_keys(seat, dots);
        group_barrier();
        FOR_ROWS(r) {
            weigh_row(&frame, sequence, seat, team, first_row + own_row(seat, r), first_key, dots[r], &progress, r);
        }
        group_barrier();
        add_values(seat, &progress);
        group_barrier();
    }
    FOR_ROWS(r) store_row(&frame, sequence, seat, team, first_row + own_row(seat, r), &progress, r);
}
