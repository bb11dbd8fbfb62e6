// LU with partial pivoting and Gauss-Jordan inversion, for one work-item that holds up to four rows.
//
// It swaps rows by conditional moves. Each step then knows which rows are left, and does no arithmetic on the others.
#pragma once
#include "lapack/registers/tile.h"

// Swaps the row of column k's pivot into row k, and gives that row. Only the first `live` rows can be a pivot's.
INLINE int raise_pivot(Tile* tile, int k, int live) {
    int row = k;
    real largest = size_of(tile->at[k][k]);
    TILE_ROW(r) {
        if (r <= k || r >= live) continue;
        const real size = size_of(tile->at[r][k]);
        row = size > largest ? r : row;
        largest = fmax(size, largest);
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

// B stands in the tile after A, and is eliminated with it.
INLINE void factor_lu(Seat* seat, Matrix a, Matrix pivots, int base, Matrix b) {
    Tile tile;
    load_tile(seat, &tile, a, false);
    TILE_COL(c) TILE_ROW(r) if (c >= a.cols && is_held(seat, r, c - a.cols, b, false)) tile.at[r][c] = get(b, r, c - a.cols);
    UNROLL for (int k = 0; k < MAX_STEPS; ++k) {
        if (k >= pivots.rows) continue;
        set_index(pivots, k, base + raise_pivot(&tile, k, a.rows));
        // An LU goes on past a zero pivot.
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
    store_tile(seat, &tile, a, false);
    TILE_COL(c) TILE_ROW(r) if (c >= a.cols && is_held(seat, r, c - a.cols, b, false)) set(b, r, c - a.cols, tile.at[r][c]);
}

// If `indices` is shorter than A, only so much of A is inverted and the rest is scratch.
INLINE int invert(Seat* seat, Matrix a, Matrix indices) {
    const int order = MIN(a.rows, indices.rows);
    Tile tile;
    load_tile(seat, &tile, a, false);
    // Column k of the tile becomes that of the inverse which has the number of the k-th pivot's row in A.
    int origins[TILE_ROWS], info = 0;
    Divisor divisors[TILE_ROWS];
    TILE_ROW(r) origins[r] = r;
    UNROLL for (int k = 0; k < MAX_STEPS; ++k) {
        if (k >= order) continue;
        const int row = raise_pivot(&tile, k, order), displaced = origins[k];
        TILE_ROW(r) if (r > k) origins[k] = row == r ? origins[r] : origins[k], origins[r] = row == r ? displaced : origins[r];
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
        // This gives the reciprocal its last digit.
        divisors[r].reciprocal = multiply_add(subtract_product(divisors[r].reciprocal, divisors[r].scaled, ONE),
                                              divisors[r].reciprocal, divisors[r].reciprocal);
        UNROLL for (int c = 0; c < MAX_STEPS; ++c) {
            if (c >= order) continue;
            const number element = divide_roughly(tile.at[r][c], divisors[r]);
            set(a, r, origins[c], element);
            are_finite &= is_finite(element);
        }
    }
    return info == 0 && !are_finite ? order + 1 : info;
}
