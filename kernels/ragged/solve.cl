// Variable-size batched potrf, getrf, inversion, trsm, potrs and getrs, like MAGMA's vbatched routines. Each team takes
// one job from a table, and runs the routines of lapack/routines.h on it.
//
// If IS_STAGED, the register tiles and shared tiles are sized for the largest matrix of a size class. All jobs of a
// group have the same order, so that its teams can share barriers. The unused columns of B's tile hold arbitrary
// values, which cannot affect the other columns.
//
// Given: ROUTINE, and the constants of lapack/task.h for A, B, the list and the scratch.
#include "lapack/routines.h"
#include "team/stage.h"
#include "ragged/place.h"

#define POTRF 0
#define GETRF 1
#define INVERT 2
#define TRSM 3
#define POTRS 4
#define GETRS 5
#define TRANSPOSED_GETRS 6

// The list holds the pivots, or is scratch for an inverse. A job that only pads a group has empty matrices and a
// negative item.
typedef struct {
    Place a, b, list;
    i64 item;
} Job;

typedef struct {
    i64 is_lower, is_unit, conjugate;
} Task;

#if IS_STAGED

#define SHARED_TILE(P, type) \
    local_matrix(LOCAL_AT(type, storage, P##_AT) + member->team * P##_ITEM_PITCH, P##_ROWS, P##_COLS, P##_PITCH)

INLINE void store_staged(const Member* member, Matrix tile, Matrix to, int region) {
    team_barrier();
    FOR_VECTORS(to, tile, 1, if (!IS_OUTSIDE(region, i, j)) *in_global = *in_local)
}

#endif

SUBGROUP_KERNEL ragged_solve(Task task, number alpha, GLOBAL const Job* jobs, GLOBAL number* as, GLOBAL number* bs,
                             GLOBAL int* lists, GLOBAL int* status, i64 first_group) {
    LOCAL_STORAGE(storage);
    Member this_member = join_team(storage), *const member = &this_member;
    const Job job = jobs[(first_group + group_id()) * TEAMS + member->team];
    const Matrix global_a = conjugated_if(ROUTINE >= TRSM && task.conjugate, MATRIX_AT(as, job.a));
    const Matrix global_b = MATRIX_AT(bs, job.b), global_list = MATRIX_AT(lists, job.list);

#if IS_STAGED
    // The order comes from the group's first job, which is never padding.
    const extent n = MIN(jobs[(first_group + group_id()) * TEAMS].a.rows, A_ROWS);
    const Matrix a = sized(start_staging(member, global_a, SHARED_TILE(A, number)), n, n);
    const Matrix b = ROUTINE >= TRSM ? sized(start_staging(member, global_b, SHARED_TILE(B, number)), n, B_COLS)
                                     : sized(a, 0, 0);
    const Matrix list = sized(ROUTINE == INVERT ? SHARED_TILE(SCRATCH, number) : SHARED_TILE(LIST, int), n, 1);
    if (ROUTINE >= GETRS) EACH(k, 0, global_a.rows) set_index(list, k, index_at(global_list, k));
    await_staging();
    const bool is_lower = IS_LOWER, is_unit = IS_UNIT;
#else
    const extent n = global_a.rows;
    const Matrix a = global_a, b = ROUTINE >= TRSM ? global_b : sized(a, 0, 0), list = global_list;
    const bool is_lower = task.is_lower, is_unit = task.is_unit;
#endif

    int info = 0;
    if (ROUTINE == POTRF) factor_cholesky(member, a);
    if (ROUTINE == GETRF) factor_lu(member, a, list, 1, b);
    if (ROUTINE == INVERT) info = invert(member, IN_REGISTERS ? sized(a, A_ROWS, A_COLS) : a, list);
    if (ROUTINE == TRSM) solve_triangle(member, a, is_lower, is_unit, alpha, b);
    if (ROUTINE == POTRS) solve_cholesky(member, a, b);
    if (ROUTINE >= GETRS) solve_lu(member, a, list, ROUTINE == TRANSPOSED_GETRS, b);

    if (ROUTINE == TRSM) {
        if (is_zero(alpha)) fill(member, b, ZERO, ZERO);
    } else if (ROUTINE != INVERT) {
        const int rule = ROUTINE == POTRF || ROUTINE == POTRS ? POSITIVE : INVERTIBLE;
        info = first_failure(member, a, sized(list, ROUTINE >= GETRS ? n : 0, 1), rule);
    }
    fill_nan_if_unusable(member, info, n, ROUTINE == INVERT ? a : b);
    if (ROUTINE < TRSM && member->lane == 0 && job.item >= 0) status[job.item] = info;

#if IS_STAGED
    if (ROUTINE >= TRSM) store_staged(member, SHARED_TILE(B, number), global_b, WHOLE);
    else store_staged(member, SHARED_TILE(A, number), global_a, ROUTINE == POTRF ? LOWER_TRIANGLE : WHOLE);
    if (ROUTINE == GETRF) EACH(k, 0, global_a.rows) set_index(global_list, k, index_at(list, k));
#endif
}
