// Stages a group's matrices from global memory to local memory and back.
//
// A group works on TEAMS consecutive items. All its work-items copy a chunk of a few items together, visiting the
// elements in their order in global memory, so that accesses are coalesced as far as the strides allow. In local
// memory, each matrix is column-major with a padded leading dimension.
//
// Given: IS_STAGED. If it is zero, the copies do nothing and teams work directly in global memory.
#pragma once
#include "team/matrix.h"

// The items that one group works on: their index on the outer batch axis, the first of them on the inner axis, and
// their number.
typedef struct {
    i64 outer, first;
    u32 items;
} ItemRange;

INLINE ItemRange item_range_of(i64 count, i64 groups, i64 group) {
    const i64 outer = group < groups ? 0 : group / groups, first = (group - outer * groups) * TEAMS;
    const ItemRange range = {outer, first, (u32)MIN(count - first, TEAMS)};
    return range;
}

// Whether an unstaged team past the end of the batch returns at once. A team of several work-items cannot, because it
// must reach the group's barriers. Mesa's llvmpipe 26.1.6 loses the other work-items' stores after such a return.
#ifdef IS_LLVMPIPE
#define IDLE_TEAMS_RETURN 0
#else
#define IDLE_TEAMS_RETURN (TEAM_SIZE == 1)
#endif

// Declares `member` and `range`. With staging, teams past the end of the batch compute on whatever local memory holds,
// and their results are not stored. Without it, they either return or continue with absent matrices.
#define BEGIN_GROUP(count, groups)                                                               \
    LOCAL_STORAGE(storage);                                                                      \
    Member this_member = join_team(storage), *const member = &this_member;                       \
    const ItemRange range = item_range_of(count, groups, first_group + group_id());              \
    if (!IS_STAGED && TEAMS > 1 && IDLE_TEAMS_RETURN && member->team >= (int)range.items) return

// The offset of an operand's first item and its strides along the two batch axes, in elements.
typedef struct {
    i64 offset, outer_stride, item_stride;
} ItemLayout;

INLINE i64 start_of(ItemLayout layout, ItemRange range) {
    return layout.offset + range.outer * layout.outer_stride + range.first * layout.item_stride;
}

INLINE GLOBAL int* status_entry(const Member* member, ItemRange range, GLOBAL int* status, ItemLayout layout) {
    return status + start_of(layout, range) + member->team * layout.item_stride;
}

INLINE void write_status(const Member* member, ItemRange range, GLOBAL int* status, ItemLayout layout, int info) {
    if (member->lane != 0 || member->team >= (int)range.items) return;
    *status_entry(member, range, status, layout) = info;
}

// One operand's matrices for a group's items: their layout in global memory, followed by that of their staged copies.
typedef struct {
    GLOBAL char* start;
    u32 element_bytes, items;
    extent rows, cols;
    i64 item_stride, row_stride, col_stride;
    bool is_conjugated, is_interleaved;
    LOCAL char* in_local;
    u32 pitch, item_pitch;
    // If it `is_bounded`, its sizes and strides are not constants, but these are: whether the elements of a row are
    // adjacent, and the most rows and columns.
    bool is_bounded, has_unit_col_stride;
    u32 max_rows, max_cols;
    // Items that are found through an array of pointers have a stride of zero. If it `has_distances`, this table has
    // the bytes from `start` to each of them.
    LOCAL const i64* distances;
    bool has_distances;
} StagedBatch;

INLINE i64 distance_to(StagedBatch batch, u32 item) { return batch.has_distances ? batch.distances[item] : 0; }

// The matrix that this member's team works on.
INLINE Matrix matrix_of(const Member* member, StagedBatch batch) {
#if IS_STAGED
    LOCAL char* const start = batch.in_local + member->team * batch.item_pitch * batch.element_bytes;
    const Matrix m = local_matrix(start, batch.rows, batch.cols, batch.pitch);
#else
    GLOBAL char* const start = batch.start + member->team * batch.item_stride * batch.element_bytes;
    Matrix m = global_matrix(start, batch.rows, batch.cols, batch.row_stride, batch.col_stride);
    m.is_absent = TEAMS > 1 && !IDLE_TEAMS_RETURN && member->team >= (int)batch.items;
#endif
    return conjugated_if(batch.is_conjugated, m);
}

// The number of matrices of `len` elements that are copied as one chunk: enough to keep the whole group busy.
INLINE u32 items_per_chunk(u32 len) {
    u32 items = 1;
    ALWAYS_UNROLL for (u32 fewer = 1; fewer < TEAMS; fewer *= 2) {
        if (fewer * len < 2 * GROUP_SIZE && fewer * len != GROUP_SIZE && items == fewer) items = 2 * fewer;
    }
    return items;
}

// A region for `stage_out` only: the lower triangle, with zeros in place of the elements above it.
#define LOWER_AND_ZEROS 3

INLINE void copy_element(GLOBAL char* in_global, LOCAL char* in_local, u32 bytes, bool is_inward, bool is_zero) {
    if (is_inward) {
        cp_async(in_local, in_global, bytes);
        return;
    }
    Packet packet = load_local_packet(in_local, bytes);
    ALWAYS_UNROLL for (int w = 0; w < 4; ++w) packet.word[w] &= is_zero ? 0 : ~0u;
    store_packet(in_global, packet, bytes);
}

// Copies matrices line by line. A line is a column, or a row if that is closer to contiguous. Each work-item keeps its
// place within a line, so that its addresses differ by constants.
INLINE void copy_by_lines(StagedBatch batch, int region, bool is_inward, bool is_by_cols) {
    const u32 len = is_by_cols ? batch.rows : batch.cols, lines = is_by_cols ? batch.cols : batch.rows;
    const u32 max_len = is_by_cols ? batch.max_rows : batch.max_cols;
    const u32 max_lines = is_by_cols ? batch.max_cols : batch.max_rows;
    u32 width = 1;
    ALWAYS_UNROLL for (u32 fewer = 1; fewer < GROUP_SIZE; fewer *= 2) width = fewer < max_len ? 2 * fewer : width;
    const u32 together = GROUP_SIZE / width;
    const bool has_whole_steps = !batch.is_bounded && lines % together == 0;
    const u32 first_line = local_id() / width, bytes = batch.element_bytes;
    const i64 global_step = together * (is_by_cols ? batch.col_stride : batch.row_stride) * bytes;
    const u32 local_step = together * (is_by_cols ? batch.pitch : 1) * bytes;
    NO_UNROLL for (u32 place = local_id() % width; place < len; place += width) {
        const u32 first_i = is_by_cols ? place : first_line, first_j = is_by_cols ? first_line : place;
        GLOBAL char* in_global = batch.start + (first_i * batch.row_stride + first_j * batch.col_stride) * bytes;
        LOCAL char* in_local = batch.in_local + (first_j * batch.pitch + first_i) * bytes;
        NO_UNROLL for (u32 item = 0; item < batch.items; ++item) {
            const i64 distance = distance_to(batch, item);
            _Pragma("unroll 16") for (int step = 0; step < (int)CEIL_DIV(max_lines, together); ++step) {
                const u32 line = first_line + step * together;
                const u32 i = is_by_cols ? place : line, j = is_by_cols ? line : place;
                if ((!has_whole_steps && line >= lines) || IS_OUTSIDE(region, i, j)) continue;
                copy_element(in_global + distance + step * global_step, in_local + step * local_step, bytes, is_inward,
                             region == LOWER_AND_ZEROS && i < j);
            }
            in_global += batch.item_stride * bytes;
            in_local += batch.item_pitch * bytes;
        }
    }
}

INLINE void copy_batch(StagedBatch batch, int region, bool is_inward) {
#if IS_STAGED
    if (batch.is_bounded) {
        copy_by_lines(batch, region, is_inward, !batch.has_unit_col_stride);
        return;
    }
    const u32 rows = MAX(batch.rows, 1), cols = MAX(batch.cols, 1), len = batch.rows * batch.cols;
    const u32 chunk_items = batch.is_interleaved ? TEAMS : items_per_chunk(len), bytes = batch.element_bytes;
    const i64 down = batch.row_stride, across = batch.col_stride;
    const bool is_by_cols = MAX(down, -down) <= MAX(across, -across);
    const u32 line = is_by_cols ? rows : cols;
    if (!batch.is_interleaved && len >= 4 * GROUP_SIZE && (GROUP_SIZE % line == 0 || line % GROUP_SIZE == 0)) {
        copy_by_lines(batch, region, is_inward, is_by_cols);
        return;
    }
    const bool is_dense = is_by_cols ? down == 1 && across == rows : across == 1 && down == cols;
    NO_UNROLL for (u32 index = local_id(); index < chunk_items * len; index += GROUP_SIZE) {
        // CUDA's compiler would otherwise widen the counter to match the pointers, and then divide it in 64 bits.
        OPAQUE(index);
        const u32 item = chunk_items == 1 ? 0 : batch.is_interleaved ? index % TEAMS : index / (rows * cols);
        const u32 within = batch.is_interleaved ? index / TEAMS : index - item * len;
        const u32 i = is_by_cols ? within % rows : within / cols, j = is_by_cols ? within / rows : within % cols;
        if (IS_OUTSIDE(region, i, j)) continue;
        const i64 offset = item * batch.item_stride + (is_dense ? within : i * down + j * across);
        GLOBAL char* in_global = batch.start + offset * bytes;
        LOCAL char* in_local = batch.in_local + (item * batch.item_pitch + j * batch.pitch + i) * bytes;
        // A few distances are all read first, so that no copy waits for local memory. More would spill registers.
        const bool reads_ahead = batch.has_distances && TEAMS <= 16;
        i64 distances[TEAMS];
        if (reads_ahead) UNROLL for (u32 later = 0; later < TEAMS; ++later) {
            if (later % chunk_items == 0) distances[later] = batch.distances[MIN(item + later, TEAMS - 1)];
        }
        // The same element of each later chunk is a fixed distance away, so the index arithmetic is done only once.
        UNROLL for (u32 later = 0; later < TEAMS; ++later) {
            if (later % chunk_items != 0) continue;
            const bool is_zero = region == LOWER_AND_ZEROS && i < j;
            if (item + later < batch.items) {
                const i64 distance = reads_ahead ? distances[later] : distance_to(batch, item + later);
                copy_element(in_global + distance, in_local, bytes, is_inward, is_zero);
            }
            in_global += chunk_items * batch.item_stride * bytes;
            in_local += chunk_items * batch.item_pitch * bytes;
        }
    }
#endif
}

INLINE void stage_in(StagedBatch batch, int region) { copy_batch(batch, region, true); }
INLINE void stage_out(StagedBatch batch, int region) { copy_batch(batch, region, false); }

// Call this between `stage_in` and the teams' work, and again between that work and `stage_out`.
INLINE void staging_barrier() {
#if IS_STAGED
    cp_async_wait_all();
    group_barrier();
#endif
}
