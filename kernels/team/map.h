// The elementwise steps of a fused kernel, on up to three matrices. An axis of length one is broadcast.
#pragma once
#include "common/functions.h"
#include "lapack/status.h"
#include "team/elements.h"

INLINE number get_broadcast(Matrix m, extent i, extent j) {
    return get(m, m.rows == 1 ? 0 : i, m.cols == 1 ? 0 : j);
}

INLINE number status_of(Matrix factor, int rule) {
    extent first = 0;
    STEPS(k, factor.rows) first = first == 0 && violates(rule, get(factor, k, k)) ? k + 1 : first;
    return from_real(first);
}

// Computes element (i, j) of a result that has `rows` rows.
INLINE number map_element(int function, extent i, extent j, extent rows, Matrix x, Matrix y, Matrix z) {
    if (function == MAP_IDENTITY) return from_real(i == j);
    if (function == MAP_RESHAPE) return get(x, (i + j * rows) % x.rows, (i + j * rows) / x.rows);
    if (function == MAP_MIRROR) return conjugate_if(i < j, get(x, MAX(i, j), MIN(i, j)));
    if (function == MAP_LOWER) return i < j ? ZERO : get(x, i, j);
    if (function >= MAP_NOT_POSITIVE) return status_of(x, function == MAP_NOT_POSITIVE ? POSITIVE : INVERTIBLE);

    return apply_function(function, get_broadcast(x, i, j), get_broadcast(y, i, j), get_broadcast(z, i, j));
}
