// Scales matrices down before a sequence of kernels that apply Householder reflections to them, and scales the results
// back afterwards, as gels does with lascl. lapack/scaling.h says which matrices need it. The list holds A's scale
// factor. For a solution it holds two: that of the matrix, then that of the right-hand sides.
#include "lapack/slices.h"

// The values of `task.kind`.
#define DOWN 0           // scales A down. If there is a B, that tells whether it is necessary
#define BACK 1           // scales A back
#define R_BACK 2         // scales the R in A back, and writes the status
#define SOLUTION_BACK 3  // scales back a least-squares solution A and its residual rows B; C has the shape of R
#define SEARCH 4         // gives each slice of A an element of B, which is huge if the slice has such an element

SUBGROUP_KERNEL lapack_rescale(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), bs = BATCH(B, b, number), list = BATCH(LIST, list, number);
    const Matrix a = matrix_of(member, as), b = matrix_of(member, bs), scales = matrix_of(member, list);

    if (task.kind == SEARCH) {
        const Slice slice = slice_of(task, range, a);
        bool has_huge = false;
        for (Cursor at = first_in(member, slice); is_inside(at, slice);) UNROLLED(nth, 2 * LOADS_AHEAD) {
            has_huge |= is_huge(is_inside(at, slice) ? get(a, at.i, at.j) : ZERO);
            advance(&at, slice);
        }
        has_huge = team_has_huge(member, has_huge);
        if (member->lane == 0) set(b, slice_index(task, range), 0, from_real(has_huge ? HUGE_ELEMENT : 0));
        return;
    }
    if (task.kind == DOWN) {
        const bool is_scaled = has_huge_element(member, b.cols > 0 ? b : a);
        if (is_scaled) scale_matrix(member, a, SCALE_DOWN);
        if (member->lane == 0) set(scales, 0, 0, from_real(is_scaled ? SCALE_DOWN : 1));
        return;
    }

    const real a_scale = a.is_absent ? 1 : real_part(get(scales, 0, 0));
    if (task.kind == BACK) {
        if (a_scale != 1) scale_matrix(member, a, 1 / SCALE_DOWN);
    } else if (task.kind == R_BACK) {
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
