// Right-hand sides in registers, with the factor read from memory. A team of one row exchanges nothing.
#pragma once
#include "lapack/registers/tile.h"

typedef Tile Sides;

// The work-items that own the tiles' row r take turns, as far as that is among so many `steps`.
#define EACH_TURN(turn, r, steps) \
    ROUND_ROWS for (int turn = 0; turn < TEAM_ROWS && turn < steps_in_row(r, steps); ++turn)

INLINE int steps_in_row(int r, int steps) { return MIN(TEAM_ROWS, steps - r * TEAM_ROWS); }
INLINE int step_in_row(int r, int turn, int steps, bool is_forward) {
    return r * TEAM_ROWS + (is_forward ? turn : steps_in_row(r, steps) - 1 - turn);
}

INLINE void take_sides(const Seat* seat, Sides* sides, Matrix b, number alpha) {
    load_tile(seat, sides, b, false);
    TILE_COL(c) TILE_ROW(r) sides->at[r][c] = scale(alpha, sides->at[r][c]);
}

INLINE bool scale_sides_down(const Seat* seat, Sides* sides) { return scale_tile_down(seat, sides); }

INLINE void put_sides(const Seat* seat, const Sides* sides, Matrix b) { store_tile(seat, sides, b, false); }

// What the tiles' row r is divided by.
INLINE Divisor diagonal_of(const Seat* seat, Matrix a, bool is_unit, int r, int rows) {
    return divisor_of(!is_unit && HAS_ROW(r, rows) ? get(a, ROW_OF(r), ROW_OF(r)) : ONE);
}

// Intel's CPU runtime 2026.2 can give a subgroup part of another's complex divisor, if that is kept across a barrier.
#define KEEPS_DIVISORS !(SHUFFLE == SHUFFLE_INTEL && IS_COMPLEX && TEAM_ROWS > 1)

INLINE void substitute(Seat* seat, Matrix a, bool is_lower, bool is_unit, Sides* sides) {
    TILE_ROW(nth) {
        const int own = is_lower ? nth : TILE_ROWS - 1 - nth;
        const Divisor kept = diagonal_of(seat, a, is_unit, own, sides->rows);
        EACH_TURN(turn, own, sides->rows) {
            const Divisor diagonal = KEEPS_DIVISORS ? kept : diagonal_of(seat, a, is_unit, own, sides->rows);
            const int k = step_in_row(own, turn, sides->rows, is_lower);
            const bool owns_row = seat->row == k % TEAM_ROWS;
            number x[TILE_COLS];
            TILE_COL(c) x[c] = is_unit ? sides->at[own][c] : divide(sides->at[own][c], diagonal);
            if (TEAM_ROWS > 1) {
                LINE(row);
                if (owns_row) TILE_COL(c) if (c * TEAM_COLS < sides->cols) row[IN_ROW(seat->col, c)] = x[c];
                team_barrier();
                TILE_COL(c) if (c * TEAM_COLS < sides->cols) x[c] = row[IN_ROW(seat->col, c)];
            }
            TILE_ROW(r) {
                const bool is_later = r != own ? (r > own) == is_lower
                                               : TEAM_ROWS > 1 && (is_lower ? ROW_OF(r) > k : ROW_OF(r) < k);
                if (!is_later || !HAS_ROW(r, sides->rows)) continue;
                const number factor = get(a, ROW_OF(r), k);
                TILE_COL(c) sides->at[r][c] = subtract_product(factor, x[c], sides->at[r][c]);
            }
            TILE_COL(c) sides->at[own][c] = owns_row ? x[c] : sides->at[own][c];
        }
    }
}

INLINE void apply_reflectors(Seat* seat, Matrix a, Matrix tau, bool is_adjoint, Sides* sides) {
    TILE_ROW(nth) {
        const int own = is_adjoint ? nth : TILE_ROWS - 1 - nth;
        EACH_TURN(turn, own, tau.rows) {
            const int k = step_in_row(own, turn, tau.rows, is_adjoint);
            number v[TILE_ROWS];
            TILE_ROW(r) {
                const bool is_below = r > own || (r == own && ROW_OF(r) > k);
                v[r] = is_below && HAS_ROW(r, a.rows) ? get(a, ROW_OF(r), k) : ZERO;
            }
            if (seat->row == k % TEAM_ROWS) v[own] = ONE;
            TILE_COL(c) reflect_column(seat, sides, c, v, own, conjugate_if(is_adjoint, get(tau, k, 0)));
        }
    }
}
