// The epilogue, which turns an accumulator into an element of C. For BLAS it adds beta * C, and for an operator it
// applies the fused post-ops.
//
// BLAS requires that a zero scalar hides any NaN in the operand that it multiplies. That needs no extra test here: if
// alpha is zero, the mainloop has accumulated nothing, and if beta is zero, a zero is used in place of C's old value.
#pragma once
#include "blas/job.h"

// One item's matrix C.
typedef struct {
    GLOBAL output* matrix;
#if IS_FUSED
    const IterSpace* space;
    Point start;
#endif
} Target;

INLINE Target target_of(const Job* job, const IterSpace* space, GLOBAL output* c, i64 item) {
    Target target;
    target.matrix = c + ITEM_OFFSET(job, &job->c, c, item);
#if IS_FUSED
    target.space = space;
    target.start = unravel(space, origin(), 2, AXES, (index_t)item);
#endif
    return target;
}

// The new value of C at (row, col), which must be within C. `product` has already been scaled by alpha.
INLINE output apply_epilogue(const Job* job, Target target, extent row, extent col, number product, number beta,
                             output old) {
#if IS_FUSED
    const Point point = advance(target.space, advance(target.space, target.start, 0, (index_t)row), 1, (index_t)col);
    return output_at(packet_of_bits(real_to_bits(OUTPUT_TYPE, post_one(target.space, point, (real)product))), 0);
#else
    const number value = add(product, scale(beta, from_output(old)));
    return to_output(job->c.structure == HERMITIAN && row == col ? from_real(real_part(value)) : value);
#endif
}

INLINE bool reads_old(number beta) { return !IS_FUSED && !is_zero(beta); }

INLINE bool is_result(const Job* job, extent row, extent col) {
    return row < (extent)job->m && col < (extent)job->n && !is_outside((int)job->c.triangle, row, col);
}

INLINE GLOBAL output* result_at(const Job* job, Target target, extent row, extent col) {
    return target.matrix + row * job->c.row_stride + col * job->c.col_stride;
}

// The old value of C that `apply_epilogue` needs. Callers load several before any store, so that the loads overlap.
INLINE output load_old(const Job* job, Target target, extent row, extent col, number beta) {
    bool is_needed = reads_old(beta) && is_result(job, row, col);
    return is_needed ? *result_at(job, target, row, col) : to_output(from_real(0));
}

INLINE void store_result(const Job* job, Target target, extent row, extent col, number product, number beta,
                         output old) {
    if (is_result(job, row, col)) {
        *result_at(job, target, row, col) = apply_epilogue(job, target, row, col, product, beta, old);
    }
}
