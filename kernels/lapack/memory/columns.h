// What the routines on matrices in memory are made of: multiples of columns, and reflections.
#pragma once
#include "lapack/scaling.h"

// A compiler cannot load past a store to the same matrix, so this many loads go first.
#define LOADS_AHEAD 4
#define AHEAD(index, count) ALWAYS_UNROLL for (int index = 0; index < (count); ++index)

// The tiniest matrices are reduced in straight code, in which the last steps fold away. For others, that
// would only slow the compiler.
#if IS_STRAIGHT || IS_TINY
#define UNROLL_IF_TINY UNROLL
#else
#define UNROLL_IF_TINY NO_UNROLL
#endif

// Sets each of this work-item's rows `i` of y's first column, from `from` to `to`, to `value`.
#define UPDATE_ROWS(y, i, from, to, value)                                                              \
    extent top = (from) + seat->row;                                                                    \
    UNROLL_IF_TINY for (; top + (LOADS_AHEAD - 1) * TEAM_ROWS < (to); top += LOADS_AHEAD * TEAM_ROWS) { \
        number results[LOADS_AHEAD];                                                                    \
        AHEAD(r, LOADS_AHEAD) {                                                                         \
            const extent i = top + r * TEAM_ROWS;                                                       \
            results[r] = value;                                                                         \
        }                                                                                               \
        AHEAD(r, LOADS_AHEAD) set(y, top + r * TEAM_ROWS, 0, results[r]);                               \
    }                                                                                                   \
    UNROLL_IF_TINY for (extent i = top; i < (to); i += TEAM_ROWS) set(y, i, 0, value)

// The first column of y, less `factor` times that of x, in this work-item's rows from `from` to `to`.
INLINE void subtract_multiple(const Seat* seat, Matrix y, Matrix x, number factor, extent from, extent to) {
    UPDATE_ROWS(y, i, from, to, subtract_product(get(x, i, 0), factor, get(y, i, 0)));
}

// The same as step k of a factorisation, where y is a whole column.
INLINE void eliminate_in_column(const Seat* seat, Matrix y, Matrix x, number factor, extent from, extent to, int k) {
    if (y.rows > MAX_CANCELLING_ROWS) subtract_multiple(seat, y, x, factor, from, to);
    else EACH_ROW(i, from, to) set(y, i, 0, subtract_cancelling(get(x, i, 0), factor, get(y, i, 0), k));
}

// A work-item sums a long column in chunks of so many terms. In one running sum, the rounding errors of a million equal
// terms would take half of a float's digits.
#define CHUNK_TERMS 512
#if !IS_EXACT || A_ROWS > CHUNK_TERMS
#define HAS_LONG_COLUMNS 1
#else
#define HAS_LONG_COLUMNS 0
#endif

INLINE number dot_in_rows(const Seat* seat, Matrix v, Matrix c, extent from, extent to, number sum) {
    EACH_ROW(i, from, to) sum = multiply_add(conjugate(get(v, i, 0)), get(c, i, 0), sum);
    return sum;
}

// v^H times the first column of `c`, if it has one, for a column of the grid. Its first work-item gives the `head`.
INLINE number dot_with_reflector(const Seat* seat, Matrix v, Matrix c, number head) {
    const extent chunk = CHUNK_TERMS * TEAM_ROWS;
    number sum = head;
    if (c.cols > 0) {
        extent top = 1;
        for (; HAS_LONG_COLUMNS && top + chunk < c.rows; top += chunk) {
            sum = add(sum, dot_in_rows(seat, v, c, top, top + chunk, ZERO));
        }
        sum = dot_in_rows(seat, v, c, top, c.rows, sum);
    }
    return sum_over(seat, TEAM_ROWS, sum);
}

INLINE real squares_in_rows(const Seat* seat, Matrix m, real scale, extent from, extent to, real sum) {
    EACH(i, from, to) sum += squared(times(scale, get(m, i, 0)));
    return sum;
}

// The sum of the squares of `scale` times the first column, below its head.
INLINE real squares_of_tail(const Seat* seat, Matrix m, real scale) {
    const extent chunk = CHUNK_TERMS * TEAM_SIZE;
    real sum = 0;
    extent top = 1;
    for (; HAS_LONG_COLUMNS && top + chunk < m.rows; top += chunk) {
        sum += squares_in_rows(seat, m, scale, top, top + chunk, 0);
    }
    return reduce_over(seat, TEAM_SIZE, SUM, squares_in_rows(seat, m, scale, top, m.rows, sum));
}

// C = (I - tau v v^H) C. The first column of `v` holds v, but for its leading one.
INLINE void reflect(const Seat* seat, Matrix v, number tau, Matrix c) {
    UNROLL_IF_TINY for (extent first = 0; first < c.cols; first += TEAM_COLS) {
        const Matrix column = corner(c, 0, first + seat->col);
        const bool exists = column.cols > 0, has_head = exists && seat->row == 0;
        const number head = has_head ? get(column, 0, 0) : ZERO;
        const number sum = multiply(tau, dot_with_reflector(seat, v, column, head));
        if (has_head) set(column, 0, 0, add(head, negated(sum)));
        if (exists) subtract_multiple(seat, column, v, sum, 1, c.rows);
    }
    team_barrier();
}

// Replaces the tail of the first column with its reflector's.
INLINE Reflector find_reflector(const Seat* seat, Matrix m) {
    const number head = get(m, 0, 0);
    real largest = largest_part(head);
    EACH(i, 1, m.rows) largest = fmax(largest, largest_part(get(m, i, 0)));
    const real scale = unit_scale(reduce_over(seat, TEAM_SIZE, MAXIMUM_NUMBER, largest));
    const Reflector h = reflector_of(times(scale, head), squares_of_tail(seat, m, scale), scale);
    EACH(i, 1, m.rows) set(m, i, 0, multiply(h.weight, times(scale, get(m, i, 0))));
    team_barrier();
    return h;
}

// The same, and applies H^H to the other columns.
INLINE Reflector reduce_column(const Seat* seat, Matrix m) {
    const Reflector h = find_reflector(seat, m);
    reflect(seat, m, conjugate(h.tau), corner(m, 0, 1));
    return h;
}
