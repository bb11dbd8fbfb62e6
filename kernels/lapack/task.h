// What a factorisation's kernel is given.
//
// Given: KIND, which of a kernel's jobs is meant. Each option and each field of an operand as a macro, which
// counts if IS_EXACT, and otherwise only says whether there are columns. For each operand, IS_INTERLEAVED,
// and its room in local memory: AT, PITCH and ITEM_PITCH.
#pragma once
#include "lapack/status.h"
#include "team/staged_batch.h"

typedef struct {
    Items items;
    i64 rows, cols, row_stride, col_stride, conjugate;
} Operand;

// The items have two axes. Each step along the outer one has `groups` groups, for `count` items.
// The rule FULL_RANK has a tolerance of `rank_tolerance` times the machine epsilon.
typedef struct {
    i64 count, groups, has_status, pivot_base;
    i64 is_lower, is_unit, rule, rank_tolerance;
    Operand a, b, c, list, scratch, status;
} Task;

#define TASK_PARAMETERS                                                                           \
    Task task, number alpha, GLOBAL char *a_memory, GLOBAL char *b_memory, GLOBAL char *c_memory, \
        GLOBAL char *list_memory, GLOBAL char *scratch_memory, GLOBAL int *status_memory, i64 first_group

#define KNOWN(constant, given) (IS_EXACT ? (constant) : (given))
#define MAY_HAVE(P) (P##_COLS > 0)
#define TASK_IS_LOWER KNOWN(IS_LOWER, task.is_lower)
#define TASK_IS_UNIT KNOWN(IS_UNIT, task.is_unit)
#define TASK_RULE KNOWN(RULE, task.rule)

#define BEGIN_TASK() BEGIN_SHARE(task.count, task.groups)

#define STACK(P, name, type)                                                                                        \
    {name##_memory + start_of(task.name.items, share) * (i64)sizeof(type), sizeof(type), share.items,               \
     (extent)KNOWN(P##_ROWS, task.name.rows), (extent)KNOWN(P##_COLS, task.name.cols), task.name.items.item_stride, \
     KNOWN(P##_ROW_STRIDE, task.name.row_stride), KNOWN(P##_COL_STRIDE, task.name.col_stride),                      \
     KNOWN(P##_CONJUGATE, task.name.conjugate) != 0, P##_IS_INTERLEAVED, LOCAL_AT(char, storage, P##_AT),           \
     P##_PITCH, P##_ITEM_PITCH}

#define REPORT(info) \
    if (task.has_status) report(seat, share, status_memory, task.status.items, info)

// Concludes the solve that turned `b` into a solution. It gives the status, and fills `b` with NaN if the factor `a`
// breaks the task's rule. Only a task that has a status looks for a solution that is not finite.
INLINE int conclude_solve(const Seat* seat, Task task, Matrix a, Matrix pivots, Matrix b) {
    int own = own_failure(seat, a, pivots, TASK_RULE);
    if (TASK_RULE == FULL_RANK) {
        const Matrix r = TASK_IS_LOWER ? transposed(a) : a;
        own = min(own, first_dependent_column(seat, r, task.rank_tolerance * 2 * ROUNDOFF));
    }
    if (task.has_status) own = min(own, unless_finite(seat, b, overflow_status(a)));
    const int info = team_status(seat, own);
    spoil_if_unusable(seat, info, a.rows, b);
    return info;
}
