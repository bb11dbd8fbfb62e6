// B becomes the solution with the factors in A, or NaN if their diagonal breaks the task's rule.
#include "lapack/routines.h"
#include "lapack/task.h"

#define TRIANGULAR 0     // alpha times that with one triangle
#define CHOLESKY 1
#define LU 2             // with the pivots in the list
#define TRANSPOSED_LU 3

SUBGROUP_KERNEL lapack_solve(TASK_PARAMETERS) {
    BEGIN_TASK();
    const Stack as = STACK(A, a, number), bs = STACK(B, b, number), list = STACK(LIST, list, int);
    fetch(as, KIND >= LU ? WHOLE : TASK_IS_LOWER ? LOWER_TRIANGLE : UPPER_TRIANGLE);
    fetch(bs, WHOLE);
    fetch(list, WHOLE);
    hand_over();

    const Matrix a = matrix_of(seat, as), b = matrix_of(seat, bs), pivots = matrix_of(seat, list);
    if (KIND == TRIANGULAR) {
        solve_triangle(seat, a, TASK_IS_LOWER, TASK_IS_UNIT, alpha, b);
        if (is_zero(alpha)) fill(seat, b, ZERO, ZERO);
    } else if (KIND == CHOLESKY) {
        solve_cholesky(seat, a, b);
    } else {
        solve_lu(seat, a, pivots, KIND == TRANSPOSED_LU, b);
    }
    const int info = IS_EXACT && RULE == ANYTHING ? 0 : conclude_solve(seat, task, a, pivots, b);
    REPORT(info);

    hand_over();
    send(bs, WHOLE);
}
