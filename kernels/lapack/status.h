// Computes a matrix's status, which is LAPACK's `info`.
//
// The status is zero on success. Otherwise it is the index, counted from one, of the factor's first unusable diagonal
// element. A status of n + 1, for n diagonal elements, means that all of them are usable but that a result is not
// finite. Each member finds the smallest status among its own elements, or NO_INDEX, and `team_status` combines those.
#pragma once
#include "lapack/lists.h"

// The rules that a factor's diagonal can be required to satisfy.
#define ANYTHING 0
#define INVERTIBLE 1
#define POSITIVE 2
#define FULL_RANK 3  // invertible, and not negligible: see `first_dependent_column`

INLINE bool violates(int rule, number z) {
    if (rule == POSITIVE) return !(real_part(z) > 0 && real_part(z) < INF);
    return rule != ANYTHING && !is_invertible(z);
}

INLINE int team_status(const Member* member, int own_status) {
    const int first = min_over(member, TEAM_SIZE, own_status);
    return first == NO_INDEX ? 0 : first;
}

INLINE int overflow_status(Matrix factor) { return (int)MIN(factor.rows, factor.cols) + 1; }

// Returns `status` if one of this member's elements of `m` is not finite, and NO_INDEX otherwise.
INLINE int unless_finite(const Member* member, Matrix m, int status) {
    bool are_finite = true;
    EACH_COL(j, 0, m.cols) EACH_ROW(i, 0, m.rows) are_finite &= is_finite(get(m, i, j));
    return are_finite ? NO_INDEX : status;
}

// The status from this member's diagonal elements: the first that violates `rule`, or whose pivot index is out of
// range.
INLINE int own_failure(const Member* member, Matrix factor, Matrix pivots, int rule) {
    int first = NO_INDEX;
    EACH(k, 0, MIN(factor.rows, factor.cols)) {
        const bool is_bad_pivot = k < pivots.rows && (u32)index_at(pivots, k) - 1 >= factor.rows;
        if (is_bad_pivot || violates(rule, get(factor, k, k))) first = min(first, (int)k + 1);
    }
    // Elimination propagates an infinity or NaN down its column. The extra columns of a wide LU have no diagonal
    // element, so their last row is checked instead.
    if (rule == INVERTIBLE && factor.cols > factor.rows && factor.rows > 0) {
        const Matrix last_row = trailing(factor, factor.rows - 1, factor.rows);
        first = min(first, unless_finite(member, last_row, overflow_status(factor)));
    }
    return first;
}

INLINE int first_failure(const Member* member, Matrix factor, Matrix pivots, int rule) {
    return team_status(member, own_failure(member, factor, pivots, rule));
}

// The status of a factorisation and of the back substitution that produced `x`. Back substitution propagates an
// infinity or NaN up its column, so only the first row needs checking.
INLINE int solution_status(const Member* member, Matrix factor, int rule, Matrix x) {
    const int of_x = unless_finite(member, sized(x, MIN(x.rows, 1), x.cols), overflow_status(factor));
    return team_status(member, min(own_failure(member, factor, sized(factor, 0, 0), rule), of_x));
}

// The first of this member's columns of the upper triangle `r` whose diagonal element is at most `tolerance` times the
// column's norm. Up to rounding errors, that column of the original matrix is a combination of the earlier ones.
INLINE int first_dependent_column(const Member* member, Matrix r, real tolerance) {
    int first = NO_INDEX;
    EACH(k, 0, r.cols) {
        const real scale = unit_scale(largest_part(get(r, k, k))), diagonal = squared(times(scale, get(r, k, k)));
        real squares = diagonal;
        for (extent i = 0; i < k; ++i) squares += squared(times(scale, get(r, i, k)));
        if (!(diagonal > tolerance * tolerance * squares)) first = min(first, (int)k + 1);
    }
    return first;
}

// Fills the result of a failed item with NaN.
INLINE void fill_nan_if(const Member* member, int info, Matrix m) {
    if (info != 0) fill(member, m, NAN_NUMBER, NAN_NUMBER);
}

// Like `fill_nan_if`, but only if one of the factor's `order` diagonal elements was unusable. After an overflow the
// result is kept, because its finite columns are still correct.
INLINE void fill_nan_if_unusable(const Member* member, int info, extent order, Matrix m) {
    fill_nan_if(member, info <= order ? info : 0, m);
}
