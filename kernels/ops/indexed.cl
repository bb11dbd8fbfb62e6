// An indexed copy, in which an index selects where one operand is along the last axis of the iteration space. That
// operand is the input for gather (PyTorch's index_select), and the output for appending to a KV cache. Vectors are
// assigned to work-items as in ops/map.cl.
//
// Given: INDEXED, the operand that the index applies to; and ITERATIONS.
#include "common/post.h"

#define OUT 0
#define INPUT 1
#define INDICES 2
#define FLAG 3

#define START 0  // added to each index
#define SPAN 1   // how many consecutive entries, from the index on, must be in bounds

KERNEL indexed(ITER_SPACE_PARAMETERS, i64 first_group) {
    const IterSpace space = ITER_SPACE;
    const index_t first = (index_t)(first_group + group_id()) * (GROUP_SIZE * ITERATIONS) + local_id();
    const i64 last_index = len_of(&space, AXES - 1) - (i64)integer_scalar(&space, SPAN);
    Vec vecs[ITERATIONS];
    i64 indices[ITERATIONS];
    UNROLL for (int it = 0; it < ITERATIONS; ++it) {
        vecs[it] = vec_at(&space, origin(), AXES - 1, first + it * GROUP_SIZE);
        indices[it] = vecs[it].mask != 0 ? READ_INTEGER(&space, INDICES, vecs[it].point) : 0;
    }
    Packet values[ITERATIONS];
    bool is_any_outside = false;
    UNROLL for (int it = 0; it < ITERATIONS; ++it) {
        const i64 index = (i64)(indices[it] + integer_scalar(&space, START));
        const bool is_inside = index >= 0 && index <= last_index;
        is_any_outside |= !is_inside && vecs[it].mask != 0;
        vecs[it].point = advance(&space, vecs[it].point, AXES - 1, is_inside ? (index_t)index : 0);
        const Vec read = only_if(is_inside, vecs[it]);
        values[it] = LOAD(&space, INPUT, read);
        if (INDEXED == OUT) vecs[it] = read;
    }
    UNROLL for (int it = 0; it < ITERATIONS; ++it) {
        values[it] = CAST_EPILOGUE(&space, OUT, vecs[it], INPUT, values[it]);
    }
    UNROLL for (int it = 0; it < ITERATIONS; ++it) STORE(&space, OUT, vecs[it], values[it]);
    if (is_any_outside) RAISE_FLAG(&space, FLAG);
}
