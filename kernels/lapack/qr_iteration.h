// The parts of the implicit QR iteration that the symmetric tridiagonal eigenvalue problem (steqr) and the bidiagonal
// SVD (bdsqr) share. Both work on a real diagonal `d` and off-diagonal `e`. In each sweep, the team's first member
// chases the bulge down them and records its Givens rotations. All members then apply those to their own rows of the
// vectors.
#pragma once
#include "lapack/memory/columns.h"

// The iteration limit, in sweeps per value, as in LAPACK. Two or three are typical.
#define MAX_SWEEPS 30
// The deflation threshold, relative to the norm of the block. Rounding errors could keep a smaller one from being
// reached.
#define NEGLIGIBLE (4 * ROUNDOFF)

typedef struct {
    real cosine, sine, length;
} Givens;

// lartg: the Givens rotation that maps (x, y) to (length, 0). Tiny inputs are scaled first, so that `reciprocal_root`
// gets a normal number and needs no range check of its own.
INLINE Givens givens_of(real x, real y) {
    real squares = x * x + y * y, unscale = 1;
    if (squares < MIN_NORMAL / ROUNDOFF) {
        const real scale = unit_scale(fmax(fabs(x), fabs(y)));
        unscale = x == 0 && y == 0 ? 0 : unit_scale(scale);
        x = unscale == 0 ? 1 : scale * x;
        y *= scale;
        squares = x * x + y * y;
    }
    const real inverse = reciprocal_root(squares);
    const Givens rotation = {x * inverse, y * inverse, squares * inverse * unscale};
    return rotation;
}

// Wilkinson's shift: the eigenvalue of [a b; b c] that is closer to c.
INLINE real wilkinson_shift(real a, real b, real c) {
    const real ratio = (a - c) / (2 * b);
    return c - b / (ratio + copysign(sqrt(ratio * ratio + 1), ratio));
}

// The rotations of one sweep, to be applied to the vectors in `z`. Rotation k acts on columns k and k + 1.
typedef struct {
    Matrix z, cosines, sines;
} Rotations;

// Rotates the pair (`*left`, `right`). It returns the first result, and leaves the second in `*left` for the next
// rotation.
INLINE number rotate_pair(real cosine, real sine, number* left, number right) {
    const number first = add(times(cosine, *left), times(sine, right));
    *left = add(times(cosine, right), times(-sine, *left));
    return first;
}

// Records rotation k for `apply_rotations`. A team of one applies it immediately instead.
INLINE void record_rotation(Rotations rotations, int k, Givens rotation) {
    if (TEAM_SIZE > 1) {
        REAL_AT(rotations.cosines, k) = rotation.cosine;
        REAL_AT(rotations.sines, k) = rotation.sine;
        return;
    }
    for (extent i = 0; i < rotations.z.rows; ++i) {
        number left = get(rotations.z, i, k);
        set(rotations.z, i, k, rotate_pair(rotation.cosine, rotation.sine, &left, get(rotations.z, i, k + 1)));
        set(rotations.z, i, k + 1, left);
    }
}

// The number of rows and columns that a work-item loads before it stores any. A kernel that finds only values has no B.
#define ROWS_AHEAD (IS_EXACT && B_ROWS > 0 ? MIN(CEIL_DIV(B_ROWS, TEAM_SIZE), LOADS_AHEAD) : 1)
#define COLS_AHEAD (!IS_STAGED ? 8 : B_COLS > 32 ? LOADS_AHEAD / ROWS_AHEAD : 1)

// lasr: applies the recorded rotations from `first` up to `last` from the right. Each member updates whole rows.
INLINE void apply_rotations(const Member* member, Rotations rotations, int first, int last) {
    const Matrix z = rotations.z;
    for (extent top = member->lane; TEAM_SIZE > 1 && top < z.rows && first < last; top += ROWS_AHEAD * TEAM_SIZE) {
        // A row beyond the end of the matrix repeats this member's first row.
        extent rows[ROWS_AHEAD];
        number left[ROWS_AHEAD];
        UNROLLED(r, ROWS_AHEAD) rows[r] = top + r * TEAM_SIZE < z.rows ? top + r * TEAM_SIZE : top;
        UNROLLED(r, ROWS_AHEAD) left[r] = get(z, rows[r], first);
        for (int k = first; k < last; k += COLS_AHEAD) {
            real cosines[COLS_AHEAD], sines[COLS_AHEAD];
            number right[COLS_AHEAD][ROWS_AHEAD];
            UNROLLED(c, COLS_AHEAD) {
                const int own = c == 0 ? k : MIN(k + c, last - 1);
                cosines[c] = REAL_AT(rotations.cosines, own);
                sines[c] = REAL_AT(rotations.sines, own);
                UNROLLED(r, ROWS_AHEAD) right[c][r] = get(z, rows[r], own + 1);
            }
            UNROLLED(c, COLS_AHEAD) UNROLLED(r, ROWS_AHEAD) {
                if (k + c < last) set(z, rows[r], k + c, rotate_pair(cosines[c], sines[c], &left[r], right[c][r]));
            }
        }
        UNROLLED(r, ROWS_AHEAD) set(z, rows[r], last, left[r]);
    }
}

// The state of the iteration. Values after `last` have converged, and the next sweep runs from `first` to `last`.
// `block_first` starts the unreduced block that contains them, which only exact zeros separate from the rest of the
// matrix. `norm` is that block's largest magnitude, and sets the deflation threshold.
typedef struct {
    int block_first, first, last, sweeps;
    real norm;
} Iteration;

INLINE Iteration first_iteration(extent len) {
    const Iteration state = {(int)len, 0, (int)len - 1, 0, 0};
    return state;
}

INLINE bool is_negligible(Iteration state, real element) {
    return fabs(element) <= fmax(NEGLIGIBLE * state.norm, MIN_NORMAL / ROUNDOFF);
}

// Deflates converged values and finds the range of the next sweep. It returns false once all values have converged, or
// the iteration limit is reached.
INLINE bool find_sweep(Iteration* state, Matrix d, Matrix e) {
    for (; state->last > 0; --state->last) {
        if (state->last < state->block_first) {
            state->norm = fabs(REAL_AT(d, state->last));
            int top = state->last;
            for (; top > 0 && REAL_AT(e, top - 1) != 0; --top) {
                state->norm = fmax(state->norm, fmax(fabs(REAL_AT(d, top - 1)), fabs(REAL_AT(e, top - 1))));
            }
            state->block_first = top;
        }
        if (state->last != state->block_first && !is_negligible(*state, REAL_AT(e, state->last - 1))) break;
    }
    // Lanes leave that loop at different iterations. A compiler that could see why would let each run its sweep without
    // reconverging with the others.
    OPAQUE_IN_OPENCL(state->last);
    if (state->last <= 0) return false;
    state->first = state->block_first;
    for (int k = state->block_first; k < state->last - 1; ++k) {
        state->first = is_negligible(*state, REAL_AT(e, k)) ? k + 1 : state->first;
    }
    return ++state->sweeps <= MAX_SWEEPS * d.rows;
}

// Broadcasts the range of the first member's sweep to its team, through two elements of `indices`. It returns whether
// any team in the barrier scope has a sweep.
INLINE bool broadcast_sweep(const Member* member, bool has_sweep, Iteration state, Matrix indices, int* first,
                            int* last) {
    *first = has_sweep ? state.first : 0;
    *last = has_sweep ? state.last : 0;
    if (TEAM_SIZE == 1) return has_sweep;
    if (member->lane == 0) set_index(indices, 0, *first), set_index(indices, 1, *last);
    team_barrier();
    *first = index_at(indices, 0);
    *last = index_at(indices, 1);
    return any_in_barrier_scope(member, has_sweep);
}

// The status, which is the number of values that did not converge, from the first member's state. All values count as
// unconverged if one overflows when it is multiplied by `unscale`, which is NaN if the matrix was not finite.
INLINE int count_unconverged(const Member* member, Iteration state, real unscale, Matrix values) {
    int found = (int)values.rows - (member->lane == 0 && state.last > 0 ? state.last + 1 : 0);
    EACH(k, 0, values.rows) if (!(fabs(unscale * REAL_AT(values, k)) < INF)) found = 0;
    return (int)values.rows - min_over(member, TEAM_SIZE, found);
}

// A selection sort into ascending order of `sign` times the value. It records its swaps, and multiplies the values by
// `factor`.
INLINE void sort_values(Matrix values, real sign, real factor, Matrix swaps) {
    for (int k = 0; k < values.rows; ++k) {
        int best = k;
        const real displaced = REAL_AT(values, k);
        real value = displaced;
        for (int other = k + 1; other < values.rows; ++other) {
            const real candidate = REAL_AT(values, other);
            if (sign * candidate < sign * value) best = other, value = candidate;
        }
        REAL_AT(values, best) = displaced;
        REAL_AT(values, k) = factor * value;
        set_index(swaps, k, best);
    }
}

// Sorts the values into ascending order of `sign` times the value, permutes the vectors to match, and undoes the
// scaling of the values. It returns the status.
INLINE int sort_spectrum(const Member* member, Iteration state, real unscale, real sign, Matrix values, Matrix indices,
                        Matrix u, Matrix v) {
    const int info = count_unconverged(member, state, unscale, values);
    team_barrier();
    if (member->lane == 0) sort_values(values, sign, info == 0 ? unscale : QUIET_NAN, indices);
    team_barrier();
    swap_rows(member, transposed(u), indices, 0, false);
    if (v.cols > 0) swap_rows(member, transposed(v), indices, 0, false);
    return info;
}

// ung2r: forms the leading columns of the product of the reflectors in `v`, by backward accumulation. `v` may be `q`
// itself. The reflectors start `shift` rows below the diagonal.
INLINE void form_q(const Member* member, Matrix v, Matrix tau, int shift, Matrix q) {
    UNROLL_IF_TINY for (extent col = q.cols - 1; col >= shift; --col) {
        const Matrix reflector = trailing(v, col, col - shift);
        const number own_tau = get(tau, col - shift, 0);
        EACH(j, col + 1, q.cols) set(q, col, j, ZERO);
        team_barrier();
        reflect(member, reflector, own_tau, trailing(q, col, col + 1));
        EACH(i, 0, q.rows - col) {
            const number unit = i == 0 ? ONE : ZERO;
            set(q, col + i, col, subtract_product(own_tau, i == 0 ? ONE : get(reflector, i, 0), unit));
        }
    }
    team_barrier();
    if (shift > 0) EACH(i, 0, q.cols) set(q, i, 0, i == 0 ? ONE : ZERO), set(q, 0, i, i == 0 ? ONE : ZERO);
    team_barrier();
}

// Copies `a` to `to`, which may be the same matrix, scaled by the power of two that brings its largest element near
// one. A Hermitian matrix is expanded from its lower triangle. It returns the factor that undoes the scaling. If `a` is
// not finite, that factor is NaN and the copy is zero.
INLINE real scale_to_unit(const Member* member, Matrix a, bool is_hermitian, Matrix to) {
    real largest = 0;
    EACH_COL(j, 0, a.cols) EACH_ROW(i, is_hermitian ? j : 0, a.rows) {
        const number z = is_hermitian && i == j ? from_real(real_part(get(a, i, j))) : get(a, i, j);
        largest = fmax(largest, is_finite(z) ? largest_part(z) : INF);
    }
    largest = reduce_over(member, TEAM_SIZE, MAXIMUM_NUMBER, largest);
    const real scale = unit_scale(largest);
    // A compiler may widen the loads above into elements that another work-item is about to write.
    team_barrier();
    EACH_COL(j, 0, a.cols) EACH_ROW(i, is_hermitian ? j : 0, a.rows) {
        const number z = largest < INF ? times(scale, get(a, i, j)) : ZERO;
        if (is_hermitian) set(to, j, i, conjugate(z));
        set(to, i, j, is_hermitian && i == j ? from_real(real_part(z)) : z);
    }
    team_barrier();
    return largest < INF ? unit_scale(scale) : QUIET_NAN;
}
