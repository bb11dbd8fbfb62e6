// The rank of the triangle R of a least-squares problem, and the minimum-norm solution if that rank is not full.
//
// Two upper bounds on the condition number, the cheaper one first, prove that most matrices have full rank. Only the
// others need an SVD. For those, the right-hand sides are replaced with the solution and R with the identity, so that one
// triangular solve then finishes every item.
//
// The scratch needs one column for the bounds alone, or 2n + 10 columns with the SVD, and at least two rows.
#pragma once
#include "lapack/memory/svd.h"

// Squared Frobenius norms: that of a triangle, and a bound on that of its inverse.
typedef struct {
    real triangle, inverse;
} Norms;

// The factor of two covers the rounding errors of the bounds. Norms that overflow, or are NaN, prove nothing.
INLINE bool proves_full_rank(Norms norms, real rcond) {
    return norms.triangle * norms.inverse * (4 * rcond * rcond) < 1;
}

// The bound from the comparison matrix of `scale` times the upper triangle `r` (Higham, "Accuracy and Stability of
// Numerical Algorithms", chapter 8). It takes one back substitution with a column of ones, in `y`.
INLINE Norms comparison_bound(const Member* member, Matrix r, real scale, Matrix y) {
    Norms norms = {0, 0};
    EACH(i, 0, r.rows) REAL_AT(y, i) = 1;
    team_barrier();
    for (extent k = r.rows - 1; k >= 0; --k) {
        const number diagonal = times(scale, get(r, k, k));
        const real element = REAL_AT(y, k) * approximate_reciprocal(largest_part(diagonal));
        norms.inverse += element * element;
        if (member->lane == 0) norms.triangle += squared(diagonal);
        EACH(i, 0, k) {
            const number above = times(scale, get(r, i, k));
            REAL_AT(y, i) += abs1(above) * element;
            norms.triangle += squared(above);
        }
        team_barrier();
    }
    norms.triangle = reduce_over(member, TEAM_SIZE, SUM, norms.triangle);
    return norms;
}

// The squared Frobenius norm of the inverse itself. Each member computes whole columns of the inverse, and stores them
// as rows of the strictly lower triangle of `inverse`, which may be `r` itself.
INLINE real inverse_squares(const Member* member, Matrix r, real scale, Matrix inverse) {
    real squares = 0;
    EACH(j, 0, r.cols) {
        const number last = divide_approximately(from_real(unit_scale(scale)), finite_divisor_of(get(r, j, j)));
        squares += squared(last);
        for (extent i = j - 1; i >= 0; --i) {
            number sum = negated(multiply(get(r, i, j), last));
            for (extent p = j - 1; p > i; --p) sum = subtract_product(get(r, i, p), get(inverse, j, p), sum);
            const number element = divide_approximately(sum, finite_divisor_of(get(r, i, i)));
            set(inverse, j, i, element);
            squares += squared(element);
        }
    }
    team_barrier();
    return reduce_over(member, TEAM_SIZE, SUM, squares);
}

// Sets the triangle to `diagonal` times the identity, and leaves the reflectors beside it.
INLINE void set_triangle(const Member* member, Matrix a, bool is_lower, number diagonal) {
    EACH_COL(j, 0, a.cols) EACH_ROW(i, is_lower ? j : 0, is_lower ? a.rows : j + 1) {
        set(a, i, j, i == j ? diagonal : ZERO);
    }
}

INLINE int numerical_rank(Matrix values, real rcond) {
    int rank = 0;
    for (extent k = 0; k < values.rows; ++k) rank += REAL_AT(values, k) > rcond * REAL_AT(values, 0);
    return rank;
}

// X = V S^-1 U^H B over the first `rank` singular values, with the column `w` as scratch. X may be B. A team that is not
// active takes part only for the barriers, and leaves its X unchanged.
INLINE void apply_pseudoinverse(const Member* member, Matrix u, Matrix values, Matrix v, int rank, bool is_active,
                                Matrix b, Matrix x, Matrix w) {
    for (extent j = 0; j < b.cols; ++j) {
        EACH(i, 0, rank) {
            number sum = ZERO;
            for (extent p = 0; p < b.rows; ++p) sum = multiply_add(conjugate(get(u, p, i)), get(b, p, j), sum);
            set(w, i, 0, divide(sum, divisor_of(from_real(REAL_AT(values, i)))));
        }
        team_barrier();
        EACH(i, 0, is_active ? x.rows : 0) {
            number sum = ZERO;
            for (extent p = 0; p < rank; ++p) sum = multiply_add(get(v, i, p), get(w, p, 0), sum);
            set(x, i, j, sum);
        }
        team_barrier();
    }
}

// The power of two that brings the largest diagonal element of `r` close to one.
INLINE real diagonal_scale(const Member* member, Matrix r) {
    real largest = 0;
    EACH(k, 0, r.rows) largest = fmax(largest, largest_part(get(r, k, k)));
    return unit_scale(reduce_over(member, TEAM_SIZE, MAXIMUM_NUMBER, largest));
}

// The norms of the upper triangle `r` and of the given `inverse`, which may be transposed.
INLINE Norms exact_norms(const Member* member, Matrix r, Matrix inverse) {
    const real scale = diagonal_scale(member, r), inverse_scale = unit_scale(scale);
    Norms norms = {0, 0};
    EACH_COL(j, 0, r.cols) _Pragma("unroll 4") for (extent i = member->row; i < r.rows; i += TEAM_ROWS) {
        norms.triangle += i <= j ? squared(times(scale, get(r, i, j))) : 0;
        norms.inverse += squared(times(inverse_scale, get(inverse, i, j)));
    }
    norms.triangle = reduce_over(member, TEAM_SIZE, SUM, norms.triangle);
    norms.inverse = reduce_over(member, TEAM_SIZE, SUM, norms.inverse);
    team_barrier();
    return norms;
}

// Whether both bounds fail to prove that the upper triangle `r` has full rank. It is false for a team without an item.
INLINE bool may_be_rank_deficient(const Member* member, Matrix r, real rcond, bool has_item, Matrix scratch) {
    const real scale = diagonal_scale(member, r);
    Norms norms = comparison_bound(member, r, scale, scratch);
    const bool needs_svd = has_item && !proves_full_rank(norms, rcond);
    if (!any_in_barrier_scope(member, needs_svd)) return false;
    norms.inverse = inverse_squares(member, r, scale, IS_STAGED ? r : scratch);
    return needs_svd && !proves_full_rank(norms, rcond);
}

// Computes the SVD of the triangle in `a` and returns its rank. An active team also replaces `b` with the solution, and
// the triangle with the identity.
INLINE int solve_by_svd(const Member* member, Matrix a, bool is_lower, real rcond, bool is_active, Matrix b,
                        Matrix scratch) {
    const extent n = a.rows;
    const int region = is_lower ? LOWER_TRIANGLE : UPPER_TRIANGLE;
    const Matrix u = sized(scratch, n, n), v = sized(trailing(scratch, 0, n), n, n);
    const Matrix values = sized(trailing(scratch, 0, 2 * n), n, 1), w = trailing(scratch, 0, 2 * n + 1);
    EACH_COL(j, 0, n) EACH_ROW(i, 0, n) set(u, i, j, IS_OUTSIDE(region, i, j) ? ZERO : get(a, i, j));
    team_barrier();
    const int info = compute_svd(member, u, values, u, v, trailing(scratch, 0, 2 * n + 2));
    team_barrier();

    const int rank = numerical_rank(values, rcond);
    apply_pseudoinverse(member, u, values, v, rank, is_active, b, b, w);
    // A diagonal of NaN passes a failure on to the triangular solve.
    if (is_active) set_triangle(member, a, is_lower, info == 0 ? ONE : NAN_NUMBER);
    return rank;
}
