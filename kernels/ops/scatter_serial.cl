// The segmented reduction of ops/scatter.h, for CPUs. A group is one work-item, which adds its segments row by row.
#include "ops/scatter.h"

#define FOR_OWN_VECS(r) for (int r = 0; r < vecs; ++r)

// A vector of columns that is known to be in bounds.
INLINE Vec column_vec(const Frame* frame, Spot row, position index) {
    Vec vec = vec_at(frame, row, COLUMN_AXES, index);
    vec.mask = FULL_MASK;
    return vec;
}

KERNEL scatter_serial(FRAME_PARAMETERS, i64 first_group) {
    const Frame frame = FRAME;
    const Spot start = begin_group(&frame, first_group);
    const position first_vec = start.at[FIRST_VEC], pairs = len_of(&frame, PAIR_AXIS);
    const int vecs = (int)MIN(count_of(&frame, 0, COLUMN_AXES) / VEC_LEN - first_vec, TILE_VECS);
    position index = start.at[FIRST_PAIR];
    const position end = MIN(index + WINDOW, pairs), earlier = key_at(&frame, start, index - 1);
    while (index < end && key_at(&frame, start, index) == earlier) ++index;

    while (index < end) {
        const position key = key_at(&frame, start, index);
        if (key == len_of(&frame, KEY_AXIS)) return;
        accumulator acc[TILE_VECS][VEC_LEN];
        const Spot target = moved(&frame, start, KEY_AXIS, key);
        FOR_OWN_VECS(r) {
            const Packet old = LOAD(&frame, OUT, column_vec(&frame, target, first_vec + r));
            FOR_ELEMENTS(e) acc[r][e] = element_of(TYPE(OUT), old, e);
        }
        for (; key_at(&frame, start, index) == key; ++index) {
            const Pair pair = READ_PAIR(&frame, PAIRS, moved(&frame, start, PAIR_AXIS, index));
            const Spot row = walk(&frame, start, COLUMN_AXES, KEY_AXIS, pair.source);
            FOR_OWN_VECS(r) {
                const Packet terms = LOAD(&frame, INPUT, column_vec(&frame, row, first_vec + r));
                FOR_ELEMENTS(e) acc[r][e] += element_of(TYPE(INPUT), terms, e);
            }
        }
        FOR_OWN_VECS(r) store_segment(&frame, column_vec(&frame, start, first_vec + r), key, acc[r]);
    }
}
