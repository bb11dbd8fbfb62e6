// A factorisation that has a C leaves A and B as they are, and its result in C.
//
// Where matrices are staged, a result has the room of the input that it starts from. So nothing is copied, and each
// matrix is still read once and written once.
#pragma once
#include "lapack/task.h"

#define IS_APART MAY_HAVE(C)

// The matrix to work in: `given` itself, or `apart` with the `region` of that and zeros elsewhere.
INLINE Matrix working_matrix(const Seat* seat, Stack given, Stack apart, int region) {
    const Matrix from = matrix_of(seat, given), to = matrix_of(seat, apart);
    if (!IS_APART) return from;
    const bool is_there = IS_STAGED && !from.is_conjugated;
    if (is_there && region == WHOLE) return to;
    EACH_COL(j, 0, to.cols) EACH_ROW(i, 0, to.rows) {
        if (IS_OUTSIDE(region, i, j)) set(to, i, j, ZERO);
        else if (!is_there) set(to, i, j, get(from, i, j));
    }
    team_barrier();
    return to;
}
