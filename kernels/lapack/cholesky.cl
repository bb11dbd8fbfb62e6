// potrf of A's lower triangle, and posv if there is a B. A's conjugate flag counts for the solve alone.
#include "group/lapack/routines.h"
#include "group/lapack/task.h"

SUBGROUP_KERNEL lapack_cholesky(TASK_PARAMETERS) {
    BEGIN_TASK();
    const Stack as = STACK(A, a, number), bs = STACK(B, b, number), none = STACK(LIST, list, int);
    fetch(as, LOWER_TRIANGLE);
    fetch(bs, WHOLE);
    hand_over();

    const Matrix l = matrix_of(seat, as), b = matrix_of(seat, bs);
    Matrix stored = l;
    stored.is_conjugated = false;
    factor_cholesky(seat, stored);
    const int info = first_failure(seat, l, matrix_of(seat, none), POSITIVE);
    if (MAY_HAVE(B)) solve_cholesky(seat, l, b);
    spoil_if(seat, info, b);
    REPORT(info);

    hand_over();
    send(as, LOWER_TRIANGLE);
    send(bs, WHOLE);
}
