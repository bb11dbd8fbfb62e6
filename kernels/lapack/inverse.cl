// The inverse of A. The scratch is one column.
#include "lapack/out_of_place.h"
#include "lapack/routines.h"

SUBGROUP_KERNEL lapack_inverse(TASK_PARAMETERS) {
    BEGIN_TASK();
    const Stack as = STACK(A, a, number), cs = STACK(C, c, number), scratch = STACK(SCRATCH, scratch, number);
    fetch(as, WHOLE);
    hand_over();

    const Matrix a = working_matrix(seat, as, cs, WHOLE);
    const int info = invert(seat, a, matrix_of(seat, scratch));
    spoil_if_unusable(seat, info, a.rows, a);
    REPORT(info);

    hand_over();
    if (IS_APART) send(cs, WHOLE);
    else send(as, WHOLE);
}
