// A matrix that is distributed cyclically over the registers of a team. Element (r, c) of a member's tile is element (r
// * TEAM_ROWS + member->row, c * TEAM_COLS + member->col) of the matrix. The cyclic distribution keeps the work
// balanced as the trailing submatrix of a factorisation shrinks.
//
// Registers cannot be indexed at run time. A loop over a factorisation's steps is therefore split in two: an unrolled
// outer loop over the tile's columns, and a rolled inner loop over the members that own them. The code grows with the
// tile rather than with the matrix.
//
// Given: TILE_ROWS and TILE_COLS; EXCHANGE_AT, EXCHANGE_LEN, EXCHANGE_PITCH and ROW_PITCH, which lay out each team's
// two exchange buffers in local memory.
#pragma once
#include "lapack/scaling.h"

typedef struct {
    number at[TILE_ROWS][TILE_COLS];
    int rows, cols;
} Tile;

#define TILE_ROW(r) UNROLL for (int r = 0; r < TILE_ROWS; ++r)
#define TILE_COL(c) UNROLL for (int c = 0; c < TILE_COLS; ++c)
#define ROW_OF(r) ((r) * TEAM_ROWS + member->row)
#define COL_OF(c) ((c) * TEAM_COLS + member->col)

// A loop over a single owner must be unrolled, so that its index is a constant. Loops over two are unrolled except on
// NVIDIA's and Intel's GPUs, because PoCL miscompiles some of them.
#if TEAM_COLS <= (PTX_ARCH || IS_INTEL_GPU ? 1 : 2)
#define UNROLL_COL_OWNERS UNROLL
#else
#define UNROLL_COL_OWNERS NO_UNROLL
#endif
#if TEAM_ROWS == 1
#define UNROLL_ROW_OWNERS UNROLL
#else
#define UNROLL_ROW_OWNERS NO_UNROLL
#endif

// Loops over a factorisation's steps k. Column k of the matrix is in column c of its owners' tiles.
#define EACH_STEP(k, c, steps)                                                             \
    TILE_COL(c) UNROLL_COL_OWNERS                                                          \
    for (int owner = 0, k = c * TEAM_COLS; owner < TEAM_COLS && k < (steps); ++owner, ++k)
#define OWNS_COL(k) (member->col == (k) % TEAM_COLS)

// After unrolling, these are compile-time constants except at the matrix's edge or on its diagonal.
#define HAS_ROW(r, rows) ((r) * TEAM_ROWS < (rows) && (((r) + 1) * TEAM_ROWS <= (rows) || ROW_OF(r) < (rows)))
#define HAS_COL(c, cols) ((c) * TEAM_COLS < (cols) && (((c) + 1) * TEAM_COLS <= (cols) || COL_OF(c) < (cols)))
#define IS_ABOVE_DIAGONAL(r, c) (((r) + 1) * TEAM_ROWS <= (c) * TEAM_COLS)
#define IS_BELOW_DIAGONAL(r, c) ((r) * TEAM_ROWS >= ((c) + 1) * TEAM_COLS)
#define IS_ROW_AFTER(r, k, c) (!IS_ABOVE_DIAGONAL(r, c) && (IS_BELOW_DIAGONAL(r, c) || ROW_OF(r) > (k)))
#define IS_ROW_AT(r, k, c) (!IS_ABOVE_DIAGONAL(r, c) && !IS_BELOW_DIAGONAL(r, c) && ROW_OF(r) == (k))
#define IS_COL_AFTER(j, k, c) ((j) > (c) || ((j) == (c) && TEAM_COLS > 1 && COL_OF(j) > (k)))

// These loop over the rows and columns of a tile that can come after row or column k, which is in its owners' column c.
#define LATER_ROW(r, c) TILE_ROW(r) if (((r) + 1) * TEAM_ROWS > (c) * TEAM_COLS + 1)
#define LATER_COL(j, c) TILE_COL(j) if ((j) >= (c) + (TEAM_COLS == 1))

#define PACKET_NUMBERS (16 / (int)sizeof(number))

// Declares a buffer through which a row or column is broadcast: its owners write it before a barrier, and all members
// read it afterwards. Two buffers alternate, so each broadcast needs only one barrier. Their offset counts packets, so
// that the compiler can tell their alignment.
#if TEAM_SIZE == 1
typedef number* Exchange;
#define EXCHANGE_BUFFER(name) number name[EXCHANGE_LEN]
#else
typedef LOCAL number* Exchange;
INLINE Exchange last_exchange_buffer(const Member* member) {
    const Exchange first = LOCAL_AT(number, member->storage, EXCHANGE_AT) + member->team * EXCHANGE_PITCH;
    return first + PACKET_NUMBERS * member->exchange_offset;
}
#define EXCHANGE_BUFFER(name)                                  \
    member->exchange_offset ^= EXCHANGE_LEN / PACKET_NUMBERS; \
    const Exchange name = last_exchange_buffer(member)
#endif

// Where a row's element goes in an exchange buffer. Each owner's elements are adjacent, so they move as vectors.
#define ROW_SLOT(owner, c) ((owner) * ROW_PITCH + (c))

// The first column of the tiles that is in the same packet of such a row as column c.
#define PACKET_START(c) (ROW_PITCH % PACKET_NUMBERS == 0 ? (c) / PACKET_NUMBERS * PACKET_NUMBERS : (c))

// Element i from the aligned `start`. Each call loads the whole packet, and the compiler merges those loads. Left to
// itself, it would not use packets unless the first element that is wanted starts one.
INLINE number element_in_packets(Exchange start, int i) {
#if TEAM_SIZE > 1 && PTX_ARCH
    const int parts = IS_COMPLEX ? 2 : 1, first = i % PACKET_NUMBERS * parts;
    const Packet packet = load_local_packet(start + i / PACKET_NUMBERS * PACKET_NUMBERS, 16);
    return from_parts(real_from_bits(REAL_TYPE, bits_at(packet, first, sizeof(real))),
                      real_from_bits(REAL_TYPE, bits_at(packet, first + parts - 1, sizeof(real))));
#else
    return start[i];
#endif
}

// A broadcast row's element for column c of this member's tile.
INLINE number broadcast_element(const Member* member, Exchange row, int c) {
    const Exchange own = row + ROW_SLOT(member->col, 0);
    return ROW_PITCH % PACKET_NUMBERS == 0 ? element_in_packets(own, c) : own[c];
}

// Whether element (r, c) of this member's tile lies within `m`, and within its lower triangle if `is_lower`.
INLINE bool is_held(const Member* member, int r, int c, Matrix m, bool is_lower) {
    const bool is_in_triangle = !IS_ABOVE_DIAGONAL(r, c) && (IS_BELOW_DIAGONAL(r, c) || ROW_OF(r) >= COL_OF(c));
    return HAS_ROW(r, m.rows) && HAS_COL(c, m.cols) && (!is_lower || is_in_triangle);
}

// The tile is padded with zeros beyond the matrix, and above the diagonal if `is_lower`. Elements are addressed by
// constant offsets from the member's first one. With offsets from the start of the matrix, NVIDIA's OpenCL compiler
// would keep a separate address for each.
INLINE void load_tile(const Member* member, Tile* tile, Matrix m, bool is_lower) {
    tile->rows = m.rows;
    tile->cols = m.cols;
    const Matrix own = trailing(m, member->row, member->col);
    TILE_COL(c) TILE_ROW(r) {
        tile->at[r][c] = is_held(member, r, c, m, is_lower) ? get(own, r * TEAM_ROWS, c * TEAM_COLS) : ZERO;
    }
}

INLINE void store_tile(const Member* member, const Tile* tile, Matrix m, bool is_lower) {
    const Matrix own = trailing(m, member->row, member->col);
    TILE_COL(c) TILE_ROW(r) {
        if (is_held(member, r, c, m, is_lower)) set(own, r * TEAM_ROWS, c * TEAM_COLS, tile->at[r][c]);
    }
    team_barrier();
}

// `scale_down` for a matrix in registers.
INLINE bool scale_tile_down(const Member* member, Tile* tile) {
    bool has_huge = false;
    TILE_COL(c) TILE_ROW(r) has_huge |= is_huge(tile->at[r][c]);
    const bool is_scaled = team_has_huge(member, has_huge);
    // The multiplication is unconditional, because a branch around it slows a double-precision QR by 7%.
    TILE_COL(c) TILE_ROW(r) tile->at[r][c] = times(is_scaled ? SCALE_DOWN : 1, tile->at[r][c]);
    return is_scaled;
}

// Applies the reflector I - tau v v^H to column j of the tiles. v is zero above row `first` of the tiles.
INLINE void reflect_column(const Member* member, Tile* tile, int j, const number* v, int first, number tau) {
    number sum = ZERO;
    TILE_ROW(r) if (r >= first) sum = multiply_add(conjugate(v[r]), tile->at[r][j], sum);
    sum = multiply(tau, sum_over(member, TEAM_ROWS, sum));
    TILE_ROW(r) if (r >= first) tile->at[r][j] = subtract_product(v[r], sum, tile->at[r][j]);
}
