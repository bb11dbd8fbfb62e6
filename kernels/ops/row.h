// The skeleton of the row-wise kernels: one team of work-items for each row, where a row is the first ROW_AXES axes of
// the iteration space. A team may be one work-item, part of a subgroup, or a whole group.
//
// The team takes its row in chunks, of which each lane holds LANE_VECS vectors in a striped arrangement. If the row is
// a single chunk (ROW_FITS), it is read once and stays in registers. A longer row is read again in each pass.
//
//     vector   0 1 2 3 4 5 6 7 | 8 9 ...        TEAM_SIZE = 4, LANE_VECS = 2
//     lane     0 1 2 3 0 1 2 3 | 0 1 ...
//     chunk    0               | 1
//
// If rows are contiguous, a team's lanes are consecutive work-items. If instead neighbouring rows are adjacent in
// memory, as in a reduction over an outer axis, TEAM_STRIDE teams are interleaved so that loads still coalesce. Some
// kernels can then also vectorise across rows (MULTI_ROW). A team has ROWS rows side by side, and element `e` of a
// vector belongs to row `e % ROWS`.
//
// Given: ROW_AXES, TEAM_SIZE, TEAM_STRIDE, LANE_VECS, ROW_FITS and MULTI_ROW.
#pragma once
#include "common/post.h"
#include "common/reduce.h"

#define ROWS (MULTI_ROW ? VEC_LEN : 1)
#define CHUNK_LEN (LANE_VECS * TEAM_SIZE * VEC_LEN / ROWS)

typedef struct {
    Point start;
    index_t index;
    bool exists;
    // Whether the current chunk is known to be in bounds, so that its accesses need no predicates.
    bool is_in_bounds;
    u32 lane;
    index_t len, chunks;
    Team team;
} Row;

INLINE Row row_of_item(const IterSpace* space, i64 first_group, u32 id, LOCAL void* scratch) {
    const u32 team = id / (TEAM_SIZE * TEAM_STRIDE) * TEAM_STRIDE + id % TEAM_STRIDE;
    const index_t index = ((index_t)(first_group + group_id()) * (GROUP_SIZE / TEAM_SIZE) + team) * ROWS;
    const index_t len = count_of(space, 0, ROW_AXES);
    const Row row = {unravel(space, origin(), ROW_AXES, AXES, index),
                     index,
                     index < count_of(space, ROW_AXES, AXES),
                     false,
                     id / TEAM_STRIDE % TEAM_SIZE,
                     len,
                     ROW_FITS ? 1 : CEIL_DIV(len + PEELS * (VEC_LEN - 1), CHUNK_LEN),
                     {TEAM_SIZE, TEAM_STRIDE, (LOCAL real*)scratch}};
    return row;
}

INLINE Row row_of(const IterSpace* space, i64 first_group, LOCAL void* scratch) {
    return row_of_item(space, first_group, lane_ordered_id(), scratch);
}

// Like `row_of`, but opaque to NVIDIA's compiler, which would otherwise keep the first result live in registers.
INLINE Row recompute_row(const IterSpace* space, i64 first_group, LOCAL void* scratch) {
    u32 id = lane_ordered_id();
    OPAQUE(id);
    return row_of_item(space, first_group, id, scratch);
}

// A lane's sum over its chunks. Kahan's compensated summation keeps the error from growing with their number.
typedef struct {
    real sum, error;
} KahanSum;

INLINE void add_compensated(KahanSum* total, real addend) {
    const real term = addend + total->error, sum = total->sum + term;
    total->error = fabs(sum) < INF ? term - (sum - total->sum) : 0;
    total->sum = sum;
}

INLINE void add_chunk(KahanSum* total, real chunk_sum) {
    add_compensated(total, chunk_sum);
    if (ROW_FITS) total->sum = chunk_sum;
}

INLINE bool is_leader(Row row) { return row.exists && row.lane == 0; }

// Whether a chunk is entirely in bounds: it is not the last one, and peeling does not cut it.
INLINE bool is_interior(Row row, index_t chunk) {
    return row.exists && chunk >= PEELS && chunk < row.chunks - 1 && (!PEELS || (chunk + 1) * CHUNK_LEN <= row.len);
}

INLINE Row unpredicated(Row row) {
    row.is_in_bounds = true;
    return row;
}

// The lane's vector `v` of a chunk.
INLINE Vec lane_vec(const IterSpace* space, Row row, index_t chunk, int v) {
    const index_t index = (chunk * LANE_VECS + v) * TEAM_SIZE + row.lane;
    const Vec multi_row = {unravel(space, row.start, 0, ROW_AXES, index), index, index < row.len ? FULL_MASK : 0};
    Vec vec = only_if(row.exists, MULTI_ROW ? multi_row : vec_at(space, row.start, ROW_AXES, index));
    if (row.is_in_bounds) vec.mask = FULL_MASK;
    return vec;
}

INLINE Point start_of(const IterSpace* space, Row row, int r) { return advance(space, row.start, ROW_AXES, r); }

#define FOR_CHUNKS(chunk, row) NO_UNROLL for (index_t chunk = 0; chunk < (row).chunks; ++chunk)
// A second pass runs backwards, because the chunks that the first pass read last are the likeliest to be in cache.
#define FOR_CHUNKS_BACKWARDS(chunk, row) NO_UNROLL for (index_t chunk = (row).chunks - 1; chunk >= 0; --chunk)
#define FOR_ROWS(r) UNROLL for (int r = 0; r < ROWS; ++r)
#define FOR_LANE_VECS(v) UNROLL for (int v = 0; v < LANE_VECS; ++v)

// Declares `packets`, and loads a chunk of operand `n` into it. All of the loads are in flight together.
#define LOAD_CHUNK(packets, space, n, row, chunk)       \
    Packet packets[LANE_VECS];                          \
    FOR_LANE_VECS(v) {                                  \
        const Vec vec = lane_vec(space, row, chunk, v); \
        packets[v] = LOAD(space, n, vec);               \
    }

#define STORE_CHUNK(packets, space, n, row, chunk)      \
    FOR_LANE_VECS(v) {                                  \
        const Vec vec = lane_vec(space, row, chunk, v); \
        STORE(space, n, vec, packets[v]);               \
    }
