// A factorisation or solve that has an operand C works out of place: it leaves A and B unchanged, and writes its result to C.
//
// In a staged kernel, the result shares the local memory of the input that it starts from. No extra copy is made, and
// each matrix is still read once and written once.
#pragma once
#include "lapack/task.h"

#define IS_OUT_OF_PLACE MAY_HAVE(C)

// Returns the matrix to factor in place. That is `input` itself in an in-place kernel. Otherwise it is `output`, set to
// the `region` of the input. An unstaged output is set to zero elsewhere. A staged one gets its zeros from `stage_out`.
INLINE Matrix working_matrix(const Member* member, StagedBatch input, StagedBatch output, int region) {
    const Matrix from = matrix_of(member, input), to = matrix_of(member, output);
    if (!IS_OUT_OF_PLACE) return from;
    const bool is_aliased = IS_STAGED && !from.is_conjugated;
    if (is_aliased) return to;
    EACH_COL(j, 0, to.cols) EACH_ROW(i, 0, to.rows) {
        if (IS_OUTSIDE(region, i, j)) set(to, i, j, ZERO);
        else set(to, i, j, get(from, i, j));
    }
    team_barrier();
    return to;
}
