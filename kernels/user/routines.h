// The routines that a user describes in Rust, each run by a recipe of constants. Each ends with the team's barrier.
//
// Given: TEAM_PITCH, the numbers in each team's part of local memory.
#pragma once
#include "lapack/routines.h"
#include "team/product.h"
#include "team/stage.h"
#include "user/interface.h"

// An operand's sizes, and its room in the team's local memory if the pitch is not zero.
typedef struct {
    int rows, cols, at, pitch;
} Slot;

// A, B and C are the matrices in the order of the parameters. What `option` means is said with each routine.
typedef struct {
    Slot a, b, c;
    int is_right, is_lower, structure, option, is_shared, patch_rows, patch_cols;
} Recipe;

INLINE Slot slot_of(int rows, int cols, int at, int pitch) {
    const Slot slot = {rows, cols, at, pitch};
    return slot;
}

INLINE Recipe recipe_of(Slot a, Slot b, Slot c, int is_right, int is_lower, int structure, int option, int is_shared,
                        int patch_rows, int patch_cols) {
    const Recipe recipe = {a, b, c, is_right, is_lower, structure, option, is_shared, patch_rows, patch_cols};
    return recipe;
}

INLINE Matrix fitted(Matrix m, Slot slot) { return sized(m, slot.rows, slot.cols); }

INLINE Matrix room_in(mm_team team, Slot slot) {
    LOCAL number* const rooms = LOCAL_AT(number, team.seat.storage, 0) + team.seat.team * TEAM_PITCH;
    return local_matrix(rooms + slot.at, slot.rows, slot.cols, slot.pitch);
}

INLINE Deal deal_of(mm_team team, Recipe recipe) {
    return recipe.is_shared ? deal_among(&team.seat, team.turn, TEAMS_TO_AN_ITEM) : deal_within(&team.seat);
}

// The matrix, or its copy if it is global and has a room. The copy is there after `await_staging`.
INLINE Matrix brought_near(mm_team team, Matrix m, Slot slot) {
    m = fitted(m, slot);
    if (slot.pitch == 0 || m.space != IN_GLOBAL) return m;
    return start_staging(&team.seat, m, room_in(team, slot));
}

INLINE void multiply_on_side(mm_team team, Recipe recipe, Matrix a, Matrix b, Update update) {
    const Structured special = structured(a, recipe.structure, recipe.is_lower);
    multiply_matrices(deal_of(team, recipe), recipe.patch_rows, recipe.patch_cols,
                      recipe.is_right ? general(b) : special, recipe.is_right ? special : general(b), update);
}

INLINE void run_product(mm_team team, Recipe recipe, number alpha, Matrix a, Matrix b, number beta, Matrix c) {
    a = brought_near(team, a, recipe.a), b = brought_near(team, b, recipe.b), c = fitted(c, recipe.c);
    await_staging();
    const Update update = {alpha, beta, c, c, WHOLE, false};
    multiply_on_side(team, recipe, a, b, update);
    team_barrier();
}

// The `option` is the number of terms, of which the second is the first's mirror image.
INLINE void run_rank_update(mm_team team, Recipe recipe, number alpha, Matrix a, Matrix b, number beta, Matrix c) {
    a = brought_near(team, a, recipe.a), c = fitted(c, recipe.c);
    b = recipe.option == 2 ? brought_near(team, b, recipe.b) : a;
    await_staging();
    const bool is_hermitian = recipe.structure == HERMITIAN;
    if (is_hermitian) beta = from_real(real_part(beta));
    if (is_hermitian && recipe.option == 1) alpha = from_real(real_part(alpha));
    Update update = {alpha, beta, c, c, recipe.is_lower ? LOWER_TRIANGLE : UPPER_TRIANGLE, is_hermitian};
    recipe.structure = GENERAL;
    multiply_on_side(team, recipe, a, conjugated_if(is_hermitian, transposed(b)), update);
    update.alpha = conjugate_if(is_hermitian, alpha), update.beta = ONE;
    if (recipe.option == 2) multiply_on_side(team, recipe, b, conjugated_if(is_hermitian, transposed(a)), update);
    team_barrier();
}

// With a room for a copy of B, all work-items take part. Without, each takes whole columns.
INLINE void run_trmm(mm_team team, Recipe recipe, number alpha, Matrix a, Matrix b) {
    a = brought_near(team, a, recipe.a), b = fitted(b, recipe.b);
    if (recipe.b.pitch != 0) {
        const Matrix before = room_in(team, recipe.b);
        const Update update = {alpha, ZERO, b, b, WHOLE, false};
        copy_elements(deal_within(&team.seat), b, before);
        await_staging();
        multiply_on_side(team, recipe, a, before, update);
    } else {
        if (recipe.is_right) a = transposed(a), b = transposed(b);
        const Structured triangle = structured(a, recipe.structure, recipe.is_lower != recipe.is_right);
        multiply_in_place(deal_of(team, recipe), alpha, triangle, b);
    }
    team_barrier();
}

// The team's own right-hand sides.
INLINE Matrix sides_of(mm_team team, Recipe recipe, Matrix b) {
    if (!recipe.is_shared) return b;
    const int each = CEIL_DIV(b.cols, TEAMS_TO_AN_ITEM), first = MIN(team.turn * each, b.cols);
    return mm_submatrix(b, 0, first, b.rows, MIN(each, b.cols - first));
}

INLINE void run_trsm(mm_team team, Recipe recipe, number alpha, Matrix a, Matrix b) {
    a = fitted(a, recipe.a), b = fitted(b, recipe.b);
    if (recipe.is_right) a = transposed(a), b = transposed(b);
    b = sides_of(team, recipe, b);
    solve_triangle(&team.seat, a, recipe.is_lower != recipe.is_right, recipe.structure == UNIT_TRIANGULAR, alpha, b);
    if (is_zero(alpha)) fill(&team.seat, b, ZERO, ZERO);
    team_barrier();
}

INLINE int judged(mm_team team, Matrix factor, Matrix pivots, int rule, Matrix solution) {
    const int info = first_failure(&team.seat, factor, pivots, rule);
    spoil_if(&team.seat, info, solution);
    team_barrier();
    return info;
}

INLINE int run_potrf(mm_team team, Recipe recipe, Matrix a) {
    a = fitted(recipe.is_lower ? a : transposed(a), recipe.a);
    factor_cholesky(&team.seat, a);
    return judged(team, a, sized(a, 0, 0), POSITIVE, sized(a, 0, 0));
}

INLINE void run_potrs(mm_team team, Recipe recipe, Matrix a, Matrix b) {
    a = fitted(recipe.is_lower ? a : conjugated(transposed(a)), recipe.a);
    b = sides_of(team, recipe, fitted(b, recipe.b));
    solve_cholesky(&team.seat, a, b);
    judged(team, a, sized(a, 0, 0), POSITIVE, b);
}

INLINE int run_getrf(mm_team team, Recipe recipe, Matrix a, Matrix pivots) {
    a = fitted(a, recipe.a);
    factor_lu(&team.seat, a, fitted(pivots, recipe.b), 1, sized(a, 0, 0));
    return judged(team, a, sized(a, 0, 0), INVERTIBLE, sized(a, 0, 0));
}

// The `option` is zero for A itself, one for its transpose and two for its adjoint.
INLINE void run_getrs(mm_team team, Recipe recipe, Matrix a, Matrix pivots, Matrix b) {
    a = fitted(conjugated_if(recipe.option == 2, a), recipe.a), pivots = fitted(pivots, recipe.b);
    b = sides_of(team, recipe, fitted(b, recipe.c));
    solve_lu(&team.seat, a, pivots, recipe.option != 0, b);
    judged(team, a, pivots, INVERTIBLE, b);
}

// The `option` is the reduction. On the right, each row is reduced, and otherwise each column.
INLINE void run_reduce(mm_team team, Recipe recipe, Matrix x, Matrix y) {
    x = fitted(x, recipe.a);
    if (!recipe.is_right) x = transposed(x), y = transposed(y);
    reduce_rows(deal_of(team, recipe), recipe.option, x, y);
    team_barrier();
}
