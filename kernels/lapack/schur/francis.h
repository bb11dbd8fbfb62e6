// Householder reduction to Hessenberg form (gehd2), and Francis's implicit QR iteration (lahqr). A real matrix gets two
// shifts in each sweep, and a complex one gets Wilkinson's shift. The elements of the matrix must be at most about one.
//
// Each transformation is also applied to the columns of `z`, which has no rows if it is not wanted. The control flow
// depends on the data, so a team must not share its barriers with another.
#pragma once
#include "lapack/memory/columns.h"
#include "lapack/schur/balance.h"
#include "lapack/schur/blocks.h"

// The number of sweeps without a deflation after which an exceptional shift is taken.
#define EXCEPTIONAL_PERIOD 10
// After this many, an element is also negligible if it is small compared with the whole matrix.
#define MAX_STALLED_SWEEPS 40
// The iteration limit for each eigenvalue. Two or three sweeps are typical.
#define MAX_FRANCIS_SWEEPS 60

INLINE void reduce_to_hessenberg(const Member* member, Matrix a, Matrix z) {
    NO_UNROLL for (extent k = 0; k + 2 < a.rows; ++k) {
        const Matrix v = trailing(a, k + 1, k);
        const Reflector h = generate_reflector(member, v);
        reflect(member, v, conjugate(h.tau), trailing(a, k + 1, k + 1));
        reflect(member, conjugated(v), h.tau, transposed(trailing(a, 0, k + 1)));
        reflect(member, conjugated(v), h.tau, transposed(trailing(z, 0, k + 1)));
        EACH(i, 0, v.rows) set(v, i, 0, i == 0 ? from_real(h.beta) : ZERO);
    }
    team_barrier();
}

// The column of a bulge. Its third element is zero in a complex matrix, and in the last step of a sweep.
typedef struct {
    number first, second, third;
} Bulge;

// The reflector I - tau v v^H with v = (1, second, third), whose adjoint maps a bulge to (beta, 0, 0).
typedef struct {
    number tau, second, third, beta;
} BulgeReflector;

// Unlike `reflector_of`, this keeps a tail whose squares underflow, because that tail carries the shifts.
INLINE BulgeReflector reflector_for(Bulge bulge) {
    const real tail = fmax(largest_part(bulge.second), largest_part(bulge.third));
    const real scale = unit_scale(fmax(largest_part(bulge.first), tail));
    const number second = times(scale, bulge.second), third = times(scale, bulge.third);
    const real squares = tail > 0 ? fmax(squared(second) + squared(third), MIN_NORMAL) : 0;
    const Reflector h = reflector_of(times(scale, bulge.first), squares, scale);
    const BulgeReflector reflector = {h.tau, multiply(h.tail_factor, second), multiply(h.tail_factor, third),
                                      from_real(h.beta)};
    return reflector;
}

// Applies H^H to the rows from k on, in the columns [`from`, `to`). If `m` `is_transposed`, its transpose gets H from
// the right instead.
INLINE void reflect_rows(const Member* member, BulgeReflector h, bool has_third, Matrix m, bool is_transposed, int k,
                         extent from, extent to) {
    const number tau = conjugate_if(!is_transposed, h.tau), second = conjugate_if(is_transposed, h.second);
    EACH(j, from, to) {
        const number x = get(m, k, j), y = get(m, k + 1, j), z = has_third ? get(m, k + 2, j) : ZERO;
        const number sum = multiply_add(conjugate(second), y, has_third ? multiply_add(h.third, z, x) : x);
        const number weight = multiply(tau, sum);
        set(m, k, j, add(x, negated(weight)));
        set(m, k + 1, j, subtract_product(weight, second, y));
        if (has_third) set(m, k + 2, j, subtract_product(weight, h.third, z));
    }
}

// The similarity transformation by a reflector that starts at row k of an unreduced block, which ends at row `last`.
// If Z is not wanted, only the eigenvalues are, so the rest of the matrix is not updated. It starts and ends with a
// barrier.
INLINE void transform(const Member* member, BulgeReflector h, int k, Window block, Matrix a, Matrix z) {
    const bool has_third = !IS_COMPLEX && k + 2 <= block.last;
    team_barrier();
    if (k > block.first && member->lane == 0) {
        set(a, k, k - 1, h.beta), set(a, k + 1, k - 1, ZERO);
        if (has_third) set(a, k + 2, k - 1, ZERO);
    }
    reflect_rows(member, h, has_third, a, false, k, k, z.rows > 0 ? a.cols : block.last + 1);
    team_barrier();
    const int end = min(k + MAX_BLOCK + 1, block.last) + 1;
    reflect_rows(member, h, has_third, transposed(a), true, k, z.rows > 0 ? 0 : block.first, end);
    reflect_rows(member, h, has_third, transposed(z), true, k, 0, z.rows);
    team_barrier();
}

// For a block [a b; c d] with p = (a - d) / 2, these are p, b and c times a `scale` that brings the largest near one.
typedef struct {
    number p, b, c, discriminant;
    real scale;
} Quadratic;

INLINE Quadratic quadratic_at(Matrix a, int k) {
    const number p = times((real)0.5, add(get(a, k, k), negated(get(a, k + 1, k + 1))));
    const number b = get(a, k, k + 1), c = get(a, k + 1, k);
    const real scale = unit_scale(fmax(largest_part(p), fmax(largest_part(b), largest_part(c))));
    Quadratic q = {times(scale, p), times(scale, b), times(scale, c), ZERO, scale};
    q.discriminant = multiply_add(q.p, q.p, multiply(q.b, q.c));
    return q;
}

// The block's eigenvalues are d plus each of two offsets. These must be real in a real block. `far` is the larger.
typedef struct {
    number near, far;
} Offsets;

INLINE Offsets offsets_of(Quadratic q) {
    const Complex parts = principal_root(real_part(q.discriminant), imaginary_part(q.discriminant));
    const number root = IS_COMPLEX ? from_parts(parts.x, parts.y) : from_real(sqrt(abs1(q.discriminant)));
    const number far = add(q.p, real_part(multiply(conjugate(q.p), root)) < 0 ? negated(root) : root);
    const number near = is_zero(far) ? ZERO : negated(multiply(divide(q.b, divisor_of(far)), q.c));
    const Offsets offsets = {times(unit_scale(q.scale), near), times(unit_scale(q.scale), far)};
    return offsets;
}

// A multiple of the first column of (A - shift), times (A - conj(shift)) if A is real. The shift is the eigenvalue of
// the trailing 2 by 2 block that is nearer its last element. Every so many `stalled` sweeps, it is perturbed instead.
INLINE Bulge first_bulge(Matrix a, Window block, int stalled) {
    const int k = block.first;
    const Quadratic q = quadratic_at(a, block.last - 1);
    const bool is_pair = !IS_COMPLEX && real_part(q.discriminant) < 0;
    const number offset = is_pair ? times(unit_scale(q.scale), q.p) : offsets_of(q).near;
    real re = real_part(offset);
    real im = is_pair ? unit_scale(q.scale) * sqrt(-real_part(q.discriminant)) : imaginary_part(offset);
    if (stalled % EXCEPTIONAL_PERIOD == 0) {
        const real size = abs1(get(a, block.last, block.last - 1)) + abs1(get(a, k + 1, k));
        re = (stalled % (2 * EXCEPTIONAL_PERIOD) == 0 ? (real)-0.5 : (real)0.75) * size;
        im = (real)0.66 * size;
    }
    const number shift = add(get(a, block.last, block.last), from_parts(re, im));
    const number head = add(get(a, k, k), negated(shift));
    Bulge bulge = {head, get(a, k + 1, k), ZERO};
#if !IS_COMPLEX
    const real scale = unit_scale(fabs(head) + im + fabs(bulge.second)), below = scale * bulge.second;
    bulge.first = below * get(a, k, k + 1) + head * (scale * head) + im * (scale * im);
    bulge.second = below * (head + (get(a, k + 1, k + 1) - shift));
    bulge.third = below * get(a, k + 2, k + 1);
#endif
    return bulge;
}

// Sets the negligible elements of the subdiagonal to zero, up to row `last`. It returns the first row of the unreduced
// block that ends there.
INLINE int deflate(const Member* member, Matrix a, int last, bool has_stalled) {
    int distance = last;
    EACH(k, 1, last + 1) {
        const real beside = abs1(get(a, k - 1, k - 1)) + abs1(get(a, k, k));
        const real size = fmax(beside, has_stalled ? 1 : MIN_NORMAL / (ROUNDOFF * ROUNDOFF));
        if (abs1(get(a, k, k - 1)) > 2 * ROUNDOFF * size) continue;
        set(a, k, k - 1, ZERO);
        distance = last - (int)k;
    }
    team_barrier();
    return last - (int)min_over(member, TEAM_SIZE, distance);
}

// Iterates until no unreduced block is larger than MAX_BLOCK, and returns whether it got that far.
INLINE bool iterate_francis(const Member* member, Matrix a, Matrix z) {
    int last = (int)a.rows - 1, stalled = 0;
    for (extent sweeps_left = MAX_FRANCIS_SWEEPS * MAX(a.rows, 10); last >= MAX_BLOCK && sweeps_left > 0;) {
        const Window block = {deflate(member, a, last, stalled >= MAX_STALLED_SWEEPS), last};
        const bool is_done = block.last - block.first < MAX_BLOCK;
        stalled = is_done ? 0 : stalled + 1;
        sweeps_left -= !is_done;
        last = is_done ? block.first - 1 : last;
        Bulge bulge = {ZERO, ZERO, ZERO};
        if (!is_done) bulge = first_bulge(a, block, stalled);
        NO_UNROLL for (int k = block.first; k < last; ++k) {
            transform(member, reflector_for(bulge), k, block, a, z);
            bulge.first = get(a, k + 1, k);
            bulge.second = k + 2 <= last ? get(a, k + 2, k) : ZERO;
            bulge.third = !IS_COMPLEX && k + 3 <= last ? get(a, k + 3, k) : ZERO;
        }
        team_barrier();
    }
    return last < MAX_BLOCK;
}

// lanv2: gives each 2 by 2 block equal diagonal elements if its eigenvalues are complex or nearly equal, and then makes
// it triangular if they are real.
INLINE void standardize_blocks(const Member* member, Matrix a, Matrix z) {
#if !IS_COMPLEX
    NO_UNROLL for (int step = 0; step < 2 * ((int)a.rows - 1); ++step) {
        const int k = step / 2;
        const Window block = {k, k + 1};
        const Quadratic q = quadratic_at(a, k);
        const Offsets offsets = offsets_of(q);
        const real corner = get(a, k + 1, k + 1), mean = corner + unit_scale(q.scale) * q.p, sum = q.b + q.c;
        const bool is_first = step % 2 == 0, is_open = starts_block_of_two(a, k);
        const bool equalizes = is_open && is_first && q.discriminant < 8 * ROUNDOFF && get(a, k, k) != corner;
        const bool splits = is_open && !is_first && q.discriminant >= 0;
        const Bulge column = {equalizes ? hypot(sum, 2 * q.p) + fabs(sum) : q.scale * offsets.far,
                              equalizes ? (sum < 0 ? 2 : -2) * q.p : q.c, 0};
        if (!equalizes && !splits) continue;
        transform(member, reflector_for(column), k, block, a, z);
        if (member->lane == 0) {
            set(a, k, k, splits ? corner + offsets.far : mean);
            set(a, k + 1, k + 1, splits ? corner + offsets.near : mean);
            if (splits) set(a, k + 1, k, 0);
        }
        team_barrier();
    }
#endif
}
