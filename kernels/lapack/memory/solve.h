// Column-oriented forward and back substitution (trsm) and the application of Householder reflectors (unm2r), for
// right-hand sides in local or global memory. lapack/routines.h describes the interface.
#pragma once
#include "lapack/memory/columns.h"

typedef Matrix Rhs;

INLINE void load_rhs(const Member* member, Rhs* rhs, Matrix b, number alpha) {
    *rhs = b;
    if (!is_zero(add(alpha, negated(ONE)))) {
        EACH_COL(j, 0, b.cols) EACH_ROW(i, 0, b.rows) set(b, i, j, scale(alpha, get(b, i, j)));
    }
    team_barrier();
}

INLINE bool scale_rhs_down(const Member* member, Rhs* rhs) {
    const bool is_scaled = scale_down(member, *rhs);
    team_barrier();
    return is_scaled;
}

INLINE void store_rhs(const Member* member, const Rhs* rhs, Matrix b) { team_barrier(); }

INLINE void substitute(Member* member, Matrix a, bool is_lower, bool is_unit, Rhs* rhs) {
    const Matrix b = *rhs;
    STEPS(step, b.rows) {
        const extent k = is_lower ? step : b.rows - 1 - step;
        if (!is_unit && member->row == 0) {
            const Divisor diagonal = divisor_of(get(a, k, k));
            EACH_COL(j, 0, b.cols) set(b, k, j, divide(get(b, k, j), diagonal));
        }
        if (TEAM_ROWS > 1) team_barrier();
        EACH_COL(j, 0, b.cols) {
            subtract_multiple(member, trailing(b, 0, j), trailing(a, 0, k), get(b, k, j), is_lower ? k + 1 : 0,
                              is_lower ? b.rows : k);
        }
        if (TEAM_ROWS > 1) team_barrier();
    }
}

INLINE void apply_reflectors(Member* member, Matrix a, Matrix tau, bool is_adjoint, Rhs* rhs) {
    for (extent step = 0; step < tau.rows; ++step) {
        const extent k = is_adjoint ? step : tau.rows - 1 - step;
        reflect(member, trailing(a, k, k), conjugate_if(is_adjoint, get(tau, k, 0)), trailing(*rhs, k, 0));
    }
}
