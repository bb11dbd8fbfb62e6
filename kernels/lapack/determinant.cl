// The determinant from the LU factors in A and the pivots in the list. Each work-item takes one matrix. B and any C are
// the results of lapack/determinant.h.
#include "lapack/determinant.h"
#include "lapack/task.h"

KERNEL lapack_determinant(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), bs = BATCH(B, b, number), cs = BATCH(C, c, real);
    const StagedBatch list = BATCH(LIST, list, int);
    const Matrix a = matrix_of(member, as), pivots = matrix_of(member, list);
    const bool has_bad_pivot = first_failure(member, a, pivots, ANYTHING) != 0;
    store_determinant(a, pivots, has_bad_pivot, matrix_of(member, bs), matrix_of(member, cs));
}
