// What the eigenvalue and singular value iterations share. Both reduce a matrix to a real diagonal `d` and
// one beside it, `e`. The team's first work-item then chases a bulge down them and notes its rotations,
// and all apply those to their own rows of the vectors.
#pragma once
#include "lapack/memory/columns.h"

// Sweeps for each value, as in LAPACK. Two or three are usual.
#define MAX_SWEEPS 30
// Rounding can keep a smaller share of a block's size from ever being reached.
#define NEGLIGIBLE (4 * ROUNDOFF)

typedef struct {
    real cosine, sine, length;
} Rotation;

// For a normal `x`, so that the chase waits for no test of its range.
INLINE real reciprocal_root(real x) {
    real seed;
#if PTX_ARCH && IS_DOUBLE
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(seed) : "d"(x));
    const real error = fma(-x, seed * seed, 1.0);
    return fma(fma(error, 0.375, 0.5), seed * error, seed);
#elif PTX_ARCH
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(seed) : "f"(x));
#else
    seed = rsqrt(x);
#endif
    // A step of Newton's removes the bias of a float's estimate, which would add up in the vectors.
    return IS_DOUBLE ? seed : seed + seed * (real)0.5 * (1 - x * seed * seed);
}

// The rotation that turns (x, y) to (length, 0).
INLINE Rotation rotation_of(real x, real y) {
    real squares = x * x + y * y, unscale = 1;
    if (squares < MIN_NORMAL / ROUNDOFF) {
        const real scale = unit_scale(fmax(fabs(x), fabs(y)));
        unscale = x == 0 && y == 0 ? 0 : unit_scale(scale);
        x = unscale == 0 ? 1 : scale * x;
        y *= scale;
        squares = x * x + y * y;
    }
    const real inverse = reciprocal_root(squares);
    const Rotation rotation = {x * inverse, y * inverse, squares * inverse * unscale};
    return rotation;
}

// The eigenvalue of [a b; b c] that is nearer c.
INLINE real wilkinson_shift(real a, real b, real c) {
    const real ratio = (a - c) / (2 * b);
    return c - b / (ratio + copysign(sqrt(ratio * ratio + 1), ratio));
}

// A sweep's rotations of the vectors in `z`. Number k turns columns k and k + 1.
typedef struct {
    Matrix z, cosines, sines;
} Rotations;

// Gives the first of two elements, and leaves the second in `left`.
INLINE number turned(real cosine, real sine, number* left, number right) {
    const number first = add(times(cosine, *left), times(sine, right));
    *left = add(times(cosine, right), times(-sine, *left));
    return first;
}

// A work-item that is alone applies it at once.
INLINE void note(Rotations rotations, int k, Rotation rotation) {
    if (TEAM_SIZE > 1) {
        REAL_AT(rotations.cosines, k) = rotation.cosine;
        REAL_AT(rotations.sines, k) = rotation.sine;
        return;
    }
    for (extent i = 0; i < rotations.z.rows; ++i) {
        number left = get(rotations.z, i, k);
        set(rotations.z, i, k, turned(rotation.cosine, rotation.sine, &left, get(rotations.z, i, k + 1)));
        set(rotations.z, i, k + 1, left);
    }
}

// The rows and columns that a work-item loads before it stores any. Sweeps for values alone have no B.
#define ROWS_AHEAD (IS_EXACT && B_ROWS > 0 ? MIN(CEIL_DIV(B_ROWS, TEAM_SIZE), LOADS_AHEAD) : 1)
#define COLS_AHEAD (!IS_STAGED ? 8 : B_COLS > 32 ? LOADS_AHEAD / ROWS_AHEAD : 1)

INLINE void apply_rotations(const Seat* seat, Rotations rotations, int first, int last) {
    const Matrix z = rotations.z;
    for (extent top = seat->lane; TEAM_SIZE > 1 && top < z.rows && first < last; top += ROWS_AHEAD * TEAM_SIZE) {
        // Rows beyond the end repeat the first.
        extent rows[ROWS_AHEAD];
        number left[ROWS_AHEAD];
        AHEAD(r, ROWS_AHEAD) rows[r] = top + r * TEAM_SIZE < z.rows ? top + r * TEAM_SIZE : top;
        AHEAD(r, ROWS_AHEAD) left[r] = get(z, rows[r], first);
        for (int k = first; k < last; k += COLS_AHEAD) {
            real cosines[COLS_AHEAD], sines[COLS_AHEAD];
            number right[COLS_AHEAD][ROWS_AHEAD];
            AHEAD(c, COLS_AHEAD) {
                const int own = c == 0 ? k : MIN(k + c, last - 1);
                cosines[c] = REAL_AT(rotations.cosines, own);
                sines[c] = REAL_AT(rotations.sines, own);
                AHEAD(r, ROWS_AHEAD) right[c][r] = get(z, rows[r], own + 1);
            }
            AHEAD(c, COLS_AHEAD) AHEAD(r, ROWS_AHEAD) {
                if (k + c < last) set(z, rows[r], k + c, turned(cosines[c], sines[c], &left[r], right[c][r]));
            }
        }
        AHEAD(r, ROWS_AHEAD) set(z, rows[r], last, left[r]);
    }
}

// Values after `last` have converged, and the next sweep is from `first`. What is negligible depends on
// the `size` of the block from `top`, which only zeros set apart from the rest.
typedef struct {
    int top, first, last, sweeps;
    real size;
} Progress;

INLINE Progress no_progress(extent len) {
    const Progress progress = {(int)len, 0, (int)len - 1, 0, 0};
    return progress;
}

INLINE bool is_negligible(Progress at, real element) {
    return fabs(element) <= fmax(NEGLIGIBLE * at.size, MIN_NORMAL / ROUNDOFF);
}

// Finds the next sweep, unless all values have converged or too many sweeps have been made.
INLINE bool find_sweep(Progress* at, Matrix d, Matrix e) {
    for (; at->last > 0; --at->last) {
        if (at->last < at->top) {
            at->size = fabs(REAL_AT(d, at->last));
            for (at->top = at->last; at->top > 0 && REAL_AT(e, at->top - 1) != 0; --at->top) {
                at->size = fmax(at->size, fmax(fabs(REAL_AT(d, at->top - 1)), fabs(REAL_AT(e, at->top - 1))));
            }
        }
        if (at->last != at->top && !is_negligible(*at, REAL_AT(e, at->last - 1))) break;
    }
    // Lanes leave that loop at different times. A compiler that knew why would let each go on to sweep alone.
    OPAQUE_IN_OPENCL(at->last);
    if (at->last <= 0) return false;
    at->first = at->top;
    for (int k = at->top; k < at->last - 1; ++k) at->first = is_negligible(*at, REAL_AT(e, k)) ? k + 1 : at->first;
    return ++at->sweeps <= MAX_SWEEPS * d.rows;
}

// Tells the team the first work-item's sweep, through two `indices`. It gives whether any team has one.
INLINE bool share_sweep(const Seat* seat, bool has_sweep, Progress at, Matrix indices, int* first, int* last) {
    *first = has_sweep ? at.first : 0;
    *last = has_sweep ? at.last : 0;
    if (TEAM_SIZE == 1) return has_sweep;
    if (seat->lane == 0) set_index(indices, 0, *first), set_index(indices, 1, *last);
    team_barrier();
    *first = index_at(indices, 0);
    *last = index_at(indices, 1);
    return any_team(seat, has_sweep);
}

// The status, from the first work-item's progress and what `bring_near_one` gave. No value counts as found if the
// matrix was not finite, or if a value overflows.
INLINE int count_unfound(const Seat* seat, Progress at, real unscale, Matrix values) {
    int found = (int)values.rows - (seat->lane == 0 && at.last > 0 ? at.last + 1 : 0);
    EACH(k, 0, values.rows) if (!(fabs(unscale * REAL_AT(values, k)) < INF)) found = 0;
    return (int)values.rows - least_over(seat, TEAM_SIZE, found);
}

// Sorts `sign` times the values upward, noting the swaps, and multiplies them by `factor`.
INLINE void sort_values(Matrix values, real sign, real factor, Matrix swaps) {
    for (int k = 0; k < values.rows; ++k) {
        int best = k;
        const real displaced = REAL_AT(values, k);
        real value = displaced;
        for (int other = k + 1; other < values.rows; ++other) {
            const real rival = REAL_AT(values, other);
            if (sign * rival < sign * value) best = other, value = rival;
        }
        REAL_AT(values, best) = displaced;
        REAL_AT(values, k) = factor * value;
        set_index(swaps, k, best);
    }
}

// Sorts `sign` times the values upward, with the vectors, and undoes their scaling. It gives the status.
INLINE int put_in_order(const Seat* seat, Progress at, real unscale, real sign, Matrix values, Matrix indices,
                        Matrix u, Matrix v) {
    const int info = count_unfound(seat, at, unscale, values);
    team_barrier();
    if (seat->lane == 0) sort_values(values, sign, info == 0 ? unscale : QUIET_NAN, indices);
    team_barrier();
    swap_rows(seat, transposed(u), indices, 0, false);
    if (v.cols > 0) swap_rows(seat, transposed(v), indices, 0, false);
    return info;
}

// Makes `q` the first columns of the product of the reflectors in `v`, which may be `q` itself. They
// start `shift` rows below the diagonal.
INLINE void accumulate(const Seat* seat, Matrix v, Matrix tau, int shift, Matrix q) {
    UNROLL_IF_TINY for (extent col = q.cols - 1; col >= shift; --col) {
        const Matrix reflector = corner(v, col, col - shift);
        const number own_tau = get(tau, col - shift, 0);
        EACH(j, col + 1, q.cols) set(q, col, j, ZERO);
        team_barrier();
        reflect(seat, reflector, own_tau, corner(q, col, col + 1));
        EACH(i, 0, q.rows - col) {
            const number unit = i == 0 ? ONE : ZERO;
            set(q, col + i, col, subtract_product(own_tau, i == 0 ? ONE : get(reflector, i, 0), unit));
        }
    }
    team_barrier();
    if (shift > 0) EACH(i, 0, q.cols) set(q, i, 0, i == 0 ? ONE : ZERO), set(q, 0, i, i == 0 ? ONE : ZERO);
    team_barrier();
}

// Copies `a` to `to`, which may be the same, with its largest element near one. A Hermitian one is made
// whole from its lower triangle. It gives the factor that undoes the scaling. If `a` is not finite, that
// is NaN and the copy is zero.
INLINE real bring_near_one(const Seat* seat, Matrix a, bool is_hermitian, Matrix to) {
    real largest = 0;
    EACH_COL(j, 0, a.cols) EACH_ROW(i, is_hermitian ? j : 0, a.rows) {
        const number z = is_hermitian && i == j ? from_real(real_part(get(a, i, j))) : get(a, i, j);
        largest = fmax(largest, is_finite(z) ? largest_part(z) : INF);
    }
    largest = reduce_over(seat, TEAM_SIZE, MAXIMUM_NUMBER, largest);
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
