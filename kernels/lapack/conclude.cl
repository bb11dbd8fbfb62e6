// Ends a blocked factorisation or solve. It finds the status of the factor A and the solution B, and fills B with NaN
// if A is unusable. The list has any pivots.
//
// A slice sees only its part of B, so it can only report an overflow. An earlier launch must have written the status
// of A.
#include "lapack/slices.h"

SUBGROUP_KERNEL lapack_conclude(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), bs = BATCH(B, b, number), list = BATCH(LIST, list, int);
    const Matrix a = matrix_of(member, as), b = matrix_of(member, bs);
    const int info = conclude_solve(member, task, a, matrix_of(member, list), within(slice_of(task, range, b), b));
    if (task.slices == 1) {
        WRITE_STATUS(info);
    } else if (task.has_status && info == overflow_status(a) && member->lane == 0 && !b.is_absent) {
        store_atomically(status_entry(member, range, status_memory, task.status.items), info);
    }
}
