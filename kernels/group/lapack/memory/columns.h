// What the routines on matrices in memory are made of: multiples of columns, and reflections.
#pragma once
#include "group/lapack/lists.h"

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

// v^H times the first column of `c`, if it has one, for a column of the grid. Its first work-item gives the `head`.
INLINE number dot_with_reflector(const Seat* seat, Matrix v, Matrix c, number head) {
    number sum = head;
    if (c.cols > 0) EACH_ROW(i, 1, c.rows) sum = multiply_add(conjugate(get(v, i, 0)), get(c, i, 0), sum);
    return sum_over(seat, TEAM_ROWS, sum);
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
    real largest = largest_part(head), squares = 0;
    EACH(i, 1, m.rows) largest = fmax(largest, largest_part(get(m, i, 0)));
    const real scale = unit_scale(reduce_over(seat, TEAM_SIZE, GREATEST_NUMBER, largest));
    EACH(i, 1, m.rows) squares += squared(times(scale, get(m, i, 0)));
    const Reflector h = reflector_of(times(scale, head), reduce_over(seat, TEAM_SIZE, SUM, squares), scale);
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
