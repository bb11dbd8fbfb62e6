// Divide and conquer for a real tridiagonal (stedc) or bidiagonal (bdsdc) matrix, from the bottom up.
//
// The columns are halved recursively, down to single ones. In the bases of a node's two halves, its matrix is diagonal
// except for a term of rank one. A merge deflates what is negligible in that term (merge_deflate.cl), solves the secular
// equation for the rest (merge_secular.cl), and multiplies the old vectors by its vectors (merge_vectors.cl). All nodes of
// `task.level` are merged together. Values are not sorted until the end (merge_finish.cl).
//
// A bidiagonal matrix gets one more column, of zeros. Every node then has one more column than rows, and its last right
// vector spans its null space. The row between its two halves is the term of rank one.
//
// All but the last kernel compute in the real type. Their A is the table, which has a row for each column of the matrix.
#pragma once
#include "lapack/band.h"
#include "lapack/slices.h"

// The columns of the table, which holds indices as reals too. Those after the second are scratch for each node.
#define VALUE 0          // the diagonal, and then the value that belongs to each vector
#define COUPLING 1       // the off-diagonal
#define UNSCALE 2        // in the first row: the factor that undoes the scaling of the whole matrix
#define NODE_SCALE 3     // in a node's first row: the power of two that brings its elements near one
#define KEPT_COUNT 4     // in a node's first row: the number of values that were not deflated
#define SORTED_VALUE 5   // these three are in ascending order of the value
#define SORTED_Z 6
#define SORTED_COLUMN 7
#define COLUMN 8         // the columns that were kept, in that order, and then the deflated ones
#define PARTNER 9        // the column into which a deflated one's z was rotated, or -1
#define COSINE 10
#define SINE 11
#define POLE 12          // these two are the secular equation
#define Z 13
#define ORIGIN 14        // each root is an offset from its nearer pole, so its distances from all poles are accurate
#define OFFSET 15
#define EXACT_Z 16       // the z for which the computed roots are exact
#define RIGHT_FACTOR 17  // the factors that normalise each root's vectors
#define LEFT_FACTOR 18

#define ENTRY(table, column, row) (*GLOBAL_ELEMENT(real, table, row, column))

// The columns from `first` to `last`. The first half ends with `middle`.
typedef struct {
    int first, middle, last;
} Node;

INLINE Node node_at(Task task, Matrix table, i64 index) {
    const Node node = {(int)(index * table.rows >> task.level), (int)((2 * index + 1) * table.rows >> (task.level + 1)) - 1,
                       (int)((index + 1) * table.rows >> task.level) - 1};
    return node;
}

INLINE Node node_with(Task task, Matrix table, i64 column) {
    return node_at(task, table, (((column + 1) << task.level) - 1) / table.rows);
}

// The table from the node's first row on.
INLINE Matrix rows_of(Matrix table, Node node) {
    table.in_global = (GLOBAL char*)GLOBAL_ELEMENT(real, table, node.first, 0);
    return table;
}

// The difference between two poles of the secular equation. For singular values, those are the squares.
INLINE real gap(real to, real from) { return KIND == BIDIAGONAL ? (to - from) * (to + from) : to - from; }

// Element k of a root's left or right vector, before it is normalised. Its square neither overflows nor, if it is the
// largest, underflows.
INLINE real vector_element(Matrix own, int k, int root, bool is_left) {
    const real pole = ENTRY(own, POLE, k), offset = ENTRY(own, OFFSET, root);
    const real ratio = ENTRY(own, EXACT_Z, k) / (gap(pole, ENTRY(own, ORIGIN, root)) - offset);
    return !is_left ? ratio * fabs(offset) : k == 0 ? -1 : ratio * pole;
}
