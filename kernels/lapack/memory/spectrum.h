// What the eigenvalue problem and the SVD of a matrix in memory share.
#pragma once
#include "lapack/memory/rotations.h"
#include "lapack/qr_iteration.h"
#include "lapack/sorting.h"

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

// Sorts the values into ascending order of `sign` times the value, permutes the vectors to match, and undoes the
// scaling of the values. It returns the status.
INLINE int sort_spectrum(const Member* member, Iteration state, real unscale, real sign, Matrix values, Matrix indices,
                        Matrix u, Matrix v) {
    const int info = count_unconverged(member, state.last, unscale, values);
    team_barrier();
    for (int k = 0; member->lane == 0 && k < values.rows; ++k) {
        set_index(indices, k, select_value(values, k, sign, info == 0 ? unscale : QUIET_NAN));
    }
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
