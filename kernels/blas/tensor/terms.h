// Products that the mainloop accumulates as several terms, and the adjustment of the accumulators before the last term.
//
// Asynchronous copies cannot transform a panel, so weights and zero points are applied by algebra instead:
//
//     her2k         a X Y' + conj(a) Y X' = conj(a) (a / conj(a) X Y' + Y X')
//     zero points   (X - u)(Y - v)' = k u v - (u Y' + X v) + X Y'
//
// A term with a zero point multiplies a panel that is filled with that constant. It is skipped if the zero point is 0.
#pragma once
#include "blas/factor.h"
#include "blas/tensor/warp_tile.h"
#include "blas/tiles.h"

#if IS_INTEGER

#define LEFT_IS_CONSTANT 0
#define RIGHT_IS_CONSTANT 1
#define LAST_TERM 2

// The first term at or after `index` that is not skipped.
INLINE int term_from(Term term, int index) {
    if (index == LEFT_IS_CONSTANT && term.left.zero_point == 0) ++index;
    if (index == RIGHT_IS_CONSTANT && term.right.zero_point == 0) ++index;
    return index;
}

// The arithmetic is unsigned because intermediate values may wrap around, as the accumulators do, even if the result
// fits.
INLINE void before_last_term(const Job* job, Accumulators* acc, Term term, number alpha) {
    const u32 both = (u32)job->k * (u32)term.left.zero_point * (u32)term.right.zero_point;
    FOR_EACH_ACCUMULATOR(c, s) acc->at[0][c][s] = (int)(both - (u32)acc->at[0][c][s]);
}

#else

#define LAST_TERM (MIRROR != GENERAL)

INLINE int term_from(Term term, int index) { return index; }

INLINE void before_last_term(const Job* job, Accumulators* acc, Term term, number alpha) {
#if IS_COMPLEX && MIRROR == HERMITIAN
    if (alpha.y == 0) return;
    const real larger = fmax(fabs(alpha.x), fabs(alpha.y));
    const accumulator x = (accumulator)alpha.x / larger, y = (accumulator)alpha.y / larger, norm = x * x + y * y;
    const accumulator cosine = (x - y) * (x + y) / norm, sine = 2 * x * y / norm;
    FOR_EACH_ACCUMULATOR(c, s) {
        const accumulator re = acc->at[0][c][s], im = acc->at[1][c][s];
        acc->at[0][c][s] = cosine * re - sine * im;
        acc->at[1][c][s] = cosine * im + sine * re;
    }
#endif
}

#endif

// For a rank-2k tile on the diagonal, the second term is the transpose of the first, and is not computed.
INLINE bool is_own_mirror(Tile tile) { return MIRROR != GENERAL && tile.row == tile.col; }

// Adds that transpose: the accumulators of the unwanted triangle pass through `scratch` to those of the wanted one.
INLINE void add_own_mirror(Accumulators* acc, number alpha, LOCAL number* scratch) {
    UNROLL for (int pass = 0; pass < 2; ++pass) {
        group_barrier();
        FOR_EACH_ACCUMULATOR(c, s) {
            const u32 row = accumulator_row(s), col = accumulator_col(c, s);
            const number value = accumulator_at(acc, c, s), own = MIRROR == HERMITIAN ? scale(alpha, value) : value;
            if (pass == 0 && !is_outside(C_TRIANGLE, col, row)) scratch[triangle_index(C_TRIANGLE, col, row)] = own;
            if (pass == 0 || is_outside(C_TRIANGLE, row, col)) continue;
            const number opposite = scratch[triangle_index(C_TRIANGLE, row, col)];
            const number both = add(own, conjugate_if(MIRROR == HERMITIAN, opposite));
            acc->at[PLANES - 1][c][s] = imaginary_part(both);
            acc->at[0][c][s] = real_part(both);
        }
    }
}

// The scalar that the epilogue must still apply to the accumulators.
INLINE number final_alpha(Tile tile, number alpha) {
    if (MIRROR != HERMITIAN) return alpha;
    return is_own_mirror(tile) ? from_real(1) : conjugate_if(true, alpha);
}
