// The elementwise kernel of the operators and the BLAS updates. It is vectorised like PyTorch's
// vectorized_elementwise_kernel, and treats the whole iteration space as one row. Each work-item loads ITERATIONS
// vectors, in a striped arrangement, before it computes any result:
//
//     vector   0 1 2 ... GROUP_SIZE - 1 | GROUP_SIZE ...
//     item     0 1 2 ... GROUP_SIZE - 1 | 0 ...
//
// Given: OPERATION, one of the codes of the two headers below; and ITERATIONS.
#include "common/vector.h"

#define OUT 0
#define INPUT 1
#define OTHER 2  // also a condition, a mask, or a counter
#define THIRD 3

#if OPERATION < 14 || OPERATION == 32
#include "ops/map_reals.h"
#else
#include "ops/map_numbers.h"
#endif

KERNEL map(ITER_SPACE_PARAMETERS, i64 first_group) {
    const IterSpace space = ITER_SPACE;
    const index_t first = (index_t)(first_group + group_id()) * (GROUP_SIZE * ITERATIONS) + local_id();
    Vec vecs[ITERATIONS];
    Packet values[ITERATIONS], others[ITERATIONS], thirds[ITERATIONS];
    UNROLL for (int it = 0; it < ITERATIONS; ++it) {
        vecs[it] = vec_at(&space, origin(), AXES, first + it * GROUP_SIZE);
        values[it] = LOAD(&space, INPUT, vecs[it]);
        others[it] = needs_other(&space) ? LOAD(&space, OTHER, vecs[it]) : zero_packet();
        thirds[it] = LOAD(&space, THIRD, vecs[it]);
    }
    UNROLL for (int it = 0; it < ITERATIONS; ++it) {
        values[it] = result_of(&space, vecs[it], values[it], others[it], thirds[it]);
    }
    UNROLL for (int it = 0; it < ITERATIONS; ++it) STORE(&space, OUT, vecs[it], values[it]);
}
