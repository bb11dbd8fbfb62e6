// potrf of A's lower triangle, and posv if there is a B. In place, A's conjugate flag counts for the solve alone.
#include "lapack/out_of_place.h"
#include "lapack/routines.h"

SUBGROUP_KERNEL lapack_cholesky(TASK_PARAMETERS) {
    BEGIN_TASK();
    const Stack as = STACK(A, a, number), bs = STACK(B, b, number), cs = STACK(C, c, number);
    fetch(as, LOWER_TRIANGLE);
    fetch(bs, WHOLE);
    hand_over();

    const Matrix l = working_matrix(seat, as, cs, LOWER_TRIANGLE), b = matrix_of(seat, bs);
    Matrix stored = l;
    stored.is_conjugated = false;
    factor_cholesky(seat, stored);
    if (MAY_HAVE(B)) solve_cholesky(seat, l, b);
    const int info = solution_status(seat, l, POSITIVE, b);
    spoil_if_unusable(seat, info, l.rows, b);
    REPORT(info);

    hand_over();
    if (IS_APART) send(cs, WHOLE);
    else send(as, LOWER_TRIANGLE);
    send(bs, WHOLE);
}
