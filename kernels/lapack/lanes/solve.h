// Right-hand sides in the lanes of a CPU's vectors, so that each step solves for all of them.
// lapack/routines.h says what each routine does.
//
// Given: B_ROWS and B_COLS; LANES, which is no less than that.
#pragma once
#include "dialect/lanes.h"
#include "lapack/status.h"

typedef struct {
    lanes rows[B_ROWS];
} Sides;

// A CPU's own prefetcher loses track along the rows of a matrix that has more than a few cache lines. One without
// gaps is most likely followed by the next item's.
INLINE void fetch_next_matrix(Matrix m, int step) {
    const bool is_dense = m.row_stride == 1 ? m.col_stride == m.rows : m.col_stride == 1 && m.row_stride == m.cols;
    const i64 bytes = m.rows * m.cols * sizeof(number);
    if (is_dense && bytes > 8 * CACHE_LINE_BYTES) fetch_following(m.far, bytes, step, B_ROWS);
}

INLINE void take_sides(const Seat* seat, Sides* sides, Matrix b, number alpha) {
    UNROLL for (int i = 0; i < B_ROWS; ++i) {
        fetch_next_matrix(b, i);
        number row[LANES];
        ALWAYS_UNROLL for (int j = 0; j < LANES; ++j) row[j] = j < B_COLS ? get(b, i, j) : ZERO;
        sides->rows[i] = lanes_scale(alpha, lanes_gather(row));
    }
}

INLINE void put_sides(const Seat* seat, const Sides* sides, Matrix b) {
    UNROLL for (int i = 0; i < B_ROWS; ++i) {
        number row[LANES];
        lanes_scatter(row, sides->rows[i]);
        ALWAYS_UNROLL for (int j = 0; j < B_COLS; ++j) set(b, i, j, row[j]);
    }
}

// `divide` in each lane.
INLINE lanes lanes_divide(lanes z, Divisor by) {
    const lanes scaled = by.scale * z, rough = scaled * by.reciprocal;
    const lanes quotient = fma(fma(rough, -by.scaled, scaled), by.reciprocal, rough);
    return quotient == quotient ? quotient : rough;
}

INLINE void substitute(Seat* seat, Matrix a, bool is_lower, bool is_unit, Sides* sides) {
    UNROLL for (int step = 0; step < B_ROWS; ++step) {
        fetch_next_matrix(a, step);
        const int i = is_lower ? step : B_ROWS - 1 - step;
        lanes rest = sides->rows[i];
        UNROLL for (int earlier = 0; earlier < step; ++earlier) {
            const int k = is_lower ? earlier : B_ROWS - 1 - earlier;
            rest = lanes_multiply_add(sides->rows[k], negated(get(a, i, k)), rest);
        }
        sides->rows[i] = is_unit ? rest : lanes_divide(rest, divisor_of(get(a, i, i)));
    }
}
