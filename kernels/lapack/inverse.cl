// A becomes its inverse. The scratch is one column.
#include "group/lapack/routines.h"
#include "group/lapack/task.h"

SUBGROUP_KERNEL lapack_inverse(TASK_PARAMETERS) {
    BEGIN_TASK();
    const Stack as = STACK(A, a, number), scratch = STACK(SCRATCH, scratch, number);
    fetch(as, WHOLE);
    hand_over();

    const int info = invert(seat, matrix_of(seat, as), matrix_of(seat, scratch));
    spoil_if(seat, info, matrix_of(seat, as));
    REPORT(info);

    hand_over();
    send(as, WHOLE);
}
