// Routines whose output elements are independent, so that they can be distributed over any set of work-items. None of
// them ends with a barrier.
#pragma once
#include "team/matrix.h"

// Assigns a work-item the indices first, first + step, and so on. A map can cover one team, or several teams that share
// one result.
typedef struct {
    extent first, step;
} ThreadMap;

INLINE ThreadMap shared_thread_map(const Member* member, extent team, extent teams) {
    const ThreadMap threads = {team * TEAM_SIZE + member->lane, teams * TEAM_SIZE};
    return threads;
}
INLINE ThreadMap team_thread_map(const Member* member) { return shared_thread_map(member, 0, 1); }

// Loops over this work-item's indices below `count`. It needs a ThreadMap called `threads` in scope.
#define EACH_ASSIGNED(index, count) \
    MAYBE_UNROLL for (extent index = threads.first; index < (count); index += threads.step)

// Runs `statement` for each element (`i`, `j`) of `m` that is assigned to this work-item.
#define FOR_ASSIGNED_ELEMENTS(m, statement)                  \
    EACH_ASSIGNED(nth, (m).rows * (m).cols) {                \
        const extent i = nth % (m).rows, j = nth / (m).rows; \
        statement;                                           \
    }

// As in BLAS, the element is not read if the factor is zero, so a NaN in it does not propagate.
INLINE number scaled_element(number factor, Matrix m, extent i, extent j) {
    return is_zero(factor) ? ZERO : scale(factor, get(m, i, j));
}

INLINE void copy_elements(ThreadMap threads, Matrix x, Matrix y) {
    FOR_ASSIGNED_ELEMENTS(y, set(y, i, j, get(x, i, j)));
}

// The unconjugated dot product of two matrices, element by element. Every member gets the result.
INLINE number dot_elements(const Member* member, Matrix x, Matrix y) {
    const ThreadMap threads = team_thread_map(member);
    number sum = ZERO;
    FOR_ASSIGNED_ELEMENTS(x, sum = multiply_add(get(x, i, j), get(y, i, j), sum));
    return sum_over(member, TEAM_SIZE, sum);
}

// Reduces each row of x, from left to right, into the column y. Complex numbers support only SUM and PRODUCT.
INLINE void reduce_rows(ThreadMap threads, int reduction, Matrix x, Matrix y) {
    EACH_ASSIGNED(i, x.rows) {
        number total = get(x, i, 0);
        STEPS(before, x.cols - 1) {
            const number z = get(x, i, before + 1);
            if (reduction == SUM) total = add(total, z);
            else if (reduction == PRODUCT) total = multiply(total, z);
            else total = from_real(combine(reduction, real_part(total), real_part(z)));
        }
        set(y, i, 0, total);
    }
}
