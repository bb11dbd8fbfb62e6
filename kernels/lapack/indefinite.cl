// The factorisation A = L D L^T or L D L^H with Bunch and Kaufman's diagonal pivoting (sytf2, hetf2), or a solve with it
// (sytrs, hetrs) if there is a B. D has blocks of one and two rows, and the list has the pivots in LAPACK's form.
//
// The kernel works on A's lower triangle. For an upper one, it is given every operand in reverse order, and only counts
// the pivots and the status from the other end. The control flow depends on the data, so a team must not share its
// barriers with another.
//
// Given: a KIND that is nonzero if A is Hermitian.
#include "lapack/memory/factor.h"
#include "lapack/task.h"

// (1 + sqrt(17)) / 8, which minimises the bound on the growth of the elements.
#define PIVOT_THRESHOLD ((real)0.6403882f)

INLINE number mirror_image(number z) { return conjugate_if(KIND, z); }

// Any element of the matrix whose lower triangle is stored.
INLINE number element_at(Matrix a, extent i, extent j) {
    const number stored = get(a, MAX(i, j), MIN(i, j));
    return KIND && i == j ? from_real(real_part(stored)) : conjugate_if(KIND && i < j, stored);
}

INLINE void set_element(Matrix a, extent i, extent j, number z) {
    set(a, MAX(i, j), MIN(i, j), conjugate_if(KIND && i < j, z));
}

// A block of D, and the row with which its last row is interchanged.
typedef struct {
    int size, other;
} Pivot;

// How the caller counts row k, from one.
INLINE int row_number(bool is_lower, Matrix a, extent k) { return (int)(is_lower ? k + 1 : a.rows - k); }

// The row of a pivot that is out of range is -1.
INLINE Pivot stored_pivot(bool is_lower, Matrix pivots, extent k) {
    const int stored = index_at(pivots, k);
    const u32 counted = stored < 0 ? -(u32)stored : (u32)stored;
    const int row = is_lower ? (int)(counted - 1) : (int)((u32)pivots.rows - counted);
    const Pivot pivot = {stored < 0 ? 2 : 1, counted - 1 < pivots.rows ? row : -1};
    return pivot;
}

// Overwrites (`*x`, `*y`) with its product with the inverse of the block of D at row k.
INLINE void divide_by_block(Matrix a, extent k, int size, number* x, number* y) {
    if (size == 1) {
        *x = divide(*x, divisor_of(element_at(a, k, k)));
        return;
    }
    const Divisor below = divisor_of(get(a, k + 1, k)), above = divisor_of(element_at(a, k, k + 1));
    const number first = divide(element_at(a, k, k), above), second = divide(element_at(a, k + 1, k + 1), below);
    const number upper = divide(*x, above), lower = divide(*y, below);
    const Divisor determinant = divisor_of(multiply_add(first, second, negated(ONE)));
    *x = divide(multiply_add(second, upper, negated(lower)), determinant);
    *y = divide(multiply_add(first, lower, negated(upper)), determinant);
}

INLINE Pivot choose_pivot(const Member* member, Matrix a, extent k) {
    Pivot pivot = {1, (int)k};
    if (k + 1 == a.rows) return pivot;
    const int row = pivot_row(member, a, k, k + 1, a.rows);
    real in_row = 0;
    EACH(j, k, a.cols) if (j != row) in_row = fmax(in_row, pivot_magnitude(element_at(a, row, j)));
    in_row = reduce_over(member, TEAM_SIZE, MAXIMUM_NUMBER, in_row);
    const real in_column = pivot_magnitude(get(a, row, k)), own = pivot_magnitude(element_at(a, k, k));
    if (own >= PIVOT_THRESHOLD * in_column || own > PIVOT_THRESHOLD * in_column * (in_column / in_row)) return pivot;
    pivot.other = row;
    pivot.size = pivot_magnitude(element_at(a, row, row)) >= PIVOT_THRESHOLD * in_row ? 1 : 2;
    return pivot;
}

// Swaps rows and columns `own` and `other` of the trailing submatrix that starts at row k.
INLINE void swap_symmetrically(const Member* member, Matrix a, extent k, extent own, extent other) {
    EACH(i, k, a.rows) {
        if (i == other) continue;
        const extent moved = i == own ? other : i;
        const number here = element_at(a, i, own);
        set_element(a, i, own, element_at(a, moved, other));
        set_element(a, moved, other, here);
        if (i == own) set(a, other, own, mirror_image(get(a, other, own)));
    }
}

// Row j of L's block column at k, mirrored.
INLINE void multipliers_of(Matrix a, extent k, int size, extent j, number* x, number* y) {
    *x = mirror_image(get(a, j, k));
    *y = size == 2 ? mirror_image(get(a, j, k + 1)) : ZERO;
    // Only a column of zeros has a zero pivot.
    if (size == 2 || !is_zero(element_at(a, k, k))) divide_by_block(a, k, size, x, y);
}

INLINE void factor_indefinite(const Member* member, Matrix a, bool is_lower, Matrix pivots) {
    for (extent k = 0; k < a.rows;) {
        const Pivot pivot = choose_pivot(member, a, k);
        const extent next = k + pivot.size;
        team_barrier();
        if (pivot.other != next - 1) swap_symmetrically(member, a, k, next - 1, pivot.other);
        team_barrier();
        number x, y;
        EACH_COL(j, next, a.cols) {
            multipliers_of(a, k, pivot.size, j, &x, &y);
            subtract_multiple(member, trailing(a, 0, j), trailing(a, 0, k), x, j, a.rows);
            if (pivot.size == 2) subtract_multiple(member, trailing(a, 0, j), trailing(a, 0, k + 1), y, j, a.rows);
        }
        team_barrier();
        EACH(j, next, a.rows) {
            multipliers_of(a, k, pivot.size, j, &x, &y);
            set(a, j, k, mirror_image(x));
            if (pivot.size == 2) set(a, j, k + 1, mirror_image(y));
        }
        EACH(i, k, next) set_index(pivots, i, (pivot.size == 2 ? -1 : 1) * row_number(is_lower, a, pivot.other));
        k = next;
    }
    team_barrier();
    if (KIND) EACH(k, 0, a.rows) set(a, k, k, element_at(a, k, k));
    team_barrier();
}

// The status: the first block of D that is singular or not finite, or whose pivots are not valid.
INLINE int first_unusable_block(Matrix a, bool is_lower, Matrix pivots) {
    for (extent k = 0; k < a.rows;) {
        const Pivot pivot = stored_pivot(is_lower, pivots, k);
        bool is_usable = pivot.other >= 0 && k + pivot.size <= a.rows;
        if (is_usable && pivot.size == 1) is_usable = is_invertible(element_at(a, k, k));
        if (is_usable && pivot.size == 2) {
            is_usable = index_at(pivots, k + 1) == index_at(pivots, k) && is_invertible(get(a, k + 1, k)) &&
                        is_finite(element_at(a, k, k)) && is_finite(element_at(a, k + 1, k + 1));
        }
        if (!is_usable) return row_number(is_lower, a, k);
        k += pivot.size;
    }
    return 0;
}

// Solves for column j of `b`, by one member.
INLINE void solve_indefinite(Matrix a, bool is_lower, Matrix pivots, Matrix b, extent j) {
    for (extent k = 0; k < a.rows;) {
        const Pivot pivot = stored_pivot(is_lower, pivots, k);
        const extent last = k + pivot.size - 1;
        swap_in_column(b, j, last, pivot.other);
        for (extent p = k; p <= last; ++p) {
            const number known = get(b, p, j);
            for (extent i = last + 1; i < a.rows; ++i) set(b, i, j, subtract_product(get(a, i, p), known, get(b, i, j)));
        }
        number x = get(b, k, j), y = get(b, last, j);
        divide_by_block(a, k, pivot.size, &x, &y);
        set(b, last, j, y), set(b, k, j, x);
        k = last + 1;
    }
    for (extent last = a.rows - 1; last >= 0;) {
        const Pivot pivot = stored_pivot(is_lower, pivots, last);
        for (extent p = last + 1 - pivot.size; p <= last; ++p) {
            number sum = get(b, p, j);
            for (extent i = last + 1; i < a.rows; ++i) sum = subtract_product(mirror_image(get(a, i, p)), get(b, i, j), sum);
            set(b, p, j, sum);
        }
        swap_in_column(b, j, last, pivot.other);
        last -= pivot.size;
    }
}

SUBGROUP_KERNEL lapack_indefinite(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), bs = BATCH(B, b, number), lists = BATCH(LIST, list, int);
    stage_in(as, LOWER_TRIANGLE);
    if (MAY_HAVE(B)) stage_in(bs, WHOLE), stage_in(lists, WHOLE);
    staging_barrier();

    const Matrix a = matrix_of(member, as), b = matrix_of(member, bs), pivots = matrix_of(member, lists);
    if (!MAY_HAVE(B)) factor_indefinite(member, a, TASK_IS_LOWER, pivots);
    const int info = first_unusable_block(a, TASK_IS_LOWER, pivots);
    if (MAY_HAVE(B) && info == 0) EACH(j, 0, b.cols) solve_indefinite(a, TASK_IS_LOWER, pivots, b, j);
    fill_nan_if(member, info, b);
    WRITE_STATUS(info);

    staging_barrier();
    if (MAY_HAVE(B)) stage_out(bs, WHOLE);
    else stage_out(as, LOWER_TRIANGLE), stage_out(lists, WHOLE);
}
