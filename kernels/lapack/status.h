// A matrix's status, which is LAPACK's `info`.
//
// It is zero for success, or the first diagonal element of the factor that is unusable, counted from one. One more
// than the number of diagonal elements says that those are all usable, but that a result is not finite.
// Each work-item finds the least status of its own elements, or NO_INDEX, and `team_status` combines those.
#pragma once
#include "lapack/lists.h"

// What a factor's diagonal must be.
#define ANYTHING 0
#define INVERTIBLE 1
#define POSITIVE 2
#define FULL_RANK 3  // invertible, and not negligible: see `first_dependent_column`

INLINE bool breaks(int rule, number z) {
    if (rule == POSITIVE) return !(real_part(z) > 0 && real_part(z) < INF);
    return rule != ANYTHING && !is_invertible(z);
}

INLINE int team_status(const Seat* seat, int own) {
    const int first = least_over(seat, TEAM_SIZE, own);
    return first == NO_INDEX ? 0 : first;
}

INLINE int overflow_status(Matrix factor) { return (int)MIN(factor.rows, factor.cols) + 1; }

// `status` if one of this work-item's elements of `m` is not finite.
INLINE int unless_finite(const Seat* seat, Matrix m, int status) {
    bool are_finite = true;
    EACH_COL(j, 0, m.cols) EACH_ROW(i, 0, m.rows) are_finite &= is_finite(get(m, i, j));
    return are_finite ? NO_INDEX : status;
}

// The first of this work-item's diagonal elements that breaks `rule` or has a pivot that is no row.
INLINE int own_failure(const Seat* seat, Matrix factor, Matrix pivots, int rule) {
    int first = NO_INDEX;
    EACH(k, 0, MIN(factor.rows, factor.cols)) {
        const bool is_stray = k < pivots.rows && (u32)index_at(pivots, k) - 1 >= factor.rows;
        if (is_stray || breaks(rule, get(factor, k, k))) first = min(first, (int)k + 1);
    }
    // Elimination carries what is not finite down its column. In a wide LU, that may not meet the diagonal.
    if (rule == INVERTIBLE && factor.cols > factor.rows && factor.rows > 0) {
        first = min(first, unless_finite(seat, corner(factor, factor.rows - 1, factor.rows), overflow_status(factor)));
    }
    return first;
}

INLINE int first_failure(const Seat* seat, Matrix factor, Matrix pivots, int rule) {
    return team_status(seat, own_failure(seat, factor, pivots, rule));
}

// The status of a factorisation and of the back substitution that gave `x`. That carries what is not finite up its
// column, so the first row tells.
INLINE int solution_status(const Seat* seat, Matrix factor, int rule, Matrix x) {
    const int of_x = unless_finite(seat, sized(x, MIN(x.rows, 1), x.cols), overflow_status(factor));
    return team_status(seat, min(own_failure(seat, factor, sized(factor, 0, 0), rule), of_x));
}

// The first of this work-item's columns of the upper triangle `r` whose diagonal element is at most `tolerance` times
// its norm. That column of the matrix depends on the earlier ones, but for rounding errors.
INLINE int first_dependent_column(const Seat* seat, Matrix r, real tolerance) {
    int first = NO_INDEX;
    EACH(k, 0, r.cols) {
        const real scale = unit_scale(largest_part(get(r, k, k))), diagonal = squared(times(scale, get(r, k, k)));
        real squares = diagonal;
        for (extent i = 0; i < k; ++i) squares += squared(times(scale, get(r, i, k)));
        if (!(diagonal > tolerance * tolerance * squares)) first = min(first, (int)k + 1);
    }
    return first;
}

// A matrix that failed gives NaN.
INLINE void spoil_if(const Seat* seat, int info, Matrix m) {
    if (info != 0) fill(seat, m, NAN_NUMBER, NAN_NUMBER);
}

// The same for an unusable factor of so many diagonal elements. After an overflow, the finite columns are still right.
INLINE void spoil_if_unusable(const Seat* seat, int info, extent order, Matrix m) {
    spoil_if(seat, info <= order ? info : 0, m);
}
