// Multiplying a left and a right panel, each warp by itself.
//
// Floats are widened or rounded to MMA_TYPE on their way to registers. The product of two floats is
// exact as a double, so single precision loses nothing on the tensor cores for doubles.
#pragma once
#include "blas/tensor/panel.h"
#include "blas/tensor/warp_tile.h"

#define PART_LEN MAX(4 / (int)sizeof(input), 1)
#define MMA_DEPTH (8 * PART_LEN)

// What a lane holds of a factor, as dialect/mma.h has it.
#if MMA_TYPE == F64
typedef double Part;
INLINE Part part_of(part value) { return value; }
INLINE Part negated(Part value) { return -value; }
#else
typedef u32 Part;
INLINE Part part_of(part value) { return to_tf32(float_bits(value)); }
INLINE Part negated(Part bits) { return bits ^ 0x80000000; }
#endif

// One A, or two of B.
typedef struct {
    Part at[PLANES][4];
} Fragment;

// Where part `index` of a fragment starts. A's parts go down first, and B's along the depth.
INLINE u32 part_row(bool is_a, u32 index) { return (is_a ? index % 2 : index / 2) * 8; }
INLINE u32 part_depth(bool is_a, u32 index) { return (is_a ? index / 2 : index % 2) * (MMA_DEPTH / 2); }

// From an element to the one so many rows and depths on, which must have the same lag.
INLINE int distance_in(Panel panel, int rows, int depths) {
    return panel.is_along_depth ? rows * (int)panel.pitch + depths : depths * (int)panel.pitch + rows;
}

INLINE void gather_part(Fragment* fragment, int index, Panel panel, u32 first_row, int distance) {
    const u32 row = first_row + quad_id(), depth = lane_in_quad() * PART_LEN;
#if INPUT_TYPE == F16 || INPUT_TYPE == BF16 || INPUT_TYPE == I8
    fragment->at[0][index] = 0;
    UNROLL for (int e = 0; e < PART_LEN; ++e) {
        fragment->at[0][index] |= (u32)in_panel(panel, row, depth + e)[distance] << e * 8 * sizeof(input);
    }
#else
    const number value = conjugate_if(panel.conjugate, from_input(in_panel(panel, row, depth)[distance]));
    fragment->at[PLANES - 1][index] = part_of(imaginary_part(value));
    fragment->at[0][index] = part_of(real_part(value));
#endif
}

// The fragment that is `row` past the warp's `first_row`.
INLINE Fragment load_fragment(Panel panel, bool is_a, int parts, u32 first_row, int row, int depth) {
    Fragment fragment;
    const bool deep = panel.is_along_depth;
    if (sizeof(input) == 2 ? !panel.lags : sizeof(input) == 1 && deep) {
        const u32 block = lane_id() / 8 % parts, line = lane_id() % 8;
        LOCAL const input* own = in_panel(panel, first_row + part_row(is_a, block) + (deep ? line : 0),
                                          part_depth(is_a, block) + (deep ? 0 : line));
        load_blocks((u32*)fragment.at[0], parts, !deep, own + distance_in(panel, row, depth));
        return fragment;
    }
    UNROLL for (int index = 0; index < 4; ++index) {
        const int distance = distance_in(panel, row + part_row(is_a, index), depth + part_depth(is_a, index));
        if (index < parts) gather_part(&fragment, index, panel, first_row, distance);
    }
    return fragment;
}

INLINE void multiply_parts(sum* sums, const Part* a, const Part* b) {
#if MMA_TYPE == F64
    mma_doubles(sums, a, b);
#elif IS_INTEGER
    mma_bytes(Y_IS_UNSIGNED ? U8 : I8, X_IS_UNSIGNED ? U8 : I8, sums, a, b);
#else
    mma_floats(MMA_TYPE, sums, a, b);
#endif
}

// Adds to atom `r` of each column, whose B is the first or the second of `left`.
INLINE void multiply_atoms(Sums* sums, const Fragment* rights, const Fragment* left, int r) {
    UNROLL for (int of_b = 0; of_b < PLANES; ++of_b) UNROLL for (int of_a = 0; of_a < PLANES; ++of_a) {
        const Part* given = &left->at[of_b][r % 2 * 2];
        const bool is_negative = of_a == 1 && of_b == 1;
        const Part b[2] = {is_negative ? negated(given[0]) : given[0], is_negative ? negated(given[1]) : given[1]};
        UNROLL for (int c = 0; c < COL_ATOMS; ++c) {
            multiply_parts(&sums->at[of_a ^ of_b][c][4 * r], rights[c].at[of_a], b);
        }
    }
}

INLINE void multiply_panels(Sums* sums, Panel left, Panel right) {
    UNROLL for (int depth = 0; depth < TILE_DEPTH; depth += MMA_DEPTH) {
        Fragment rights[COL_ATOMS];
        UNROLL for (int c = 0; c < COL_ATOMS; ++c) {
            rights[c] = load_fragment(right, true, 4, atom_col(0), c * ATOM_COLS, depth);
        }
        UNROLL for (int r = 0; r < ROW_ATOMS; r += 2) {
            const bool is_pair = r + 1 < ROW_ATOMS;
            const Fragment lefts = load_fragment(left, false, is_pair ? 4 : 2, warp_row(), r * ATOM_ROWS, depth);
            multiply_atoms(sums, rights, &lefts, r);
            if (is_pair) multiply_atoms(sums, rights, &lefts, MIN(r + 1, ROW_ATOMS - 1));
        }
    }
}

// Nothing is left running.
INLINE void await_sums(Sums* sums) {}
