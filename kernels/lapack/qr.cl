// Householder QR (geqrf), with tau in the list. If there is a B, it gets the scale factor of lapack/scaling.h, and R is
// left scaled by it.
#include "lapack/out_of_place.h"
#include "lapack/routines.h"

SUBGROUP_KERNEL lapack_qr(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), cs = BATCH(C, c, number), tau = BATCH(LIST, list, number);
    const StagedBatch scales = BATCH(B, b, number);
    stage_in(as, WHOLE);
    staging_barrier();

    const Matrix a = working_matrix(member, as, cs, WHOLE);
    const bool is_scaled = factor_qr(member, a, matrix_of(member, tau));
    if (MAY_HAVE(B) && member->lane == 0) set(matrix_of(member, scales), 0, 0, from_real(is_scaled ? SCALE_DOWN : 1));
    const int info = MAY_HAVE(B) ? 0 : scale_r_back(member, a, is_scaled);
    WRITE_STATUS(info);

    staging_barrier();
    if (IS_OUT_OF_PLACE) stage_out(cs, WHOLE);
    else stage_out(as, WHOLE);
    stage_out(tau, WHOLE);
    stage_out(scales, WHOLE);
}
