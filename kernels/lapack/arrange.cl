// The steps between the blocks of a large factorisation, and unpacking a factor. Each works where the
// matrices are.
#include "group/lapack/task.h"

#define COPY 0        // B = A
#define TRIANGLE 1    // B = a triangle of A, with zeros in the other
#define DIAGONAL 2    // B = alpha I
#define REFLECTORS 3  // B = the reflectors below A's diagonal, and C = B times the tau in the list
#define SWAP 4        // the pivots in the list, applied to B
#define UNSWAP 5
#define JUDGE 6       // the status from A's diagonal, and NaN in B if it fails

INLINE number in_triangle(Matrix a, extent i, extent j, bool is_lower, bool is_unit) {
    return i == j && is_unit ? ONE : (is_lower ? i >= j : i <= j) ? get(a, i, j) : ZERO;
}

SUBGROUP_KERNEL lapack_arrange(TASK_PARAMETERS) {
    BEGIN_TASK();
    const Stack as = STACK(A, a, number), bs = STACK(B, b, number), cs = STACK(C, c, number);
    const Stack taus = STACK(LIST, list, number), list = STACK(LIST, list, int);
    const Matrix a = matrix_of(seat, as), b = matrix_of(seat, bs), pivots = matrix_of(seat, list);

    if (KIND == DIAGONAL) {
        fill(seat, b, alpha, ZERO);
    } else if (KIND == SWAP || KIND == UNSWAP) {
        swap_rows(seat, b, pivots, (int)task.pivot_base, KIND == UNSWAP);
    } else if (KIND == JUDGE) {
        const int info = first_failure(seat, a, pivots, TASK_RULE);
        spoil_if(seat, info, b);
        REPORT(info);
    } else {
        EACH_COL(j, 0, b.cols) EACH_ROW(i, 0, b.rows) {
            const number z = KIND == COPY ? get(a, i, j) : in_triangle(a, i, j, TASK_IS_LOWER, TASK_IS_UNIT);
            set(b, i, j, z);
            if (KIND == REFLECTORS) set(matrix_of(seat, cs), i, j, multiply(z, get(matrix_of(seat, taus), j, 0)));
        }
    }
}
