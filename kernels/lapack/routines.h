// The unblocked factorisations and solves that a team runs. Each routine is implemented once for a matrix in registers
// (registers/) and once for a matrix of any size in memory (memory/), with the same interface:
//
//     factor_cholesky   potf2. Overwrites the lower triangle with L. A pivot that is not positive is left unchanged.
//     factor_lu         getf2. Pivots are counted from `base`. B, which may be empty, becomes L^-1 P B.
//     invert            Gauss-Jordan inversion with partial pivoting. It needs a column of indices as scratch, and
//                       returns the status.
//     factor_qr         geqr2. Leaves R on and above the diagonal, and the reflectors below it. It returns whether R
//                       is still scaled down: see scaling.h.
//     load_rhs          Starts work on alpha times the right-hand sides.
//     scale_rhs_down    Applies `scale_down` to them.
//     substitute        trsm. Forward or back substitution on them.
//     apply_reflectors  unm2r. Multiplies them by Q or its adjoint.
//     store_rhs         Ends that work, and leaves the result in B.
//
// All but `substitute` and `apply_reflectors` end with a team barrier.
//
// Given: IN_REGISTERS.
#pragma once
#include "lapack/scaling.h"

#if IN_REGISTERS
#include "lapack/registers/factor.h"
#include "lapack/registers/solve.h"
#if TEAM_SIZE == 1 && TILE_ROWS <= MAX_CANCELLING_ROWS
#include "lapack/registers/tiny_lu.h"
#else
#include "lapack/registers/lu.h"
#endif
#else
#include "lapack/memory/factor.h"
#include "lapack/memory/solve.h"
#endif

// trsm on the left: B = alpha A^-1 B.
INLINE void solve_triangle(Member* member, Matrix a, bool is_lower, bool is_unit, number alpha, Matrix b) {
    Rhs rhs;
    load_rhs(member, &rhs, b, alpha);
    substitute(member, a, is_lower, is_unit, &rhs);
    store_rhs(member, &rhs, b);
}

// potrs with the lower factor L.
INLINE void solve_cholesky(Member* member, Matrix l, Matrix b) {
    Rhs rhs;
    load_rhs(member, &rhs, b, ONE);
    substitute(member, l, true, false, &rhs);
    substitute(member, conjugated(transposed(l)), false, false, &rhs);
    store_rhs(member, &rhs, b);
}

// getrs, with pivots that are counted from one.
INLINE void solve_lu(Member* member, Matrix factors, Matrix pivots, bool is_transposed, Matrix b) {
    if (!is_transposed) swap_rows(member, b, pivots, 1, false);
    if (is_transposed) factors = transposed(factors);
    Rhs rhs;
    load_rhs(member, &rhs, b, ONE);
    substitute(member, factors, true, !is_transposed, &rhs);
    substitute(member, factors, false, is_transposed, &rhs);
    store_rhs(member, &rhs, b);
    if (is_transposed) swap_rows(member, b, pivots, 1, true);
}
