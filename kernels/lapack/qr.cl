// geqrf of A, with tau in the list.
#include "group/lapack/routines.h"
#include "group/lapack/task.h"

SUBGROUP_KERNEL lapack_qr(TASK_PARAMETERS) {
    BEGIN_TASK();
    const Stack as = STACK(A, a, number), tau = STACK(LIST, list, number), none = STACK(C, c, int);
    fetch(as, WHOLE);
    hand_over();

    factor_qr(seat, matrix_of(seat, as), matrix_of(seat, tau));
    const int info = first_failure(seat, matrix_of(seat, as), matrix_of(seat, none), FINITE);
    REPORT(info);

    hand_over();
    send(as, WHOLE);
    send(tau, WHOLE);
}
