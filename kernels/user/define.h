// Each of these defines a function with the user's `name`, which runs a `recipe`.
#pragma once
#include "user/routines.h"

#define ON_ELEMENTS(recipe, y, value)                     \
    const Deal deal = deal_of(team, recipe);              \
    y = fitted(y, (recipe).a);                            \
    FOR_DEALT_ELEMENTS(y, set(y, i, j, value));           \
    team_barrier()

#define DEFINE_LOCAL(name, recipe) \
    INLINE Matrix name(mm_team team) { return room_in(team, (recipe).a); }
#define DEFINE_FILL(name, recipe) \
    INLINE void name(mm_team team, number value, Matrix y) { ON_ELEMENTS(recipe, y, value); }
#define DEFINE_COPY(name, recipe) \
    INLINE void name(mm_team team, Matrix x, Matrix y) { ON_ELEMENTS(recipe, y, get(x, i, j)); }
#define DEFINE_SCAL(name, recipe) \
    INLINE void name(mm_team team, number alpha, Matrix y) { ON_ELEMENTS(recipe, y, scaled_element(alpha, y, i, j)); }
#define DEFINE_AXPY(name, recipe)                                                  \
    INLINE void name(mm_team team, number alpha, Matrix x, Matrix y) {             \
        ON_ELEMENTS(recipe, y, add(scaled_element(alpha, x, i, j), get(y, i, j))); \
    }
#define DEFINE_HADAMARD(name, recipe)                                 \
    INLINE void name(mm_team team, Matrix x, Matrix y, Matrix z) {    \
        ON_ELEMENTS(recipe, z, multiply(get(x, i, j), get(y, i, j))); \
    }
#define DEFINE_DOT(name, recipe)                                                 \
    INLINE number name(mm_team team, Matrix x, Matrix y) {                       \
        const number sum = dot_elements(&team.seat, fitted(x, (recipe).a), y);   \
        team_barrier();                                                          \
        return sum;                                                              \
    }
#define DEFINE_REDUCE(name, recipe) \
    INLINE void name(mm_team team, Matrix x, Matrix y) { run_reduce(team, recipe, x, y); }
#define DEFINE_PRODUCT(name, recipe)                                                          \
    INLINE void name(mm_team team, number alpha, Matrix a, Matrix b, number beta, Matrix c) { \
        run_product(team, recipe, alpha, a, b, beta, c);                                      \
    }
#define DEFINE_GER(name, recipe)                                                 \
    INLINE void name(mm_team team, number alpha, Matrix x, Matrix y, Matrix a) { \
        run_product(team, recipe, alpha, x, transposed(y), ONE, a);              \
    }
#define DEFINE_RANK_K(name, recipe)                                                 \
    INLINE void name(mm_team team, number alpha, Matrix a, number beta, Matrix c) { \
        run_rank_update(team, recipe, alpha, a, a, beta, c);                        \
    }
#define DEFINE_RANK_2K(name, recipe)                                                          \
    INLINE void name(mm_team team, number alpha, Matrix a, Matrix b, number beta, Matrix c) { \
        run_rank_update(team, recipe, alpha, a, b, beta, c);                                  \
    }
#define DEFINE_TRMM(name, recipe) \
    INLINE void name(mm_team team, number alpha, Matrix a, Matrix b) { run_trmm(team, recipe, alpha, a, b); }
#define DEFINE_TRSM(name, recipe) \
    INLINE void name(mm_team team, number alpha, Matrix a, Matrix b) { run_trsm(team, recipe, alpha, a, b); }
#define DEFINE_POTRF(name, recipe) \
    INLINE int name(mm_team team, Matrix a) { return run_potrf(team, recipe, a); }
#define DEFINE_POTRS(name, recipe) \
    INLINE void name(mm_team team, Matrix factor, Matrix b) { run_potrs(team, recipe, factor, b); }
#define DEFINE_GETRF(name, recipe) \
    INLINE int name(mm_team team, Matrix a, Matrix pivots) { return run_getrf(team, recipe, a, pivots); }
#define DEFINE_GETRS(name, recipe) \
    INLINE void name(mm_team team, Matrix lu, Matrix pivots, Matrix b) { run_getrs(team, recipe, lu, pivots, b); }
