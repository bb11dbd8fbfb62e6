// A copy in which one side is moved along the frame's last axis by an index: the input for gather, and
// the output for appending to a cache. Work-items take runs as in ops/map.cl.
//
// Given: MOVED, the operand that is; ITERATIONS.
#include "common/post.h"

#define OUT 0
#define INPUT 1
#define INDICES 2
#define FLAG 3

#define START 0  // added to each index
#define SPAN 1   // the positions from an index on that must exist

KERNEL indexed(FRAME_PARAMETERS, i64 first_group) {
    const Frame frame = FRAME;
    const position first = (position)(first_group + group_id()) * (GROUP_SIZE * ITERATIONS) + local_id();
    const i64 last_index = len_of(&frame, AXES - 1) - (i64)integer_scalar(&frame, SPAN);
    Run runs[ITERATIONS];
    i64 indices[ITERATIONS];
    UNROLL for (int turn = 0; turn < ITERATIONS; ++turn) {
        runs[turn] = run_at(&frame, origin(), AXES - 1, first + turn * GROUP_SIZE);
        indices[turn] = runs[turn].mask != 0 ? READ_INTEGER(&frame, INDICES, runs[turn].spot) : 0;
    }
    Packet values[ITERATIONS];
    bool has_strayed = false;
    UNROLL for (int turn = 0; turn < ITERATIONS; ++turn) {
        const i64 index = (i64)(indices[turn] + integer_scalar(&frame, START));
        const bool is_inside = index >= 0 && index <= last_index;
        has_strayed |= !is_inside && runs[turn].mask != 0;
        runs[turn].spot = moved(&frame, runs[turn].spot, AXES - 1, is_inside ? (position)index : 0);
        const Run read = only_if(is_inside, runs[turn]);
        values[turn] = LOAD(&frame, INPUT, read);
        if (MOVED == OUT) runs[turn] = read;
    }
    UNROLL for (int turn = 0; turn < ITERATIONS; ++turn) {
        values[turn] = CONVERTED(&frame, OUT, runs[turn], INPUT, values[turn]);
    }
    UNROLL for (int turn = 0; turn < ITERATIONS; ++turn) STORE(&frame, OUT, runs[turn], values[turn]);
    if (has_strayed) RAISE(&frame, FLAG);
}
