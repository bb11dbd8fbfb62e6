// The terms that make up a tile's sums, and what becomes of the sums before the last.
//
// Panels reach local memory untouched, so what a loader would do to them is done by algebra:
//
//     her2k         a X Y' + conj(a) Y X' = conj(a) (a / conj(a) X Y' + Y X')
//     zero points   (X - u)(Y - v)' = k u v - (u Y' + X v) + X Y'
//
// A term with a zero point multiplies a panel of that constant, and is left out if that is zero.
#pragma once
#include "group/factor.h"
#include "group/tensor/warp_tile.h"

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

INLINE number final_alpha(number alpha) { return conjugate_if(MIRROR == HERMITIAN, alpha); }
