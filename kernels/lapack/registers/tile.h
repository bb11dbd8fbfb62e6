// A matrix in its team's registers. Element (r, c) of a work-item's tile is in the r-th row and c-th
// column of the grid's copies, so the work stays even as a factorisation shrinks.
//
// Registers have no addresses. So a loop over steps is unrolled over the tile's columns, and within each
// it goes round the work-items that own them. Its code then grows with the tile, not the matrix.
//
// Given: TILE_ROWS, TILE_COLS; and LINES_AT, LINE_LEN, LINES_PITCH and ROW_PITCH, which lay out each
// team's two lines.
#pragma once
#include "lapack/scaling.h"

typedef struct {
    number at[TILE_ROWS][TILE_COLS];
    int rows, cols;
} Tile;

#define TILE_ROW(r) UNROLL for (int r = 0; r < TILE_ROWS; ++r)
#define TILE_COL(c) UNROLL for (int c = 0; c < TILE_COLS; ++c)
#define ROW_OF(r) ((r) * TEAM_ROWS + seat->row)
#define COL_OF(c) ((c) * TEAM_COLS + seat->col)

// A loop over one owner must vanish, for its index to be a constant. PoCL miscompiles some over two.
#if TEAM_COLS <= (PTX_ARCH ? 1 : 2)
#define ROUND_COLS UNROLL
#else
#define ROUND_COLS NO_UNROLL
#endif
#if TEAM_ROWS == 1
#define ROUND_ROWS UNROLL
#else
#define ROUND_ROWS NO_UNROLL
#endif

// Step k of `steps` has its column in the tiles' column c.
#define EACH_STEP(k, c, steps) \
    TILE_COL(c) ROUND_COLS for (int owner = 0, k = c * TEAM_COLS; owner < TEAM_COLS && k < (steps); ++owner, ++k)
#define OWNS_COL(k) (seat->col == (k) % TEAM_COLS)

// These are constants after unrolling, but at the edge.
#define HAS_ROW(r, rows) ((r) * TEAM_ROWS < (rows) && (((r) + 1) * TEAM_ROWS <= (rows) || ROW_OF(r) < (rows)))
#define HAS_COL(c, cols) ((c) * TEAM_COLS < (cols) && (((c) + 1) * TEAM_COLS <= (cols) || COL_OF(c) < (cols)))
#define IS_ABOVE_DIAGONAL(r, c) (((r) + 1) * TEAM_ROWS <= (c) * TEAM_COLS)
#define IS_BELOW_DIAGONAL(r, c) ((r) * TEAM_ROWS >= ((c) + 1) * TEAM_COLS)
#define IS_ROW_AFTER(r, k, c) (!IS_ABOVE_DIAGONAL(r, c) && (IS_BELOW_DIAGONAL(r, c) || ROW_OF(r) > (k)))
#define IS_ROW_AT(r, k, c) (!IS_ABOVE_DIAGONAL(r, c) && !IS_BELOW_DIAGONAL(r, c) && ROW_OF(r) == (k))
#define IS_COL_AFTER(j, k, c) ((j) > (c) || ((j) == (c) && TEAM_COLS > 1 && COL_OF(j) > (k)))

// Declares room for a row or column, which its owners write before a barrier and all read after it.
// Two take turns, so one barrier does for each.
#if TEAM_SIZE == 1
#define LINE(name) number name[LINE_LEN]
#else
#define LINE(name)                                                                                    \
    LOCAL number* const name = LOCAL_AT(number, seat->storage, LINES_AT) + seat->team * LINES_PITCH + \
                               (seat->turn ^= LINE_LEN)
#endif

// In a row's line, each work-item's elements are neighbours, and so move in packets.
#define IN_ROW(owner, c) ((owner) * ROW_PITCH + (c))

INLINE bool is_held(const Seat* seat, int r, int c, Matrix m, bool is_lower) {
    const bool is_in_triangle = !IS_ABOVE_DIAGONAL(r, c) && (IS_BELOW_DIAGONAL(r, c) || ROW_OF(r) >= COL_OF(c));
    return HAS_ROW(r, m.rows) && HAS_COL(c, m.cols) && (!is_lower || is_in_triangle);
}

// Zeros stand beyond the matrix, and above the diagonal if `is_lower`. Offsets from the work-item's own corner are
// constants. From the matrix's, NVIDIA's OpenCL would keep an address for each element.
INLINE void load_tile(const Seat* seat, Tile* tile, Matrix m, bool is_lower) {
    tile->rows = m.rows;
    tile->cols = m.cols;
    const Matrix own = corner(m, seat->row, seat->col);
    TILE_COL(c) TILE_ROW(r) {
        tile->at[r][c] = is_held(seat, r, c, m, is_lower) ? get(own, r * TEAM_ROWS, c * TEAM_COLS) : ZERO;
    }
}

INLINE void store_tile(const Seat* seat, const Tile* tile, Matrix m, bool is_lower) {
    const Matrix own = corner(m, seat->row, seat->col);
    TILE_COL(c) TILE_ROW(r) {
        if (is_held(seat, r, c, m, is_lower)) set(own, r * TEAM_ROWS, c * TEAM_COLS, tile->at[r][c]);
    }
    team_barrier();
}

// `scale_down` for a matrix in registers.
INLINE bool scale_tile_down(const Seat* seat, Tile* tile) {
    bool has_huge = false;
    TILE_COL(c) TILE_ROW(r) has_huge |= is_huge(tile->at[r][c]);
    const bool is_scaled = team_has_huge(seat, has_huge);
    // A branch around this costs a double-precision QR 7% of its speed.
    TILE_COL(c) TILE_ROW(r) tile->at[r][c] = times(is_scaled ? SCALE_DOWN : 1, tile->at[r][c]);
    return is_scaled;
}

// Column j of the tiles becomes (I - tau v v^H) times itself, where v is zero before the tiles' row `first`.
INLINE void reflect_column(const Seat* seat, Tile* tile, int j, const number* v, int first, number tau) {
    number sum = ZERO;
    TILE_ROW(r) if (r >= first) sum = multiply_add(conjugate(v[r]), tile->at[r][j], sum);
    sum = multiply(tau, sum_over(seat, TEAM_ROWS, sum));
    TILE_ROW(r) if (r >= first) tile->at[r][j] = subtract_product(v[r], sum, tile->at[r][j]);
}
