// The segmented reduction of ops/scatter.h, for CPUs. A group is one work-item, which adds its segments row by row.
#include "ops/scatter.h"

#define FOR_OWN_RUNS(r) for (int r = 0; r < runs; ++r)

// A run that is known to be inside the row.
INLINE Run column_run(const Frame* frame, Spot row, position index) {
    Run run = run_at(frame, row, COLUMN_AXES, index);
    run.mask = WHOLE_RUN;
    return run;
}

KERNEL scatter_serial(FRAME_PARAMETERS, i64 first_group) {
    const Frame frame = FRAME;
    const Spot start = begin_group(&frame, first_group);
    const position first_run = start.at[FIRST_RUN], pairs = len_of(&frame, PAIR_AXIS);
    const int runs = (int)MIN(count_of(&frame, 0, COLUMN_AXES) / RUN_LEN - first_run, TILE_RUNS);
    position index = start.at[FIRST_PAIR];
    const position end = MIN(index + WINDOW, pairs), earlier = key_at(&frame, start, index - 1);
    while (index < end && key_at(&frame, start, index) == earlier) ++index;

    while (index < end) {
        const position key = key_at(&frame, start, index);
        if (key == len_of(&frame, KEY_AXIS)) return;
        accumulator sums[TILE_RUNS][RUN_LEN];
        const Spot target = moved(&frame, start, KEY_AXIS, key);
        FOR_OWN_RUNS(r) {
            const Packet old = LOAD(&frame, OUT, column_run(&frame, target, first_run + r));
            FOR_ELEMENTS(e) sums[r][e] = element_of(TYPE(OUT), old, e);
        }
        for (; key_at(&frame, start, index) == key; ++index) {
            const Pair pair = READ_PAIR(&frame, PAIRS, moved(&frame, start, PAIR_AXIS, index));
            const Spot row = walk(&frame, start, COLUMN_AXES, KEY_AXIS, pair.pick);
            FOR_OWN_RUNS(r) {
                const Packet terms = LOAD(&frame, INPUT, column_run(&frame, row, first_run + r));
                FOR_ELEMENTS(e) sums[r][e] += element_of(TYPE(INPUT), terms, e);
            }
        }
        FOR_OWN_RUNS(r) store_sums(&frame, column_run(&frame, start, first_run + r), key, sums[r]);
    }
}
