// LAPACK's elementwise routines lacpy and laset, and a few like them. They run between the blocks of a large
// factorisation, and unpack factors. All work directly in global memory, and one kernel has all of them.
#include "lapack/slices.h"

// The values of `task.kind`.
#define COPY 0        // lacpy: B = A
#define TRIANGLE 1    // B = a triangle of A, with zeros in the other
#define DIAGONAL 2    // laset: B = alpha I
#define REFLECTORS 3  // B = the reflectors below A's diagonal, and C = B times the tau in the list

INLINE number element_of(Task task, number alpha, Matrix a, extent i, extent j) {
    const bool is_in_triangle = i == j ? !task.is_unit : (i > j) == (task.is_lower != 0);
    if (task.kind == COPY || (task.kind != DIAGONAL && is_in_triangle)) return get(a, i, j);
    return i != j ? ZERO : task.kind == DIAGONAL ? alpha : ONE;
}

SUBGROUP_KERNEL lapack_auxiliary(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), bs = BATCH(B, b, number), cs = BATCH(C, c, number);
    const StagedBatch taus = BATCH(LIST, list, number);
    const Matrix a = matrix_of(member, as), b = matrix_of(member, bs), c = matrix_of(member, cs);
    // The cursor goes through B in the order of its memory.
    const bool is_row_major = b.col_stride == 1 && b.row_stride != 1;
    const Slice slice = slice_of(task, range, is_row_major ? transposed(b) : b);

    for (Cursor at = first_in(member, slice); is_inside(at, slice);) {
        number loaded[LOADS_AHEAD];
        Cursor ahead = at;
        UNROLLED(nth, LOADS_AHEAD) {
            const extent i = is_row_major ? ahead.j : ahead.i, j = is_row_major ? ahead.i : ahead.j;
            loaded[nth] = is_inside(ahead, slice) ? element_of(task, alpha, a, i, j) : ZERO;
            advance(&ahead, slice);
        }
        UNROLLED(nth, LOADS_AHEAD) {
            const extent i = is_row_major ? at.j : at.i, j = is_row_major ? at.i : at.j;
            if (is_inside(at, slice)) {
                set(b, i, j, loaded[nth]);
                if (MAY_HAVE(C)) set(c, i, j, multiply(loaded[nth], get(matrix_of(member, taus), j, 0)));
            }
            advance(&at, slice);
        }
    }
}
