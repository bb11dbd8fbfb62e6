// Rotary positional embedding (RoPE; Su et al., 2021). The two elements of each rotated pair are separate operands, and
// each work-item rotates one vector of pairs. The last axis of the iteration space indexes the rows of the tables.
#include "common/vector.h"

#define FIRST_OUT 0
#define SECOND_OUT 1
#define FIRST 2
#define SECOND 3
#define PAIR 4   // a counter
#define TOKEN 5  // a counter
#define POSITIONS 6
#define COSINES 7
#define SINES 8
#define FLAG 9

#define START 0
#define RATIO 1  // the ratio of consecutive pairs' frequencies, in 0.64 fixed point
#define DIRECTION 2  // 1, or -1 for the inverse rotation

// 1 / (2 pi), in 0.64 fixed point.
#define REVOLUTIONS_PER_RADIAN 0x28BE60DB9391054AUL

// The angle divided by pi, from -1 to 1. It is computed in revolutions in fixed point, where integer overflow performs
// the range reduction without losing precision.
INLINE real angle_of(const IterSpace* space, u64 token_position, index_t pair) {
    u64 frequency = REVOLUTIONS_PER_RADIAN;
    for (u64 power = integer_scalar(space, RATIO); pair > 0; pair /= 2, power = high_product(power, power)) {
        if (pair % 2 == 1) frequency = high_product(frequency, power);
    }
    return (real)(i64)(token_position * frequency) * (real)0x1p-63f;
}

KERNEL rope(ITER_SPACE_PARAMETERS, i64 first_group) {
    const IterSpace space = ITER_SPACE;
    Vec vec = vec_at(&space, origin(), AXES - 1, (index_t)(first_group + group_id()) * GROUP_SIZE + local_id());
    if (vec.mask == 0) return;
    const u64 at = integer_scalar(&space, START) + vec.point.at[TOKEN] + READ_INTEGER(&space, POSITIONS, vec.point);
    if (HAS(COSINES) && at >= (u64)len_of(&space, AXES - 1)) {
        RAISE_FLAG(&space, FLAG);
        return;
    }
    if (HAS(COSINES)) vec.point = advance(&space, vec.point, AXES - 1, (index_t)at);

    const Reals cosines = READ(&space, COSINES, vec), sines = READ(&space, SINES, vec);
    Reals firsts = READ(&space, FIRST, vec), seconds = READ(&space, SECOND, vec);
    FOR_ELEMENTS(e) {
        const real angle = HAS(COSINES) ? 0 : angle_of(&space, at, COUNT(&space, PAIR, vec, e));
        const real cosine = HAS(COSINES) ? cosines.at[e] : cospi(angle);
        const real sine = real_scalar(&space, DIRECTION) * (HAS(COSINES) ? sines.at[e] : sinpi(angle));
        const real first = firsts.at[e], second = seconds.at[e];
        firsts.at[e] = first * cosine - second * sine;
        seconds.at[e] = second * cosine + first * sine;
    }
    WRITE(&space, FIRST_OUT, vec, firsts);
    WRITE(&space, SECOND_OUT, vec, seconds);
}
