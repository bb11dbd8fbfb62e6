// Staging for the packed path, which moves consecutive whole matrices between global and local memory.
//
// The group treats their elements as one sequence in memory order, and consecutive work-items take consecutive packets
// of it. Lines and matrices may be padded in local memory to avoid bank conflicts:
//
//     global   |line 0|line 1|line 0|line 1|            two matrices of two lines
//     local    |line 0|.|line 1|..|line 0|.|line 1|..
//
// For each operand P, the planner defines the macros that STAGING lists.
#pragma once
#include "blas/job.h"

typedef struct {
    u32 rows, cols;
    bool lines_are_cols;
    u32 line_pitch, item_pitch;
    // The elements in a packet. A packet crosses from one line to the next only if neither memory has gaps.
    u32 width;
    // The elements of a line that a work-item reads from local memory with one instruction.
    u32 read_width;
    // Whether the sequence has no gaps in global memory.
    bool is_dense;
    // Whether all items have the same matrix, which is then staged only once.
    bool is_shared;
} Staging;

#define STAGING(P, rows, cols) \
    {rows, cols, P##_LINES_ARE_COLS, P##_LINE_PITCH, P##_ITEM_PITCH, P##_WIDTH, P##_READ_WIDTH, P##_DENSE, P##_SHARED}

typedef struct {
    u32 item, row, col;
} Place;

INLINE u32 matrix_len(Staging staging) { return staging.rows * staging.cols; }
INLINE u32 line_len(Staging staging) { return staging.lines_are_cols ? staging.rows : staging.cols; }

INLINE Place place_of(Staging staging, u32 index) {
    u32 within = index % matrix_len(staging);
    u32 line = within / line_len(staging), along = within % line_len(staging);
    Place place = {index / matrix_len(staging), staging.lines_are_cols ? along : line,
                   staging.lines_are_cols ? line : along};
    return place;
}

INLINE u32 local_offset(Staging staging, u32 item, u32 row, u32 col) {
    u32 within = staging.lines_are_cols ? col * staging.line_pitch + row : row * staging.line_pitch + col;
    return (staging.is_shared ? 0 : item * staging.item_pitch) + within;
}

INLINE u32 local_offset_of(Staging staging, u32 index) {
    if (staging.item_pitch == matrix_len(staging)) return index;
    Place place = place_of(staging, index);
    return local_offset(staging, place.item, place.row, place.col);
}

// The global offset of element `index` of the sequence that starts with item `first`, relative to that item's start.
INLINE i64 global_offset_of(const Job* job, const Operand* operand, Staging staging, i64 first, u32 index) {
    if (staging.is_dense) return index;
    const Place place = place_of(staging, index);
    const i64 to_item = job->inner_axes == 0
                            ? place.item * operand->item_stride
                            : item_position(job, operand, first + place.item) - item_position(job, operand, first);
    return to_item + place.row * operand->row_stride + place.col * operand->col_stride;
}

// Whether the packet at `index` lies entirely before `end`. Only the last packet of a dense sequence can be partial.
INLINE bool packet_is_whole(Staging staging, u32 index, u32 end) {
    return matrix_len(staging) % staging.width == 0 ? index < end : index + staging.width <= end;
}

// Starts to copy `items` matrices to local memory, beginning with item `first`. `max_items` is a constant upper bound
// on `items`.
INLINE void stage_in(const Job* job, const Operand* operand, Staging staging, GLOBAL const input* from,
                     LOCAL input* to, i64 first, u32 items, u32 max_items) {
    if (staging.is_shared) items = max_items = 1;
    from += item_position(job, operand, first);
    const u32 end = items * matrix_len(staging), stride = GROUP_SIZE * staging.width;
    UNROLL for (u32 i = 0; i < CEIL_DIV(max_items * matrix_len(staging), stride); ++i) {
        u32 index = i * stride + local_id() * staging.width;
        if (packet_is_whole(staging, index, end)) {
            cp_async(to + local_offset_of(staging, index),
                     from + global_offset_of(job, operand, staging, first, index), staging.width * sizeof(input));
        }
    }
    if (matrix_len(staging) % staging.width != 0) {
        NO_UNROLL for (u32 index = end - end % staging.width + local_id(); index < end; index += GROUP_SIZE) {
            cp_async(to + index, from + index, sizeof(input));
        }
    }
}

// Fills in the elements that a staged matrix's structure implies, which are the other triangle and the diagonal.
INLINE void complete_structure(const Operand* operand, Staging staging, LOCAL input* staged, u32 items) {
    const int structure = (int)operand->structure, triangle = (int)operand->triangle;
    const u32 end = (staging.is_shared ? 1 : items) * matrix_len(staging);
    for (u32 index = local_id(); index < end; index += GROUP_SIZE) {
        Place at = place_of(staging, index);
        if (!is_outside(triangle, at.col, at.row)) {
            number opposite = from_input(staged[local_offset(staging, at.item, at.col, at.row)]);
            staged[local_offset_of(staging, index)] =
                to_input(apply_structure(structure, triangle, at.row, at.col, opposite));
        }
    }
}
