// Factorisations of a matrix in memory, of any size. lapack/routines.h says what each does.
#pragma once
#include "lapack/memory/solve.h"

// Up to this order, columns are too short for a CPU's vectors to pay for storing an element at every step.
#define LARGEST_BY_SUMS 16

// Element (i, k) after the steps before k.
INLINE number remainder_at(Matrix a, extent i, extent k) {
    number sum = get(a, i, k);
    ALWAYS_UNROLL for (int p = 0; p < LARGEST_BY_SUMS; ++p) {
        if (p < k) sum = subtract_product(get(a, i, p), conjugate(get(a, k, p)), sum);
    }
    return sum;
}

// For a CPU, whose work-item is alone.
INLINE void factor_cholesky_by_sums(Matrix a) {
    ALWAYS_UNROLL for (int k = 0; k < LARGEST_BY_SUMS; ++k) {
        if (k >= a.rows) continue;
        const real pivot = real_part(remainder_at(a, k, k)), root = sqrt(pivot), inverse = 1 / root;
        for (extent i = k + 1; i < a.rows; ++i) set(a, i, k, times(inverse, remainder_at(a, i, k)));
        set(a, k, k, from_real(pivot > 0 ? root : pivot));
    }
}

INLINE void factor_cholesky(Seat* seat, Matrix a) {
    if (TEAM_SIZE == 1 && IS_EXACT && !UNROLLS && a.rows <= LARGEST_BY_SUMS) {
        factor_cholesky_by_sums(a);
        return;
    }
    STEPS(k, a.rows) {
        const real pivot = real_part(get(a, k, k)), root = sqrt(pivot), inverse = 1 / root;
        EACH(i, k + 1, a.rows) set(a, i, k, times(inverse, get(a, i, k)));
        team_barrier();
        if (seat->lane == 0) set(a, k, k, from_real(pivot > 0 ? root : pivot));
        EACH_COL(j, k + 1, a.cols) {
            subtract_multiple(seat, corner(a, 0, j), corner(a, 0, k), conjugate(get(a, j, k)), j, a.rows);
        }
        team_barrier();
    }
}

// Swaps the row of column k's pivot into row k, and gives that row.
INLINE int raise_pivot(const Seat* seat, Matrix a, extent k) {
    real largest = -1;
    int row = NO_INDEX;
    EACH(i, k, a.rows) {
        const real size = size_of(get(a, i, k));
        if (size > largest) largest = size, row = (int)i;
    }
    if (reduce_over(seat, TEAM_SIZE, MAXIMUM_NUMBER, largest) > largest) row = NO_INDEX;
    row = least_over(seat, TEAM_SIZE, row);
    team_barrier();
    EACH(j, 0, a.cols) {
        const number moved = get(a, row, j);
        set(a, row, j, get(a, k, j));
        set(a, k, j, moved);
    }
    team_barrier();
    return row;
}

INLINE void factor_lu(Seat* seat, Matrix a, Matrix pivots, int base, Matrix b) {
    STEPS(k, pivots.rows) {
        const int row = raise_pivot(seat, a, k);
        if (seat->lane == 0) set_index(pivots, k, base + row);
        const Divisor pivot = divisor_of(get(a, k, k));
        if (!is_zero(pivot.scaled)) EACH(i, k + 1, a.rows) set(a, i, k, divide(get(a, i, k), pivot));
        team_barrier();
        EACH_COL(j, k + 1, a.cols) {
            eliminate_in_column(seat, corner(a, 0, j), corner(a, 0, k), get(a, k, j), k + 1, a.rows, (int)k);
        }
        team_barrier();
    }
    if (b.cols == 0) return;
    swap_rows(seat, b, pivots, base, false);
    substitute(seat, a, true, true, &b);
    team_barrier();
}

// Below each pivot it does the arithmetic of `factor_lu`, so that both agree on which matrices are singular.
INLINE int invert(Seat* seat, Matrix a, Matrix indices) {
    // A CPU's vectors do best on whole columns, so there the pivot's own row takes part, with a multiplier of zero.
    const bool takes_whole_columns = TEAM_SIZE == 1 && !UNROLLS && a.rows > MAX_CANCELLING_ROWS;
    int failed = NO_INDEX;
    for (extent k = 0; k < a.rows; ++k) {
        const int row = raise_pivot(seat, a, k);
        if (seat->lane == 0) set_index(indices, k, row);
        const number value = get(a, k, k);
        const Divisor pivot = divisor_of(value);
        if (!is_invertible(value)) failed = min(failed, (int)k + 1);
        if (takes_whole_columns) EACH(i, 0, a.rows) set(a, i, k, i == k ? ZERO : negated(divide(get(a, i, k), pivot)));
        else EACH(i, 0, a.rows) if (i != k) set(a, i, k, negated(divide(get(a, i, k), pivot)));
        team_barrier();
        EACH_COL(j, 0, a.cols) {
            if (j == k) continue;
            const number across = negated(get(a, k, j));
            subtract_multiple(seat, corner(a, 0, j), corner(a, 0, k), across, 0, takes_whole_columns ? a.rows : k);
            if (takes_whole_columns) continue;
            eliminate_in_column(seat, corner(a, 0, j), corner(a, 0, k), across, k + 1, a.rows, (int)k);
        }
        team_barrier();
        EACH(j, 0, a.cols) set(a, k, j, divide(j == k ? ONE : get(a, k, j), pivot));
        team_barrier();
    }
    swap_rows(seat, transposed(a), indices, 0, true);
    return team_status(seat, min(failed, unless_finite(seat, a, overflow_status(a))));
}

INLINE bool factor_qr(Seat* seat, Matrix a, Matrix tau) {
    const bool is_scaled = scale_sides_down(seat, &a);
    for (extent k = 0; k < tau.rows; ++k) {
        const Reflector h = reduce_column(seat, corner(a, k, k));
        if (seat->lane == 0) set(a, k, k, from_real(h.beta)), set(tau, k, 0, h.tau);
    }
    team_barrier();
    return is_scaled;
}
