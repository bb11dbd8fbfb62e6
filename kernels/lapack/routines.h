// Factorisations and solves, for a matrix in registers or one that stays in memory. Both kinds have:
//
//     factor_cholesky   The lower triangle becomes L. A pivot that is not positive stays as it is.
//     factor_lu         With partial pivoting. Pivots count from `base`. B, which may be empty, becomes L^-1 P B.
//     invert            By Gauss and Jordan. It gives the status, and needs a column of indices.
//     factor_qr         R above the diagonal and on it, and the reflectors below. It gives whether R is still
//                       scaled down: see scaling.h.
//     take_sides        Starts to work on alpha times some right-hand sides, which put_sides ends.
//     scale_sides_down  Scales them as `scale_down` does a matrix.
//     substitute        Solves with a triangle.
//     apply_reflectors  Multiplies by Q or its adjoint.
//
// All but the last two end with the team's barrier. Given: IN_REGISTERS, and IN_LANES, which has only the solves.
#pragma once
#include "lapack/scaling.h"

#if IN_REGISTERS
#include "lapack/registers/factor.h"
#include "lapack/registers/solve.h"
#if TEAM_SIZE == 1 && TILE_ROWS <= MAX_CANCELLING_ROWS
#include "lapack/registers/tiny.h"
#else
#include "lapack/registers/eliminate.h"
#endif
#elif IN_LANES
#include "lapack/lanes/solve.h"
#else
#include "lapack/memory/factor.h"
#include "lapack/memory/solve.h"
#endif

INLINE void solve_triangle(Seat* seat, Matrix a, bool is_lower, bool is_unit, number alpha, Matrix b) {
    Sides sides;
    take_sides(seat, &sides, b, alpha);
    substitute(seat, a, is_lower, is_unit, &sides);
    put_sides(seat, &sides, b);
}

INLINE void solve_cholesky(Seat* seat, Matrix l, Matrix b) {
    Sides sides;
    take_sides(seat, &sides, b, ONE);
    substitute(seat, l, true, false, &sides);
    substitute(seat, conjugated(transposed(l)), false, false, &sides);
    put_sides(seat, &sides, b);
}

INLINE void solve_lu(Seat* seat, Matrix factors, Matrix pivots, bool is_transposed, Matrix b) {
    if (!is_transposed) swap_rows(seat, b, pivots, 1, false);
    if (is_transposed) factors = transposed(factors);
    Sides sides;
    take_sides(seat, &sides, b, ONE);
    substitute(seat, factors, true, !is_transposed, &sides);
    substitute(seat, factors, false, is_transposed, &sides);
    put_sides(seat, &sides, b);
    if (is_transposed) swap_rows(seat, b, pivots, 1, true);
}
