// getrf of A, with the pivots in the list, and gesv if there is a B. With both B and C, only the solution is kept:
// the factors are then in the scratch, and the list is scratch too.
#include "lapack/out_of_place.h"
#include "lapack/routines.h"

SUBGROUP_KERNEL lapack_lu(TASK_PARAMETERS) {
    BEGIN_TASK();
    const Stack as = STACK(A, a, number), bs = STACK(B, b, number), list = STACK(LIST, list, int);
    const Stack cs = STACK(C, c, number), scratch = STACK(SCRATCH, scratch, number);
    fetch(as, WHOLE);
    fetch(bs, WHOLE);
    hand_over();

    const Matrix a = MAY_HAVE(B) ? working_matrix(seat, as, scratch, WHOLE) : working_matrix(seat, as, cs, WHOLE);
    const Matrix b = MAY_HAVE(B) ? working_matrix(seat, bs, cs, WHOLE) : sized(a, 0, 0), pivots = matrix_of(seat, list);
    factor_lu(seat, a, pivots, (int)task.pivot_base, b);
    if (MAY_HAVE(B)) solve_triangle(seat, a, false, false, ONE, b);
    const int info = solution_status(seat, a, INVERTIBLE, b);
    spoil_if_unusable(seat, info, a.rows, b);
    REPORT(info);

    hand_over();
    if (IS_APART) send(cs, WHOLE);
    else send(as, WHOLE), send(bs, WHOLE);
    if (!(IS_APART && MAY_HAVE(B))) send(list, WHOLE);
}
