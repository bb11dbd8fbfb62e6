// What the solvers for matrices in LAPACK's band storage share.
#pragma once
#include "lapack/memory/factor.h"
#include "lapack/task.h"

// A view in which element (i, j) is that of the matrix itself. Only the elements within the band may be accessed.
INLINE Matrix unpacked(Matrix band, extent diagonal_row) {
    Matrix a = sized(trailing(band, diagonal_row, 0), band.cols, band.cols);
    a.col_stride -= a.row_stride;
    return a;
}

// tbsv on column j of `b`, by one member, for a triangle that has `width` diagonals beside its main one.
INLINE void substitute_in_band(Matrix t, extent width, bool is_lower, Matrix b, extent j) {
    NO_UNROLL for (extent step = 0; step < t.rows; ++step) {
        const extent k = is_lower ? step : t.rows - 1 - step;
        number sum = get(b, k, j);
        STEPS(nearer, width) {
            const extent distance = width - nearer, other = is_lower ? k - distance : k + distance;
            if (distance <= step) sum = subtract_product(get(t, k, other), get(b, other, j), sum);
        }
        set(b, k, j, divide(sum, divisor_of(get(t, k, k))));
    }
}
