// The eigenvalues of A, from its lower triangle, in the list. B is room to work in, and if the KIND is one
// it gets the vectors. In local memory, A and B share their room.
#include "lapack/eigen.h"
#include "lapack/task.h"

SUBGROUP_KERNEL lapack_eigen(TASK_PARAMETERS) {
    BEGIN_TASK();
    const Stack as = STACK(A, a, number), vectors = STACK(B, b, number), values = STACK(LIST, list, real);
    const Stack scratch = STACK(SCRATCH, scratch, number);
    fetch(as, LOWER_TRIANGLE);
    hand_over();

    const int info = diagonalize(seat, matrix_of(seat, as), matrix_of(seat, values), matrix_of(seat, vectors), KIND,
                                 matrix_of(seat, scratch));
    REPORT(info);

    hand_over();
    send(values, WHOLE);
    if (KIND) send(vectors, WHOLE);
}
