// LU and the inverse in registers. Rows never move: each has a label, the position that swaps have
// brought it to, and goes there when it is stored. An inverse shows no swaps, so there it changes only once,
// but in the smallest matrices. Those must break ties as LU does, for both to agree on which are singular.
#pragma once
#include "lapack/registers/tile.h"

// In the label of a row that has been a pivot's, or is beyond the matrix.
#define DONE 0x80000000u

typedef struct {
    Tile tile;
    u32 label[TILE_ROWS];
    number pivot[TILE_ROWS];
} Labelled;

// Only the first `live` rows can be a pivot's.
INLINE void load_labelled(const Seat* seat, Labelled* rows, Matrix a, int live) {
    load_tile(seat, &rows->tile, a, false);
    TILE_ROW(r) rows->label[r] = ROW_OF(r) | (HAS_ROW(r, live) ? 0 : DONE), rows->pivot[r] = ONE;
}

// A word of an element's size, inverted, so that the least is the largest. NaN is above infinity.
INLINE u32 size_word(number z, int word) {
    const u64 bits = real_to_bits(REAL_TYPE, IS_COMPLEX ? sum_of_parts(z) : real_part(z));
    return ~(u32)(bits >> 32 * word);
}

// All columns of the grid have the same words, so a warp that is one team's can reduce them at once.
INLINE u32 least_down(const Seat* seat, u32 word) {
#if PTX_ARCH >= 80 && TEAM_ROWS >= 4 && TEAM_ROWS <= 32 && TEAM_SIZE >= 32
    asm volatile("redux.sync.min.u32 %0, %0, 0xffffffff;" : "+r"(word));
    return word;
#else
    return least_over(seat, TEAM_ROWS, word);
#endif
}

// The first position, of those not done, with the largest of a column's elements. Sizes are compared as
// words from the highest.
INLINE u32 compare_exactly(const Seat* seat, const Labelled* rows, const number* column) {
    u32 rivals[TILE_ROWS], first = ~0u;
    TILE_ROW(r) rivals[r] = rows->label[r];
    UNROLL for (int word = IS_DOUBLE; word >= 0; --word) {
        u32 keys[TILE_ROWS], least = ~0u;
        TILE_ROW(r) {
            const u32 sign = word == IS_DOUBLE ? 0x80000000u : 0;
            keys[r] = size_word(column[r], word) | sign | (u32)((int)rivals[r] >> 31);
            least = min(least, keys[r]);
        }
        least = least_down(seat, least);
        TILE_ROW(r) rivals[r] = keys[r] == least ? rivals[r] : ~0u;
    }
    TILE_ROW(r) first = min(first, rivals[r]);
    return least_down(seat, first);
}

#define LABEL_BITS 127u

// The same. One reduction nearly always finds it, with the label in place of a size's last bits.
INLINE u32 find_pivot(const Seat* seat, const Labelled* rows, const number* column) {
#if SHUFFLE == SHUFFLE_PTX && TEAM_ROWS > 1 && TEAM_ROWS <= 32 && TEAM_ROWS * TILE_ROWS <= LABEL_BITS + 1
    u32 keys[TILE_ROWS], least = ~0u;
    TILE_ROW(r) {
        keys[r] = (size_word(column[r], IS_DOUBLE) & ~(DONE | LABEL_BITS)) | rows->label[r];
        least = min(least, keys[r]);
    }
    least = least_down(seat, least);
    bool is_close = false;
    TILE_ROW(r) is_close |= keys[r] - least - 1 < LABEL_BITS;
    if (__builtin_expect(!any_lane(is_close), 1)) return least & LABEL_BITS;
#endif
    return compare_exactly(seat, rows, column);
}

// An element's update in step k of an elimination.
INLINE number eliminated(number a, number b, number from, int k) {
    const bool is_small = TILE_ROWS * TEAM_ROWS <= MAX_CANCELLING_ROWS;
    return is_small ? subtract_cancelling(a, b, from, k) : subtract_product(a, b, from);
}

// Step k, whose column is in the tiles' column c. It leaves the multipliers in that column. Jordan's
// form also clears the rows above, and builds the inverse, less each row's division by its pivot.
// It gives the pivot's position.
INLINE u32 eliminate(Seat* seat, Labelled* rows, int k, int c, bool is_jordan) {
    Tile* const tile = &rows->tile;
    number l[TILE_ROWS];
    TILE_ROW(r) l[r] = tile->at[r][c];
    if (TEAM_COLS > 1) {
        LINE(column);
        if (OWNS_COL(k)) TILE_ROW(r) column[ROW_OF(r)] = l[r];
        team_barrier();
        TILE_ROW(r) l[r] = column[ROW_OF(r)];
    }
    const u32 found = find_pivot(seat, rows, l);

    LINE(row);
    if (is_jordan && TEAM_SIZE > 1 && TILE_ROWS == 2 && sizeof(number) == 4) {
        // Choosing between two words costs less than storing both, even where one store is masked.
        const bool is_first = rows->label[0] == found;
        if (is_first || rows->label[TILE_ROWS - 1] == found) {
            TILE_COL(j) row[IN_ROW(seat->col, j)] = is_first ? tile->at[0][j] : tile->at[TILE_ROWS - 1][j];
        }
    } else {
        TILE_ROW(r) {
            if (rows->label[r] != found) continue;
            TILE_COL(j) if (j >= c || is_jordan) row[IN_ROW(seat->col, j)] = tile->at[r][j];
        }
    }
    team_barrier();

    const number pivot = row[IN_ROW(k % TEAM_COLS, c)];
    // An LU goes on past a zero pivot, where an inverse is lost anyway.
    const Divisor divisor = finite_divisor_of(!is_jordan && is_zero(pivot) ? ONE : pivot);
    const bool swaps = !is_jordan || TILE_ROWS * TEAM_ROWS <= MAX_CANCELLING_ROWS;
    TILE_ROW(r) {
        const u32 old = rows->label[r];
        const bool is_cleared = old != found && (is_jordan || old < DONE);
        const number multiplier = divide_finite(l[r], divisor), own = tile->at[r][c];
        rows->label[r] = old == found ? k | DONE : old == k && swaps ? found : old;
        rows->pivot[r] = old == found ? pivot : rows->pivot[r];
        l[r] = is_cleared ? multiplier : ZERO;
        const number kept = is_cleared ? (is_jordan ? negated(multiplier) : multiplier) : is_jordan ? ONE : own;
        tile->at[r][c] = OWNS_COL(k) ? kept : own;
    }
    TILE_COL(j) {
        if (is_jordan ? j == c && OWNS_COL(k) : !IS_COL_AFTER(j, k, c)) continue;
        const number across = row[IN_ROW(seat->col, j)];
        // Only the columns that are still to give a pivot decide whether a matrix is singular.
        const bool decides = j >= c + (TEAM_COLS == 1) && j * TEAM_COLS < tile->cols;
        TILE_ROW(r) {
            const number old = tile->at[r][j];
            tile->at[r][j] = decides ? eliminated(l[r], across, old, k) : subtract_product(l[r], across, old);
        }
    }
    return found;
}

// B stands in the tiles after A, and is eliminated with it.
INLINE void factor_lu(Seat* seat, Matrix a, Matrix pivots, int base, Matrix b) {
    const int beside = CEIL_DIV(a.cols, TEAM_COLS);
    Labelled rows;
    load_labelled(seat, &rows, a, a.rows);
    TILE_COL(c) TILE_ROW(r) {
        if (c < beside || !is_held(seat, r, c - beside, b, false)) continue;
        rows.tile.at[r][c] = get(b, ROW_OF(r), COL_OF(c - beside));
    }
    EACH_STEP(k, c, pivots.rows) {
        const u32 position = eliminate(seat, &rows, k, c, false);
        if (seat->lane == 0) set_index(pivots, k, base + position);
    }
    TILE_COL(c) TILE_ROW(r) {
        const int own = c < beside ? c : c - beside;
        const Matrix to = c < beside ? a : b;
        if (is_held(seat, r, own, to, false)) set(to, rows.label[r] & ~DONE, COL_OF(own), rows.tile.at[r][c]);
    }
    team_barrier();
}

// If `indices` is shorter than A, only so much of A is inverted and the rest is scratch. That spares a matrix
// whose order is no constant a test for each element.
INLINE int invert(Seat* seat, Matrix a, Matrix indices) {
    Labelled rows;
    const int order = MIN(a.rows, indices.rows);
    load_labelled(seat, &rows, a, order);
    EACH_STEP(k, c, order) eliminate(seat, &rows, k, c, true);

    int failed = NO_INDEX;
    Divisor divisors[TILE_ROWS];
    TILE_ROW(r) {
        rows.label[r] &= ~DONE;
        divisors[r] = divisor_of(rows.pivot[r]);
        if (!is_invertible(rows.pivot[r])) failed = min(failed, (int)rows.label[r] + 1);
        // Column k of the tiles belongs to the row that was the k-th pivot's.
        if (seat->col == 0 && HAS_ROW(r, a.rows)) set_index(indices, rows.label[r], ROW_OF(r));
    }
    team_barrier();
    bool are_finite = true;
    TILE_COL(c) {
        if (!HAS_COL(c, a.cols)) continue;
        const int col = index_at(indices, COL_OF(c));
        TILE_ROW(r) {
            if (!HAS_ROW(r, a.rows)) continue;
            const number element = divide_roughly(rows.tile.at[r][c], divisors[r]);
            set(a, rows.label[r], col, element);
            are_finite &= is_finite(element) || !HAS_ROW(r, order) || !HAS_COL(c, order);
        }
    }
    team_barrier();
    return team_status(seat, min(failed, are_finite ? NO_INDEX : order + 1));
}
