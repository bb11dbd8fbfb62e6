// Multiplies B by Q, whose reflectors are below A's diagonal, with tau in the list.
#include "lapack/routines.h"
#include "lapack/task.h"

#define BY_Q 0
#define BY_ADJOINT 1
#define FORM_Q 2  // B starts as the identity

SUBGROUP_KERNEL lapack_reflect(TASK_PARAMETERS) {
    BEGIN_TASK();
    const Stack as = STACK(A, a, number), bs = STACK(B, b, number), tau = STACK(LIST, list, number);
    fetch(as, LOWER_TRIANGLE);
    fetch(tau, WHOLE);
    if (KIND != FORM_Q) fetch(bs, WHOLE);
    hand_over();

    const Matrix b = matrix_of(seat, bs);
    if (KIND == FORM_Q) fill(seat, b, ONE, ZERO);
    Sides sides;
    take_sides(seat, &sides, b, ONE);
    const bool is_scaled = KIND != FORM_Q && scale_sides_down(seat, &sides);
    apply_reflectors(seat, matrix_of(seat, as), matrix_of(seat, tau), KIND == BY_ADJOINT, &sides);
    put_sides(seat, &sides, b);
    if (is_scaled) scale_matrix(seat, b, 1 / SCALE_DOWN);

    hand_over();
    send(bs, WHOLE);
}
