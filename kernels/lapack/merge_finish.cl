// Ends divide and conquer. It sorts the values of the table in the scratch into the list, and the real vectors in B
// into A, which is padded below with zeros. All are NaN if the matrix was not finite or a value overflows. Each slice is
// one value. lapack/merge.h has the method.
#include "lapack/merge.h"

SUBGROUP_KERNEL lapack_merge_finish(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), bs = BATCH(B, b, real), list = BATCH(LIST, list, real);
    const StagedBatch scratch = BATCH(SCRATCH, scratch, real);
    const Matrix sorted = matrix_of(member, as), vectors = matrix_of(member, bs), values = matrix_of(member, list);
    const Matrix table = matrix_of(member, scratch);
    const i64 column = slice_index(task, range);
    const real value = ENTRY(table, VALUE, column), unscale = ENTRY(table, UNSCALE, 0);

    real earlier = 0, largest = 0;
    EACH(other, 0, values.rows) {
        const real other_value = ENTRY(table, VALUE, other);
        earlier += other_value == value ? other < column : (other_value < value) == (KIND == TRIDIAGONAL);
        largest = fmax(largest, fabs(other_value));
    }
    const int place = (int)reduce_over(member, TEAM_SIZE, SUM, earlier);
    const bool has_failed = !(unscale * reduce_over(member, TEAM_SIZE, MAXIMUM_NUMBER, largest) < INF);

    EACH(i, 0, sorted.rows) {
        set(sorted, i, place, has_failed ? NAN_NUMBER : i < values.rows ? from_real(ENTRY(vectors, column, i)) : ZERO);
    }
    if (member->lane == 0) REAL_AT(values, place) = has_failed ? QUIET_NAN : unscale * value;
    if (column == 0) {
        WRITE_STATUS(has_failed ? (int)values.rows : 0);
    }
}
