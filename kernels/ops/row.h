// A team of work-items to each row, where a row is the frame's first ROW_AXES axes.
//
// The team takes its row in chunks, of which each lane holds HELD runs. A row that FITS in one chunk is
// read once and stays in registers; a longer one is read again for each pass.
//
//     run    0 1 2 3 4 5 6 7 | 8 9 ...        TEAM_SIZE = 4, HELD = 2
//     lane   0 1 2 3 0 1 2 3 | 0 1 ...
//     chunk  0               | 1
//
// A team's lanes are neighbours if its row is contiguous. If instead neighbouring rows are, TEAM_GAP
// teams interleave, so that the loads are still coalesced. Some kernels can then go ACROSS too: runs lie
// along the next axis, a team has ROWS rows side by side, and element `e` of a run is of row `e % ROWS`.
//
// Given: ROW_AXES, TEAM_SIZE, TEAM_GAP, HELD, FITS, ACROSS.
#pragma once
#include "common/post.h"
#include "common/reduce.h"

#define ROWS (ACROSS ? RUN_LEN : 1)
#define CHUNK_LEN (HELD * TEAM_SIZE * RUN_LEN / ROWS)

typedef struct {
    Spot start;
    bool exists;
    // Whether the chunk at hand is known to be whole runs, which then need no checks.
    bool is_whole;
    u32 lane;
    position len, chunks;
    Team team;
} Row;

INLINE Row row_of_item(const Frame* frame, i64 first_group, u32 id, LOCAL void* scratch) {
    const u32 team = id / (TEAM_SIZE * TEAM_GAP) * TEAM_GAP + id % TEAM_GAP;
    const position index = ((position)(first_group + group_id()) * (GROUP_SIZE / TEAM_SIZE) + team) * ROWS;
    const position len = count_of(frame, 0, ROW_AXES);
    const Row row = {walk(frame, origin(), ROW_AXES, AXES, index),
                     index < count_of(frame, ROW_AXES, AXES),
                     false,
                     id / TEAM_GAP % TEAM_SIZE,
                     len,
                     FITS ? 1 : CEIL_DIV(len + SKEWS * (RUN_LEN - 1), CHUNK_LEN),
                     {TEAM_SIZE, TEAM_GAP, (LOCAL real*)scratch}};
    return row;
}

INLINE Row row_of(const Frame* frame, i64 first_group, LOCAL void* scratch) {
    return row_of_item(frame, first_group, lane_ordered_id(), scratch);
}

// The same row, computed again where NVIDIA's compiler cannot reuse the first, which so need not stay in registers.
INLINE Row row_again(const Frame* frame, i64 first_group, LOCAL void* scratch) {
    u32 id = lane_ordered_id();
    OPAQUE(id);
    return row_of_item(frame, first_group, id, scratch);
}

// A lane's sum over its chunks. Kahan's compensation keeps its error from growing with their number.
typedef struct {
    real sum, lost;
} Total;

INLINE void add_compensated(Total* total, real addend) {
    const real term = addend + total->lost, sum = total->sum + term;
    total->lost = fabs(sum) < INF ? term - (sum - total->sum) : 0;
    total->sum = sum;
}

INLINE void add_chunk(Total* total, real chunk_sum) {
    add_compensated(total, chunk_sum);
    if (FITS) total->sum = chunk_sum;
}

INLINE bool leads(Row row) { return row.exists && row.lane == 0; }

// Whether a chunk is neither the last, nor cut by a skew.
INLINE bool is_inner(Row row, position chunk) {
    return row.exists && chunk >= SKEWS && chunk < row.chunks - 1 && (!SKEWS || (chunk + 1) * CHUNK_LEN <= row.len);
}

INLINE Row as_whole(Row row) {
    row.is_whole = true;
    return row;
}

INLINE Run held_run(const Frame* frame, Row row, position chunk, int h) {
    const position index = (chunk * HELD + h) * TEAM_SIZE + row.lane;
    const Run across = {walk(frame, row.start, 0, ROW_AXES, index), index, index < row.len ? WHOLE_RUN : 0};
    Run run = only_if(row.exists, ACROSS ? across : run_at(frame, row.start, ROW_AXES, index));
    if (row.is_whole) run.mask = WHOLE_RUN;
    return run;
}

INLINE Spot start_of(const Frame* frame, Row row, int r) { return moved(frame, row.start, ROW_AXES, r); }

#define FOR_CHUNKS(chunk, row) NO_UNROLL for (position chunk = 0; chunk < (row).chunks; ++chunk)
// The last chunk of a pass is the likeliest to be in the cache for the next.
#define FOR_CHUNKS_BACKWARDS(chunk, row) NO_UNROLL for (position chunk = (row).chunks - 1; chunk >= 0; --chunk)
#define FOR_ROWS(r) UNROLL for (int r = 0; r < ROWS; ++r)
#define FOR_HELD(h) UNROLL for (int h = 0; h < HELD; ++h)

// Declares `packets`, a chunk of operand `n`. Loading all before using any keeps them in flight together.
#define LOAD_CHUNK(packets, frame, n, row, chunk)       \
    Packet packets[HELD];                               \
    FOR_HELD(h) {                                       \
        const Run run = held_run(frame, row, chunk, h); \
        packets[h] = LOAD(frame, n, run);               \
    }

#define STORE_CHUNK(packets, frame, n, row, chunk)      \
    FOR_HELD(h) {                                       \
        const Run run = held_run(frame, row, chunk, h); \
        STORE(frame, n, run, packets[h]);               \
    }
