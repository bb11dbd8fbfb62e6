// The tile products of attention without tensor cores, which its forward and backward kernels share.
//
// TEAMS teams own a tile, and each team has ITEM_ROWS of its lines. For those, a lane computes the dot products with
// ITEM_COLS lines of a step, and then accumulates some vectors of a result. The weights therefore pass between lanes
// through local memory. In the forward pass, that is:
//
//                 K'  |0 1 2 3|          V  |0 1 2 3|        lanes, for TEAM_SIZE = 4
//     Q  |team 0|     |       |   ->   P    |       |
//        |team 1|     |scores |             |output |
//
// If one tile is too small to fill a group, the group holds several, from different sequences. Operands are staged in
// their stored type.
//
// Given: TEAM_SIZE, TEAM_STRIDE, TEAMS, ITEM_ROWS, ITEM_COLS and COL_VEC; and in bytes, WEIGHT_PITCH, TILE_BYTES and
// SCRATCH_AT.
#pragma once
#include "ops/attention_steps.h"

#define TILE_ITEMS (TEAMS * TEAM_SIZE)
#define TILE_LINES (TEAMS * ITEM_ROWS)
#define STEP_LEN (TEAM_SIZE * ITEM_COLS)
// The vectors in a line of an operand, and those of them that one lane accumulates.
#define LINE_VECS(n) CEIL_DIV(LINE_LEN(n), VEC_LEN)
#define LANE_VECS(n) CEIL_DIV(LINE_VECS(n), TEAM_SIZE)
// The number of weights in one load from local memory.
#define WEIGHT_VEC MIN(STEP_LEN & -STEP_LEN, 16 / (int)sizeof(real))

#define FOR_ROWS(r) UNROLL for (int r = 0; r < ITEM_ROWS; ++r)
#define FOR_COLS(c) UNROLL for (int c = 0; c < ITEM_COLS; ++c)
#define FOR_LANE_VECS(v, n) UNROLL for (int v = 0; v < LANE_VECS(n); ++v)

// A work-item's coordinates within its tile, and the tile's local memory.
typedef struct {
    u32 index, team_index, lane;
    Team team;
    LOCAL u8* storage;
    Sequence sequence;
    Tile tile;
} Member;

// Where an operand is in the tile's local memory, in bytes.
typedef struct {
    int operand, at, pitch;
} Staged;

INLINE Staged staged_at(int operand, int at, int pitch) {
    const Staged staged = {operand, at, pitch};
    return staged;
}

INLINE Member member_of(const IterSpace* space, i64 first_group, LOCAL void* storage) {
    const u32 id = lane_ordered_id(), index = id % TILE_ITEMS;
    const index_t task = (index_t)(first_group + group_id()) * (GROUP_SIZE / TILE_ITEMS) + id / TILE_ITEMS;
    const Sequence sequence = sequence_of(space, task);
    const Member member = {index,
                           index / (TEAM_SIZE * TEAM_STRIDE) * TEAM_STRIDE + index % TEAM_STRIDE,
                           index / TEAM_STRIDE % TEAM_SIZE,
                           {TEAM_SIZE, TEAM_STRIDE, LOCAL_AT(real, storage, SCRATCH_AT)},
                           LOCAL_AT(u8, storage, id / TILE_ITEMS * TILE_BYTES),
                           sequence,
                           tile_of(space, sequence, TILE_LINES, STEP_LEN)};
    return member;
}

// Tiles that share a group must reach the same barriers, so they all take every step.
#if GROUP_SIZE > TILE_ITEMS
#define FOR_TILE_STEPS(first, space, member)                                                                  \
    NO_UNROLL for (index_t first = 0; first < (OWNS_KEYS ? count_of(space, HEAD_AXIS, PART_AXIS) : len_of(space, KEY_AXIS)); \
                   first += STEP_LEN)
#else
#define FOR_TILE_STEPS(first, space, member) FOR_STEPS(first, space, (member).sequence, (member).tile)
#endif

INLINE u32 own_row(const Member* member, int r) { return r * TEAMS + member->team_index; }
INLINE index_t own_line(const Member* member, int r) { return member->tile.first_line + own_row(member, r); }

// A lane owns COL_VEC consecutive columns at a time, so that it can store their weights as one packet. The lines of K
// are permuted as they are staged, so that neighbouring lanes still read neighbouring lines.
INLINE u32 own_col(u32 lane, int c) { return (c / COL_VEC * TEAM_SIZE + lane) * COL_VEC + c % COL_VEC; }

// Starts copying `lines` lines of `vecs` vectors, beginning with line `first`. What is past the end is zero-filled.
INLINE void stage(const IterSpace* space, const Member* member, Sequence sequence, Staged to, index_t first, int lines,
                  int vecs) {
    const int operand = to.operand, bytes = VEC_BYTES(operand);
    UNROLL for (int it = 0; it < CEIL_DIV(lines * vecs, TILE_ITEMS); ++it) {
        const u32 index = it * TILE_ITEMS + member->index, line = index / vecs, col = index % vecs;
        if (lines * vecs % TILE_ITEMS != 0 && line >= lines) continue;
        const u32 source = operand == KEYS && COL_VEC > 1 ? own_col(line % TEAM_SIZE, line / TEAM_SIZE) : line;
        const Vec vec = operand_vec(space, operand, sequence, first + source, col * VEC_LEN);
        LOCAL u8* place = member->storage + to.at + line * to.pitch + col * bytes;
        if (ACCESS(operand) != ACCESS_ALIGNED || PREDICATED) {
            store_local_packet(place, load_operand(space, operand, vec), bytes);
        } else if (vec.mask != 0) {
            cp_async(place, ADDRESS(space, operand, vec.point), bytes);
        } else {
            store_local_packet(place, zero_packet(), bytes);
        }
    }
}

INLINE void stage_owned(const IterSpace* space, const Member* member, Staged to) {
    stage(space, member, member->sequence, to, member->tile.first_line, TILE_LINES, LINE_VECS(to.operand));
}

// An operand that `is_accumulated` is padded with zeros to a whole number of vectors for each lane.
INLINE void stage_streamed(const IterSpace* space, const Member* member, Staged to, index_t first, bool is_accumulated) {
    const int vecs = is_accumulated ? TEAM_SIZE * LANE_VECS(to.operand) : LINE_VECS(to.operand);
    stage(space, member, streamed_part(member->sequence, member->tile), to, first, STEP_LEN, vecs);
}

INLINE void multiply_lines(const Member* member, Staged owned, Staged streamed, number dots[ITEM_ROWS][ITEM_COLS]) {
    const int m = owned.operand, n = streamed.operand;
    LOCAL const u8* rows = member->storage + owned.at + member->team_index * owned.pitch;
    LOCAL const u8* cols = member->storage + streamed.at + member->lane * streamed.pitch;
    FOR_ROWS(r) FOR_COLS(c) dots[r][c] = 0;
    _Pragma("unroll 2") for (int vec = 0; vec < LINE_VECS(m); ++vec) {
        Packet row[ITEM_ROWS];
        FOR_ROWS(r) row[r] = load_local_packet(rows + r * TEAMS * owned.pitch + vec * VEC_BYTES(m), VEC_BYTES(m));
        FOR_COLS(c) {
            const Packet col = load_local_packet(cols + c * TEAM_SIZE * streamed.pitch + vec * VEC_BYTES(n), VEC_BYTES(n));
            FOR_ROWS(r) dots[r][c] = add_dot(dots[r][c], m, row[r], n, col);
        }
    }
}

// Stores the lane's weights for its row `r` in the matrix that starts at byte `at`.
INLINE void store_weights(const Member* member, int at, int r, const real* weights) {
    LOCAL real* line = (LOCAL real*)(member->storage + at + own_row(member, r) * WEIGHT_PITCH);
    UNROLL for (int first = 0; first < ITEM_COLS; first += COL_VEC) {
        Packet packet = zero_packet();
        UNROLL for (int c = 0; c < COL_VEC; ++c) {
            set_bits(&packet, c, sizeof(real), real_to_bits(REAL_TYPE, weights[first + c]));
        }
        store_local_packet(line + own_col(member->lane, first), packet, COL_VEC * sizeof(real));
    }
}

// Adds the product of the weights at byte `at` and a streamed operand to `sums`, which has LANE_VECS vectors for each
// row. With `zeroes_infinities`, an element of the operand that is not finite counts as zero.
INLINE void accumulate(const Member* member, int at, Staged streamed, bool zeroes_infinities, Reals* sums) {
    const int n = streamed.operand;
    LOCAL const u8* weights = member->storage + at + member->team_index * WEIGHT_PITCH;
    LOCAL const u8* lines = member->storage + streamed.at + member->lane * VEC_BYTES(n);
    _Pragma("unroll 2") for (int first = 0; first < STEP_LEN; first += WEIGHT_VEC) {
        Packet packets[ITEM_ROWS];
        FOR_ROWS(r) {
            packets[r] = load_local_packet(weights + r * TEAMS * WEIGHT_PITCH + first * sizeof(real),
                                           WEIGHT_VEC * sizeof(real));
        }
        UNROLL for (int line = 0; line < WEIGHT_VEC; ++line) FOR_LANE_VECS(v, n) {
            LOCAL const u8* from = lines + (first + line) * streamed.pitch + v * TEAM_SIZE * VEC_BYTES(n);
            Reals value = reals_of(TYPE(n), load_local_packet(from, VEC_BYTES(n)));
            if (zeroes_infinities) FOR_ELEMENTS(e) value.at[e] = fabs(value.at[e]) < INF ? value.at[e] : 0;
            FOR_ROWS(r) {
                const real weight = real_from_bits(REAL_TYPE, bits_at(packets[r], line, sizeof(real)));
                FOR_ELEMENTS(e) sums[r * LANE_VECS(n) + v].at[e] += weight * value.at[e];
            }
        }
    }
}

INLINE void clear_sums(int operand, Reals* sums) {
    UNROLL for (int at = 0; at < ITEM_ROWS * LANE_VECS(operand); ++at) FOR_ELEMENTS(e) sums[at].at[e] = 0;
}

// Stores row `r` of `sums` times `factor`, after the post-ops. A factor of zero gives zeros, even from NaN.
INLINE void store_line(const IterSpace* space, const Member* member, int operand, int r, const Reals* sums, real factor) {
    FOR_LANE_VECS(v, operand) {
        const int col = (v * TEAM_SIZE + member->lane) * VEC_LEN;
        const Vec vec = result_vec(space, operand, member->sequence, own_line(member, r), col);
        Reals result = sums[r * LANE_VECS(operand) + v];
        FOR_ELEMENTS(e) result.at[e] = factor == 0 ? 0 : result.at[e] * factor;
        STORE(space, operand, vec, EPILOGUE(space, operand, vec, result));
    }
}
