// Routines whose results are independent of each other, so that they can be dealt out to any work-items.
// None has a barrier.
#pragma once
#include "team/matrix.h"

// A work-item takes every `step`-th piece of work from `first` on. So one team may do all, or several share it.
typedef struct {
    extent first, step;
} Deal;

INLINE Deal deal_among(const Seat* seat, extent team, extent teams) {
    const Deal deal = {team * TEAM_SIZE + seat->lane, teams * TEAM_SIZE};
    return deal;
}
INLINE Deal deal_within(const Seat* seat) { return deal_among(seat, 0, 1); }

#define EACH_DEALT(piece, count) STRAIGHT for (extent piece = deal.first; piece < (count); piece += deal.step)

// Runs `statement` with `i` and `j` at each of this work-item's elements.
#define FOR_DEALT_ELEMENTS(m, statement)                         \
    EACH_DEALT(nth, (m).rows * (m).cols) {                       \
        const extent i = nth % (m).rows, j = nth / (m).rows;     \
        statement;                                               \
    }

// As in BLAS, what is multiplied by zero does not matter.
INLINE number scaled_element(number factor, Matrix m, extent i, extent j) {
    return is_zero(factor) ? ZERO : scale(factor, get(m, i, j));
}

INLINE void copy_elements(Deal deal, Matrix x, Matrix y) { FOR_DEALT_ELEMENTS(y, set(y, i, j, get(x, i, j))); }

// The sum of the products of matching elements, for all of the team.
INLINE number dot_elements(const Seat* seat, Matrix x, Matrix y) {
    const Deal deal = deal_within(seat);
    number sum = ZERO;
    FOR_DEALT_ELEMENTS(x, sum = multiply_add(get(x, i, j), get(y, i, j), sum));
    return sum_over(seat, TEAM_SIZE, sum);
}

// The column y gets each row of x, reduced from left to right. Complex numbers have only sums and products.
INLINE void reduce_rows(Deal deal, int reduction, Matrix x, Matrix y) {
    EACH_DEALT(i, x.rows) {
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
