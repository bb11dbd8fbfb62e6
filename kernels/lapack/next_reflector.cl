// The serial part of one step of a large Householder tridiagonalisation (hetd2) or bidiagonalisation (gebd2).
// update_trailing.cl does the rest of the step, with many groups.
//
// Each step's update of the trailing matrix A is delayed until the next step, which then passes over A only once. That
// update subtracts r c^T, and for a Hermitian matrix also the adjoint of that. This kernel forms r and c from the last
// reflector v and its product p = v^H A, updates the first column, and generates that column's reflector. A
// bidiagonalisation is given the transpose of its matrix in every other step.
//
// The scratch has the vectors as its columns. The list has the last tau, and C gets the new one. B gets the real
// element that the reflector leaves, after the diagonal element if A is Hermitian.
#include "lapack/band.h"
#include "lapack/givens.h"
#include "lapack/memory/columns.h"
#include "lapack/task.h"

#define OF_ROWS 0  // r
#define OF_COLS 1  // c
#define REFLECTOR 2
#define PRODUCT_WITH_A 3

#define IS_HERMITIAN (KIND == TRIDIAGONAL)
// The row at which the reflector starts.
#define HEAD (IS_HERMITIAN ? 1 : 0)

// Element j of c. For a Hermitian matrix, c is the conjugate of w = tau A v - (|tau|^2 v^H A v / 2) v, and `overlap`
// is that coefficient of v.
INLINE number factor_of_col(Matrix vectors, extent j, number tau, real overlap) {
    const number v = get(vectors, j, REFLECTOR);
    if (!IS_HERMITIAN) return v;
    return multiply_add(conjugate(tau), get(vectors, j, PRODUCT_WITH_A), times(-overlap, conjugate(v)));
}

SUBGROUP_KERNEL lapack_next_reflector(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), bs = BATCH(B, b, real), cs = BATCH(C, c, number);
    const StagedBatch list = BATCH(LIST, list, number), scratch = BATCH(SCRATCH, scratch, number);
    const Matrix a = matrix_of(member, as), band = matrix_of(member, bs), vectors = matrix_of(member, scratch);
    const number tau = get(matrix_of(member, list), 0, 0);

    real overlap = 0;
    if (IS_HERMITIAN) {
        _Pragma("unroll 4") EACH(i, 0, a.rows) {
            overlap += real_part(multiply(get(vectors, i, REFLECTOR), get(vectors, i, PRODUCT_WITH_A)));
        }
        overlap = (real)0.5 * squared(tau) * reduce_over(member, TEAM_SIZE, SUM, overlap);
    }

    // The matrix has been scaled to about one, so a fixed scale keeps every square that matters in range.
    real squares = 0;
    const number first_of_rows = get(vectors, 0, REFLECTOR), first_of_cols = factor_of_col(vectors, 0, tau, overlap);
    for (extent top = member->lane; top < MAX(a.rows, a.cols); top += LOADS_AHEAD * TEAM_SIZE) {
        number of_row[LOADS_AHEAD], of_col[LOADS_AHEAD], element[LOADS_AHEAD];
        UNROLLED(nth, LOADS_AHEAD) {
            const extent i = MIN(top + nth * TEAM_SIZE, MAX(a.rows, a.cols) - 1);
            of_row[nth] = IS_HERMITIAN ? get(vectors, i, REFLECTOR)
                                       : multiply(conjugate(tau), get(vectors, i, PRODUCT_WITH_A));
            of_col[nth] = factor_of_col(vectors, i, tau, overlap);
            element[nth] = top + nth * TEAM_SIZE < a.rows ? get(a, i, 0) : ZERO;
        }
        UNROLLED(nth, LOADS_AHEAD) {
            const extent i = top + nth * TEAM_SIZE;
            if (i < a.cols) set(vectors, i, OF_COLS, of_col[nth]);
            if (i >= a.rows) continue;
            number z = subtract_product(of_row[nth], first_of_cols, element[nth]);
            if (IS_HERMITIAN) z = subtract_product(conjugate(of_col[nth]), conjugate(first_of_rows), z);
            set(vectors, i, OF_ROWS, of_row[nth]);
            set(a, i, 0, z);
            if (i > HEAD) squares += squared(times(GIVENS_SCALE, z));
        }
    }
    squares = reduce_over(member, TEAM_SIZE, SUM, squares);
    team_barrier();

    if (IS_HERMITIAN && member->lane == 0) REAL_AT(band, 0) = real_part(get(a, 0, 0));
    if (a.rows == HEAD) return;
    const number head = times(GIVENS_SCALE, get(a, HEAD, 0));
    const bool is_negligible = squared(head) + squares < MIN_NORMAL / (ROUNDOFF * ROUNDOFF);
    const Reflector h =
        reflector_of(is_negligible ? from_real(real_part(head)) : head, is_negligible ? 0 : squares, GIVENS_SCALE);
    for (extent top = HEAD + 1 + member->lane; top < a.rows; top += LOADS_AHEAD * TEAM_SIZE) {
        number element[LOADS_AHEAD];
        UNROLLED(nth, LOADS_AHEAD) element[nth] = top + nth * TEAM_SIZE < a.rows ? get(a, top + nth * TEAM_SIZE, 0) : ZERO;
        UNROLLED(nth, LOADS_AHEAD) {
            const extent i = top + nth * TEAM_SIZE;
            const number v = multiply(h.tail_factor, times(GIVENS_SCALE, element[nth]));
            if (i < a.rows) set(a, i, 0, v), set(vectors, i - HEAD, REFLECTOR, v);
        }
    }
    if (member->lane == 0) {
        set(vectors, 0, REFLECTOR, ONE);
        set(matrix_of(member, cs), 0, 0, h.tau);
        *GLOBAL_ELEMENT(real, band, 0, HEAD) = h.beta;
    }
}
