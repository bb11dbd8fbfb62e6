// The part of gelsd that follows a QR factorisation. A holds the square triangle R, or its transpose, and B the
// right-hand sides. The list gets the rank: the number of singular values above alpha times the largest.
//
// Two upper bounds on the condition number, the cheaper first, prove for most matrices that the rank is full. Only
// the others pay for an SVD. For those, B becomes the solution of least norm and A becomes the identity. So a
// triangular solve then finishes all items alike.
//
// In global memory one launch does all of that but the solve. Staged matrices take two launches, so that the SVD's
// scratch does not limit the occupancy of the first. Each then solves for its own items, and gives the others an
// identity for A. The first marks the items that it leaves with a rank of -1.
//
// The scratch has one column for the bounds alone, and otherwise 2n + 10 columns. It has at least two rows.
#include "lapack/routines.h"
#include "lapack/svd.h"
#include "lapack/task.h"

// The KIND is a sum of these.
#define BOUNDS 1
#define SVD 2

#define IN_DOUBT (-1)

// Squared Frobenius norms: that of a triangle, and a bound on that of its inverse.
typedef struct {
    real triangle, inverse;
} Norms;

// The factor of two covers the rounding errors of the bounds. Norms that overflow, or are NaN, prove nothing.
INLINE bool proves_full_rank(Norms norms, real rcond) { return norms.triangle * norms.inverse * (4 * rcond * rcond) < 1; }

// The bound from the comparison matrix of `scale` times the upper triangle `r` (Higham, "Accuracy and Stability of
// Numerical Algorithms", chapter 8). It takes one back substitution with a column of ones, in `y`.
INLINE Norms comparison_bound(const Seat* seat, Matrix r, real scale, Matrix y) {
    Norms norms = {0, 0};
    EACH(i, 0, r.rows) REAL_AT(y, i) = 1;
    team_barrier();
    for (extent k = r.rows - 1; k >= 0; --k) {
        const number diagonal = times(scale, get(r, k, k));
        const real element = REAL_AT(y, k) * rough_reciprocal(largest_part(diagonal));
        norms.inverse += element * element;
        if (seat->lane == 0) norms.triangle += squared(diagonal);
        EACH(i, 0, k) {
            const number above = times(scale, get(r, i, k));
            REAL_AT(y, i) += sum_of_parts(above) * element;
            norms.triangle += squared(above);
        }
        team_barrier();
    }
    norms.triangle = reduce_over(seat, TEAM_SIZE, SUM, norms.triangle);
    return norms;
}

// The squared norm of the inverse itself. Each work-item finds columns of it, and keeps them in rows of the
// strictly lower triangle of `room`, which may be `r`.
INLINE real inverse_squares(const Seat* seat, Matrix r, real scale, Matrix room) {
    real squares = 0;
    EACH(j, 0, r.cols) {
        const number last = divide_roughly(from_real(unit_scale(scale)), finite_divisor_of(get(r, j, j)));
        squares += squared(last);
        for (extent i = j - 1; i >= 0; --i) {
            number sum = negated(multiply(get(r, i, j), last));
            for (extent p = j - 1; p > i; --p) sum = subtract_product(get(r, i, p), get(room, j, p), sum);
            const number element = divide_roughly(sum, finite_divisor_of(get(r, i, i)));
            set(room, j, i, element);
            squares += squared(element);
        }
    }
    team_barrier();
    return reduce_over(seat, TEAM_SIZE, SUM, squares);
}

// Sets the triangle to `diagonal` times the identity, and leaves the reflectors beside it.
INLINE void set_triangle(const Seat* seat, Matrix a, bool is_lower, number diagonal) {
    EACH_COL(j, 0, a.cols) EACH_ROW(i, is_lower ? j : 0, is_lower ? a.rows : j + 1) set(a, i, j, i == j ? diagonal : ZERO);
}

// B = V S^-1 U^H B over the first `rank` singular values, by way of the column `w`. Teams that only share the barriers
// of another leave their B as it is.
INLINE void apply_pseudoinverse(const Seat* seat, Matrix u, Matrix values, Matrix v, int rank, bool writes, Matrix b,
                                Matrix w) {
    for (extent j = 0; j < b.cols; ++j) {
        EACH(i, 0, rank) {
            number sum = ZERO;
            for (extent p = 0; p < b.rows; ++p) sum = multiply_add(conjugate(get(u, p, i)), get(b, p, j), sum);
            set(w, i, 0, divide(sum, divisor_of(from_real(REAL_AT(values, i)))));
        }
        team_barrier();
        EACH(i, 0, writes ? b.rows : 0) {
            number sum = ZERO;
            for (extent p = 0; p < rank; ++p) sum = multiply_add(get(v, i, p), get(w, p, 0), sum);
            set(b, i, j, sum);
        }
        team_barrier();
    }
}

// Whether the bounds leave the rank of the upper triangle `r` in doubt, for a team that `has_item`.
INLINE bool is_rank_in_doubt(const Seat* seat, Matrix r, real rcond, bool has_item, Matrix scratch) {
    real largest = 0;
    EACH(k, 0, r.rows) largest = fmax(largest, largest_part(get(r, k, k)));
    const real scale = unit_scale(reduce_over(seat, TEAM_SIZE, MAXIMUM_NUMBER, largest));
    Norms norms = comparison_bound(seat, r, scale, scratch);
    const bool is_in_doubt = has_item && !proves_full_rank(norms, rcond);
    if (!any_team(seat, is_in_doubt)) return false;
    norms.inverse = inverse_squares(seat, r, scale, IS_STAGED ? r : scratch);
    return is_in_doubt && !proves_full_rank(norms, rcond);
}

// Solves by the SVD of the triangle in `a`, if this team `writes`, and gives the rank.
INLINE int solve_by_svd(const Seat* seat, Matrix a, bool is_lower, real rcond, bool writes, Matrix b, Matrix scratch) {
    const extent n = a.rows;
    const int region = is_lower ? LOWER_TRIANGLE : UPPER_TRIANGLE;
    const Matrix u = sized(scratch, n, n), v = sized(corner(scratch, 0, n), n, n);
    const Matrix values = sized(corner(scratch, 0, 2 * n), n, 1), w = corner(scratch, 0, 2 * n + 1);
    EACH_COL(j, 0, n) EACH_ROW(i, 0, n) set(u, i, j, IS_OUTSIDE(region, i, j) ? ZERO : get(a, i, j));
    team_barrier();
    const int info = decompose(seat, u, values, u, v, corner(scratch, 0, 2 * n + 2));
    team_barrier();

    int rank = 0;
    for (extent k = 0; k < n; ++k) rank += REAL_AT(values, k) > rcond * REAL_AT(values, 0);
    apply_pseudoinverse(seat, u, values, v, rank, writes, b, w);
    // A diagonal of NaN passes a failure on to the triangular solve.
    if (writes) set_triangle(seat, a, is_lower, info == 0 ? ONE : NAN_NUMBER);
    return rank;
}

SUBGROUP_KERNEL lapack_truncated_svd(TASK_PARAMETERS) {
    BEGIN_TASK();
    const Stack as = STACK(A, a, number), bs = STACK(B, b, number), ranks = STACK(LIST, list, int);
    const Stack scratches = STACK(SCRATCH, scratch, number);
    if (KIND == SVD) {
        bool has_work = false;
        for (u32 item = 0; item < share.items; ++item) {
            has_work |= ((GLOBAL const int*)ranks.start)[item * ranks.item_stride] == IN_DOUBT;
        }
        if (!has_work) return;
        // Those reads must come before any work-item's writes to the ranks.
        group_barrier_global();
        fetch(ranks, WHOLE);
    }
    fetch(as, TASK_IS_LOWER ? LOWER_TRIANGLE : UPPER_TRIANGLE);
    fetch(bs, WHOLE);
    hand_over();

    const Matrix a = matrix_of(seat, as), b = matrix_of(seat, bs), scratch = matrix_of(seat, scratches);
    const Matrix rank = matrix_of(seat, ranks);
    const bool has_item = seat->team < (int)share.items;
    const real rcond = real_part(alpha);
    const bool is_in_doubt = KIND & BOUNDS
                                 ? is_rank_in_doubt(seat, TASK_IS_LOWER ? transposed(a) : a, rcond, has_item, scratch)
                                 : has_item && index_at(rank, 0) == IN_DOUBT;
    int found = IN_DOUBT;
    if (KIND & SVD) {
        if (any_team(seat, is_in_doubt)) found = solve_by_svd(seat, a, TASK_IS_LOWER, rcond, is_in_doubt, b, scratch);
    }
    team_barrier();
    if (seat->lane == 0) set_index(rank, 0, is_in_doubt ? found : (int)a.rows);

    if (IS_STAGED) {
        const bool is_own = is_in_doubt == (KIND == SVD);
        if (!is_own) set_triangle(seat, a, TASK_IS_LOWER, ONE);
        if (KIND == BOUNDS) solve_triangle(seat, a, TASK_IS_LOWER, false, ONE, b);
        else team_barrier();
        const int info = conclude_solve(seat, task, a, sized(a, 0, 0), b);
        if (is_own) {
            REPORT(info);
        }
    }
    hand_over();
    send(bs, WHOLE);
    send(ranks, WHOLE);
}
