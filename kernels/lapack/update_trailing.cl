// The parallel part of one step of a large reduction, as next_reflector.cl describes it. It subtracts r c^T from A, and
// for the KIND TRIDIAGONAL also the adjoint of that. It then writes v^H A to the scratch. B is r, C is c, and the list
// is v. Each slice is TEAM_COLS columns.
#include "lapack/band.h"
#include "lapack/slices.h"

// The elements that a member loads before it stores any. Few groups run at once, so each needs many loads in flight.
#define ROWS_AHEAD (64 / MAX((int)sizeof(number), 8))

SUBGROUP_KERNEL lapack_update_trailing(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), bs = BATCH(B, b, number), cs = BATCH(C, c, number);
    const StagedBatch list = BATCH(LIST, list, number), scratch = BATCH(SCRATCH, scratch, number);
    const Matrix a = matrix_of(member, as), r = matrix_of(member, bs), c = matrix_of(member, cs);
    const Matrix v = matrix_of(member, list);

    // Adjacent members take adjacent elements, which in a transposed matrix are those of a row.
    const bool is_row_major = KIND == BIDIAGONAL && a.row_stride != 1;
    const int row = is_row_major ? member->lane / TEAM_COLS : member->row;
    const extent j = slice_index(task, range) * TEAM_COLS + (is_row_major ? member->lane % TEAM_COLS : member->col);
    number sum = ZERO;
    if (j < a.cols) {
        const number of_r = get(c, j, 0), of_c = KIND == TRIDIAGONAL ? conjugate(get(r, j, 0)) : ZERO;
        for (extent top = row; top < a.rows; top += ROWS_AHEAD * TEAM_ROWS) {
            number updated[ROWS_AHEAD];
            UNROLLED(nth, ROWS_AHEAD) {
                // A row beyond the end of the matrix repeats this member's first row.
                const bool exists = top + nth * TEAM_ROWS < a.rows;
                const extent i = exists ? top + nth * TEAM_ROWS : top;
                number z = subtract_product(get(r, i, 0), of_r, get(a, i, j));
                if (KIND == TRIDIAGONAL) z = subtract_product(conjugate(get(c, i, 0)), of_c, z);
                const number with_z = multiply_add(conjugate(get(v, i, 0)), z, sum);
                sum = exists ? with_z : sum;
                updated[nth] = z;
            }
            UNROLLED(nth, ROWS_AHEAD) if (top + nth * TEAM_ROWS < a.rows) set(a, top + nth * TEAM_ROWS, j, updated[nth]);
        }
    }
    const Team column = {TEAM_ROWS, is_row_major ? TEAM_COLS : 1u, LOCAL_AT(real, storage, REDUCTION_AT)};
    const real re = team_reduce(column, SUM, real_part(sum));
    sum = from_parts(re, IS_COMPLEX ? team_reduce(column, SUM, imaginary_part(sum)) : 0);
    if (row == 0 && j < a.cols) set(matrix_of(member, scratch), j, 0, sum);
}
