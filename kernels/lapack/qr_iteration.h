// The implicit QR iteration on a real symmetric tridiagonal matrix (steqr) or bidiagonal matrix (bdsqr), which has the
// diagonal `d` and the off-diagonal `e`. One work-item chases the bulge of each sweep down them.
//
// Given: the type `Rotations` and the function `record_rotation`, which decide what happens to a sweep's Givens
// rotations. If BAND_IN_REGISTERS is given, `d` and `e` are private arrays of TILE_COLS reals, and the end of each sweep
// must be a compile-time constant. Otherwise UNROLL_ROTATIONS may be given, as a pragma for the loop over a sweep.
#pragma once
#include "lapack/givens.h"
#include "lapack/lists.h"

// The iteration limit, in sweeps per value, as in LAPACK. Two or three are typical.
#define MAX_SWEEPS 30
// The deflation threshold, relative to the norm of the block. Rounding errors could keep a smaller one from being
// reached.
#define NEGLIGIBLE (4 * ROUNDOFF)
// The first REFINED_SWEEPS sweeps for each value refine their shift on this many of the block's last rows.
#define SHIFT_WINDOW 8
#define REFINED_SWEEPS 3

// AT needs an index that is constant if the diagonal is in registers, as those of EACH_BETWEEN are.
#ifndef BAND_IN_REGISTERS
#define BAND_IN_REGISTERS 0
#endif
#if BAND_IN_REGISTERS
typedef real* Diagonal;
#define AT(diagonal, k) (diagonal)[k]
#define EACH_BETWEEN(k, from, to) UNROLL for (int k = 0; k < TILE_COLS - 1; ++k) if (k >= (from) && k < (to))
INLINE real at_any_index(Diagonal diagonal, int index) {
    real element = diagonal[0];
    UNROLL for (int k = 1; k < TILE_COLS - 1; ++k) element = k == index ? diagonal[k] : element;
    return element;
}
#else
typedef Matrix Diagonal;
#define AT REAL_AT
#define EACH_BETWEEN(k, from, to) for (int k = (from); k < (to); ++k)
#define at_any_index REAL_AT
#endif

#ifndef UNROLL_ROTATIONS
#define UNROLL_ROTATIONS
#endif
#define EACH_ROTATION(k, state) UNROLL_ROTATIONS EACH_BETWEEN(k, (state).first, (state).last)

// The state of the iteration. Values after `last` have converged, and the next sweep runs from `first` to `last`.
// `block_first` starts the unreduced block that contains them, which only exact zeros separate from the rest of the
// matrix. `norm` is that block's largest magnitude, and sets the deflation threshold.
typedef struct {
    int block_first, first, last, sweeps_left, sweeps_for_last;
    real norm;
} Iteration;

INLINE Iteration first_iteration(extent len) {
    const Iteration state = {(int)len, 0, (int)len - 1, MAX_SWEEPS * (int)len, 0, 0};
    return state;
}

INLINE bool is_negligible(Iteration state, real element) {
    return fabs(element) <= fmax(NEGLIGIBLE * state.norm, TINY_ELEMENT);
}

// Whether the value at `state->last` has converged. If that value ends a new block, the block is measured first.
INLINE bool has_converged(Iteration* state, Diagonal d, Diagonal e) {
    if (state->last < state->block_first) {
        state->block_first = 0;
        state->norm = 0;
        EACH_BETWEEN(k, 0, state->last) {
            const bool is_split = AT(e, k) == 0;
            state->block_first = is_split ? k + 1 : state->block_first;
            state->norm = is_split ? 0 : fmax(state->norm, fmax(fabs(AT(d, k)), fabs(AT(e, k))));
        }
        state->norm = fmax(state->norm, fabs(AT(d, state->last)));
    }
    return is_negligible(*state, AT(e, state->last - 1));
}

// Finds where the next sweep starts. It returns false once the iteration limit is reached.
INLINE bool start_sweep(Iteration* state, Diagonal e) {
    state->first = state->block_first;
    EACH_BETWEEN(k, state->block_first, state->last - 1) {
        state->first = is_negligible(*state, AT(e, k)) ? k + 1 : state->first;
    }
    ++state->sweeps_for_last;
    return --state->sweeps_left >= 0;
}

// Deflates converged values and finds the range of the next sweep. It returns false once all values have converged, or
// the iteration limit is reached.
INLINE bool find_sweep(Iteration* state, Diagonal d, Diagonal e) {
    for (; state->last > 0 && has_converged(state, d, e); --state->last) state->sweeps_for_last = 0;
    // Lanes leave that loop at different iterations. A compiler that could see why would let each run its sweep without
    // reconverging with the others.
    OPAQUE_IN_OPENCL(state->last);
    return state->last > 0 && start_sweep(state, e);
}

// Wilkinson's shift: the eigenvalue of [a b; b c] that is closer to c. b must not be negligible.
INLINE real wilkinson_shift(real a, real b, real c) {
    const real ratio = (real)0.5 * (a - c) * approximate_reciprocal(b), squares = ratio * ratio + 1;
    return c - b * approximate_reciprocal(ratio + copysign(squares * reciprocal_root(squares), ratio));
}

// Only Wilkinson's own shift is certain to converge, so a value that is slow to converge goes back to it.
INLINE bool refines_shift(Iteration state) {
    return !BAND_IN_REGISTERS && state.last - state.first >= SHIFT_WINDOW - 1 && state.sweeps_for_last <= REFINED_SWEEPS;
}

// Moves `shift` towards an eigenvalue of a symmetric tridiagonal window, by two Newton steps on the last pivot of its
// LDL^T factorisation. That saves about a fifth of the sweeps. `beside[i]` is the element left of `diagonal[i]`. A
// result that lies too far from Wilkinson's shift, or is NaN, is discarded.
INLINE real refined_shift(real shift, const real* diagonal, const real* beside) {
    real refined = shift;
    ALWAYS_UNROLL for (int step = 0; step < 2; ++step) {
        // The last two leading principal minors, whose quotient is the pivot, and their derivatives.
        real minor = diagonal[0] - refined, slope = -1, earlier_minor = 1, earlier_slope = 0;
        ALWAYS_UNROLL for (int i = 1; i < SHIFT_WINDOW; ++i) {
            const real shifted = diagonal[i] - refined, square = beside[i] * beside[i];
            const real next_minor = shifted * minor - square * earlier_minor;
            const real next_slope = shifted * slope - (square * earlier_slope + minor);
            earlier_minor = minor, earlier_slope = slope;
            minor = next_minor, slope = next_slope;
        }
        const real pivot = minor * approximate_reciprocal(earlier_minor);
        refined -= minor * approximate_reciprocal(slope - pivot * earlier_slope);
    }
    return fabs(refined - shift) <= fabs(beside[SHIFT_WINDOW - 1]) ? refined : shift;
}

INLINE real tridiagonal_shift(Iteration state, Diagonal d, Diagonal e) {
    const real shift = wilkinson_shift(AT(d, state.last - 1), AT(e, state.last - 1), AT(d, state.last));
    if (!refines_shift(state)) return shift;
    const real scale = unit_scale(state.norm);
    real diagonal[SHIFT_WINDOW], beside[SHIFT_WINDOW];
    ALWAYS_UNROLL for (int i = 0; i < SHIFT_WINDOW; ++i) {
        const int k = state.last + 1 - SHIFT_WINDOW + i;
        diagonal[i] = scale * AT(d, k);
        beside[i] = i > 0 ? scale * AT(e, k - 1) : 0;
    }
    return unit_scale(scale) * refined_shift(scale * shift, diagonal, beside);
}

// One implicit QR sweep on a tridiagonal matrix, from `state.first` to `state.last`.
INLINE void sweep_tridiagonal(Iteration state, Diagonal d, Diagonal e, Rotations rotations) {
    real diagonal = at_any_index(d, state.first), off_diagonal = at_any_index(e, state.first);
    real x = diagonal - tridiagonal_shift(state, d, e), bulge = off_diagonal;
    EACH_ROTATION(k, state) {
        const real next = AT(d, k + 1), next_off_diagonal = k + 1 < state.last ? AT(e, k + 1) : 0;
        const Givens g = givens_of(x, bulge);
        const real mixed = g.sine * (next - diagonal) + 2 * g.cosine * off_diagonal;
        if (k > state.first) AT(e, k - 1) = g.length;
        AT(d, k) = diagonal + g.sine * mixed;
        record_rotation(rotations, k, g);
        diagonal = next - g.sine * mixed;
        x = g.cosine * mixed - off_diagonal;
        bulge = g.sine * next_off_diagonal;
        off_diagonal = g.cosine * next_off_diagonal;
    }
    AT(d, state.last) = diagonal;
    AT(e, state.last - 1) = x;
}

// Demmel and Kahan's zero-shift QR sweep, which moves a zero on the diagonal to the end of the block.
INLINE void sweep_zero_shift(Iteration state, Diagonal d, Diagonal e, Rotations lefts, Rotations rights) {
    Givens left = {1, 0, 0}, right = left;
    EACH_BETWEEN(k, state.first, state.last) {
        right = givens_of(AT(d, k) * right.cosine, AT(e, k));
        if (k > state.first) AT(e, k - 1) = left.sine * right.length;
        left = givens_of(left.cosine * right.length, AT(d, k + 1) * right.sine);
        AT(d, k) = left.length;
        record_rotation(lefts, k, left);
        record_rotation(rights, k, right);
    }
    const real end = AT(d, state.last) * right.cosine;
    AT(d, state.last) = end * left.cosine;
    AT(e, state.last - 1) = end * left.sine;
}

// The shift for B B^T, where B is `scale` times the bidiagonal matrix.
INLINE real bidiagonal_shift(Iteration state, Diagonal d, Diagonal e, real scale) {
    const real end = scale * AT(d, state.last);
    const real before = scale * AT(d, state.last - 1), between = scale * AT(e, state.last - 1);
    const real shift = wilkinson_shift(before * before + between * between, between * end, end * end);
    if (!refines_shift(state)) return shift;
    real diagonal[SHIFT_WINDOW], beside[SHIFT_WINDOW], above = 0;
    ALWAYS_UNROLL for (int i = 0; i < SHIFT_WINDOW; ++i) {
        const int k = state.last + 1 - SHIFT_WINDOW + i;
        const real own = scale * AT(d, k), right = i + 1 < SHIFT_WINDOW ? scale * AT(e, k) : 0;
        diagonal[i] = own * own + right * right;
        beside[i] = above * own;
        above = right;
    }
    return refined_shift(shift, diagonal, beside);
}

// Golub and Kahan's SVD step. Only the shift and the first rotation square any elements, and those elements are scaled
// first.
INLINE void sweep_shifted(Iteration state, Diagonal d, Diagonal e, Rotations lefts, Rotations rights) {
    const real scale = unit_scale(state.norm);
    real diagonal = at_any_index(d, state.first), off_diagonal = at_any_index(e, state.first);
    real x = (scale * diagonal) * (scale * diagonal) - bidiagonal_shift(state, d, e, scale);
    real bulge = (scale * diagonal) * (scale * off_diagonal);
    EACH_ROTATION(k, state) {
        const real next = AT(d, k + 1), next_off_diagonal = k + 1 < state.last ? AT(e, k + 1) : 0;
        const Givens right = givens_of(x, bulge);
        const real upper = right.cosine * off_diagonal - right.sine * diagonal, lower = right.cosine * next;
        const Givens left = givens_of(right.cosine * diagonal + right.sine * off_diagonal, right.sine * next);
        if (k > state.first) AT(e, k - 1) = right.length;
        AT(d, k) = left.length;
        record_rotation(lefts, k, left);
        record_rotation(rights, k, right);
        x = left.cosine * upper + left.sine * lower;
        diagonal = left.cosine * lower - left.sine * upper;
        bulge = left.sine * next_off_diagonal;
        off_diagonal = left.cosine * next_off_diagonal;
    }
    AT(d, state.last) = diagonal;
    AT(e, state.last - 1) = x;
}

// One implicit QR sweep on a bidiagonal matrix, from `state.first` to `state.last`.
INLINE void sweep_bidiagonal(Iteration state, Diagonal d, Diagonal e, Rotations lefts, Rotations rights) {
    bool has_zero = is_negligible(state, AT(d, state.last));
    EACH_BETWEEN(k, state.first, state.last) has_zero |= is_negligible(state, AT(d, k));
    if (!has_zero) {
        sweep_shifted(state, d, e, lefts, rights);
        return;
    }
    EACH_BETWEEN(k, state.first, state.last) if (is_negligible(state, AT(d, k))) AT(d, k) = 0;
    if (is_negligible(state, AT(d, state.last))) AT(d, state.last) = 0;
    sweep_zero_shift(state, d, e, lefts, rights);
}
