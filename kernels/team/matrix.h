// A strided view of one matrix in global, local or private memory.
//
// OpenCL C 1.2 has no generic address space, so a view holds one pointer for each. After inlining, the choice of
// pointer is a compile-time constant, and the sizes often are too. One routine therefore serves every address space and
// size.
//
// Given: IS_EXACT, whether sizes or at least their bounds are compile-time constants; IS_FULLY_UNROLLED, whether all
// loops are unrolled, which private matrices need in order to stay in registers.
#pragma once
#include "team/member.h"

#if IS_EXACT
typedef int extent;
#else
typedef i64 extent;
#endif
#if SPACES & IN_GLOBAL
typedef i64 stride_type;
#else
typedef int stride_type;
#endif

// A view of a single column may hold reals or indices instead of numbers, and its strides then count those elements.
// The struct has no padding, because NVIDIA's OpenCL compiler would copy a padded one through the stack.
typedef struct {
    GLOBAL char* in_global;
    LOCAL char* in_local;
    number* in_private;
    extent rows, cols;
    stride_type row_stride, col_stride;
    int space;
    // An absent matrix belongs to an item past the end of the batch. It reads as zeros and ignores writes.
    u16 is_conjugated, is_absent;
} Matrix;

INLINE Matrix global_matrix(GLOBAL const void* start, extent rows, extent cols, i64 row_stride, i64 col_stride) {
    const Matrix m = {(GLOBAL char*)start, 0, 0, rows, cols, (stride_type)row_stride, (stride_type)col_stride,
                      IN_GLOBAL, false, false};
    return m;
}

// A column-major matrix with leading dimension `pitch`.
INLINE Matrix local_matrix(LOCAL void* start, int rows, int cols, int pitch) {
    const Matrix m = {0, (LOCAL char*)start, 0, rows, cols, 1, pitch, IN_LOCAL, false, false};
    return m;
}

INLINE Matrix private_matrix(number* start, int rows, int cols) {
    const Matrix m = {0, 0, start, rows, cols, 1, rows, IN_PRIVATE, false, false};
    return m;
}

#if IS_FULLY_UNROLLED
#define MAYBE_UNROLL UNROLL
#else
#define MAYBE_UNROLL
#endif

// Every member runs all iterations of STEPS. The other loops distribute their indices cyclically: EACH over the whole
// team, EACH_ROW over the rows of its grid, and EACH_COL over the columns. They need a `member` in scope.
#define STEPS(k, count) MAYBE_UNROLL for (extent k = 0; k < (count); ++k)
#define EACH(i, from, to) MAYBE_UNROLL for (extent i = (from) + member->lane; i < (to); i += TEAM_SIZE)
#define EACH_ROW(i, from, to) MAYBE_UNROLL for (extent i = (from) + member->row; i < (to); i += TEAM_ROWS)
#define EACH_COL(j, from, to) MAYBE_UNROLL for (extent j = (from) + member->col; j < (to); j += TEAM_COLS)

#define IS_IN(m, memory) (SPACES == (memory) || ((SPACES & (memory)) != 0 && (m).space == (memory)))
#define INT_OFFSET(m, i, j) ((int)(i) * (int)(m).row_stride + (int)(j) * (int)(m).col_stride)
#define GLOBAL_ELEMENT(type, m, i, j) ((GLOBAL type*)(m).in_global + ((i) * (m).row_stride + (j) * (m).col_stride))
#define LOCAL_ELEMENT(type, m, i, j) ((LOCAL type*)(m).in_local + INT_OFFSET(m, i, j))

INLINE number get(Matrix m, extent i, extent j) {
    if (IS_IN(m, IN_LOCAL)) return conjugate_if(m.is_conjugated, *LOCAL_ELEMENT(number, m, i, j));
    if (IS_IN(m, IN_PRIVATE)) return conjugate_if(m.is_conjugated, m.in_private[INT_OFFSET(m, i, j)]);
    return m.is_absent ? ZERO : conjugate_if(m.is_conjugated, *GLOBAL_ELEMENT(number, m, i, j));
}

// The view must not be conjugated.
INLINE void set(Matrix m, extent i, extent j, number value) {
    if (IS_IN(m, IN_LOCAL)) *LOCAL_ELEMENT(number, m, i, j) = value;
    else if (IS_IN(m, IN_PRIVATE)) m.in_private[INT_OFFSET(m, i, j)] = value;
    else if (!m.is_absent) *GLOBAL_ELEMENT(number, m, i, j) = value;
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

// The trailing submatrix A(i:, j:).
INLINE Matrix trailing(Matrix m, extent i, extent j) {
    if (IS_IN(m, IN_LOCAL)) m.in_local = (LOCAL char*)LOCAL_ELEMENT(number, m, i, j);
    else if (IS_IN(m, IN_PRIVATE)) m.in_private += INT_OFFSET(m, i, j);
    else m.in_global = (GLOBAL char*)GLOBAL_ELEMENT(number, m, i, j);
    return sized(m, m.rows - i, m.cols - j);
}

// The region of a matrix that a routine reads or writes. A triangle includes the diagonal.
#define WHOLE 0
#define LOWER_TRIANGLE 1
#define UPPER_TRIANGLE 2
#define IS_OUTSIDE(region, i, j) ((region) == LOWER_TRIANGLE ? (i) < (j) : (region) == UPPER_TRIANGLE && (i) > (j))

// LAPACK's laset. It has no barrier.
INLINE void fill(const Member* member, Matrix m, number diagonal, number off_diagonal) {
    EACH_COL(j, 0, m.cols) EACH_ROW(i, 0, m.rows) set(m, i, j, i == j ? diagonal : off_diagonal);
}
