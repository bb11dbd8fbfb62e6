// The segmented reduction of ops/scatter.h, for GPUs.
//
// All work-items load a window's terms into local memory together, and then the work-item at the head of each segment
// adds them up. So the loads stay parallel even if one segment fills the window.
#include "ops/scatter.h"

// A slot is one run of one pair. Local memory holds element `e` of every slot side by side.
#define SLOTS (WINDOW * TILE_RUNS)
#define FOR_OWN_SLOTS(s) UNROLL for (int s = 0; s < SLOTS / GROUP_SIZE; ++s)
// While a segment has this many more terms, they are loaded together, ahead of the additions.
#define LOOKAHEAD 8

typedef struct {
    // NO_KEY for a pair that this group does not add.
    LOCAL position* keys;
    LOCAL accumulator* terms;
    // The partial sums of the segment that continues into the next window.
    LOCAL accumulator* carried;
} Window;

// Loads the terms whose keys are from `least` to `greatest`. A segment's first term has the output's old value added.
INLINE void load_window(const Frame* frame, Run column, position first, position least, position greatest,
                        Window window) {
    Pair pairs[SLOTS / GROUP_SIZE];
    position previous[SLOTS / GROUP_SIZE];
    FOR_OWN_SLOTS(s) {
        const position index = first + (s * GROUP_SIZE + local_id()) / TILE_RUNS, last = len_of(frame, PAIR_AXIS) - 1;
        const Pair pair = READ_PAIR(frame, PAIRS, moved(frame, column.spot, PAIR_AXIS, MIN(index, last)));
        pairs[s].key = index <= last && pair.key >= least && pair.key <= greatest ? pair.key : NO_KEY;
        pairs[s].pick = pair.pick;
        previous[s] = key_at(frame, column.spot, index - 1);
    }
    Packet terms[SLOTS / GROUP_SIZE], olds[SLOTS / GROUP_SIZE];
    FOR_OWN_SLOTS(s) {
        Run term = only_if(pairs[s].key != NO_KEY, column), old = only_if(pairs[s].key != previous[s], term);
        term.spot = walk(frame, term.spot, COLUMN_AXES, KEY_AXIS, pairs[s].pick);
        old.spot = moved(frame, old.spot, KEY_AXIS, pairs[s].key);
        terms[s] = LOAD(frame, INPUT, term);
        olds[s] = LOAD(frame, OUT, old);
    }
    FOR_OWN_SLOTS(s) {
        const u32 slot = s * GROUP_SIZE + local_id();
        if (slot % TILE_RUNS == 0) window.keys[slot / TILE_RUNS] = pairs[s].key;
        FOR_ELEMENTS(e) {
            accumulator term = element_of(TYPE(INPUT), terms[s], e);
            if (pairs[s].key != previous[s]) {
                term = element_of(TYPE(OUT), olds[s], e) + term;
            } else if (slot < TILE_RUNS && pairs[s].key != NO_KEY) {
                term = window.carried[e * TILE_RUNS + slot] + term;
            }
            window.terms[e * SLOTS + slot] = term;
        }
    }
}

// Adds up the segment whose head is at `head` in the window. It is stored, unless its key is the one that `continues`.
INLINE void add_segment(const Frame* frame, Run column, u32 head, position continues, Window window) {
    const u32 run = local_id() % TILE_RUNS;
    const position key = window.keys[head];
    accumulator sums[RUN_LEN];
    FOR_ELEMENTS(e) sums[e] = window.terms[e * SLOTS + head * TILE_RUNS + run];
    u32 next = head + 1;
    NO_UNROLL for (; next + LOOKAHEAD <= WINDOW && window.keys[next + LOOKAHEAD - 1] == key; next += LOOKAHEAD) {
        UNROLL for (int t = 0; t < LOOKAHEAD; ++t) {
            FOR_ELEMENTS(e) sums[e] += window.terms[e * SLOTS + (next + t) * TILE_RUNS + run];
        }
    }
    NO_UNROLL for (; next < WINDOW && window.keys[next] == key; ++next) {
        FOR_ELEMENTS(e) sums[e] += window.terms[e * SLOTS + next * TILE_RUNS + run];
    }
    if (key == continues) {
        FOR_ELEMENTS(e) window.carried[e * TILE_RUNS + run] = sums[e];
    } else {
        store_sums(frame, column, key, sums);
    }
}

KERNEL scatter(FRAME_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(storage);
    const Frame frame = FRAME;
    LOCAL accumulator* terms = LOCAL_AT(accumulator, storage, WINDOW * sizeof(i64));
    const Window window = {LOCAL_AT(position, storage, 0), terms, terms + RUN_LEN * SLOTS};
    const Spot start = begin_group(&frame, first_group);
    const Run column = run_at(&frame, start, COLUMN_AXES, start.at[FIRST_RUN] + local_id() % TILE_RUNS);
    const position len = len_of(&frame, KEY_AXIS);

    position first = start.at[FIRST_PAIR];
    // The keys that this group has yet to add. The one before its window belongs to an earlier group.
    position least = key_at(&frame, start, first - 1) + 1, greatest = len - 1, continues;
    do {
        const position last = key_at(&frame, start, first + WINDOW - 1), next = key_at(&frame, start, first + WINDOW);
        load_window(&frame, column, first, least, greatest, window);
        continues = next == last && last >= least && last <= greatest ? last : NO_KEY;
        // One work-item may have read an old value that another overwrites.
        group_barrier_global();
        NO_UNROLL for (u32 head = local_id() / TILE_RUNS; head < WINDOW; head += GROUP_SIZE / TILE_RUNS) {
            const position key = window.keys[head];
            const bool is_head = key != NO_KEY && (head == 0 || window.keys[head - 1] != key);
            if (is_head) add_segment(&frame, column, head, continues, window);
        }
        group_barrier();
        least = greatest = continues;
        first += WINDOW;
    } while (continues != NO_KEY);
}
