// Factorisations and solves of any sizes, with a team to each job.
//
// If IS_STAGED, the kernel has the tiles and rooms for the largest size of a class. A group's jobs have one order,
// so that its teams can share barriers. Spare columns of B hold whatever was there, and reach no other.
//
// Given: ROUTINE, and for A, B, the list and the scratch, the constants of lapack/task.h.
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

// The list has the pivots, or is an inverse's scratch. A job that only fills a group is empty, with a negative item.
typedef struct {
    Place a, b, list;
    i64 item;
} Job;

typedef struct {
    i64 is_lower, is_unit, conjugate;
} Task;

#if IS_STAGED

#define ROOM(P, type) \
    local_matrix(LOCAL_AT(type, storage, P##_AT) + seat->team * P##_ITEM_PITCH, P##_ROWS, P##_COLS, P##_PITCH)

INLINE void put_back(const Seat* seat, Matrix room, Matrix to, int region) {
    team_barrier();
    FOR_RUNS(to, room, 1, if (!IS_OUTSIDE(region, i, j)) *far = *near)
}

#endif

SUBGROUP_KERNEL ragged_solve(Task task, number alpha, GLOBAL const Job* jobs, GLOBAL number* as, GLOBAL number* bs,
                             GLOBAL int* lists, GLOBAL int* status, i64 first_group) {
    LOCAL_STORAGE(storage);
    Seat own_seat = take_seat(storage), *const seat = &own_seat;
    const Job job = jobs[(first_group + group_id()) * TEAMS + seat->team];
    const Matrix far_a = conjugated_if(ROUTINE >= TRSM && task.conjugate, MATRIX_AT(as, job.a));
    const Matrix far_b = MATRIX_AT(bs, job.b), far_list = MATRIX_AT(lists, job.list);

#if IS_STAGED
    // A group's first job is never empty.
    const extent n = MIN(jobs[(first_group + group_id()) * TEAMS].a.rows, A_ROWS);
    const Matrix a = sized(start_staging(seat, far_a, ROOM(A, number)), n, n);
    const Matrix b = ROUTINE >= TRSM ? sized(start_staging(seat, far_b, ROOM(B, number)), n, B_COLS) : sized(a, 0, 0);
    const Matrix list = sized(ROUTINE == INVERT ? ROOM(SCRATCH, number) : ROOM(LIST, int), n, 1);
    if (ROUTINE >= GETRS) EACH(k, 0, far_a.rows) set_index(list, k, index_at(far_list, k));
    await_staging();
    const bool is_lower = IS_LOWER, is_unit = IS_UNIT;
#else
    const extent n = far_a.rows;
    const Matrix a = far_a, b = ROUTINE >= TRSM ? far_b : sized(a, 0, 0), list = far_list;
    const bool is_lower = task.is_lower, is_unit = task.is_unit;
#endif

    int info = 0;
    if (ROUTINE == POTRF) factor_cholesky(seat, a);
    if (ROUTINE == GETRF) factor_lu(seat, a, list, 1, b);
    if (ROUTINE == INVERT) info = invert(seat, IN_REGISTERS ? sized(a, A_ROWS, A_COLS) : a, list);
    if (ROUTINE == TRSM) solve_triangle(seat, a, is_lower, is_unit, alpha, b);
    if (ROUTINE == POTRS) solve_cholesky(seat, a, b);
    if (ROUTINE >= GETRS) solve_lu(seat, a, list, ROUTINE == TRANSPOSED_GETRS, b);

    if (ROUTINE == TRSM) {
        if (is_zero(alpha)) fill(seat, b, ZERO, ZERO);
    } else if (ROUTINE != INVERT) {
        const int rule = ROUTINE == POTRF || ROUTINE == POTRS ? POSITIVE : INVERTIBLE;
        info = first_failure(seat, a, sized(list, ROUTINE >= GETRS ? n : 0, 1), rule);
    }
    spoil_if_unusable(seat, info, n, ROUTINE == INVERT ? a : b);
    if (ROUTINE < TRSM && seat->lane == 0 && job.item >= 0) status[job.item] = info;

#if IS_STAGED
    if (ROUTINE >= TRSM) put_back(seat, ROOM(B, number), far_b, WHOLE);
    else put_back(seat, ROOM(A, number), far_a, ROUTINE == POTRF ? LOWER_TRIANGLE : WHOLE);
    if (ROUTINE == GETRF) EACH(k, 0, far_a.rows) set_index(far_list, k, index_at(list, k));
#endif
}
