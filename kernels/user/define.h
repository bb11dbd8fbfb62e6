// The planner ends a module's source with one of these macros for each routine. It defines a function with the user's
// `name`, which runs the routine that the constant Descriptor `desc` describes.
#pragma once
#include "user/decompositions.h"

#define ON_ELEMENTS(desc, y, value)                      \
    const ThreadMap threads = thread_map_of(team, desc); \
    y = cropped(y, (desc).a);                            \
    FOR_ASSIGNED_ELEMENTS(y, set(y, i, j, value));       \
    team_barrier()

#define DEFINE_LOCAL(name, desc) \
    INLINE Matrix name(mm_team team) { return shared_tile_of(team, (desc).a); }
#define DEFINE_FILL(name, desc) \
    INLINE void name(mm_team team, number value, Matrix y) { ON_ELEMENTS(desc, y, value); }
#define DEFINE_COPY(name, desc) \
    INLINE void name(mm_team team, Matrix x, Matrix y) { ON_ELEMENTS(desc, y, get(x, i, j)); }
#define DEFINE_SCAL(name, desc) \
    INLINE void name(mm_team team, number alpha, Matrix y) { ON_ELEMENTS(desc, y, scaled_element(alpha, y, i, j)); }
#define DEFINE_AXPY(name, desc)                                                  \
    INLINE void name(mm_team team, number alpha, Matrix x, Matrix y) {           \
        ON_ELEMENTS(desc, y, add(scaled_element(alpha, x, i, j), get(y, i, j))); \
    }
#define DEFINE_HADAMARD(name, desc)                                 \
    INLINE void name(mm_team team, Matrix x, Matrix y, Matrix z) {  \
        ON_ELEMENTS(desc, z, multiply(get(x, i, j), get(y, i, j))); \
    }
#define DEFINE_DOT(name, desc)                                                  \
    INLINE number name(mm_team team, Matrix x, Matrix y) {                      \
        const number sum = dot_elements(&team.member, cropped(x, (desc).a), y); \
        team_barrier();                                                         \
        return sum;                                                             \
    }
#define DEFINE_REDUCE(name, desc) \
    INLINE void name(mm_team team, Matrix x, Matrix y) { run_reduce(team, desc, x, y); }
#define DEFINE_PRODUCT(name, desc)                                                            \
    INLINE void name(mm_team team, number alpha, Matrix a, Matrix b, number beta, Matrix c) { \
        run_product(team, desc, alpha, a, b, beta, c);                                        \
    }
#define DEFINE_GER(name, desc)                                                   \
    INLINE void name(mm_team team, number alpha, Matrix x, Matrix y, Matrix a) { \
        run_product(team, desc, alpha, x, transposed(y), ONE, a);                \
    }
#define DEFINE_RANK_K(name, desc)                                                   \
    INLINE void name(mm_team team, number alpha, Matrix a, number beta, Matrix c) { \
        run_rank_update(team, desc, alpha, a, a, beta, c);                          \
    }
#define DEFINE_RANK_2K(name, desc)                                                            \
    INLINE void name(mm_team team, number alpha, Matrix a, Matrix b, number beta, Matrix c) { \
        run_rank_update(team, desc, alpha, a, b, beta, c);                                    \
    }
#define DEFINE_TRMM(name, desc) \
    INLINE void name(mm_team team, number alpha, Matrix a, Matrix b) { run_trmm(team, desc, alpha, a, b); }
#define DEFINE_TRSM(name, desc) \
    INLINE void name(mm_team team, number alpha, Matrix a, Matrix b) { run_trsm(team, desc, alpha, a, b); }
#define DEFINE_POTRF(name, desc) \
    INLINE int name(mm_team team, Matrix a) { return run_potrf(team, desc, a); }
#define DEFINE_POTRS(name, desc) \
    INLINE void name(mm_team team, Matrix factor, Matrix b) { run_potrs(team, desc, factor, b); }
#define DEFINE_GETRF(name, desc) \
    INLINE int name(mm_team team, Matrix a, Matrix pivots) { return run_getrf(team, desc, a, pivots); }
#define DEFINE_GETRS(name, desc) \
    INLINE void name(mm_team team, Matrix lu, Matrix pivots, Matrix b) { run_getrs(team, desc, lu, pivots, b); }
#define DEFINE_DET(name, desc) \
    INLINE number name(mm_team team, Matrix a) { return value_of_determinant(run_determinant(team, desc, a)); }
#define DEFINE_SLOGDET(name, desc)                                       \
    INLINE real name(mm_team team, Matrix a, number* unit) {             \
        const Determinant determinant = run_determinant(team, desc, a); \
        *unit = sign_of_determinant(determinant);                       \
        return log_of_determinant(determinant);                         \
    }
#define DEFINE_INVERT(name, desc) \
    INLINE int name(mm_team team, Matrix a, Matrix x) { return run_invert(team, desc, a, x); }
#define DEFINE_QR(name, desc) \
    INLINE void name(mm_team team, Matrix a, Matrix q, Matrix r) { run_qr(team, desc, a, q, r); }
#define DEFINE_EIGH(name, desc) \
    INLINE int name(mm_team team, Matrix a, Matrix w, Matrix z) { return run_eigh(team, desc, a, w, z); }
#define DEFINE_SVD(name, desc) \
    INLINE int name(mm_team team, Matrix a, Matrix u, Matrix s, Matrix vh) { return run_svd(team, desc, a, u, s, vh); }
#define DEFINE_LSTSQ(name, desc)                                              \
    INLINE int name(mm_team team, real rcond, Matrix a, Matrix b, Matrix x) { \
        return run_lstsq(team, desc, rcond, a, b, x);                         \
    }
