// Multiplies a left and a right panel with mma.sync, each warp on its own. A complex product is four real ones.
//
// Floats are widened or rounded to MMA_TYPE as they are loaded into fragments. The product of two floats is exact as a
// double, so single precision loses no accuracy on the f64 tensor cores.
#pragma once
#include "blas/tensor/panel.h"
#include "blas/tensor/warp_tile.h"

#define REGISTER_LEN MAX(4 / (int)sizeof(input), 1)
#define MMA_DEPTH (8 * REGISTER_LEN)

// One register of a fragment, as dialect/mma.h describes it.
#if MMA_TYPE == F64
typedef double Register;
INLINE Register to_register(part value) { return value; }
INLINE Register negated(Register value) { return -value; }
#else
typedef u32 Register;
INLINE Register to_register(part value) { return to_tf32(float_bits(value)); }
INLINE Register negated(Register bits) { return bits ^ 0x80000000; }
#endif

// One A fragment, or two B fragments.
typedef struct {
    Register at[PLANES][4];
} Fragment;

// Where register `index` of a fragment starts. A's registers step down the rows first, and B's along the depth first.
INLINE u32 register_row(bool is_a, u32 index) { return (is_a ? index % 2 : index / 2) * 8; }
INLINE u32 register_depth(bool is_a, u32 index) { return (is_a ? index / 2 : index % 2) * (MMA_DEPTH / 2); }

// The offset from an element to the one `rows` rows and `depths` depths further on. The lines of both must have the
// same misalignment.
INLINE int distance_in(Panel panel, int rows, int depths) {
    return panel.is_k_major ? rows * (int)panel.pitch + depths : depths * (int)panel.pitch + rows;
}

INLINE void gather_register(Fragment* fragment, int index, Panel panel, u32 first_row, int distance) {
    const u32 row = first_row + quad_id(), depth = lane_in_quad() * REGISTER_LEN;
#if INPUT_TYPE == F16 || INPUT_TYPE == BF16 || INPUT_TYPE == I8
    fragment->at[0][index] = 0;
    UNROLL for (int e = 0; e < REGISTER_LEN; ++e) {
        fragment->at[0][index] |= (u32)in_panel(panel, row, depth + e)[distance] << e * 8 * sizeof(input);
    }
#else
    const number value = conjugate_if(panel.conjugate, from_input(in_panel(panel, row, depth)[distance]));
    fragment->at[PLANES - 1][index] = to_register(imaginary_part(value));
    fragment->at[0][index] = to_register(real_part(value));
#endif
}

// Loads the fragment that starts `row` rows after the warp's `first_row`, with ldmatrix if the type and layout allow.
INLINE Fragment load_fragment(Panel panel, bool is_a, int registers, u32 first_row, int row, int depth) {
    Fragment fragment;
    const bool k_major = panel.is_k_major;
    if (sizeof(input) == 2 ? !panel.is_misaligned : sizeof(input) == 1 && k_major) {
        const u32 block = lane_id() / 8 % registers, line = lane_id() % 8;
        LOCAL const input* own = in_panel(panel, first_row + register_row(is_a, block) + (k_major ? line : 0),
                                          register_depth(is_a, block) + (k_major ? 0 : line));
        ldmatrix((u32*)fragment.at[0], registers, !k_major, own + distance_in(panel, row, depth));
        return fragment;
    }
    UNROLL for (int index = 0; index < 4; ++index) {
        const int distance = distance_in(panel, row + register_row(is_a, index), depth + register_depth(is_a, index));
        if (index < registers) gather_register(&fragment, index, panel, first_row, distance);
    }
    return fragment;
}

INLINE void mma_atom(accumulator* acc, const Register* a, const Register* b) {
#if MMA_TYPE == F64
    mma_doubles(acc, a, b);
#elif IS_INTEGER
    mma_bytes(Y_IS_UNSIGNED ? U8 : I8, X_IS_UNSIGNED ? U8 : I8, acc, a, b);
#else
    mma_floats(MMA_TYPE, acc, a, b);
#endif
}

// Accumulates into atom `r` of each column of atoms. Its B is the first fragment in `left` if r is even, or else the
// second.
INLINE void multiply_atoms(Accumulators* acc, const Fragment* rights, const Fragment* left, int r) {
    UNROLL for (int of_b = 0; of_b < PLANES; ++of_b) UNROLL for (int of_a = 0; of_a < PLANES; ++of_a) {
        const Register* given = &left->at[of_b][r % 2 * 2];
        const bool is_negative = of_a == 1 && of_b == 1;
        const Register b[2] = {is_negative ? negated(given[0]) : given[0], is_negative ? negated(given[1]) : given[1]};
        UNROLL for (int c = 0; c < COL_ATOMS; ++c) {
            mma_atom(&acc->at[of_a ^ of_b][c][4 * r], rights[c].at[of_a], b);
        }
    }
}

INLINE void multiply_panels(Accumulators* acc, Panel left, Panel right) {
    UNROLL for (int depth = 0; depth < TILE_DEPTH; depth += MMA_DEPTH) {
        Fragment rights[COL_ATOMS];
        UNROLL for (int c = 0; c < COL_ATOMS; ++c) {
            rights[c] = load_fragment(right, true, 4, atom_col(0), c * ATOM_COLS, depth);
        }
        UNROLL for (int r = 0; r < ROW_ATOMS; r += 2) {
            const bool is_pair = r + 1 < ROW_ATOMS;
            const Fragment lefts = load_fragment(left, false, is_pair ? 4 : 2, warp_row(), r * ATOM_ROWS, depth);
            multiply_atoms(acc, rights, &lefts, r);
            if (is_pair) multiply_atoms(acc, rights, &lefts, MIN(r + 1, ROW_ATOMS - 1));
        }
    }
}

// mma.sync is synchronous, so there is nothing to wait for.
INLINE void await_accumulators(Accumulators* acc) {}
