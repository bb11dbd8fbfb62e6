// Balancing (gebal): similarity transformations by permutations and by powers of two, which have no rounding errors.
// Each is also applied to the columns of `z`, which has no rows if it is not wanted.
#pragma once
#include "lapack/status.h"

// The scale of an index stays between this and its reciprocal, which leaves headroom for the sums in an eigenvector.
#if IS_DOUBLE
#define MAX_BALANCING_SCALE 0x1p960
#else
#define MAX_BALANCING_SCALE 0x1p90f
#endif

// The rows and columns from `first` to `last`, inclusive.
typedef struct {
    int first, last;
} Window;

// The least distance from `edge` of a row in the window that has only zeros there beside its diagonal element. It is
// NO_INDEX if there is no such row.
INLINE int nearest_isolated_row(const Member* member, Matrix a, Window window, int edge) {
    int distance = NO_INDEX;
    EACH(i, window.first, window.last + 1) {
        int j = window.first;
        while (j <= window.last && (j == i || is_zero(get(a, i, j)))) ++j;
        if (j > window.last) distance = min(distance, (int)MAX(i - edge, edge - i));
    }
    return min_over(member, TEAM_SIZE, distance);
}

// Moves isolated rows to the bottom, and then isolated columns to the left. Their diagonal elements are eigenvalues. It
// returns the window that has the other eigenvalues.
INLINE Window isolate_eigenvalues(const Member* member, Matrix a, Matrix z) {
    Window window = {0, (int)a.rows - 1};
    for (int passes = 0; passes < 2;) {
        const bool is_by_rows = passes == 0;
        const int edge = is_by_rows ? window.last : window.first;
        const int distance = nearest_isolated_row(member, is_by_rows ? a : transposed(a), window, edge);
        const bool is_found = distance != NO_INDEX;
        const int other = !is_found ? edge : is_by_rows ? edge - distance : edge + distance;
        team_barrier();
        if (other != edge) EACH(j, 0, a.cols) swap_in_column(a, j, edge, other);
        team_barrier();
        if (other != edge) EACH(i, 0, a.rows) swap_in_column(transposed(a), i, edge, other);
        if (other != edge) EACH(i, 0, z.rows) swap_in_column(transposed(z), i, edge, other);
        team_barrier();
        window.first += is_found && !is_by_rows;
        window.last -= is_found && is_by_rows;
        passes += !is_found;
    }
    return window;
}

// The largest real or imaginary part in the rows [`from`, `to`) of column j.
INLINE real largest_in_column(const Member* member, Matrix a, extent j, extent from, extent to) {
    real largest = 0;
    EACH(i, from, to) largest = fmax(largest, largest_part(get(a, i, j)));
    return reduce_over(member, TEAM_SIZE, MAXIMUM_NUMBER, largest);
}

// Osborne's iteration, which scales each column of the window until its largest element is within a factor of four of
// its row's. As James, Langou and Lowery propose, the diagonal element counts, so that a nearly triangular matrix is not
// scaled until its eigenvectors lose their accuracy. `scales` is a column of scratch.
INLINE void equilibrate(const Member* member, Matrix a, Window window, Matrix z, Matrix scales) {
    real largest = 0;
    EACH_COL(j, 0, a.cols) EACH_ROW(i, 0, a.rows) largest = fmax(largest, largest_part(get(a, i, j)));
    largest = reduce_over(member, TEAM_SIZE, MAXIMUM_NUMBER, largest);
    EACH(i, 0, a.rows) set(scales, i, 0, ONE);
    team_barrier();
    bool has_changed = true;
    for (extent sweeps_left = 4 * a.rows + 16; has_changed && sweeps_left > 0; --sweeps_left) {
        has_changed = false;
        for (int k = window.first; k <= window.last; ++k) {
            const real down = sqrt(largest_in_column(member, a, k, window.first, window.last + 1));
            const real across = sqrt(largest_in_column(member, transposed(a), k, window.first, window.last + 1));
            const real shrinking = unit_scale(fmax(down, across) / fmin(down, across));
            const real before = real_part(get(scales, k, 0)), wanted = down < across ? before / shrinking : before * shrinking;
            const real after = fmin(fmax(wanted, 1 / MAX_BALANCING_SCALE), MAX_BALANCING_SCALE);
            const real factor = after * unit_scale(before), inverse = unit_scale(factor);
            // No element outside the window may grow beyond the largest of the whole matrix.
            const real growing = largest_in_column(member, factor > 1 ? a : transposed(a), k, 0, a.rows);
            const bool is_scaled = factor != 1 && fmin(down, across) > 0 && growing * fmax(factor, inverse) <= largest;
            team_barrier();
            if (is_scaled) {
                EACH(i, 0, a.rows) {
                    if (i == k) set(scales, k, 0, from_real(after));
                    else set(a, i, k, times(factor, get(a, i, k))), set(a, k, i, times(inverse, get(a, k, i)));
                }
                EACH(i, 0, z.rows) set(z, i, k, times(factor, get(z, i, k)));
            }
            team_barrier();
            has_changed |= is_scaled;
        }
    }
}
