// The one problem that gemm, symm, hemm, trmm, syrk, herk, syr2k and her2k all reduce to. For each item of the batch,
//
//     P[i, j] = alpha * sum over p of X[i, p] * Y[j, p]        X is m by k, Y is n by k
//     C = P + beta * C,  or with a mirror,  C = P + P' + beta * C
//
// X and Y are the factors, and p is the depth. They have the same form, so one loader serves both, and transposing C
// only swaps them. The mirror is for the rank-2k updates: P' is P's transpose in syr2k and its adjoint in her2k. A line
// of a matrix is a row or a column, whichever has its elements closer together in memory.
//
// A kernel gets the job as an argument. The planner also defines a macro for each field that `specialized` lists, which
// is either the value that the kernel is specialised for or ANY. `specialized` merges the two, and the compiler folds
// the constants. The planner sets WIDE_SIZES if m, n or k may not fit in an int.
#pragma once
#include "common/pointer_array.h"
#include "dialect/number.h"

#define ANY (-9223372036854775807)

// The values of Operand.structure and Job.mirror.
#define GENERAL 0
#define SYMMETRIC 1
#define HERMITIAN 2
#define TRIANGULAR 3
#define UNIT_TRIANGULAR 4

// The values of Operand.triangle, which names the part that is stored. Each is the sign of row - col in that part.
#define WHOLE 0
#define LOWER 1
#define UPPER (-1)

// The values of Job.alias, which says whether two operands are the same memory.
#define DISTINCT 0
#define Y_IS_X 1
#define C_IS_X 2
#define C_IS_Y 3

#define MAX_INNER_AXES 3

// The planner defines these only if one of them is set.
#ifndef X_IS_INDIRECT
#define X_IS_INDIRECT 0
#define Y_IS_INDIRECT 0
#define C_IS_INDIRECT 0
#endif

#if WIDE_SIZES
typedef i64 extent;
#else
typedef int extent;
#endif

typedef struct {
    i64 offset, row_stride, col_stride, item_stride, inner_stride[MAX_INNER_AXES];
    i64 structure, triangle, conjugate;
    // Whether a column's elements are closer in memory than a row's.
    i64 lines_are_cols;
    // Whether its buffer is an array of pointers. The macro for this is never ANY.
    i64 is_indirect;
} Operand;

typedef struct {
    i64 m, n, k, count, inner_axes, inner_len[MAX_INNER_AXES];
    i64 mirror, alias;
    Operand x, y, c;
} Job;

// An operator's product has a fused epilogue. It also gets an iteration space over C's rows, C's columns and the batch,
// which holds the post-ops. Its first two scalars are the zero points of X and Y. Beta is always zero.
#ifdef OPERANDS
#include "common/post.h"
#define IS_FUSED 1
#define AND_ITER_SPACE ITER_SPACE_PARAMETERS,
#else
#define IS_FUSED 0
#define AND_ITER_SPACE
#define ITER_SPACE 0
typedef int IterSpace;
#endif

#define PRODUCT_PARAMETERS                                                                                \
    Job given, number alpha, number beta, GLOBAL const input *x, GLOBAL const input *y, GLOBAL output *c, \
        AND_ITER_SPACE i64 first_group

#define FIX(field, constant) \
    if ((constant) != ANY) field = (constant)
#define FIX_OPERAND(operand, P)                \
    operand.is_indirect = P##_IS_INDIRECT;     \
    FIX(operand.row_stride, P##_ROW_STRIDE);   \
    FIX(operand.col_stride, P##_COL_STRIDE);   \
    FIX(operand.item_stride, P##_ITEM_STRIDE); \
    FIX(operand.structure, P##_STRUCTURE);     \
    FIX(operand.triangle, P##_TRIANGLE);       \
    FIX(operand.conjugate, P##_CONJUGATE);     \
    FIX(operand.lines_are_cols, P##_LINES_ARE_COLS)

INLINE Job specialized(Job job) {
    FIX(job.m, M);
    FIX(job.n, N);
    FIX(job.k, K);
    FIX(job.inner_axes, INNER_AXES);
    FIX(job.mirror, MIRROR);
    FIX(job.alias, ALIAS);
    FIX_OPERAND(job.x, X);
    FIX_OPERAND(job.y, Y);
    FIX_OPERAND(job.c, C);
    return job;
}

// The position of an item's matrix. Batch axes that cannot be merged into one are the inner axes, listed fastest first.
INLINE i64 item_position(const Job* job, const Operand* operand, i64 item) {
    i64 offset = operand->offset;
    ALWAYS_UNROLL for (int axis = 0; axis < MAX_INNER_AXES; ++axis) {
        if (axis < job->inner_axes) {
            offset += item % job->inner_len[axis] * operand->inner_stride[axis];
            item /= job->inner_len[axis];
        }
    }
    return offset + item * operand->item_stride;
}

// The number of elements from the start of an operand's `buffer` to an item's matrix.
#define ITEM_OFFSET(job, operand, buffer, item) \
    offset_at((operand)->is_indirect != 0, buffer, item_position(job, operand, item), sizeof(*(buffer)))

INLINE bool is_outside(int triangle, extent row, extent col) {
    return triangle == LOWER ? row < col : triangle == UPPER && row > col;
}

INLINE bool is_mirrored(int structure) { return structure == SYMMETRIC || structure == HERMITIAN; }
INLINE bool is_triangular(int structure) { return structure >= TRIANGULAR; }

// The value of a structured matrix at (row, col). `stored` is the element in memory at that position or, if that is
// outside the stored triangle, at (col, row).
INLINE number apply_structure(int structure, int triangle, extent row, extent col, number stored) {
    bool outside = is_outside(triangle, row, col);
    if (is_triangular(structure) && outside) return from_real(0);
    if (structure == UNIT_TRIANGULAR && row == col) return from_real(1);
    if (structure == HERMITIAN && row == col) return from_real(real_part(stored));
    return conjugate_if(structure == HERMITIAN && outside, stored);
}
