// `scale_to_unit` of lapack/memory/spectrum.h, for a matrix that is divided into slices. It copies A to B, scaled by the
// power of two that brings its largest element near one. For the KIND TRIDIAGONAL, A is Hermitian and is expanded from
// its lower triangle. C gets the factor that undoes the scaling. If A is not finite, that is NaN and B is zero.
#include "lapack/band.h"
#include "lapack/slices.h"

// The values of `task.kind`, in the order of their launches.
#define MEASURE 0  // writes the largest magnitude in each slice to the list
#define COPY 1

INLINE number element_of(Matrix a, extent i, extent j) {
    if (KIND == BIDIAGONAL || i > j) return get(a, i, j);
    return i == j ? from_real(real_part(get(a, i, i))) : conjugate(get(a, j, i));
}

SUBGROUP_KERNEL lapack_normalize(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), bs = BATCH(B, b, number), cs = BATCH(C, c, real);
    const StagedBatch list = BATCH(LIST, list, real);
    const Matrix a = matrix_of(member, as), b = matrix_of(member, bs), magnitudes = matrix_of(member, list);
    const Slice slice = slice_of(task, range, b);

    real largest = 0;
    if (task.kind == MEASURE) {
        for (Cursor at = first_in(member, slice); is_inside(at, slice);) UNROLLED(nth, LOADS_AHEAD) {
            const number z = is_inside(at, slice) ? element_of(a, at.i, at.j) : ZERO;
            largest = fmax(largest, is_finite(z) ? largest_part(z) : INF);
            advance(&at, slice);
        }
    } else {
        EACH(other, 0, magnitudes.rows) largest = fmax(largest, REAL_AT(magnitudes, other));
    }
    largest = reduce_over(member, TEAM_SIZE, MAXIMUM_NUMBER, largest);

    const real scale = unit_scale(largest);
    if (task.kind == MEASURE) {
        if (member->lane == 0) REAL_AT(magnitudes, slice_index(task, range)) = largest;
        return;
    }
    for (Cursor at = first_in(member, slice); is_inside(at, slice); advance(&at, slice)) {
        set(b, at.i, at.j, largest < INF ? times(scale, element_of(a, at.i, at.j)) : ZERO);
    }
    if (member->lane == 0 && slice_index(task, range) == 0) {
        REAL_AT(matrix_of(member, cs), 0) = largest < INF ? unit_scale(scale) : QUIET_NAN;
    }
}
