// The group routines that decompose a copy of A, and so leave A unchanged. That copy and all other scratch are in the
// shared tile of the descriptor's B, which is not an operand.
#pragma once
#include "user/routines.h"
#include "lapack/determinant.h"
#include "lapack/memory/drivers.h"
#include "lapack/rank.h"

INLINE Matrix scratch_of(mm_team team, Descriptor desc) { return shared_tile_of(team, desc.b); }

// Returns the LU factors of A, which the pivots follow.
INLINE Matrix factored_copy(mm_team team, Descriptor desc, Matrix a) {
    const Matrix factors = cropped(scratch_of(team, desc), desc.a);
    copy_matrix(&team.member, cropped(a, desc.a), factors);
    lu_step(&team.member, factors);
    return factors;
}

INLINE Determinant run_determinant(mm_team team, Descriptor desc, Matrix a) {
    const Matrix factors = factored_copy(team, desc, a);
    const Determinant determinant = determinant_of(factors, pivots_after(factors));
    team_barrier();
    return determinant;
}

INLINE int run_invert(mm_team team, Descriptor desc, Matrix a, Matrix x) {
    const Matrix factors = factored_copy(team, desc, a);
    const ThreadMap threads = thread_map_of(team, desc);
    x = cropped(x, desc.c);
    FOR_ASSIGNED_ELEMENTS(x, set(x, i, j, from_real(i == j)));
    team_barrier();
    solve_lu(&team.member, factors, pivots_after(factors), false, x);
    return check_factor(team, factors, sized(factors, 0, 0), INVERTIBLE, x);
}

INLINE void run_qr(mm_team team, Descriptor desc, Matrix a, Matrix q, Matrix r) {
    const int order = MIN(desc.a.rows, desc.a.cols);
    a = cropped(a, desc.a), q = sized(q, a.rows, order), r = sized(r, order, a.cols);
    explicit_qr(&team.member, a, q, r, scratch_of(team, desc));
    team_barrier();
}

INLINE int run_eigh(mm_team team, Descriptor desc, Matrix a, Matrix values, Matrix vectors) {
    const Matrix work = scratch_of(team, desc), z = columns_of(work, 1 + EIGEN_SCRATCH, desc.a.rows, desc.a.cols);
    a = cropped(desc.is_lower ? a : conjugated(transposed(a)), desc.a);
    const int info = eigen_driver(&team.member, a, sized(values, a.rows, 1), z, work);
    copy_matrix(&team.member, z, cropped(vectors, desc.a));
    return info;
}

// A = U diag(values) V^H, in the scratch. The values are a column of reals.
typedef struct {
    Matrix u, values, v;
    int info;
} SingularTriplets;

// A wide matrix has the factors of its adjoint, in the other order.
INLINE SingularTriplets singular_triplets(mm_team team, Descriptor desc, Matrix a) {
    const bool is_wide = desc.a.rows < desc.a.cols;
    const Matrix work = scratch_of(team, desc), tall = is_wide ? conjugated(transposed(cropped(a, desc.a))) : cropped(a, desc.a);
    const Matrix values = sized(work, tall.cols, 1), left = columns_of(work, 1 + SVD_SCRATCH, tall.rows, tall.cols);
    const Matrix right = columns_of(work, 1 + SVD_SCRATCH + tall.cols, tall.cols, tall.cols);
    const int info = compute_svd(&team.member, tall, values, left, right, columns_of(work, 1, work.rows, SVD_SCRATCH));
    const SingularTriplets triplets = {is_wide ? right : left, values, is_wide ? left : right, info};
    team_barrier();
    return triplets;
}

INLINE int run_svd(mm_team team, Descriptor desc, Matrix a, Matrix u, Matrix values, Matrix vh) {
    const SingularTriplets it = singular_triplets(team, desc, a);
    copy_reals(&team.member, it.values, values);
    copy_matrix(&team.member, it.u, sized(u, it.u.rows, it.u.cols));
    copy_matrix(&team.member, conjugated(transposed(it.v)), sized(vh, it.v.cols, it.v.rows));
    return it.info;
}

INLINE int run_lstsq(mm_team team, Descriptor desc, real rcond, Matrix a, Matrix b, Matrix x) {
    const SingularTriplets it = singular_triplets(team, desc, a);
    const Matrix column = trailing(scratch_of(team, desc), 0, 1);
    x = cropped(x, desc.c), b = sized(b, desc.a.rows, x.cols);
    apply_pseudoinverse(&team.member, it.u, it.values, it.v, numerical_rank(it.values, rcond), true, b, x, column);
    fill_nan_if(&team.member, it.info, x);
    team_barrier();
    return it.info;
}
