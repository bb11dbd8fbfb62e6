// Cholesky and QR in registers. Each step shares one column with the whole team.
#pragma once
#include "lapack/registers/tile.h"

#define SHARE_COLUMN(line, tile, k, c)                                                            \
    LINE(line);                                                                                   \
    if (OWNS_COL(k)) TILE_ROW(r) if (!IS_ABOVE_DIAGONAL(r, c)) line[ROW_OF(r)] = (tile).at[r][c]; \
    team_barrier()

INLINE void factor_cholesky(Seat* seat, Matrix a) {
    Tile tile;
    load_tile(seat, &tile, a, true);
    EACH_STEP(k, c, a.rows) {
        SHARE_COLUMN(column, tile, k, c);
        const real pivot = real_part(column[k]), root = sqrt(pivot), inverse = 1 / root;
        number l[TILE_ROWS];
        TILE_ROW(r) {
            l[r] = IS_ROW_AFTER(r, k, c) ? times(inverse, TEAM_COLS == 1 ? tile.at[r][c] : column[ROW_OF(r)]) : ZERO;
        }
        TILE_COL(j) {
            if (!IS_COL_AFTER(j, k, c) || !HAS_COL(j, a.cols)) continue;
            const number across = times(inverse, conjugate(column[COL_OF(j)]));
            TILE_ROW(r) if (!IS_ABOVE_DIAGONAL(r, j)) tile.at[r][j] = subtract_product(l[r], across, tile.at[r][j]);
        }
        if (OWNS_COL(k)) TILE_ROW(r) tile.at[r][c] = IS_ROW_AT(r, k, c) ? from_real(pivot > 0 ? root : pivot) : l[r];
    }
    store_tile(seat, &tile, a, true);
}

INLINE bool factor_qr(Seat* seat, Matrix a, Matrix tau) {
    Tile tile;
    load_tile(seat, &tile, a, false);
    const bool is_scaled = scale_tile_down(seat, &tile);
    EACH_STEP(k, c, tau.rows) {
        SHARE_COLUMN(column, tile, k, c);
        number v[TILE_ROWS];
        real largest = largest_part(column[k]), squares = 0;
        TILE_ROW(r) v[r] = IS_ROW_AFTER(r, k, c) && HAS_ROW(r, a.rows) ? column[ROW_OF(r)] : ZERO;
        TILE_ROW(r) if (!IS_ABOVE_DIAGONAL(r, c)) largest = fmax(largest, largest_part(v[r]));
        const real scale = unit_scale(reduce_over(seat, TEAM_ROWS, MAXIMUM_NUMBER, largest));
        TILE_ROW(r) if (!IS_ABOVE_DIAGONAL(r, c)) v[r] = times(scale, v[r]), squares += squared(v[r]);
        const Reflector h = reflector_of(times(scale, column[k]), reduce_over(seat, TEAM_ROWS, SUM, squares), scale);
        TILE_ROW(r) v[r] = IS_ROW_AT(r, k, c) ? ONE : multiply(h.weight, v[r]);
        TILE_COL(j) {
            if (j < c + (TEAM_COLS == 1) || j * TEAM_COLS >= a.cols) continue;
            const number own_tau = IS_COL_AFTER(j, k, c) ? conjugate(h.tau) : ZERO;
            reflect_column(seat, &tile, j, v, c * TEAM_COLS / TEAM_ROWS, own_tau);
        }
        if (!OWNS_COL(k)) continue;
        TILE_ROW(r) {
            if (IS_ROW_AFTER(r, k, c)) tile.at[r][c] = v[r];
            if (IS_ROW_AT(r, k, c)) tile.at[r][c] = from_real(h.beta);
        }
        if (seat->row == 0) set(tau, k, 0, h.tau);
    }
    store_tile(seat, &tile, a, false);
    return is_scaled;
}
