// Right-looking LU with partial pivoting (getf2) and Gauss-Jordan inversion, for one work-item that holds a matrix of
// up to four rows.
//
// Unlike lu.h, it really swaps rows, with conditional moves. The rows that remain at each step are then known at
// compile time, and no arithmetic is spent on the others.
#pragma once
#include "lapack/registers/tile.h"

// Finds the pivot of column k among the first `candidate_rows` rows, swaps its row with row k, and returns its index.
INLINE int swap_in_pivot(Tile* tile, int k, int candidate_rows) {
    int row = k;
    real largest = pivot_magnitude(tile->at[k][k]);
    TILE_ROW(r) {
        if (r <= k || r >= candidate_rows) continue;
        const real magnitude = pivot_magnitude(tile->at[r][k]);
        row = magnitude > largest ? r : row;
        largest = fmax(magnitude, largest);
    }
    TILE_COL(c) {
        const number top = tile->at[k][c];
        TILE_ROW(r) {
            if (r <= k) continue;
            tile->at[k][c] = row == r ? tile->at[r][c] : tile->at[k][c];
            tile->at[r][c] = row == r ? top : tile->at[r][c];
        }
    }
    return row;
}

#define MAX_STEPS MIN(TILE_ROWS, TILE_COLS)

// B is appended to A in the tile, and is eliminated along with it.
INLINE void factor_lu(Member* member, Matrix a, Matrix pivots, int base, Matrix b) {
    Tile tile;
    load_tile(member, &tile, a, false);
    TILE_COL(c) TILE_ROW(r) {
        if (c >= a.cols && is_held(member, r, c - a.cols, b, false)) tile.at[r][c] = get(b, r, c - a.cols);
    }
    UNROLL for (int k = 0; k < MAX_STEPS; ++k) {
        if (k >= pivots.rows) continue;
        set_index(pivots, k, base + swap_in_pivot(&tile, k, a.rows));
        // As in LAPACK, the factorisation continues past a zero pivot.
        const Divisor divisor = finite_divisor_of(is_zero(tile.at[k][k]) ? ONE : tile.at[k][k]);
        TILE_ROW(r) {
            if (r <= k) continue;
            const number l = tile.at[r][k] = divide_finite(tile.at[r][k], divisor);
            TILE_COL(c) {
                if (c <= k) continue;
                tile.at[r][c] = c < a.cols ? subtract_cancelling(l, tile.at[k][c], tile.at[r][c], k)
                                           : subtract_product(l, tile.at[k][c], tile.at[r][c]);
            }
        }
    }
    store_tile(member, &tile, a, false);
    TILE_COL(c) TILE_ROW(r) {
        if (c >= a.cols && is_held(member, r, c - a.cols, b, false)) set(b, r, c - a.cols, tile.at[r][c]);
    }
}

// If `indices` is shorter than A, only the leading block of that order is inverted and the rest of A is scratch.
INLINE int invert(Member* member, Matrix a, Matrix indices) {
    const int order = MIN(a.rows, indices.rows);
    Tile tile;
    load_tile(member, &tile, a, false);
    // origins[k] is the original index of the row now at k. Column k of the tile becomes that column of the inverse.
    int origins[TILE_ROWS], info = 0;
    Divisor divisors[TILE_ROWS];
    TILE_ROW(r) origins[r] = r;
    UNROLL for (int k = 0; k < MAX_STEPS; ++k) {
        if (k >= order) continue;
        const int row = swap_in_pivot(&tile, k, order), displaced = origins[k];
        TILE_ROW(r) if (r > k) {
            origins[k] = row == r ? origins[r] : origins[k];
            origins[r] = row == r ? displaced : origins[r];
        }
        info = info == 0 && !is_invertible(tile.at[k][k]) ? k + 1 : info;
        divisors[k] = finite_divisor_of(tile.at[k][k]);
        TILE_ROW(r) {
            if (r == k) continue;
            const number l = divide_finite(tile.at[r][k], divisors[k]);
            TILE_COL(c) {
                tile.at[r][c] = c == k           ? negated(l)
                                : c > k && r > k ? subtract_cancelling(l, tile.at[k][c], tile.at[r][c], k)
                                                 : subtract_product(l, tile.at[k][c], tile.at[r][c]);
            }
        }
        tile.at[k][k] = ONE;
    }

    bool are_finite = true;
    TILE_ROW(r) {
        if (r >= order) continue;
        // One Newton step makes the approximate reciprocal accurate to its last digit.
        divisors[r].reciprocal = multiply_add(subtract_product(divisors[r].reciprocal, divisors[r].scaled, ONE),
                                              divisors[r].reciprocal, divisors[r].reciprocal);
        UNROLL for (int c = 0; c < MAX_STEPS; ++c) {
            if (c >= order) continue;
            const number element = divide_approximately(tile.at[r][c], divisors[r]);
            set(a, r, origins[c], element);
            are_finite &= is_finite(element);
        }
    }
    return info == 0 && !are_finite ? order + 1 : info;
}
