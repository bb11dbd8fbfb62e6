// The singular values of A, which is not wide, in the list. B is room to work in, and if there is a C they
// get U and V. In local memory, A and B share their room.
#include "lapack/svd.h"
#include "lapack/task.h"

SUBGROUP_KERNEL lapack_svd(TASK_PARAMETERS) {
    BEGIN_TASK();
    const Stack as = STACK(A, a, number), us = STACK(B, b, number), vs = STACK(C, c, number);
    const Stack values = STACK(LIST, list, real), scratch = STACK(SCRATCH, scratch, number);
    fetch(as, WHOLE);
    hand_over();

    const int info = decompose(seat, matrix_of(seat, as), matrix_of(seat, values), matrix_of(seat, us),
                               matrix_of(seat, vs), matrix_of(seat, scratch));
    REPORT(info);

    hand_over();
    send(values, WHOLE);
    if (vs.cols > 0) send(us, WHOLE);
    send(vs, WHOLE);
}
