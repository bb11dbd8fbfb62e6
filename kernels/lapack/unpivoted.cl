// The status that square factors give, with a team to each matrix in global memory. If the task `eliminates`, A
// first becomes its own factors, L and U, with no row swapped.
#include "lapack/memory/columns.h"

typedef struct {
    i64 count, n, eliminates;
    i64 offset, item_stride, row_stride, col_stride;
} Task;

INLINE void eliminate(const Seat* seat, Matrix a) {
    STEPS(k, a.rows) {
        const Divisor pivot = divisor_of(get(a, k, k));
        if (!is_zero(pivot.scaled)) EACH(i, k + 1, a.rows) set(a, i, k, divide(get(a, i, k), pivot));
        team_barrier();
        EACH_COL(j, k + 1, a.cols) {
            eliminate_in_column(seat, corner(a, 0, j), corner(a, 0, k), get(a, k, j), k + 1, a.rows, (int)k);
        }
        team_barrier();
    }
}

SUBGROUP_KERNEL lapack_unpivoted(Task task, GLOBAL number* matrices, GLOBAL int* status, i64 first_group) {
    LOCAL_STORAGE(storage);
    const Seat seat = take_seat(storage);
    const i64 item = (first_group + group_id()) * TEAMS + seat.team;
    GLOBAL number* const start = matrices + task.offset + item * task.item_stride;
    Matrix a = global_matrix(start, task.n, task.n, task.row_stride, task.col_stride);
    a.is_absent = item >= task.count;

    if (task.eliminates) eliminate(&seat, a);
    const int info = first_failure(&seat, a, sized(a, 0, 0), INVERTIBLE);
    if (seat.lane == 0 && !a.is_absent) status[item] = info;
}
