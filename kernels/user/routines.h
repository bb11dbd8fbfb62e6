// The implementations of the group routines that a user describes in Rust. Each takes a Descriptor of compile-time
// constants, and ends with a team barrier.
//
// Given: TEAM_PITCH, the number of elements in each team's part of local memory.
#pragma once
#define REALS_IN_LOCAL
#define IS_STAGED 0
#include "lapack/routines.h"
#include "team/product.h"
#include "team/stage.h"
#include "user/interface.h"

// An operand's sizes, and the place of its shared tile in the team's local memory. A pitch of zero means that it has
// none.
typedef struct {
    int rows, cols, offset, pitch;
} OperandTile;

// A, B and C are the routine's matrices, in the order of its parameters. Each routine below that uses `option` says
// what it means.
typedef struct {
    OperandTile a, b, c;
    int is_right, is_lower, structure, option, is_shared, tile_rows, tile_cols;
} Descriptor;

INLINE OperandTile operand_tile(int rows, int cols, int offset, int pitch) {
    const OperandTile operand = {rows, cols, offset, pitch};
    return operand;
}

INLINE Descriptor descriptor_of(OperandTile a, OperandTile b, OperandTile c, int is_right, int is_lower, int structure,
                                int option, int is_shared, int tile_rows, int tile_cols) {
    const Descriptor desc = {a, b, c, is_right, is_lower, structure, option, is_shared, tile_rows, tile_cols};
    return desc;
}

INLINE Matrix cropped(Matrix m, OperandTile operand) { return sized(m, operand.rows, operand.cols); }

INLINE Matrix shared_tile_of(mm_team team, OperandTile operand) {
    LOCAL number* const team_storage = LOCAL_AT(number, team.member.storage, 0) + team.member.team * TEAM_PITCH;
    return local_matrix(team_storage + operand.offset, operand.rows, operand.cols, operand.pitch);
}

INLINE ThreadMap thread_map_of(mm_team team, Descriptor desc) {
    if (desc.is_shared) return shared_thread_map(&team.member, team.index_in_item, TEAMS_PER_ITEM);
    return team_thread_map(&team.member);
}

// Stages a matrix that is in global memory and has a shared tile, and returns any other as it is. The copy is complete
// after `await_staging`.
INLINE Matrix staged(mm_team team, Matrix m, OperandTile operand) {
    m = cropped(m, operand);
    if (operand.pitch == 0 || m.space != IN_GLOBAL) return m;
    return start_staging(&team.member, m, shared_tile_of(team, operand));
}

// Multiplies A by B, or B by A if the side is right. Only A can have a structure.
INLINE void multiply_on_side(mm_team team, Descriptor desc, Matrix a, Matrix b, Epilogue epilogue) {
    const Structured structured_a = structured(a, desc.structure, desc.is_lower);
    multiply_matrices(thread_map_of(team, desc), desc.tile_rows, desc.tile_cols,
                      desc.is_right ? general(b) : structured_a, desc.is_right ? structured_a : general(b), epilogue);
}

INLINE void run_product(mm_team team, Descriptor desc, number alpha, Matrix a, Matrix b, number beta, Matrix c) {
    a = staged(team, a, desc.a), b = staged(team, b, desc.b), c = cropped(c, desc.c);
    await_staging();
    const Epilogue epilogue = {alpha, beta, c, c, WHOLE, false};
    multiply_on_side(team, desc, a, b, epilogue);
    team_barrier();
}

// syrk and herk if `option` is 1, or syr2k and her2k if it is 2. The second term is the transpose or adjoint of the
// first.
INLINE void run_rank_update(mm_team team, Descriptor desc, number alpha, Matrix a, Matrix b, number beta, Matrix c) {
    a = staged(team, a, desc.a), c = cropped(c, desc.c);
    b = desc.option == 2 ? staged(team, b, desc.b) : a;
    await_staging();
    const bool is_hermitian = desc.structure == HERMITIAN;
    if (is_hermitian) beta = from_real(real_part(beta));
    if (is_hermitian && desc.option == 1) alpha = from_real(real_part(alpha));
    Epilogue epilogue = {alpha, beta, c, c, desc.is_lower ? LOWER_TRIANGLE : UPPER_TRIANGLE, is_hermitian};
    desc.structure = GENERAL;
    multiply_on_side(team, desc, a, conjugated_if(is_hermitian, transposed(b)), epilogue);
    epilogue.alpha = conjugate_if(is_hermitian, alpha), epilogue.beta = ONE;
    if (desc.option == 2) multiply_on_side(team, desc, b, conjugated_if(is_hermitian, transposed(a)), epilogue);
    team_barrier();
}

// If B has a shared tile, it is copied there and all members share an out-of-place product. Otherwise each member
// computes whole columns in place.
INLINE void run_trmm(mm_team team, Descriptor desc, number alpha, Matrix a, Matrix b) {
    a = staged(team, a, desc.a), b = cropped(b, desc.b);
    if (desc.b.pitch != 0) {
        const Matrix copy = shared_tile_of(team, desc.b);
        const Epilogue epilogue = {alpha, ZERO, b, b, WHOLE, false};
        copy_elements(team_thread_map(&team.member), b, copy);
        await_staging();
        multiply_on_side(team, desc, a, copy, epilogue);
    } else {
        if (desc.is_right) a = transposed(a), b = transposed(b);
        const Structured triangle = structured(a, desc.structure, desc.is_lower != desc.is_right);
        multiply_in_place(thread_map_of(team, desc), alpha, triangle, b);
    }
    team_barrier();
}

// The columns of B that this team solves for. The teams of an item split them if the routine is shared.
INLINE Matrix rhs_of_team(mm_team team, Descriptor desc, Matrix b) {
    if (!desc.is_shared) return b;
    const int cols_per_team = CEIL_DIV(b.cols, TEAMS_PER_ITEM);
    const int first = MIN(team.index_in_item * cols_per_team, b.cols);
    return mm_submatrix(b, 0, first, b.rows, MIN(cols_per_team, b.cols - first));
}

INLINE void run_trsm(mm_team team, Descriptor desc, number alpha, Matrix a, Matrix b) {
    a = cropped(a, desc.a), b = cropped(b, desc.b);
    if (desc.is_right) a = transposed(a), b = transposed(b);
    b = rhs_of_team(team, desc, b);
    solve_triangle(&team.member, a, desc.is_lower != desc.is_right, desc.structure == UNIT_TRIANGULAR, alpha, b);
    if (is_zero(alpha)) fill(&team.member, b, ZERO, ZERO);
    team_barrier();
}

// Returns the status of a factor, and fills the solution with NaN if that is not zero.
INLINE int check_factor(mm_team team, Matrix factor, Matrix pivots, int rule, Matrix solution) {
    const int info = first_failure(&team.member, factor, pivots, rule);
    fill_nan_if(&team.member, info, solution);
    team_barrier();
    return info;
}

INLINE int run_potrf(mm_team team, Descriptor desc, Matrix a) {
    a = cropped(desc.is_lower ? a : transposed(a), desc.a);
    factor_cholesky(&team.member, a);
    return check_factor(team, a, sized(a, 0, 0), POSITIVE, sized(a, 0, 0));
}

INLINE void run_potrs(mm_team team, Descriptor desc, Matrix a, Matrix b) {
    a = cropped(desc.is_lower ? a : conjugated(transposed(a)), desc.a);
    b = rhs_of_team(team, desc, cropped(b, desc.b));
    solve_cholesky(&team.member, a, b);
    check_factor(team, a, sized(a, 0, 0), POSITIVE, b);
}

INLINE int run_getrf(mm_team team, Descriptor desc, Matrix a, Matrix pivots) {
    a = cropped(a, desc.a);
    factor_lu(&team.member, a, cropped(pivots, desc.b), 1, sized(a, 0, 0));
    return check_factor(team, a, sized(a, 0, 0), INVERTIBLE, sized(a, 0, 0));
}

// `option` is 0 to solve with A, 1 with its transpose and 2 with its adjoint.
INLINE void run_getrs(mm_team team, Descriptor desc, Matrix a, Matrix pivots, Matrix b) {
    a = cropped(conjugated_if(desc.option == 2, a), desc.a), pivots = cropped(pivots, desc.b);
    b = rhs_of_team(team, desc, cropped(b, desc.c));
    solve_lu(&team.member, a, pivots, desc.option != 0, b);
    check_factor(team, a, pivots, INVERTIBLE, b);
}

// `option` is the code of the reduction. Rows are reduced if the side is right, and columns otherwise.
INLINE void run_reduce(mm_team team, Descriptor desc, Matrix x, Matrix y) {
    x = cropped(x, desc.a);
    if (!desc.is_right) x = transposed(x), y = transposed(y);
    reduce_rows(thread_map_of(team, desc), desc.option, x, y);
    team_barrier();
}
