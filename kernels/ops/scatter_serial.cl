// The segmented reduction of ops/scatter.h, for CPUs. A group is one work-item, which adds its segments row by row.
#include "ops/scatter.h"

#define FOR_OWN_VECS(r) for (int r = 0; r < vecs; ++r)

// A vector of columns that is known to be in bounds.
INLINE Vec column_vec(const IterSpace* space, Point row, index_t index) {
    Vec vec = vec_at(space, row, COLUMN_AXES, index);
    vec.mask = FULL_MASK;
    return vec;
}

KERNEL scatter_serial(ITER_SPACE_PARAMETERS, i64 first_group) {
    const IterSpace space = ITER_SPACE;
    const Point start = begin_group(&space, first_group);
    const index_t first_vec = start.at[FIRST_VEC], pairs = len_of(&space, PAIR_AXIS);
    const int vecs = (int)MIN(count_of(&space, 0, COLUMN_AXES) / VEC_LEN - first_vec, TILE_VECS);
    index_t index = start.at[FIRST_PAIR];
    const index_t end = MIN(index + WINDOW, pairs), earlier = key_at(&space, start, index - 1);
    while (index < end && key_at(&space, start, index) == earlier) ++index;

    while (index < end) {
        const index_t key = key_at(&space, start, index);
        if (key == len_of(&space, KEY_AXIS)) return;
        accumulator acc[TILE_VECS][VEC_LEN];
        const Point target = advance(&space, start, KEY_AXIS, key);
        FOR_OWN_VECS(r) {
            const Packet old = LOAD(&space, OUT, column_vec(&space, target, first_vec + r));
            FOR_ELEMENTS(e) acc[r][e] = element_of(TYPE(OUT), old, e);
        }
        for (; key_at(&space, start, index) == key; ++index) {
            const Pair pair = READ_PAIR(&space, PAIRS, advance(&space, start, PAIR_AXIS, index));
            const Point row = unravel(&space, start, COLUMN_AXES, KEY_AXIS, pair.source);
            FOR_OWN_VECS(r) {
                const Packet terms = LOAD(&space, INPUT, column_vec(&space, row, first_vec + r));
                FOR_ELEMENTS(e) acc[r][e] += element_of(TYPE(INPUT), terms, e);
            }
        }
        FOR_OWN_VECS(r) store_segment(&space, column_vec(&space, start, first_vec + r), key, acc[r]);
    }
}
