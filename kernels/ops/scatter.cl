// scatter_add without atomics, so that sums keep their order.
//
// The frame's axes are COLUMN_AXES that input and output share, then those of the indices, then the
// output's indexed axis. A work-item owns one run of the columns, in the output rows of one part:
//
//     row    0 1 2 3 4 5 6        PARTS = 4
//     part   0 1 2 3 0 1 2
//
// Given: COLUMN_AXES.
#include "group/run.h"

#define OUT 0
#define INPUT 1
#define INDICES 2
#define FLAG 3

#define PARTS 0  // a power of two

INLINE Packet sum_of(Packet old, Packet added) {
    Packet exact = zero_packet();
    Reals sums = reals_of(TYPE(OUT), old);
    const Reals terms = reals_of(TYPE(INPUT), added);
    FOR_ELEMENTS(e) {
        set_bits(&exact, e, BYTES(OUT), bits_at(old, e, BYTES(OUT)) + bits_at(added, e, BYTES(INPUT)));
        sums.at[e] += terms.at[e];
    }
    return IS_INTEGER_TYPE(TYPE(OUT)) ? exact : packet_of(TYPE(OUT), sums);
}

KERNEL scatter(FRAME_PARAMETERS, i64 first_group) {
    const Frame frame = FRAME;
    const i64 owner = (first_group + group_id()) * GROUP_SIZE + local_id(), parts = integer_scalar(&frame, PARTS);
    const position runs = CEIL_DIV(count_of(&frame, 0, COLUMN_AXES), RUN_LEN);
    const i64 own_part = owner / runs;
    if (own_part >= parts) return;
    const Run column = run_at(&frame, origin(), COLUMN_AXES, (position)(owner % runs));

    for (position pick = 0; pick < count_of(&frame, COLUMN_AXES, AXES - 1); ++pick) {
        Run run = column;
        run.spot = walk(&frame, column.spot, COLUMN_AXES, AXES - 1, pick);
        const i64 index = READ_INTEGER(&frame, INDICES, run.spot);
        if ((index & (parts - 1)) != own_part) continue;
        if (index < 0 || index >= len_of(&frame, AXES - 1)) {
            RAISE(&frame, FLAG);
            continue;
        }
        run.spot = moved(&frame, run.spot, AXES - 1, (position)index);
        STORE(&frame, OUT, run, sum_of(LOAD(&frame, OUT, run), LOAD(&frame, INPUT, run)));
    }
}
