// What the kernel of a fused program is built from. The planner writes the loops of its elementwise steps, and calls
// these routines for its products and solvers. Each step ends with a team barrier.
//
// Given: OPERANDS and SCALARS, the number of each; TEAM_PITCH, the number of elements in each team's part of local
// memory; USES_MMA, whether products may run on tensor cores; HAS_SQUARE_ROOT, whether a step is a matrix's root.
#pragma once
#include "fused/functions.h"
#include "lapack/determinant.h"
// This comes first, because routines.h includes it only for matrices in memory.
#include "lapack/memory/columns.h"
#include "lapack/routines.h"
#include "lapack/memory/drivers.h"
#include "team/product.h"
#include "team/staged_batch.h"
#if HAS_SQUARE_ROOT
#include "lapack/schur/square_root.h"
#endif
#if USES_MMA
#include "team/tensor_cores.h"
#endif

typedef struct {
    i64 count, groups;
    ItemLayout operands[OPERANDS], status, workspace;
    real scalars[MAX(SCALARS, 1)][2];
} Arguments;

// The last group may have teams without an item. A team of one then skips any program that touches its item in global
// memory. Larger ones must reach the barriers, so they only keep away from that memory.
#define HAS_ITEM (TEAMS == 1 || member->team < (int)range.items)
#define IS_PRESENT (TEAM_SIZE == 1 || HAS_ITEM)

// The address of element `offset` of the group's local memory. The teams' parts follow one another from its start.
#define STORAGE_AT(offset) LOCAL_AT(char, storage, (offset) * sizeof(number))
#define IN_TEAM(offset) ((LOCAL number*)STORAGE_AT(member->team * TEAM_PITCH + (offset)))
// The position of the team's item in an operand or in the workspace.
#define ITEM_IN(layout) (start_of(layout, range) + member->team * (layout).item_stride)

// Declares `name` as the matrices of an operand that are staged through local memory.
#define BATCH(name, slot, rows, cols, row_stride, col_stride, is_interleaved, offset, pitch)                       \
    const StagedBatch name = {(GLOBAL char*)(memory##slot + start_of(arguments.operands[slot], range)),            \
                              sizeof(number), range.items, rows, cols, arguments.operands[slot].item_stride,       \
                              row_stride, col_stride, false, is_interleaved, STORAGE_AT(offset), pitch, TEAM_PITCH, \
                              false, false, rows, cols, 0, false}

INLINE Matrix with_strides(Matrix m, int row_stride, int col_stride) {
    m.row_stride = row_stride;
    m.col_stride = col_stride;
    return m;
}

INLINE Matrix absent_unless(bool is_present, Matrix m) {
    m.is_absent = !is_present;
    return m;
}

INLINE number status_of(Matrix factor, int rule) {
    extent first = 0;
    STEPS(k, factor.rows) first = first == 0 && violates(rule, get(factor, k, k)) ? k + 1 : first;
    return from_real(first);
}

// Whether a loop with a condition goes on. The step after the loop may overwrite the condition, so all members must have
// read it before any leaves.
INLINE bool takes_step(const Member* member, bool condition) {
    team_barrier();
    return any_team_in_scope(member, condition);
}

// Gives the whole team the reduction of each member's `own` value.
INLINE number reduce_in_team(const Member* member, int reduction, number own) {
    if (reduction == SUM) return sum_over(member, TEAM_SIZE, own);
    return from_real(reduce_over(member, TEAM_SIZE, reduction, real_part(own)));
}

// result = alpha X Y + beta addend
INLINE Epilogue sum_epilogue(int alpha, int beta, Matrix addend, Matrix result) {
    const Epilogue epilogue = {from_real(alpha), from_real(beta), addend, result, WHOLE, false};
    return epilogue;
}

// herk: only the lower triangle of the result is computed.
INLINE Epilogue gram_epilogue(Matrix result) {
    const Epilogue epilogue = {ONE, ZERO, result, result, LOWER_TRIANGLE, true};
    return epilogue;
}

INLINE void product_step(const Member* member, int tile_rows, int tile_cols, bool uses_mma, Matrix x, Matrix y,
                         Epilogue epilogue) {
#if USES_MMA
    if (uses_mma) multiply_by_mma(member, tile_rows, tile_cols, x, y, epilogue);
#endif
    if (!uses_mma) multiply_matrices(team_thread_map(member), tile_rows, tile_cols, general(x), general(y), epilogue);
    team_barrier();
}

// Sets `result` to the determinant, or if `logarithm` is not empty, to its sign.
INLINE void determinant_step(const Member* member, Matrix factors, Matrix pivots, Matrix result, Matrix logarithm) {
    if (member->lane == 0) {
        const Determinant determinant = determinant_of(factors, pivots);
        set(result, 0, 0, logarithm.rows > 0 ? sign_of_determinant(determinant) : value_of_determinant(determinant));
        if (logarithm.rows > 0) set(logarithm, 0, 0, from_real(log_of_determinant(determinant)));
    }
    team_barrier();
}

INLINE void status_step(const Member* member, Matrix status, int info) {
    if (member->lane == 0) set(status, 0, 0, from_real(info));
    team_barrier();
}
