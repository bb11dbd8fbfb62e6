// geqrf of A, with tau in the list. If there is a B, R stays scaled, and B gets the factor.
#include "lapack/out_of_place.h"
#include "lapack/routines.h"

SUBGROUP_KERNEL lapack_qr(TASK_PARAMETERS) {
    BEGIN_TASK();
    const Stack as = STACK(A, a, number), cs = STACK(C, c, number), tau = STACK(LIST, list, number);
    const Stack factors = STACK(B, b, number);
    fetch(as, WHOLE);
    hand_over();

    const Matrix a = working_matrix(seat, as, cs, WHOLE);
    const bool is_scaled = factor_qr(seat, a, matrix_of(seat, tau));
    if (MAY_HAVE(B) && seat->lane == 0) set(matrix_of(seat, factors), 0, 0, from_real(is_scaled ? SCALE_DOWN : 1));
    const int info = MAY_HAVE(B) ? 0 : scale_r_back(seat, a, is_scaled);
    REPORT(info);

    hand_over();
    if (IS_APART) send(cs, WHOLE);
    else send(as, WHOLE);
    send(tau, WHOLE);
    send(factors, WHOLE);
}
