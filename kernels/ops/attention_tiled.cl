// The forward pass of FlashAttention (Dao et al., 2022) without tensor cores: tiled attention with an online softmax.
// This kernel serves the packed and register-tiled paths.
//
// TEAMS teams own a tile of a sequence's rows, and loop over its keys one tile at a time. Each team has ITEM_ROWS rows.
// For those rows, a lane computes the scores of ITEM_KEYS keys, and then accumulates V_VECS vectors of the output. The
// weights P therefore pass between lanes through local memory, where they overwrite the tile of K:
//
//                 K'  |0 1 2 3|          V  |0 1 2 3|        lanes, for TEAM_SIZE = 4
//     Q  |team 0|     |       |   ->   P    |       |
//        |team 1|     |scores |             |output |
//
// If one tile is too small to fill a group, the group holds several, from different sequences. Q, K and V are staged in
// their stored type.
//
// Given: TEAM_SIZE, TEAM_STRIDE, TEAMS, ITEM_ROWS, ITEM_KEYS, KEY_VEC, V_VECS; and the layout of local memory in bytes,
// as QK_PITCH, WEIGHT_PITCH, KEYS_AT, VALUES_AT, TILE_BYTES and SCRATCH_AT.
#include "ops/attention.h"

#define TILE_ITEMS (TEAMS * TEAM_SIZE)
#define TILE_ROWS (TEAMS * ITEM_ROWS)
#define TILE_KEYS (TEAM_SIZE * ITEM_KEYS)
#define QK_VECS CEIL_DIV(HEAD_DIM, VEC_LEN)
#define VALUE_PITCH (TEAM_SIZE * V_VECS * VEC_BYTES)
// The number of weights in one load from local memory.
#define WEIGHT_VEC MIN(TILE_KEYS & -TILE_KEYS, 16 / (int)sizeof(real))

#define FOR_ROWS(r) UNROLL for (int r = 0; r < ITEM_ROWS; ++r)
#define FOR_KEYS(c) UNROLL for (int c = 0; c < ITEM_KEYS; ++c)
#define FOR_V_VECS(v) UNROLL for (int v = 0; v < V_VECS; ++v)

// A work-item's coordinates within its tile, and the tile's local memory.
typedef struct {
    u32 index, team, lane;
    LOCAL u8* tile;
} Member;

typedef struct {
    real row_max[ITEM_ROWS], sum[ITEM_ROWS], tail[ITEM_ROWS];
    Reals out[ITEM_ROWS][V_VECS];
} Accumulators;

INLINE u32 own_row(Member member, int r) { return r * TEAMS + member.team; }

// A lane owns KEY_VEC consecutive keys at a time, so that it can store their weights as one packet. The rows of K are
// permuted as they are staged, so that neighbouring lanes still read neighbouring lines.
INLINE u32 own_key(u32 lane, int c) { return (c / KEY_VEC * TEAM_SIZE + lane) * KEY_VEC + c % KEY_VEC; }

// Starts copying `lines` rows of an operand, beginning with row `first`. Rows past the sequence's end are zero-filled.
INLINE void stage(const IterSpace* space, int operand, Sequence sequence, Member member, index_t first, int lines,
                  int vecs, int pitch, int at) {
    UNROLL for (int it = 0; it < CEIL_DIV(lines * vecs, TILE_ITEMS); ++it) {
        const u32 index = it * TILE_ITEMS + member.index, line = index / vecs, col = index % vecs;
        if (lines * vecs % TILE_ITEMS != 0 && line >= lines) continue;
        const u32 source = operand == KEYS ? own_key(line % TEAM_SIZE, line / TEAM_SIZE) : line;
        const Vec vec = operand_vec(space, operand, sequence, first + source, col * VEC_LEN);
        LOCAL u8* to = member.tile + at + line * pitch + col * VEC_BYTES;
        if (ACCESS(operand) != ACCESS_ALIGNED || PREDICATED) {
            store_local_packet(to, load_operand(space, operand, vec), VEC_BYTES);
        } else if (vec.mask != 0) {
            cp_async(to, ADDRESS(space, operand, vec.point), VEC_BYTES);
        } else {
            store_local_packet(to, zero_packet(), VEC_BYTES);
        }
    }
}

INLINE void multiply_qk(Member member, number dots[ITEM_ROWS][ITEM_KEYS]) {
    LOCAL const u8* queries = member.tile + member.team * QK_PITCH;
    LOCAL const u8* keys = member.tile + KEYS_AT + member.lane * QK_PITCH;
    FOR_ROWS(r) FOR_KEYS(c) dots[r][c] = 0;
    _Pragma("unroll 2") for (int col = 0; col < QK_VECS * VEC_BYTES; col += VEC_BYTES) {
        Packet query[ITEM_ROWS];
        FOR_ROWS(r) query[r] = load_local_packet(queries + r * TEAMS * QK_PITCH + col, VEC_BYTES);
        FOR_KEYS(c) {
            const Packet key = load_local_packet(keys + c * TEAM_SIZE * QK_PITCH + col, VEC_BYTES);
            FOR_ROWS(r) dots[r][c] = add_dot(dots[r][c], query[r], key);
        }
    }
}

// One step of the online softmax for one row. It rescales the row's accumulators to the new maximum, and writes the
// weights to local memory.
INLINE void softmax_row(const IterSpace* space, Sequence sequence, Member member, Team team, index_t row,
                        index_t first_key, const number* dots, Accumulators* acc, int r) {
    const Point point = row_point(space, sequence, row);
    const index_t key_end = key_end_of(space, sequence, row);
    const real scale = real_scalar(space, SCALE);
    real scores[ITEM_KEYS], row_max = acc->row_max[r];
    FOR_KEYS(c) {
        scores[c] = score_of(space, point, first_key + own_key(member.lane, c), key_end, (real)dots[c], scale);
        row_max = fmax(row_max, scores[c]);
    }
    row_max = team_reduce(team, MAXIMUM_NUMBER, row_max);
    const real shift = safe_max(row_max), correction = fast_exp(acc->row_max[r] - shift);
    acc->sum[r] *= correction;
    if (row_max > acc->row_max[r]) acc->tail[r] = acc->sum[r];
    acc->row_max[r] = row_max;
    FOR_V_VECS(v) FOR_ELEMENTS(e) acc->out[r][v].at[e] *= correction;

    LOCAL real* weights = (LOCAL real*)(member.tile + KEYS_AT + own_row(member, r) * WEIGHT_PITCH);
    Packet packet = zero_packet();
    FOR_KEYS(c) {
        const real term = fast_exp(scores[c] - shift);
        const u32 key = own_key(member.lane, c);
        acc->sum[r] += term;
        acc->tail[r] += tail_term(term);
        const real weight = value_weight(space, sequence, first_key + key, term);
        set_bits(&packet, c % KEY_VEC, sizeof(real), real_to_bits(REAL_TYPE, weight));
        if (c % KEY_VEC == KEY_VEC - 1) store_local_packet(weights + key + 1 - KEY_VEC, packet, KEY_VEC * sizeof(real));
    }
}

INLINE void accumulate_pv(Member member, Accumulators* acc) {
    LOCAL const u8* weights = member.tile + KEYS_AT + member.team * WEIGHT_PITCH;
    LOCAL const u8* values = member.tile + VALUES_AT + member.lane * VEC_BYTES;
    _Pragma("unroll 2") for (int first = 0; first < TILE_KEYS; first += WEIGHT_VEC) {
        Packet packets[ITEM_ROWS];
        FOR_ROWS(r) {
            packets[r] = load_local_packet(weights + r * TEAMS * WEIGHT_PITCH + first * sizeof(real),
                                           WEIGHT_VEC * sizeof(real));
        }
        UNROLL for (int key = 0; key < WEIGHT_VEC; ++key) FOR_V_VECS(v) {
            LOCAL const u8* from = values + (first + key) * VALUE_PITCH + v * TEAM_SIZE * VEC_BYTES;
            const Reals value = reals_of(ELEMENT_TYPE, load_local_packet(from, VEC_BYTES));
            FOR_ROWS(r) {
                const real weight = real_from_bits(REAL_TYPE, bits_at(packets[r], key, sizeof(real)));
                FOR_ELEMENTS(e) acc->out[r][v].at[e] += weight * value.at[e];
            }
        }
    }
}

INLINE void store_row(const IterSpace* space, Sequence sequence, Member member, Team team, index_t row,
                      const Accumulators* acc, int r) {
    const real sum = team_reduce(team, SUM, acc->sum[r]), inverse = inverse_of_sum(sum);
    const real own_encoded = encode_sum(acc->sum[r], acc->tail[r]);
    const real encoded = HAS(LOG_SUM_EXP) ? team_reduce(team, ENCODED_SUM, own_encoded) : 0;
    if (row >= sequence.rows) return;
    const Point point = row_point(space, sequence, row);
    if (HAS(LOG_SUM_EXP) && member.lane == 0) {
        WRITE_ONE(space, LOG_SUM_EXP, point, safe_max(acc->row_max[r]) + log_of_sum(encoded));
    }
    FOR_V_VECS(v) {
        const Vec vec = vec_from(space, point, VALUE_AXIS, VALUE_AXIS + 1, (v * TEAM_SIZE + member.lane) * VEC_LEN);
        Reals out = acc->out[r][v];
        FOR_ELEMENTS(e) out.at[e] = sum == 0 ? 0 : out.at[e] * inverse;
        STORE(space, OUT, vec, EPILOGUE(space, OUT, vec, out));
    }
}

SUBGROUP_KERNEL attention_tiled(ITER_SPACE_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(storage);
    const IterSpace space = ITER_SPACE;
    const u32 id = lane_ordered_id(), index = id % TILE_ITEMS;
    const Member member = {index, index / (TEAM_SIZE * TEAM_STRIDE) * TEAM_STRIDE + index % TEAM_STRIDE,
                           index / TEAM_STRIDE % TEAM_SIZE, LOCAL_AT(u8, storage, id / TILE_ITEMS * TILE_BYTES)};
    const Team team = {TEAM_SIZE, TEAM_STRIDE, LOCAL_AT(real, storage, SCRATCH_AT)};
    const index_t task = (index_t)(first_group + group_id()) * (GROUP_SIZE / TILE_ITEMS) + id / TILE_ITEMS;
    const Sequence sequence = sequence_of(&space, task);
    // Under a causal mask the last rows have the most keys, so their tiles are launched first.
    const index_t first_row = (len_of(&space, PART_AXIS) - 1 - sequence.part) * TILE_ROWS;
    const index_t last_row = MIN(first_row + TILE_ROWS, sequence.rows) - 1;
    // Tiles that share a group must reach the same barriers, so they all loop over every key.
    const index_t end = GROUP_SIZE > TILE_ITEMS ? len_of(&space, KEY_AXIS) : key_end_of(&space, sequence, last_row);

    Accumulators acc;
    FOR_ROWS(r) {
        acc.row_max[r] = -INF;
        acc.sum[r] = acc.tail[r] = 0;
        FOR_V_VECS(v) FOR_ELEMENTS(e) acc.out[r][v].at[e] = 0;
    }
    if (end > 0) stage(&space, QUERIES, sequence, member, first_row, TILE_ROWS, QK_VECS, QK_PITCH, 0);
    NO_UNROLL for (index_t first_key = 0; first_key < end; first_key += TILE_KEYS) {
        stage(&space, KEYS, sequence, member, first_key, TILE_KEYS, QK_VECS, QK_PITCH, KEYS_AT);
        stage(&space, VALUES, sequence, member, first_key, TILE_KEYS, TEAM_SIZE * V_VECS, VALUE_PITCH, VALUES_AT);
        cp_async_wait_all();
        group_barrier();
        number dots[ITEM_ROWS][ITEM_KEYS];
        multiply_qk(member, dots);
        group_barrier();
        FOR_ROWS(r) {
            softmax_row(&space, sequence, member, team, first_row + own_row(member, r), first_key, dots[r], &acc, r);
        }
        group_barrier();
        accumulate_pv(member, &acc);
        group_barrier();
    }
    FOR_ROWS(r) store_row(&space, sequence, member, team, first_row + own_row(member, r), &acc, r);
}
