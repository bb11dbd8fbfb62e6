// The loader, which reads one item's X or Y from global memory and applies its structure, conjugation and zero point.
//
// For integer products, the planner defines X_IS_UNSIGNED and Y_IS_UNSIGNED.
#pragma once
#include "blas/job.h"

typedef struct {
    GLOBAL const input* start;
    i64 row_stride, depth_stride;
    extent rows;
    int structure, triangle;
    // A factor is K-major if its lines run along the depth.
    bool conjugate, is_k_major, is_indirect;
    // her2k scales one term by alpha and the other by its conjugate, so there a factor is multiplied by `weight` as it
    // is loaded.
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
    factor.start = buffer + ITEM_OFFSET(job, operand, buffer, item);
    factor.row_stride = operand->row_stride;
    factor.depth_stride = operand->col_stride;
    factor.rows = (extent)rows;
    factor.structure = (int)operand->structure;
    factor.triangle = (int)operand->triangle;
    factor.conjugate = operand->conjugate;
    factor.is_k_major = !operand->lines_are_cols;
    factor.is_indirect = operand->is_indirect != 0;
    factor.is_weighted = false;
    factor.weight = from_real(1);
    return factor;
}

// The two factors of one term of the product. The rows of `left` are C's rows, and those of `right` are C's columns.
typedef struct {
    Factor left, right;
} Term;

INLINE Term first_term(const Job* job, const IterSpace* space, number alpha, GLOBAL const input* x,
                       GLOBAL const input* y, i64 item) {
    Term term;
    term.left = factor_of(job, &job->x, x, job->m, item);
    term.right = factor_of(job, &job->y, y, job->n, item);
    term.right.is_weighted = job->mirror == HERMITIAN;
    term.right.weight = alpha;
#if IS_INTEGER
    term.left.is_unsigned = X_IS_UNSIGNED;
    term.right.is_unsigned = Y_IS_UNSIGNED;
    term.left.zero_point = (int)integer_scalar(space, 0);
    term.right.zero_point = (int)integer_scalar(space, 1);
#endif
    return term;
}

// The second term of a rank-2k update, P'.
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

// The scalar that the epilogue must apply: alpha, unless the factors' weights have applied it already.
INLINE number remaining_alpha(const Job* job, number alpha) {
    return job->mirror == HERMITIAN ? from_real(1) : alpha;
}

// An element is read in two steps, `fetch_element` and `finish_element`, so that other work can go on while the load is
// in flight. The triangle that is not stored is never read.
INLINE input fetch_element(const Factor* factor, extent row, extent p) {
    bool outside = is_outside(factor->triangle, row, p);
    return factor->start[(outside ? p : row) * factor->row_stride + (outside ? row : p) * factor->depth_stride];
}

INLINE number transform(const Factor* factor, number value) {
#if IS_INTEGER
    value = (factor->is_unsigned ? value & 255 : value) - factor->zero_point;
#endif
    value = conjugate_if(factor->conjugate, value);
    return factor->is_weighted ? scale(factor->weight, value) : value;
}

INLINE number finish_element(const Factor* factor, extent row, extent p, input fetched) {
    return transform(factor, apply_structure(factor->structure, factor->triangle, row, p, from_input(fetched)));
}

INLINE number element_of(const Factor* factor, extent row, extent p) {
    return finish_element(factor, row, p, fetch_element(factor, row, p));
}
