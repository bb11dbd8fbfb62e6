// getrf of A, with the pivots in the list, and gesv if there is a B.
#include "group/lapack/routines.h"
#include "group/lapack/task.h"

SUBGROUP_KERNEL lapack_lu(TASK_PARAMETERS) {
    BEGIN_TASK();
    const Stack as = STACK(A, a, number), bs = STACK(B, b, number), list = STACK(LIST, list, int);
    const Stack none = STACK(C, c, int);
    fetch(as, WHOLE);
    fetch(bs, WHOLE);
    hand_over();

    const Matrix a = matrix_of(seat, as), b = matrix_of(seat, bs), pivots = matrix_of(seat, list);
    factor_lu(seat, a, pivots, (int)task.pivot_base, MAY_HAVE(B) ? b : sized(b, 0, 0));
    const int info = first_failure(seat, a, matrix_of(seat, none), INVERTIBLE);
    if (MAY_HAVE(B)) solve_triangle(seat, a, false, false, ONE, b);
    spoil_if(seat, info, b);
    REPORT(info);

    hand_over();
    send(as, WHOLE);
    send(bs, WHOLE);
    send(list, WHOLE);
}
