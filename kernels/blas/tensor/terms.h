// The terms that make up a tile's sums, and what becomes of the sums before the last.
//
// Panels reach local memory untouched, so what a loader would do to them is done by algebra:
//
//     her2k         a X Y' + conj(a) Y X' = conj(a) (a / conj(a) X Y' + Y X')
//     zero points   (X - u)(Y - v)' = k u v - (u Y' + X v) + X Y'
//
// A term with a zero point multiplies a panel of that constant, and is left out if that is zero.
#pragma once
#include "blas/factor.h"
#include "blas/tensor/warp_tile.h"
#include "blas/tiles.h"

#if IS_INTEGER

#define LEFT_IS_CONSTANT 0
#define RIGHT_IS_CONSTANT 1
#define LAST_TERM 2

// The first term from `index` on that is not left out.
INLINE int term_from(Term term, int index) {
    if (index == LEFT_IS_CONSTANT && term.left.zero_point == 0) ++index;
    if (index == RIGHT_IS_CONSTANT && term.right.zero_point == 0) ++index;
    return index;
}

// These may wrap, as the sums do, on the way to a result that fits.
INLINE void before_last_term(const Job* job, Sums* sums, Term term, number alpha) {
    const u32 both = (u32)job->k * (u32)term.left.zero_point * (u32)term.right.zero_point;
    FOR_EACH_SUM(c, s) sums->at[0][c][s] = (int)(both - (u32)sums->at[0][c][s]);
}

#else

#define LAST_TERM (MIRROR != GENERAL)

INLINE int term_from(Term term, int index) { return index; }

INLINE void before_last_term(const Job* job, Sums* sums, Term term, number alpha) {
#if IS_COMPLEX && MIRROR == HERMITIAN
    if (alpha.y == 0) return;
    const real larger = fmax(fabs(alpha.x), fabs(alpha.y));
    const sum x = (sum)alpha.x / larger, y = (sum)alpha.y / larger, norm = x * x + y * y;
    const sum cosine = (x - y) * (x + y) / norm, sine = 2 * x * y / norm;
    FOR_EACH_SUM(c, s) {
        const sum re = sums->at[0][c][s], im = sums->at[1][c][s];
        sums->at[0][c][s] = cosine * re - sine * im;
        sums->at[1][c][s] = cosine * im + sine * re;
    }
#endif
}

#endif

// On the diagonal, the second term is the first one transposed, and is not computed.
INLINE bool is_own_mirror(Tile tile) { return MIRROR != GENERAL && tile.row == tile.col; }

// There the sums of the triangle that is not wanted go, through `scratch`, to the one that is.
INLINE void add_own_mirror(Sums* sums, number alpha, LOCAL number* scratch) {
    UNROLL for (int pass = 0; pass < 2; ++pass) {
        group_barrier();
        FOR_EACH_SUM(c, s) {
            const u32 row = sum_row(s), col = sum_col(c, s);
            const number own = MIRROR == HERMITIAN ? scale(alpha, sum_at(sums, c, s)) : sum_at(sums, c, s);
            if (pass == 0 && !is_outside(C_TRIANGLE, col, row)) scratch[triangle_index(C_TRIANGLE, col, row)] = own;
            if (pass == 0 || is_outside(C_TRIANGLE, row, col)) continue;
            const number opposite = scratch[triangle_index(C_TRIANGLE, row, col)];
            const number both = add(own, conjugate_if(MIRROR == HERMITIAN, opposite));
            sums->at[PLANES - 1][c][s] = imaginary_part(both);
            sums->at[0][c][s] = real_part(both);
        }
    }
}

// The part of alpha that the sums lack.
INLINE number final_alpha(Tile tile, number alpha) {
    if (MIRROR != HERMITIAN) return alpha;
    return is_own_mirror(tile) ? from_real(1) : conjugate_if(true, alpha);
}
