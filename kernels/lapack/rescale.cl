// Scales matrices down before a sequence of kernels that apply Householder reflections to them, and scales the results
// back afterwards, as gels does with lascl. lapack/scaling.h says which matrices need it. The list holds A's scale
// factor. For a solution it holds two: that of the matrix, then that of the right-hand sides.
#include "lapack/scaling.h"
#include "lapack/task.h"

#define DOWN 0           // scales A down
#define BACK 1           // scales A back
#define R_BACK 2         // scales the R in A back, and writes the status
#define SOLUTION_BACK 3  // scales back a least-squares solution A and its residual rows B; C has the shape of R

SUBGROUP_KERNEL lapack_rescale(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), bs = BATCH(B, b, number), list = BATCH(LIST, list, number);
    const Matrix a = matrix_of(member, as), b = matrix_of(member, bs), scales = matrix_of(member, list);

    if (KIND == DOWN) {
        const bool is_scaled = scale_down(member, a);
        if (member->lane == 0) set(scales, 0, 0, from_real(is_scaled ? SCALE_DOWN : 1));
        return;
    }

    const real a_scale = a.is_absent ? 1 : real_part(get(scales, 0, 0));
    if (KIND == BACK) {
        if (a_scale != 1) scale_matrix(member, a, 1 / SCALE_DOWN);
    } else if (KIND == R_BACK) {
        const int info = scale_r_back(member, a, a_scale != 1);
        WRITE_STATUS(info);
    } else {
        const real b_scale = a.is_absent ? 1 : real_part(get(scales, 1, 0));
        if (a_scale != b_scale) scale_matrix(member, a, a_scale == 1 ? 1 / SCALE_DOWN : SCALE_DOWN);
        if (b_scale != 1) scale_matrix(member, b, 1 / SCALE_DOWN);
        // The solve has already written the status, but a solution that is scaled up here can still overflow.
        const int own_status = a_scale > b_scale ? unless_finite(member, a, (int)task.c.rows + 1) : NO_INDEX;
        const int info = team_status(member, own_status);
        if (info == 0 || !task.has_status || member->lane != 0) return;
        GLOBAL int* const status = status_entry(member, range, status_memory, task.status.items);
        if (*status == 0) *status = info;
    }
}
