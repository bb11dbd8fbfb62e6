// The arguments that all solver kernels take, and the macros that unpack them.
//
// Given: KIND, which selects one of a kernel's variants. Each option, and each field of each operand, is also given as
// a macro. If IS_EXACT, the macro is used instead of the argument. Otherwise it only tells whether the operand is
// present, by a nonzero COLS. Each operand also has IS_INTERLEAVED, and AT, PITCH and ITEM_PITCH for its staged copy in
// local memory. If it IS_SHARED, all teams of a group use one copy. If it IS_INDIRECT, its elements are numbers and its
// memory is an array of pointers, and DISTANCES_AT is the place of its table in local memory.
//
// A kernel for a size class has both IS_EXACT and IS_BOUNDED. Its ROWS and COLS are upper bounds, and a stride is a
// constant only if it is one.
#pragma once
#include "common/pointer_array.h"
#include "lapack/status.h"
#include "team/staged_batch.h"

typedef struct {
    ItemLayout items;
    i64 rows, cols, row_stride, col_stride, conjugate;
} Operand;

// The batch has two axes. Each index of the outer axis has `count` items, which are covered by `groups` groups. The
// rule FULL_RANK uses a tolerance of `rank_tolerance` times the machine epsilon. If there are several `slices`, the
// outer axis numbers those: see lapack/slices.h. `kind` selects among the variants that one kernel has, `level` is for
// lapack/merge.h, and `subdiagonals` is for lapack/banded_lu.cl.
typedef struct {
    i64 count, groups, has_status, pivot_base;
    i64 is_lower, is_unit, rule, rank_tolerance, slices, kind, level, subdiagonals;
    Operand a, b, c, list, scratch, status;
} Task;

#define TASK_PARAMETERS                                                                                   \
    Task task, number alpha, GLOBAL char *a_memory, GLOBAL char *b_memory, GLOBAL char *c_memory,         \
        GLOBAL char *list_memory, GLOBAL char *scratch_memory, GLOBAL int *status_memory, i64 first_group

// The planner defines these only if an operand is indirect.
#ifndef A_IS_INDIRECT
#define A_IS_INDIRECT 0
#define B_IS_INDIRECT 0
#define C_IS_INDIRECT 0
#define LIST_IS_INDIRECT 0
#define SCRATCH_IS_INDIRECT 0
#define A_DISTANCES_AT 0
#define B_DISTANCES_AT 0
#define C_DISTANCES_AT 0
#define LIST_DISTANCES_AT 0
#define SCRATCH_DISTANCES_AT 0
#endif

#define STATIC_OR(constant, given) (IS_EXACT ? (constant) : (given))
#define LENGTH_OR(constant, given) \
    (IS_BOUNDED && (constant) > 1 ? min((int)(given), (int)(constant)) : (extent)STATIC_OR(constant, given))
#define STRIDE_OR(constant, given) (IS_BOUNDED && (constant) != 1 ? (given) : STATIC_OR(constant, given))
#define MAY_HAVE(P) (P##_COLS > 0)
#define TASK_IS_LOWER STATIC_OR(IS_LOWER, task.is_lower)
#define TASK_IS_UNIT STATIC_OR(IS_UNIT, task.is_unit)
#define TASK_RULE STATIC_OR(RULE, task.rule)

// A group that stages several items reads the pointers of all indirect operands first, so that it waits for them only
// once. Without staging, each team reads its own.
#define HAS_DISTANCES(P) (P##_IS_INDIRECT && IS_STAGED && TEAMS > 1)

// The offset in `memory` of one of the group's items.
INLINE i64 item_offset(bool is_indirect, GLOBAL const char* memory, ItemLayout layout, ItemRange range, u32 item) {
    return offset_at(is_indirect, memory, start_of(layout, range) + item * layout.item_stride, sizeof(number));
}

#define ITEM_OFFSET(P, name, item) item_offset(P##_IS_INDIRECT, name##_memory, task.name.items, range, item)
#define FIRST_OFFSET(P, name) \
    ITEM_OFFSET(P, name, P##_IS_INDIRECT && !IS_STAGED ? MIN(member->team, range.items - 1) : 0)
#define LIST_DISTANCE(P, name)                             \
    if (HAS_DISTANCES(P) && local_id() < range.items)      \
    LOCAL_AT(i64, storage, P##_DISTANCES_AT)[local_id()] = \
        (ITEM_OFFSET(P, name, local_id()) - ITEM_OFFSET(P, name, 0)) * (i64)sizeof(number)

#define BEGIN_TASK()                                                                                               \
    wait_for_earlier_kernels();                                                                                    \
    BEGIN_GROUP(task.count, task.groups);                                                                          \
    LIST_DISTANCE(A, a);                                                                                           \
    LIST_DISTANCE(B, b);                                                                                           \
    LIST_DISTANCE(C, c);                                                                                           \
    LIST_DISTANCE(LIST, list);                                                                                     \
    LIST_DISTANCE(SCRATCH, scratch);                                                                               \
    if (HAS_DISTANCES(A) || HAS_DISTANCES(B) || HAS_DISTANCES(C) || HAS_DISTANCES(LIST) || HAS_DISTANCES(SCRATCH)) \
    group_barrier()

// The initialiser of the StagedBatch for the operand `name`, whose macros start with P.
#define BATCH(P, name, type)                                                                                   \
    {name##_memory + FIRST_OFFSET(P, name) * (i64)sizeof(type), sizeof(type), P##_IS_SHARED ? 1 : range.items, \
     LENGTH_OR(P##_ROWS, task.name.rows), LENGTH_OR(P##_COLS, task.name.cols),                                 \
     P##_IS_INDIRECT ? 0 : task.name.items.item_stride,                                                        \
     STRIDE_OR(P##_ROW_STRIDE, task.name.row_stride), STRIDE_OR(P##_COL_STRIDE, task.name.col_stride),         \
     STATIC_OR(P##_CONJUGATE, task.name.conjugate) != 0, P##_IS_INTERLEAVED, LOCAL_AT(char, storage, P##_AT),  \
     P##_PITCH, P##_ITEM_PITCH, IS_BOUNDED, P##_COL_STRIDE == 1, P##_ROWS, P##_COLS,                           \
     LOCAL_AT(i64, storage, P##_DISTANCES_AT), HAS_DISTANCES(P)}

#define WRITE_STATUS(info) \
    if (task.has_status) write_status(member, range, status_memory, task.status.items, info)

// Returns the status of a solve that has overwritten `b` with its solution, and fills `b` with NaN if the factor `a`
// violates the task's rule. The solution is checked for overflow only if the task has a status to write.
INLINE int conclude_solve(const Member* member, Task task, Matrix a, Matrix pivots, Matrix b) {
    int own_status = own_failure(member, a, pivots, TASK_RULE);
    if (TASK_RULE == FULL_RANK) {
        const Matrix r = TASK_IS_LOWER ? transposed(a) : a;
        own_status = min(own_status, first_dependent_column(member, r, task.rank_tolerance * 2 * ROUNDOFF));
    }
    if (task.has_status) own_status = min(own_status, unless_finite(member, b, overflow_status(a)));
    const int info = team_status(member, own_status);
    fill_nan_if_unusable(member, info, a.rows, b);
    return info;
}
