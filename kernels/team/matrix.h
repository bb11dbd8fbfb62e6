// A team's view of one matrix, in any memory.
//
// OpenCL C 1.2 has no pointer that reaches them all, so a matrix has one for each. Which of them counts is a
// constant once a routine is inlined, as its sizes often are. So one text serves every memory and size.
//
// Given: IS_EXACT, whether sizes are constants; IS_STRAIGHT, whether all loops are unrolled, as they must be for
// private matrices to stay in registers.
#pragma once
#include "team/member.h"

#if IS_EXACT
typedef int extent;
#else
typedef i64 extent;
#endif
#if SPACES & IN_GLOBAL
typedef i64 spacing;
#else
typedef int spacing;
#endif

// A single column may hold reals or indices instead of numbers. Strides count its own elements.
// The fields leave no gaps, which NVIDIA's OpenCL would copy by way of the stack.
typedef struct {
    GLOBAL char* far;
    LOCAL char* near;
    number* own;
    extent rows, cols;
    spacing row_stride, col_stride;
    int space;
    // An absent matrix is past the end of its batch. It reads as zeros, and ignores what is written.
    u16 is_conjugated, is_absent;
} Matrix;

INLINE Matrix global_matrix(GLOBAL const void* start, extent rows, extent cols, i64 row_stride, i64 col_stride) {
    const Matrix m = {(GLOBAL char*)start, 0, 0, rows, cols, (spacing)row_stride, (spacing)col_stride, IN_GLOBAL};
    return m;
}

// Columns are `pitch` apart.
INLINE Matrix local_matrix(LOCAL void* start, int rows, int cols, int pitch) {
    const Matrix m = {0, (LOCAL char*)start, 0, rows, cols, 1, pitch, IN_LOCAL};
    return m;
}

INLINE Matrix private_matrix(number* start, int rows, int cols) {
    const Matrix m = {0, 0, start, rows, cols, 1, rows, IN_PRIVATE};
    return m;
}

#if IS_STRAIGHT
#define STRAIGHT UNROLL
#else
#define STRAIGHT
#endif

// All steps, and the indices that are a work-item's: among the whole team, down its grid, and across it.
#define STEPS(k, count) STRAIGHT for (extent k = 0; k < (count); ++k)
#define EACH(i, from, to) STRAIGHT for (extent i = (from) + seat->lane; i < (to); i += TEAM_SIZE)
#define EACH_ROW(i, from, to) STRAIGHT for (extent i = (from) + seat->row; i < (to); i += TEAM_ROWS)
#define EACH_COL(j, from, to) STRAIGHT for (extent j = (from) + seat->col; j < (to); j += TEAM_COLS)

#define IS_IN(m, memory) (SPACES == (memory) || ((SPACES & (memory)) != 0 && (m).space == (memory)))
#define NEAR_OFFSET(m, i, j) ((int)(i) * (int)(m).row_stride + (int)(j) * (int)(m).col_stride)
#define FAR(type, m, i, j) ((GLOBAL type*)(m).far + ((i) * (m).row_stride + (j) * (m).col_stride))
#define NEAR(type, m, i, j) ((LOCAL type*)(m).near + NEAR_OFFSET(m, i, j))

INLINE number get(Matrix m, extent i, extent j) {
    if (IS_IN(m, IN_LOCAL)) return conjugate_if(m.is_conjugated, *NEAR(number, m, i, j));
    if (IS_IN(m, IN_PRIVATE)) return conjugate_if(m.is_conjugated, m.own[NEAR_OFFSET(m, i, j)]);
    return m.is_absent ? ZERO : conjugate_if(m.is_conjugated, *FAR(number, m, i, j));
}

// No matrix that is written is conjugated.
INLINE void set(Matrix m, extent i, extent j, number value) {
    if (IS_IN(m, IN_LOCAL)) *NEAR(number, m, i, j) = value;
    else if (IS_IN(m, IN_PRIVATE)) m.own[NEAR_OFFSET(m, i, j)] = value;
    else if (!m.is_absent) *FAR(number, m, i, j) = value;
}

INLINE Matrix sized(Matrix m, extent rows, extent cols) {
    m.rows = rows;
    m.cols = cols;
    return m;
}

INLINE Matrix transposed(Matrix m) {
    Matrix other = sized(m, m.cols, m.rows);
    other.row_stride = m.col_stride;
    other.col_stride = m.row_stride;
    return other;
}

INLINE Matrix conjugated_if(bool wanted, Matrix m) {
    m.is_conjugated ^= wanted;
    return m;
}
INLINE Matrix conjugated(Matrix m) { return conjugated_if(true, m); }

// All from element (i, j) on.
INLINE Matrix corner(Matrix m, extent i, extent j) {
    if (IS_IN(m, IN_LOCAL)) m.near = (LOCAL char*)NEAR(number, m, i, j);
    else if (IS_IN(m, IN_PRIVATE)) m.own += NEAR_OFFSET(m, i, j);
    else m.far = (GLOBAL char*)FAR(number, m, i, j);
    return sized(m, m.rows - i, m.cols - j);
}

// The elements that count.
#define WHOLE 0
#define LOWER_TRIANGLE 1
#define UPPER_TRIANGLE 2
#define IS_OUTSIDE(region, i, j) ((region) == LOWER_TRIANGLE ? (i) < (j) : (region) == UPPER_TRIANGLE && (i) > (j))

INLINE void fill(const Seat* seat, Matrix m, number diagonal, number elsewhere) {
    EACH_COL(j, 0, m.cols) EACH_ROW(i, 0, m.rows) set(m, i, j, i == j ? diagonal : elsewhere);
}
