// Multiplies B by the Q of a QR factorisation or by its adjoint (ormqr, unmqr), or forms Q in B (orgqr, ungqr). Q's
// Householder reflectors are below A's diagonal, with tau in the list, and are applied one at a time.
#include "lapack/routines.h"
#include "lapack/task.h"

#define BY_Q 0
#define BY_ADJOINT 1
#define FORM_Q 2  // B starts as the identity

SUBGROUP_KERNEL lapack_reflect(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), bs = BATCH(B, b, number), tau = BATCH(LIST, list, number);
    stage_in(as, LOWER_TRIANGLE);
    stage_in(tau, WHOLE);
    if (KIND != FORM_Q) stage_in(bs, WHOLE);
    staging_barrier();

    const Matrix b = matrix_of(member, bs);
    if (KIND == FORM_Q) fill(member, b, ONE, ZERO);
    Rhs rhs;
    load_rhs(member, &rhs, b, ONE);
    const bool is_scaled = KIND != FORM_Q && scale_rhs_down(member, &rhs);
    apply_reflectors(member, matrix_of(member, as), matrix_of(member, tau), KIND == BY_ADJOINT, &rhs);
    store_rhs(member, &rhs, b);
    if (is_scaled) scale_matrix(member, b, 1 / SCALE_DOWN);

    staging_barrier();
    stage_out(bs, WHOLE);
}
