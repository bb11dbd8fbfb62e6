// The segmented reduction of ops/scatter.h, for GPUs.
//
// All work-items load a window's terms into local memory together, and then the work-item at the head of each segment
// adds them up. So the loads stay parallel even if one segment fills the window.
#include "ops/scatter.h"

// A slot is one vector of columns for one pair. Local memory holds element `e` of all slots contiguously.
#define SLOTS (WINDOW * TILE_VECS)
#define FOR_OWN_SLOTS(s) UNROLL for (int s = 0; s < SLOTS / GROUP_SIZE; ++s)
// While a segment has at least this many terms left, they are loaded together before they are added.
#define LOOKAHEAD 8

typedef struct {
    // NO_KEY for a pair that this group does not add.
    LOCAL index_t* keys;
    LOCAL accumulator* terms;
    // The partial sums of the segment that continues into the next window.
    LOCAL accumulator* carried;
} Window;

// Loads the terms whose keys are from `min_key` to `max_key`. The output's old value is added to a segment's first
// term.
INLINE void load_window(const IterSpace* space, Vec column, index_t first, index_t min_key, index_t max_key,
                        Window window) {
    Pair pairs[SLOTS / GROUP_SIZE];
    index_t previous[SLOTS / GROUP_SIZE];
    FOR_OWN_SLOTS(s) {
        const index_t index = first + (s * GROUP_SIZE + local_id()) / TILE_VECS, last = len_of(space, PAIR_AXIS) - 1;
        const Pair pair = READ_PAIR(space, PAIRS, advance(space, column.point, PAIR_AXIS, MIN(index, last)));
        pairs[s].key = index <= last && pair.key >= min_key && pair.key <= max_key ? pair.key : NO_KEY;
        pairs[s].source = pair.source;
        previous[s] = key_at(space, column.point, index - 1);
    }
    Packet terms[SLOTS / GROUP_SIZE], old_values[SLOTS / GROUP_SIZE];
    FOR_OWN_SLOTS(s) {
        Vec term = only_if(pairs[s].key != NO_KEY, column), old = only_if(pairs[s].key != previous[s], term);
        term.point = unravel(space, term.point, COLUMN_AXES, KEY_AXIS, pairs[s].source);
        old.point = advance(space, old.point, KEY_AXIS, pairs[s].key);
        terms[s] = LOAD(space, INPUT, term);
        old_values[s] = LOAD(space, OUT, old);
    }
    FOR_OWN_SLOTS(s) {
        const u32 slot = s * GROUP_SIZE + local_id();
        if (slot % TILE_VECS == 0) window.keys[slot / TILE_VECS] = pairs[s].key;
        FOR_ELEMENTS(e) {
            accumulator term = element_of(TYPE(INPUT), terms[s], e);
            if (pairs[s].key != previous[s]) {
                term = element_of(TYPE(OUT), old_values[s], e) + term;
            } else if (slot < TILE_VECS && pairs[s].key != NO_KEY) {
                term = window.carried[e * TILE_VECS + slot] + term;
            }
            window.terms[e * SLOTS + slot] = term;
        }
    }
}

// Sums the segment that starts at `head` in the window, and stores it. If its key is `carry_key`, it continues in the
// next window, and the sum is carried over instead.
INLINE void add_segment(const IterSpace* space, Vec column, u32 head, index_t carry_key, Window window) {
    const u32 vec = local_id() % TILE_VECS;
    const index_t key = window.keys[head];
    accumulator acc[VEC_LEN];
    FOR_ELEMENTS(e) acc[e] = window.terms[e * SLOTS + head * TILE_VECS + vec];
    u32 next = head + 1;
    NO_UNROLL for (; next + LOOKAHEAD <= WINDOW && window.keys[next + LOOKAHEAD - 1] == key; next += LOOKAHEAD) {
        UNROLL for (int t = 0; t < LOOKAHEAD; ++t) {
            FOR_ELEMENTS(e) acc[e] += window.terms[e * SLOTS + (next + t) * TILE_VECS + vec];
        }
    }
    NO_UNROLL for (; next < WINDOW && window.keys[next] == key; ++next) {
        FOR_ELEMENTS(e) acc[e] += window.terms[e * SLOTS + next * TILE_VECS + vec];
    }
    if (key == carry_key) {
        FOR_ELEMENTS(e) window.carried[e * TILE_VECS + vec] = acc[e];
    } else {
        store_segment(space, column, key, acc);
    }
}

KERNEL scatter(ITER_SPACE_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(storage);
    const IterSpace space = ITER_SPACE;
    LOCAL accumulator* terms = LOCAL_AT(accumulator, storage, WINDOW * sizeof(i64));
    const Window window = {LOCAL_AT(index_t, storage, 0), terms, terms + VEC_LEN * SLOTS};
    const Point start = begin_group(&space, first_group);
    const Vec column = vec_at(&space, start, COLUMN_AXES, start.at[FIRST_VEC] + local_id() % TILE_VECS);
    const index_t len = len_of(&space, KEY_AXIS);

    index_t first = start.at[FIRST_PAIR];
    // The range of keys that this group still has to add. The key just before its window belongs to an earlier group.
    index_t min_key = key_at(&space, start, first - 1) + 1, max_key = len - 1, carry_key;
    do {
        const index_t last = key_at(&space, start, first + WINDOW - 1), next = key_at(&space, start, first + WINDOW);
        load_window(&space, column, first, min_key, max_key, window);
        carry_key = next == last && last >= min_key && last <= max_key ? last : NO_KEY;
        // One work-item may have read an old value that another overwrites.
        group_barrier_global();
        NO_UNROLL for (u32 head = local_id() / TILE_VECS; head < WINDOW; head += GROUP_SIZE / TILE_VECS) {
            const index_t key = window.keys[head];
            const bool is_head = key != NO_KEY && (head == 0 || window.keys[head - 1] != key);
            if (is_head) add_segment(&space, column, head, carry_key, window);
        }
        group_barrier();
        min_key = max_key = carry_key;
        first += WINDOW;
    } while (carry_key != NO_KEY);
}
