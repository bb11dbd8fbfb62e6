// The steps of a fused program, which the planner strings together into a kernel. Each ends with the team's barrier.
//
// Given: OPERANDS and SCALARS, their numbers; TEAM_PITCH, the numbers in each team's part of local memory;
// HAS_CORES, whether products may go to tensor cores.
#pragma once
#include "lapack/routines.h"
#include "team/map.h"
#include "team/product.h"
#include "team/staged_batch.h"
#if HAS_CORES
#include "team/tensor_cores.h"
#endif

typedef struct {
    i64 count, groups;
    Items operands[OPERANDS], status;
    real scalars[MAX(SCALARS, 1)][2];
} Arguments;

// Where a matrix starts in the first team's local memory, which the others follow.
#define ROOM_AT(at) LOCAL_AT(char, storage, (at) * sizeof(number))

// These declare `name`.
#define ROOM(name, rows, cols, at, pitch) \
    const Matrix name = local_matrix(ROOM_AT(seat->team * TEAM_PITCH + (at)), rows, cols, pitch)
#define PRIVATE(name, rows, cols)            \
    number name##_elements[(rows) * (cols)]; \
    const Matrix name = private_matrix(name##_elements, rows, cols)
#define SCALAR(name, re, im) \
    PRIVATE(name, 1, 1);     \
    set(name, 0, 0, from_parts(re, im))
#define SHARED(name, slot, rows, cols, row_stride, col_stride, is_conjugated) \
    const Matrix name = conjugated_if(is_conjugated,                          \
        global_matrix(memory##slot + arguments.operands[slot].offset, rows, cols, row_stride, col_stride))
#define STACK(name, slot, rows, cols, row_stride, col_stride, is_conjugated, is_interleaved, at, pitch)      \
    const Stack name = {(GLOBAL char*)(memory##slot + start_of(arguments.operands[slot], share)),            \
                        sizeof(number), share.items, rows, cols, arguments.operands[slot].item_stride,       \
                        row_stride, col_stride, is_conjugated, is_interleaved, ROOM_AT(at), pitch, TEAM_PITCH}

INLINE void map_step(const Seat* seat, Matrix result, int function, Matrix x, Matrix y, Matrix z) {
    const Deal deal = deal_within(seat);
    FOR_DEALT_ELEMENTS(result, set(result, i, j, mapped(function, i, j, result.rows, x, y, z)));
    team_barrier();
}

INLINE void copy_step(const Seat* seat, Matrix result, Matrix x) {
    copy_elements(deal_within(seat), x, result);
    team_barrier();
}

// How a product is shared out.
typedef struct {
    int patch_rows, patch_cols;
    bool is_on_cores;
} Patching;

INLINE Patching patching(int patch_rows, int patch_cols, bool is_on_cores) {
    const Patching way = {patch_rows, patch_cols, is_on_cores};
    return way;
}

INLINE void update_step(const Seat* seat, Patching way, Matrix x, Matrix y, Update update) {
#if HAS_CORES
    if (way.is_on_cores) multiply_on_cores(seat, way.patch_rows, way.patch_cols, x, y, update);
#endif
    if (!way.is_on_cores) {
        multiply_matrices(deal_within(seat), way.patch_rows, way.patch_cols, general(x), general(y), update);
    }
    team_barrier();
}

// result = alpha X Y + beta addend
INLINE void product_step(const Seat* seat, Matrix result, Patching way, int alpha, Matrix x, Matrix y, int beta,
                         Matrix addend) {
    const Update update = {from_real(alpha), from_real(beta), addend, result, WHOLE, false};
    update_step(seat, way, x, y, update);
}

// The lower triangle of X X^H.
INLINE void gram_step(const Seat* seat, Matrix result, Patching way, Matrix x) {
    const Update update = {ONE, ZERO, result, result, LOWER_TRIANGLE, true};
    update_step(seat, way, x, conjugated(transposed(x)), update);
}

// An LU has its pivots in one more column.
INLINE Matrix pivots_after(Matrix factors) { return sized(corner(factors, 0, factors.cols), factors.rows, 1); }

INLINE void lu_step(Seat* seat, Matrix a) { factor_lu(seat, a, pivots_after(a), 1, sized(a, 0, 0)); }
