// Rotary positions. The two elements of each pair are separate operands, and a work-item takes a run of
// pairs. The frame's last axis is the tables' positions.
#include "common/run.h"

#define FIRST_OUT 0
#define SECOND_OUT 1
#define FIRST 2
#define SECOND 3
#define PAIR 4   // counters
#define TOKEN 5
#define POSITIONS 6
#define COSINES 7
#define SINES 8
#define FLAG 9

#define START 0
#define RATIO 1  // of one pair's frequency to the one before, over 2^64

// 1 / 2 pi, over 2^64
#define TURNS_PER_RADIAN 0x28BE60DB9391054AUL

// The angle in half turns, from -1 to 1. In fixed point whole turns overflow away, and cost no digits.
INLINE real angle_of(const Frame* frame, u64 token_position, position pair) {
    u64 frequency = TURNS_PER_RADIAN;
    for (u64 power = integer_scalar(frame, RATIO); pair > 0; pair /= 2, power = high_product(power, power)) {
        if (pair % 2 == 1) frequency = high_product(frequency, power);
    }
    return (real)(i64)(token_position * frequency) * (real)0x1p-63f;
}

KERNEL rope(FRAME_PARAMETERS, i64 first_group) {
    const Frame frame = FRAME;
    Run run = run_at(&frame, origin(), AXES - 1, (position)(first_group + group_id()) * GROUP_SIZE + local_id());
    if (run.mask == 0) return;
    const u64 at = integer_scalar(&frame, START) + run.spot.at[TOKEN] + READ_INTEGER(&frame, POSITIONS, run.spot);
    if (HAS(COSINES) && at >= (u64)len_of(&frame, AXES - 1)) {
        RAISE(&frame, FLAG);
        return;
    }
    if (HAS(COSINES)) run.spot = moved(&frame, run.spot, AXES - 1, (position)at);

    const Reals cosines = READ(&frame, COSINES, run), sines = READ(&frame, SINES, run);
    Reals firsts = READ(&frame, FIRST, run), seconds = READ(&frame, SECOND, run);
    FOR_ELEMENTS(e) {
        const real angle = HAS(COSINES) ? 0 : angle_of(&frame, at, COUNT(&frame, PAIR, run, e));
        const real cosine = HAS(COSINES) ? cosines.at[e] : cospi(angle);
        const real sine = HAS(COSINES) ? sines.at[e] : sinpi(angle);
        const real first = firsts.at[e], second = seconds.at[e];
        firsts.at[e] = first * cosine - second * sine;
        seconds.at[e] = second * cosine + first * sine;
    }
    WRITE(&frame, FIRST_OUT, run, firsts);
    WRITE(&frame, SECOND_OUT, run, seconds);
}
