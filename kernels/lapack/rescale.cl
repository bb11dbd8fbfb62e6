// Scales matrices down before a sequence of kernels that reflect them, and scales the results back afterwards. The
// list holds the factor of A, or for a solution those of the matrix and of the right-hand sides.
// lapack/scaling.h says which matrices need it.
#include "lapack/scaling.h"
#include "lapack/task.h"

#define DOWN 0           // A
#define BACK 1           // A
#define R_BACK 2         // the R in A, which also gives the status
#define SOLUTION_BACK 3  // A holds a least-squares solution, and B the rows of its residual. C has the shape of R

SUBGROUP_KERNEL lapack_rescale(TASK_PARAMETERS) {
    BEGIN_TASK();
    const Stack as = STACK(A, a, number), bs = STACK(B, b, number), list = STACK(LIST, list, number);
    const Matrix a = matrix_of(seat, as), b = matrix_of(seat, bs), factors = matrix_of(seat, list);

    if (KIND == DOWN) {
        const bool is_scaled = scale_down(seat, a);
        if (seat->lane == 0) set(factors, 0, 0, from_real(is_scaled ? SCALE_DOWN : 1));
        return;
    }

    const real of_a = a.is_absent ? 1 : real_part(get(factors, 0, 0));
    if (KIND == BACK) {
        if (of_a != 1) scale_matrix(seat, a, 1 / SCALE_DOWN);
    } else if (KIND == R_BACK) {
        const int info = scale_r_back(seat, a, of_a != 1);
        REPORT(info);
    } else {
        const real of_b = a.is_absent ? 1 : real_part(get(factors, 1, 0));
        if (of_a != of_b) scale_matrix(seat, a, of_a == 1 ? 1 / SCALE_DOWN : SCALE_DOWN);
        if (of_b != 1) scale_matrix(seat, b, 1 / SCALE_DOWN);
        // The solve has written the status, but a solution that grows here may still overflow.
        const int info = team_status(seat, of_a > of_b ? unless_finite(seat, a, (int)task.c.rows + 1) : NO_INDEX);
        if (info == 0 || !task.has_status || seat->lane != 0) return;
        GLOBAL int* const status = status_entry(seat, share, status_memory, task.status.items);
        if (*status == 0) *status = info;
    }
}
