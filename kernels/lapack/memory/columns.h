// Column operations for matrices in memory: axpy, dot products, and generating and applying Householder reflectors
// (larfg and larf).
#pragma once
#include "lapack/scaling.h"

// The compiler cannot move a load above a store to the same matrix, so loops issue this many loads before their stores.
#define LOADS_AHEAD 4
#define UNROLLED(index, count) ALWAYS_UNROLL for (int index = 0; index < (count); ++index)

// The loops for the tiniest matrices are fully unrolled, so that their last steps fold away. For larger ones, unrolling
// would only slow the compiler.
#if IS_FULLY_UNROLLED || IS_TINY
#define UNROLL_IF_TINY UNROLL
#else
#define UNROLL_IF_TINY NO_UNROLL
#endif

// Sets y(i, 0) to the expression `value` for each of this member's rows `i` in [`from`, `to`).
#define UPDATE_ROWS(y, i, from, to, value)                                                              \
    extent top = (from) + member->row;                                                                  \
    UNROLL_IF_TINY for (; top + (LOADS_AHEAD - 1) * TEAM_ROWS < (to); top += LOADS_AHEAD * TEAM_ROWS) { \
        number results[LOADS_AHEAD];                                                                    \
        UNROLLED(r, LOADS_AHEAD) {                                                                      \
            const extent i = top + r * TEAM_ROWS;                                                       \
            results[r] = value;                                                                         \
        }                                                                                               \
        UNROLLED(r, LOADS_AHEAD) set(y, top + r * TEAM_ROWS, 0, results[r]);                            \
    }                                                                                                   \
    UNROLL_IF_TINY for (extent i = top; i < (to); i += TEAM_ROWS) set(y, i, 0, value)

// axpy on the first columns, y -= factor x, for this member's rows in [`from`, `to`).
INLINE void subtract_multiple(const Member* member, Matrix y, Matrix x, number factor, extent from, extent to) {
    UPDATE_ROWS(y, i, from, to, subtract_product(get(x, i, 0), factor, get(y, i, 0)));
}

// `subtract_multiple` as part of step k of an elimination. y must be a whole column of the matrix.
INLINE void eliminate_in_column(const Member* member, Matrix y, Matrix x, number factor, extent from, extent to,
                                int k) {
    if (y.rows > MAX_CANCELLING_ROWS) subtract_multiple(member, y, x, factor, from, to);
    else EACH_ROW(i, from, to) set(y, i, 0, subtract_cancelling(get(x, i, 0), factor, get(y, i, 0), k));
}

// A work-item sums a long column in chunks of this many terms. With a single running sum, the rounding errors of a
// million equal terms would cost half of a float's digits.
#define CHUNK_TERMS 512
// Only the solvers' own kernels define A_ROWS. The others compute reflectors of matrices that are small.
#ifdef A_ROWS
#define HAS_LONG_COLUMNS (!IS_EXACT || A_ROWS > CHUNK_TERMS)
#else
#define HAS_LONG_COLUMNS 0
#endif

INLINE number dot_in_rows(const Member* member, Matrix v, Matrix c, extent from, extent to, number sum) {
    EACH_ROW(i, from, to) sum = multiply_add(conjugate(get(v, i, 0)), get(c, i, 0), sum);
    return sum;
}

// v^H times the first column of `c`, or zero if `c` has no columns, reduced down one column of the grid. The leading
// one of v is implicit, so the first member of that column passes c's first element as `head`, and the others pass
// zero.
INLINE number dot_with_reflector(const Member* member, Matrix v, Matrix c, number head) {
    const extent chunk = CHUNK_TERMS * TEAM_ROWS;
    number sum = head;
    if (c.cols > 0) {
        extent top = 1;
        for (; HAS_LONG_COLUMNS && top + chunk < c.rows; top += chunk) {
            sum = add(sum, dot_in_rows(member, v, c, top, top + chunk, ZERO));
        }
        sum = dot_in_rows(member, v, c, top, c.rows, sum);
    }
    return sum_over(member, TEAM_ROWS, sum);
}

INLINE real squares_in_rows(const Member* member, Matrix m, real scale, extent from, extent to, real sum) {
    EACH(i, from, to) sum += squared(times(scale, get(m, i, 0)));
    return sum;
}

// The squared norm of `scale` times the first column, without its first element.
INLINE real squares_of_tail(const Member* member, Matrix m, real scale) {
    const extent chunk = CHUNK_TERMS * TEAM_SIZE;
    real sum = 0;
    extent top = 1;
    for (; HAS_LONG_COLUMNS && top + chunk < m.rows; top += chunk) {
        sum += squares_in_rows(member, m, scale, top, top + chunk, 0);
    }
    return reduce_over(member, TEAM_SIZE, SUM, squares_in_rows(member, m, scale, top, m.rows, sum));
}

// larf: C = (I - tau v v^H) C. The first column of `v` holds v, whose leading one is implicit.
INLINE void reflect(const Member* member, Matrix v, number tau, Matrix c) {
    UNROLL_IF_TINY for (extent first = 0; first < c.cols; first += TEAM_COLS) {
        const Matrix column = trailing(c, 0, first + member->col);
        const bool exists = column.cols > 0, has_head = exists && member->row == 0;
        const number head = has_head ? get(column, 0, 0) : ZERO;
        const number sum = multiply(tau, dot_with_reflector(member, v, column, head));
        if (has_head) set(column, 0, 0, add(head, negated(sum)));
        if (exists) subtract_multiple(member, column, v, sum, 1, c.rows);
    }
    team_barrier();
}

// larfg: generates the reflector that zeroes the first column below its first element, and stores v there.
INLINE Reflector generate_reflector(const Member* member, Matrix m) {
    const number head = get(m, 0, 0);
    real largest = largest_part(head);
    EACH(i, 1, m.rows) largest = fmax(largest, largest_part(get(m, i, 0)));
    const real scale = unit_scale(reduce_over(member, TEAM_SIZE, MAXIMUM_NUMBER, largest));
    const Reflector h = reflector_of(times(scale, head), squares_of_tail(member, m, scale), scale);
    EACH(i, 1, m.rows) set(m, i, 0, multiply(h.tail_factor, times(scale, get(m, i, 0))));
    team_barrier();
    return h;
}

// One step of Householder QR: generates the first column's reflector H, and applies H^H to the other columns.
INLINE Reflector reduce_column(const Member* member, Matrix m) {
    const Reflector h = generate_reflector(member, m);
    reflect(member, m, conjugate(h.tau), trailing(m, 0, 1));
    return h;
}
