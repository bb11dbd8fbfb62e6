// The diagonal blocks of a Schur form. A complex one is triangular. A real one also has a 2 by 2 block for each pair of
// complex eigenvalues, which the nonzero element below its diagonal marks.
#pragma once
#include "lapack/status.h"

#define MAX_BLOCK (IS_COMPLEX ? 1 : 2)
#define UNKNOWNS (MAX_BLOCK * MAX_BLOCK)
#define EACH_IN_BLOCK(p) ALWAYS_UNROLL for (int p = 0; p < MAX_BLOCK; ++p)

// Whether rows k and k + 1 form a block. Any k may be given.
INLINE bool starts_block_of_two(Matrix t, extent k) {
    return !IS_COMPLEX && k >= 0 && k + 1 < t.rows && abs1(get(t, k + 1, k)) > 0;
}

// The imaginary part of eigenvalue k. The diagonal elements of a real block must be equal.
INLINE real imaginary_part_of_eigenvalue(Matrix t, extent k) {
    const extent first = starts_block_of_two(t, k) ? k : k - 1;
    if (!starts_block_of_two(t, first)) return imaginary_part(get(t, k, k));
    return (first == k ? 1 : -1) * sqrt(abs1(get(t, first, first + 1))) * sqrt(abs1(get(t, first + 1, first)));
}

// A complex number in memory, even in a kernel for real numbers.
typedef JOIN(REAL, 2) Complex;

// The principal square root of re + i im, which is at most about one.
INLINE Complex principal_root(real re, real im) {
    const real larger = sqrt((real)0.5 * (hypot(re, im) + fabs(re)));
    const real smaller = larger > 0 ? (real)0.5 * fabs(im) / larger : 0;
    Complex root;
    root.x = re < 0 ? smaller : larger;
    root.y = (im < 0 ? -1 : 1) * (re < 0 ? larger : smaller);
    return root;
}

// The real or imaginary parts of a matrix of Complex, in a kernel for real numbers. In any other, the matrix itself.
INLINE Matrix parts_of(Matrix m, bool is_imaginary) {
    if (IS_COMPLEX) return m;
    if (IS_IN(m, IN_LOCAL)) m.in_local += is_imaginary * sizeof(real);
    else m.in_global += is_imaginary * sizeof(real);
    m.row_stride *= 2, m.col_stride *= 2;
    return m;
}

INLINE void set_complex(Matrix m, extent i, extent j, real re, real im) {
    set(parts_of(m, false), i, j, from_parts(re, im));
    if (!IS_COMPLEX) set(parts_of(m, true), i, j, from_real(im));
}

typedef struct {
    number at[MAX_BLOCK][MAX_BLOCK];
} SmallBlock;

// `factor` times the diagonal block that starts at row k. A block of one row is repeated along the diagonal.
INLINE SmallBlock diagonal_block(Matrix t, extent k, int size, number factor) {
    SmallBlock block;
    EACH_IN_BLOCK(p) EACH_IN_BLOCK(q) {
        block.at[p][q] = scale(factor, size == 2 ? get(t, k + p, k + q) : p == q ? get(t, k, k) : ZERO);
    }
    return block;
}

// lasy2: overwrites `x` with the solution of A X + X B = `x`, by Gaussian elimination with partial pivoting on the
// Kronecker form. A pivot that is smaller than `min_pivot` is raised to that. It returns whether all were invertible.
INLINE bool solve_blocks(SmallBlock a, SmallBlock b, real min_pivot, SmallBlock* x) {
    number m[UNKNOWNS][UNKNOWNS + 1];
    EACH_IN_BLOCK(p) EACH_IN_BLOCK(q) {
        EACH_IN_BLOCK(r) EACH_IN_BLOCK(s) {
            m[p + MAX_BLOCK * q][r + MAX_BLOCK * s] = add(s == q ? a.at[p][r] : ZERO, r == p ? b.at[s][q] : ZERO);
        }
        m[p + MAX_BLOCK * q][UNKNOWNS] = x->at[p][q];
    }
    Divisor pivots[UNKNOWNS];
    bool is_regular = true;
    ALWAYS_UNROLL for (int k = 0; k < UNKNOWNS; ++k) {
        ALWAYS_UNROLL for (int i = 1; i < UNKNOWNS; ++i) {
            const bool swaps = i > k && pivot_magnitude(m[i][k]) > pivot_magnitude(m[k][k]);
            ALWAYS_UNROLL for (int j = 0; j <= UNKNOWNS; ++j) {
                const number own = m[k][j], other = m[i][j];
                m[k][j] = swaps ? other : own, m[i][j] = swaps ? own : other;
            }
        }
        const number pivot = largest_part(m[k][k]) < min_pivot ? from_real(min_pivot) : m[k][k];
        is_regular &= is_invertible(pivot);
        pivots[k] = finite_divisor_of(pivot);
        ALWAYS_UNROLL for (int i = 1; i < UNKNOWNS; ++i) {
            const number multiplier = divide_finite(m[i][k], pivots[k]);
            ALWAYS_UNROLL for (int j = 1; j <= UNKNOWNS; ++j) {
                if (i > k && j > k) m[i][j] = subtract_product(multiplier, m[k][j], m[i][j]);
            }
        }
    }
    ALWAYS_UNROLL for (int k = UNKNOWNS - 1; k >= 0; --k) {
        const number unknown = divide_finite(m[k][UNKNOWNS], pivots[k]);
        ALWAYS_UNROLL for (int i = 0; i < UNKNOWNS; ++i) {
            if (i < k) m[i][UNKNOWNS] = subtract_product(m[i][k], unknown, m[i][UNKNOWNS]);
        }
        x->at[k % MAX_BLOCK][k / MAX_BLOCK] = unknown;
    }
    return is_regular;
}
