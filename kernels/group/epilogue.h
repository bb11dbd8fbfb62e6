// From a sum to an element of C.
//
// BLAS's rules for zero scalars cost no test here: at zero alpha no term has been added to the sum,
// and at zero beta a zero stands in for the old value.
#pragma once
#include "group/job.h"

INLINE output updated(const Job* job, extent row, extent col, number product, number beta, output old) {
    const number value = add(product, scale(beta, from_output(old)));
    return to_output(job->c.structure == HERMITIAN && row == col ? from_real(real_part(value)) : value);
}

INLINE bool is_result(const Job* job, extent row, extent col) {
    return row < (extent)job->m && col < (extent)job->n && !is_outside((int)job->c.triangle, row, col);
}

INLINE GLOBAL output* result_at(const Job* job, GLOBAL output* matrix, extent row, extent col) {
    return matrix + row * job->c.row_stride + col * job->c.col_stride;
}

// What `updated` needs of C. Loading a run of these before any store keeps them in flight together.
INLINE output load_old(const Job* job, GLOBAL output* matrix, extent row, extent col, number beta) {
    bool is_needed = !is_zero(beta) && is_result(job, row, col);
    return is_needed ? *result_at(job, matrix, row, col) : to_output(from_real(0));
}

INLINE void store_result(const Job* job, GLOBAL output* matrix, extent row, extent col, number product,
                         number beta, output old) {
    if (is_result(job, row, col)) *result_at(job, matrix, row, col) = updated(job, row, col, product, beta, old);
}
