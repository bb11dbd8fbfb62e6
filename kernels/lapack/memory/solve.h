// Right-hand sides that stay in memory. lapack/routines.h says what each routine does.
#pragma once
#include "lapack/memory/columns.h"

typedef Matrix Sides;

INLINE void take_sides(const Seat* seat, Sides* sides, Matrix b, number alpha) {
    *sides = b;
    if (!is_zero(add(alpha, negated(ONE)))) {
        EACH_COL(j, 0, b.cols) EACH_ROW(i, 0, b.rows) set(b, i, j, scale(alpha, get(b, i, j)));
    }
    team_barrier();
}

INLINE bool scale_sides_down(const Seat* seat, Sides* sides) {
    const bool is_scaled = scale_down(seat, *sides);
    team_barrier();
    return is_scaled;
}

INLINE void put_sides(const Seat* seat, const Sides* sides, Matrix b) { team_barrier(); }

INLINE void substitute(Seat* seat, Matrix a, bool is_lower, bool is_unit, Sides* sides) {
    const Matrix b = *sides;
    STEPS(step, b.rows) {
        const extent k = is_lower ? step : b.rows - 1 - step;
        if (!is_unit && seat->row == 0) {
            const Divisor diagonal = divisor_of(get(a, k, k));
            EACH_COL(j, 0, b.cols) set(b, k, j, divide(get(b, k, j), diagonal));
        }
        if (TEAM_ROWS > 1) team_barrier();
        EACH_COL(j, 0, b.cols) {
            subtract_multiple(seat, corner(b, 0, j), corner(a, 0, k), get(b, k, j), is_lower ? k + 1 : 0,
                              is_lower ? b.rows : k);
        }
        if (TEAM_ROWS > 1) team_barrier();
    }
}

INLINE void apply_reflectors(Seat* seat, Matrix a, Matrix tau, bool is_adjoint, Sides* sides) {
    for (extent step = 0; step < tau.rows; ++step) {
        const extent k = is_adjoint ? step : tau.rows - 1 - step;
        reflect(seat, corner(a, k, k), conjugate_if(is_adjoint, get(tau, k, 0)), corner(*sides, k, 0));
    }
}
