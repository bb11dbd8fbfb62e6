// Reading one item's X or Y from global memory, with its structure applied.
//
// Given, for integers: X_IS_UNSIGNED, Y_IS_UNSIGNED.
#pragma once
#include "blas/job.h"

typedef struct {
    GLOBAL const input* start;
    i64 row_stride, depth_stride;
    extent rows;
    int structure, triangle;
    bool conjugate, runs_along_depth;
    // her2k weighs its two terms differently, so there alpha comes in with a factor.
    bool is_weighted;
    number weight;
#if IS_INTEGER
    // X and Y are both read as i8, though either may be u8.
    bool is_unsigned;
    int zero_point;
#endif
} Factor;

INLINE Factor factor_of(const Job* job, const Operand* operand, GLOBAL const input* buffer, i64 rows, i64 item) {
    Factor factor;
    factor.start = buffer + item_offset(job, operand, item);
    factor.row_stride = operand->row_stride;
    factor.depth_stride = operand->col_stride;
    factor.rows = (extent)rows;
    factor.structure = (int)operand->structure;
    factor.triangle = (int)operand->triangle;
    factor.conjugate = operand->conjugate;
    factor.runs_along_depth = !operand->lines_are_cols;
    factor.is_weighted = false;
    factor.weight = from_real(1);
    return factor;
}

// The two factors of one term of the sum: `left` along C's rows, `right` along its columns.
typedef struct {
    Factor left, right;
} Term;

INLINE Term first_term(const Job* job, const Frame* frame, number alpha, GLOBAL const input* x, GLOBAL const input* y,
                       i64 item) {
    Term term;
    term.left = factor_of(job, &job->x, x, job->m, item);
    term.right = factor_of(job, &job->y, y, job->n, item);
    term.right.is_weighted = job->mirror == HERMITIAN;
    term.right.weight = alpha;
#if IS_INTEGER
    term.left.is_unsigned = X_IS_UNSIGNED;
    term.right.is_unsigned = Y_IS_UNSIGNED;
    term.left.zero_point = (int)integer_scalar(frame, 0);
    term.right.zero_point = (int)integer_scalar(frame, 1);
#endif
    return term;
}

// The term P' that a mirror adds.
INLINE Term mirror_term(const Job* job, Term first) {
    Term term;
    term.left = first.right;
    term.right = first.left;
    if (job->mirror == HERMITIAN) {
        term.left.conjugate = !term.left.conjugate;
        term.right.conjugate = !term.right.conjugate;
        term.left.weight = conjugate_if(true, term.left.weight);
    }
    return term;
}

// The part of alpha that the terms have not applied.
INLINE number remaining_alpha(const Job* job, number alpha) {
    return job->mirror == HERMITIAN ? from_real(1) : alpha;
}

// An element comes in two steps, so that work can go on while the load is in flight. The other
// triangle is not read.
INLINE input fetch_element(const Factor* factor, extent row, extent p) {
    bool outside = is_outside(factor->triangle, row, p);
    return factor->start[(outside ? p : row) * factor->row_stride + (outside ? row : p) * factor->depth_stride];
}

INLINE number weigh(const Factor* factor, number value) {
#if IS_INTEGER
    value = (factor->is_unsigned ? value & 255 : value) - factor->zero_point;
#endif
    value = conjugate_if(factor->conjugate, value);
    return factor->is_weighted ? scale(factor->weight, value) : value;
}

INLINE number finish_element(const Factor* factor, extent row, extent p, input fetched) {
    return weigh(factor, apply_structure(factor->structure, factor->triangle, row, p, from_input(fetched)));
}

INLINE number element_of(const Factor* factor, extent row, extent p) {
    return finish_element(factor, row, p, fetch_element(factor, row, p));
}
