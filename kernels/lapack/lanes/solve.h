// Row-oriented forward and back substitution (trsm) for a CPU, with one right-hand side in each lane of a SIMD vector,
// so that each step solves for all of them. lapack/routines.h describes the interface.
//
// Given: B_ROWS and B_COLS; LANES, which is at least B_COLS.
#pragma once
#include "dialect/lanes.h"
#include "lapack/status.h"

typedef struct {
    lanes rows[B_ROWS];
} Rhs;

// The hardware prefetcher loses track of accesses along the rows of a matrix that spans more than a few cache lines. A
// dense matrix is most likely followed by the next item's, so each step prefetches a part of that.
INLINE void prefetch_next_matrix(Matrix m, int step) {
    const bool is_dense = m.row_stride == 1 ? m.col_stride == m.rows : m.col_stride == 1 && m.row_stride == m.cols;
    const i64 bytes = m.rows * m.cols * sizeof(number);
    if (is_dense && bytes > 8 * CACHE_LINE_BYTES) prefetch_following(m.in_global, bytes, step, B_ROWS);
}

INLINE void load_rhs(const Member* member, Rhs* rhs, Matrix b, number alpha) {
    UNROLL for (int i = 0; i < B_ROWS; ++i) {
        prefetch_next_matrix(b, i);
        number row[LANES];
        ALWAYS_UNROLL for (int j = 0; j < LANES; ++j) row[j] = j < B_COLS ? get(b, i, j) : ZERO;
        rhs->rows[i] = lanes_scale(alpha, lanes_gather(row));
    }
}

INLINE void store_rhs(const Member* member, const Rhs* rhs, Matrix b) {
    UNROLL for (int i = 0; i < B_ROWS; ++i) {
        number row[LANES];
        lanes_scatter(row, rhs->rows[i]);
        ALWAYS_UNROLL for (int j = 0; j < B_COLS; ++j) set(b, i, j, row[j]);
    }
}

// `divide` in each lane.
INLINE lanes lanes_divide(lanes z, Divisor by) {
    const lanes scaled = by.scale * z, estimate = scaled * by.reciprocal;
    const lanes quotient = fma(fma(estimate, -by.scaled, scaled), by.reciprocal, estimate);
    return quotient == quotient ? quotient : estimate;
}

INLINE void substitute(Member* member, Matrix a, bool is_lower, bool is_unit, Rhs* rhs) {
    UNROLL for (int step = 0; step < B_ROWS; ++step) {
        prefetch_next_matrix(a, step);
        const int i = is_lower ? step : B_ROWS - 1 - step;
        lanes residual = rhs->rows[i];
        UNROLL for (int earlier = 0; earlier < step; ++earlier) {
            const int k = is_lower ? earlier : B_ROWS - 1 - earlier;
            residual = lanes_multiply_add(rhs->rows[k], negated(get(a, i, k)), residual);
        }
        rhs->rows[i] = is_unit ? residual : lanes_divide(residual, divisor_of(get(a, i, i)));
    }
}
