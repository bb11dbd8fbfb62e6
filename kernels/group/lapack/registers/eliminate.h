// LU and the inverse in registers. Rows never move: each has a label, the position that swaps have
// brought it to, and goes there when it is stored.
#pragma once
#include "group/lapack/registers/tile.h"

typedef struct {
    Tile tile;
    // Negative for rows beyond the matrix.
    int position[TILE_ROWS];
} Labelled;

typedef struct {
    number value;
    int position;
} Pivot;

INLINE void load_labelled(const Seat* seat, Labelled* rows, Matrix a) {
    load_tile(seat, &rows->tile, a, false);
    TILE_ROW(r) rows->position[r] = HAS_ROW(r, a.rows) ? ROW_OF(r) : -1;
}

// The first position from k on with the largest of a column's elements.
INLINE int find_pivot(const Seat* seat, const Labelled* rows, const number* column, int k) {
    real sizes[TILE_ROWS], largest = -1;
    TILE_ROW(r) sizes[r] = rows->position[r] >= k ? size_of(column[r]) : -1;
    TILE_ROW(r) largest = fmax(largest, sizes[r]);
    largest = reduce_over(seat, TEAM_ROWS, GREATEST_NUMBER, largest);
    int first = NO_INDEX;
    TILE_ROW(r) first = min(first, sizes[r] == largest ? rows->position[r] : NO_INDEX);
    return least_over(seat, TEAM_ROWS, first);
}

// Step k, whose column is in the tiles' column c. It leaves the multipliers in that column. Jordan's
// form also clears the rows above, and builds the inverse, less each row's division by its pivot.
INLINE Pivot eliminate(Seat* seat, Labelled* rows, int k, int c, bool is_jordan) {
    Tile* const tile = &rows->tile;
    number l[TILE_ROWS];
    TILE_ROW(r) l[r] = tile->at[r][c];
    if (TEAM_COLS > 1) {
        LINE(column);
        if (OWNS_COL(k)) TILE_ROW(r) column[ROW_OF(r)] = l[r];
        team_barrier();
        TILE_ROW(r) l[r] = column[ROW_OF(r)];
    }
    const int found = find_pivot(seat, rows, l, k);

    LINE(row);
    bool has_pivot = TEAM_ROWS == 1;
    TILE_ROW(r) has_pivot |= rows->position[r] == found;
    TILE_COL(j) {
        if ((j < c && !is_jordan) || j * TEAM_COLS >= tile->cols) continue;
        number element = tile->at[0][j];
        TILE_ROW(r) element = r > 0 && rows->position[r] == found ? tile->at[r][j] : element;
        if (has_pivot) row[COL_OF(j)] = element;
    }
    team_barrier();

    const Pivot pivot = {row[k], found};
    const Divisor divisor = divisor_of(is_zero(pivot.value) ? ONE : pivot.value);
    TILE_ROW(r) {
        const int old = rows->position[r], position = old == found ? k : old == k ? found : old;
        const bool is_cleared = is_jordan ? position != k : position > k;
        const number multiplier = divide(l[r], divisor);
        rows->position[r] = position;
        l[r] = is_cleared ? multiplier : ZERO;
    }
    TILE_COL(j) {
        const bool is_changed = is_jordan ? j != c || !OWNS_COL(k) : IS_COL_AFTER(j, k, c);
        if (!is_changed || j * TEAM_COLS >= tile->cols) continue;
        const number across = row[COL_OF(j)];
        TILE_ROW(r) tile->at[r][j] = subtract_product(l[r], across, tile->at[r][j]);
    }
    TILE_ROW(r) {
        const number own = tile->at[r][c];
        const number stored = is_jordan ? (rows->position[r] == k ? ONE : negated(l[r])) : rows->position[r] > k ? l[r] : own;
        tile->at[r][c] = OWNS_COL(k) ? stored : own;
    }
    return pivot;
}

INLINE void factor_lu(Seat* seat, Matrix a, Matrix pivots, int base) {
    Labelled rows;
    load_labelled(seat, &rows, a);
    EACH_STEP(k, c, pivots.rows) {
        const Pivot pivot = eliminate(seat, &rows, k, c, false);
        if (seat->lane == 0) INDEX_AT(pivots, k) = base + pivot.position;
    }
    TILE_COL(c) TILE_ROW(r) if (is_held(seat, r, c, a, false)) set(a, rows.position[r], COL_OF(c), rows.tile.at[r][c]);
    team_barrier();
}

INLINE int invert(Seat* seat, Matrix a, Matrix indices) {
    Labelled rows;
    load_labelled(seat, &rows, a);
    number pivots[TILE_ROWS];
    TILE_ROW(r) pivots[r] = ONE;
    int info = 0;
    EACH_STEP(k, c, a.rows) {
        const number pivot = eliminate(seat, &rows, k, c, true).value;
        TILE_ROW(r) pivots[r] = rows.position[r] == k ? pivot : pivots[r];
        if (info == 0 && !is_invertible(pivot)) info = k + 1;
    }
    // Column k of the tiles belongs to the row that was the k-th pivot.
    TILE_ROW(r) if (seat->col == 0 && HAS_ROW(r, a.rows)) INDEX_AT(indices, rows.position[r]) = ROW_OF(r);
    team_barrier();
    Divisor divisors[TILE_ROWS];
    TILE_ROW(r) divisors[r] = divisor_of(pivots[r]);
    TILE_COL(c) {
        if (!HAS_COL(c, a.cols)) continue;
        const int col = INDEX_AT(indices, COL_OF(c));
        TILE_ROW(r) if (HAS_ROW(r, a.rows)) set(a, rows.position[r], col, divide(rows.tile.at[r][c], divisors[r]));
    }
    team_barrier();
    return info;
}
