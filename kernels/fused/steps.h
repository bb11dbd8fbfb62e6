// The building blocks of a fused program's kernel, which the planner generates as a sequence of these steps. Each step
// ends with a team barrier.
//
// Given: OPERANDS and SCALARS, the number of each; TEAM_PITCH, the number of elements in each team's part of local
// memory; USES_MMA, whether products may run on tensor cores.
#pragma once
#include "lapack/routines.h"
#include "team/map.h"
#include "team/product.h"
#include "team/staged_batch.h"
#if USES_MMA
#include "team/tensor_cores.h"
#endif

typedef struct {
    i64 count, groups;
    ItemLayout operands[OPERANDS], status;
    real scalars[MAX(SCALARS, 1)][2];
} Arguments;

// The address of element `offset` of the group's local memory. The teams' parts follow one another from its start.
#define STORAGE_AT(offset) LOCAL_AT(char, storage, (offset) * sizeof(number))

// Each of these declares `name`. BROADCAST_MATRIX is for an operand that all items share, which is read from global
// memory.
#define LOCAL_MATRIX(name, rows, cols, offset, pitch) \
    const Matrix name = local_matrix(STORAGE_AT(member->team * TEAM_PITCH + (offset)), rows, cols, pitch)
#define PRIVATE_MATRIX(name, rows, cols)                            \
    number name##_elements[(rows) * (cols)];                        \
    const Matrix name = private_matrix(name##_elements, rows, cols)
#define SCALAR(name, re, im)            \
    PRIVATE_MATRIX(name, 1, 1);         \
    set(name, 0, 0, from_parts(re, im))
#define BROADCAST_MATRIX(name, slot, rows, cols, row_stride, col_stride, is_conjugated)                    \
    const Matrix name = conjugated_if(is_conjugated,                                                       \
        global_matrix(memory##slot + arguments.operands[slot].offset, rows, cols, row_stride, col_stride))
#define BATCH(name, slot, rows, cols, row_stride, col_stride, is_conjugated, is_interleaved, offset, pitch)     \
    const StagedBatch name = {(GLOBAL char*)(memory##slot + start_of(arguments.operands[slot], range)),         \
                              sizeof(number), range.items, rows, cols, arguments.operands[slot].item_stride,    \
                              row_stride, col_stride, is_conjugated, is_interleaved, STORAGE_AT(offset), pitch, \
                              TEAM_PITCH, false, false, rows, cols}

INLINE void map_step(const Member* member, Matrix result, int function, Matrix x, Matrix y, Matrix z) {
    const ThreadMap threads = team_thread_map(member);
    FOR_ASSIGNED_ELEMENTS(result, set(result, i, j, map_element(function, i, j, result.rows, x, y, z)));
    team_barrier();
}

INLINE void copy_step(const Member* member, Matrix result, Matrix x) {
    copy_elements(team_thread_map(member), x, result);
    team_barrier();
}

// The shape of a product's micro-tiles, and whether it runs on tensor cores.
typedef struct {
    int tile_rows, tile_cols;
    bool uses_mma;
} MicroTiling;

INLINE MicroTiling micro_tiling(int tile_rows, int tile_cols, bool uses_mma) {
    const MicroTiling tiling = {tile_rows, tile_cols, uses_mma};
    return tiling;
}

INLINE void multiply_step(const Member* member, MicroTiling tiling, Matrix x, Matrix y, Epilogue epilogue) {
#if USES_MMA
    if (tiling.uses_mma) multiply_by_mma(member, tiling.tile_rows, tiling.tile_cols, x, y, epilogue);
#endif
    if (!tiling.uses_mma) {
        const ThreadMap threads = team_thread_map(member);
        multiply_matrices(threads, tiling.tile_rows, tiling.tile_cols, general(x), general(y), epilogue);
    }
    team_barrier();
}

// result = alpha X Y + beta addend
INLINE void product_step(const Member* member, Matrix result, MicroTiling tiling, int alpha, Matrix x, Matrix y,
                         int beta, Matrix addend) {
    const Epilogue epilogue = {from_real(alpha), from_real(beta), addend, result, WHOLE, false};
    multiply_step(member, tiling, x, y, epilogue);
}

// herk: the lower triangle of the Gram matrix X X^H.
INLINE void gram_step(const Member* member, Matrix result, MicroTiling tiling, Matrix x) {
    const Epilogue epilogue = {ONE, ZERO, result, result, LOWER_TRIANGLE, true};
    multiply_step(member, tiling, x, conjugated(transposed(x)), epilogue);
}

// An LU factorisation keeps its pivots in an extra column after the factors.
INLINE Matrix pivots_after(Matrix factors) { return sized(trailing(factors, 0, factors.cols), factors.rows, 1); }

INLINE void lu_step(Member* member, Matrix a) { factor_lu(member, a, pivots_after(a), 1, sized(a, 0, 0)); }
