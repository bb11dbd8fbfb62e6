// One team would be too slow at touching every element of a large matrix. A task of that kind is therefore divided
// into slices, each of which has its own group.
#pragma once
#include "lapack/memory/columns.h"
#include "lapack/task.h"

// The rows from `top` up to `bottom`, in the columns from `left` up to `right`.
typedef struct {
    extent top, bottom, left, right;
} Slice;

INLINE i64 slice_index(Task task, ItemRange range) { return task.slices > 1 ? range.outer : 0; }

// This group's part of `m`, which is divided into bands of rows or of columns.
INLINE Slice slice_along(Task task, ItemRange range, Matrix m, bool divides_rows) {
    if (task.slices == 1) {
        const Slice whole = {0, m.rows, 0, m.cols};
        return whole;
    }
    const extent len = divides_rows ? m.rows : m.cols, share = CEIL_DIV(len, task.slices);
    const extent first = MIN(range.outer * share, len), end = MIN(first + share, len);
    const Slice of_rows = {first, end, 0, m.cols}, of_cols = {0, m.rows, first, end};
    return divides_rows ? of_rows : of_cols;
}

INLINE Slice slice_of(Task task, ItemRange range, Matrix m) { return slice_along(task, range, m, m.rows > m.cols); }

INLINE Matrix within(Slice slice, Matrix m) {
    return sized(trailing(m, slice.top, slice.left), slice.bottom - slice.top, slice.right - slice.left);
}

// A member's position in a slice, which it goes through column by column. A short column takes only a few members, so
// that the team covers several at once.
typedef struct {
    extent i, j, first_i;
    int down, across;
} Cursor;

INLINE Cursor first_in(const Member* member, Slice slice) {
    int shift = 0;
    while ((1 << shift) < TEAM_ROWS && (1 << shift) < slice.bottom - slice.top) ++shift;
    const extent i = slice.top + (member->lane & ((1 << shift) - 1));
    const Cursor cursor = {i, i < slice.bottom ? slice.left + (member->lane >> shift) : slice.right, i, 1 << shift,
                           TEAM_SIZE >> shift};
    return cursor;
}

INLINE bool is_inside(Cursor cursor, Slice slice) { return cursor.j < slice.right; }

INLINE void advance(Cursor* cursor, Slice slice) {
    cursor->i += cursor->down;
    if (cursor->i >= slice.bottom) cursor->i = cursor->first_i, cursor->j += cursor->across;
}
