// Factorisations and solves of any sizes, with a team to each job.
//
// If IS_STAGED, the kernel is that for the largest size of a class. A smaller A is padded with the identity and B
// with zeros, which changes no result, and lets teams share barriers and keep their matrices in registers.
//
// Given: ROUTINE, and for A, B, the list and the scratch, the constants of group/lapack/task.h.
#include "group/lapack/routines.h"
#include "group/team/stage.h"
#include "ragged/place.h"

#define POTRF 0
#define GETRF 1
#define INVERT 2
#define TRSM 3
#define POTRS 4
#define GETRS 5
#define TRANSPOSED_GETRS 6

// The list has the pivots, or is an inverse's scratch. A job that only fills a group has a negative item.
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

INLINE Matrix padded(const Seat* seat, Matrix from, Matrix room, number diagonal) {
    const Deal deal = deal_within(seat);
    FOR_DEALT_ELEMENTS(room, if (i >= from.rows || j >= from.cols) set(room, i, j, i == j ? diagonal : ZERO));
    return start_staging(seat, from, room);
}

INLINE void unpad(const Seat* seat, Matrix room, Matrix to, int region) {
    const Deal deal = deal_within(seat);
    team_barrier();
    FOR_DEALT_ELEMENTS(room, {
        if (i < to.rows && j < to.cols && !IS_OUTSIDE(region, i, j)) set(to, i, j, get(room, i, j));
    });
}

#endif

SUBGROUP_KERNEL ragged_solve(Task task, number alpha, GLOBAL const Job* jobs, GLOBAL number* as, GLOBAL number* bs,
                             GLOBAL int* lists, GLOBAL int* status, i64 first_group) {
    LOCAL_STORAGE(storage);
    Seat own_seat = take_seat(storage), *const seat = &own_seat;
    const Job job = jobs[(first_group + group_id()) * TEAMS + seat->team];
    const Matrix far_a = conjugated_if(ROUTINE >= TRSM && task.conjugate, MATRIX_AT(as, job.a));
    const Matrix far_b = MATRIX_AT(bs, job.b), far_list = MATRIX_AT(lists, job.list);
    const extent n = far_a.rows;

#if IS_STAGED
    const Matrix a = padded(seat, far_a, ROOM(A, number), ONE);
    const Matrix b = ROUTINE >= TRSM ? padded(seat, far_b, ROOM(B, number), ZERO) : sized(a, 0, 0);
    const Matrix list = ROUTINE == INVERT ? ROOM(SCRATCH, number) : ROOM(LIST, int);
    if (ROUTINE >= GETRS) EACH(k, 0, list.rows) set_index(list, k, k < n ? index_at(far_list, k) : k + 1);
    await_staging();
    const bool is_lower = IS_LOWER, is_unit = IS_UNIT;
#else
    const Matrix a = far_a, b = ROUTINE >= TRSM ? far_b : sized(a, 0, 0), list = far_list;
    const bool is_lower = task.is_lower, is_unit = task.is_unit;
#endif

    int info = 0;
    if (ROUTINE == POTRF) factor_cholesky(seat, a);
    if (ROUTINE == GETRF) factor_lu(seat, a, list, 1, b);
    if (ROUTINE == INVERT) info = invert(seat, a, list);
    if (ROUTINE == TRSM) solve_triangle(seat, a, is_lower, is_unit, alpha, b);
    if (ROUTINE == POTRS) solve_cholesky(seat, a, b);
    if (ROUTINE >= GETRS) solve_lu(seat, a, list, ROUTINE == TRANSPOSED_GETRS, b);

    if (ROUTINE == TRSM) {
        if (is_zero(alpha)) fill(seat, b, ZERO, ZERO);
    } else if (ROUTINE != INVERT) {
        const int rule = ROUTINE == POTRF || ROUTINE == POTRS ? POSITIVE : INVERTIBLE;
        info = first_failure(seat, sized(a, n, n), sized(list, ROUTINE >= GETRS ? n : 0, 1), rule);
    }
    spoil_if(seat, info, ROUTINE == INVERT ? a : b);
    if (ROUTINE < TRSM && seat->lane == 0 && job.item >= 0) status[job.item] = MIN(info, n);

#if IS_STAGED
    unpad(seat, ROUTINE >= TRSM ? b : a, ROUTINE >= TRSM ? far_b : far_a, ROUTINE == POTRF ? LOWER_TRIANGLE : WHOLE);
    // Only a matrix that is not finite can take a pivot from its padding.
    if (ROUTINE == GETRF) EACH(k, 0, n) set_index(far_list, k, MIN(index_at(list, k), n));
#endif
}
