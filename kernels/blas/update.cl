// Elementwise updates of y: fill, copy, axpby and adding a constant.
//
//     element   0 1 2 ... GROUP_SIZE - 1 | GROUP_SIZE ...        Each work-item has ITERATIONS elements,
//     item      0 1 2 ... GROUP_SIZE - 1 | 0 ...                 all in flight together.
//
// Given: OPERATION, one of the codes below; AXES, the walk's; X_CONJUGATE; ITERATIONS.
#include "dialect/number.h"
#include "common/walk.h"

#define FILL 0   // y = alpha
#define SHIFT 1  // y = alpha + y
#define COPY 2   // y = x
#define AXPBY 3  // y = alpha * x + beta * y

// At zero beta, a zero stands in for y.
INLINE output combine(number alpha, input x, number beta, output y) {
#if OPERATION == COPY && INPUT_TYPE == OUTPUT_TYPE && !X_CONJUGATE
    return x;
#else
    const number zero = from_real(0), value = conjugate_if(X_CONJUGATE, from_input(x));
    if (OPERATION == FILL) return to_output(alpha);
    if (OPERATION == SHIFT) return to_output(add(alpha, from_output(y)));
    if (OPERATION == COPY) return to_output(value);
    return to_output(add(is_zero(alpha) ? zero : scale(alpha, value), scale(beta, from_output(y))));
#endif
}

KERNEL update(Walk walk, Offsets start, number alpha, number beta, GLOBAL const input* x, GLOBAL output* y,
              i64 first_group) {
    const bool reads_x = OPERATION >= COPY, reads_y = OPERATION == SHIFT || (OPERATION == AXPBY && !is_zero(beta));
    const i64 first = (first_group + group_id()) * GROUP_SIZE * ITERATIONS + local_id();
    Offsets at[ITERATIONS];
    input xs[ITERATIONS];
    output ys[ITERATIONS];
    UNROLL for (int turn = 0; turn < ITERATIONS; ++turn) {
        const bool exists = first + turn * GROUP_SIZE < walk.count;
        at[turn] = walk_to(&walk, AXES, start, first + turn * GROUP_SIZE);
        xs[turn] = exists && reads_x ? x[at[turn].first] : to_input(from_real(0));
        ys[turn] = exists && reads_y ? y[at[turn].second] : to_output(from_real(0));
    }
    UNROLL for (int turn = 0; turn < ITERATIONS; ++turn) {
        if (first + turn * GROUP_SIZE < walk.count) y[at[turn].second] = combine(alpha, xs[turn], beta, ys[turn]);
    }
}
