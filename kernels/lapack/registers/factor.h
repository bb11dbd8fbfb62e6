// Right-looking Cholesky factorisation (potf2) and Householder QR (geqr2), for a matrix in a team's registers. Each
// step broadcasts one column to the whole team. lapack/routines.h describes the interface.
#pragma once
#include "lapack/registers/tile.h"

#define BROADCAST_COLUMN(buffer, tile, k, c)                                           \
    EXCHANGE_BUFFER(buffer);                                                           \
    if (OWNS_COL(k)) {                                                                 \
        TILE_ROW(r) if (!IS_ABOVE_DIAGONAL(r, c)) buffer[ROW_OF(r)] = (tile).at[r][c]; \
    }                                                                                  \
    team_barrier()

INLINE void factor_cholesky(Member* member, Matrix a) {
    Tile tile;
    load_tile(member, &tile, a, true);
    EACH_STEP(k, c, a.rows) {
        BROADCAST_COLUMN(column, tile, k, c);
        const real pivot = real_part(column[k]), root = sqrt(pivot), inverse = 1 / root;
        number l[TILE_ROWS];
        TILE_ROW(r) {
            l[r] = IS_ROW_AFTER(r, k, c) ? times(inverse, TEAM_COLS == 1 ? tile.at[r][c] : column[ROW_OF(r)]) : ZERO;
        }
        TILE_COL(j) {
            if (!IS_COL_AFTER(j, k, c) || !HAS_COL(j, a.cols)) continue;
            const number u = times(inverse, conjugate(column[COL_OF(j)]));
            TILE_ROW(r) if (!IS_ABOVE_DIAGONAL(r, j)) tile.at[r][j] = subtract_product(l[r], u, tile.at[r][j]);
        }
        if (OWNS_COL(k)) TILE_ROW(r) tile.at[r][c] = IS_ROW_AT(r, k, c) ? from_real(pivot > 0 ? root : pivot) : l[r];
    }
    store_tile(member, &tile, a, true);
}

INLINE bool factor_qr(Member* member, Matrix a, Matrix tau) {
    Tile tile;
    load_tile(member, &tile, a, false);
    const bool is_scaled = scale_tile_down(member, &tile);
    EACH_STEP(k, c, tau.rows) {
        BROADCAST_COLUMN(column, tile, k, c);
        number v[TILE_ROWS];
        real largest = largest_part(column[k]), squares = 0;
        TILE_ROW(r) v[r] = IS_ROW_AFTER(r, k, c) && HAS_ROW(r, a.rows) ? column[ROW_OF(r)] : ZERO;
        TILE_ROW(r) if (!IS_ABOVE_DIAGONAL(r, c)) largest = fmax(largest, largest_part(v[r]));
        const real scale = unit_scale(reduce_over(member, TEAM_ROWS, MAXIMUM_NUMBER, largest));
        TILE_ROW(r) if (!IS_ABOVE_DIAGONAL(r, c)) v[r] = times(scale, v[r]), squares += squared(v[r]);
        const Reflector h = reflector_of(times(scale, column[k]), reduce_over(member, TEAM_ROWS, SUM, squares), scale);
        TILE_ROW(r) v[r] = IS_ROW_AT(r, k, c) ? ONE : multiply(h.tail_factor, v[r]);
        TILE_COL(j) {
            if (j < c + (TEAM_COLS == 1) || j * TEAM_COLS >= a.cols) continue;
            const number own_tau = IS_COL_AFTER(j, k, c) ? conjugate(h.tau) : ZERO;
            reflect_column(member, &tile, j, v, c * TEAM_COLS / TEAM_ROWS, own_tau);
        }
        if (!OWNS_COL(k)) continue;
        TILE_ROW(r) {
            if (IS_ROW_AFTER(r, k, c)) tile.at[r][c] = v[r];
            if (IS_ROW_AT(r, k, c)) tile.at[r][c] = from_real(h.beta);
        }
        if (member->row == 0) set(tau, k, 0, h.tau);
    }
    store_tile(member, &tile, a, false);
    return is_scaled;
}
