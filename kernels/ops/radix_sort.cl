// One pass of a least-significant-digit radix sort of each batch item's pairs. It is stable and uses no atomics. The
// three steps are the upsweep, scan and downsweep of CUB's DeviceRadixSort.
//
// The pairs are cut into tiles, in which each work-item has PAIRS_PER_ITEM consecutive pairs. Each step is a launch:
//
//     UPSWEEP      one group per tile     builds the tile's histogram of digits
//     SCAN         one group per digit    replaces the counts by their exclusive prefix sums, and writes their total
//     DOWNSWEEP    one group per tile     scatters each pair to its rank, keeping the order of equal digits
//
// Given: STEP, one of the codes below; RADIX, a power of two; and PAIRS_PER_ITEM.
#include "ops/pairs.h"

#define UPSWEEP 0
#define SCAN 1
#define DOWNSWEEP 2

#define PAIR_AXIS 0
#define DIGIT_AXIS 1
#define TILE_AXIS 2
#define BATCH_AXIS 3

#define UNSORTED 0
#define SORTED 1
#define COUNTS 2  // for each digit and tile
#define TOTALS 3  // for each digit

#define SHIFT 0  // the number of key bits below the digit

// Local memory has a row of counters for each digit, with one for each work-item. An odd pitch avoids bank conflicts.
#define COUNTER_PITCH (GROUP_SIZE | 1)
#define FOR_OWN_DIGITS(digit) for (u32 digit = local_id(); digit < RADIX; digit += GROUP_SIZE)

INLINE u32 digit_of(const IterSpace* space, Pair pair) {
    return (u32)(pair.key >> integer_scalar(space, SHIFT)) & (RADIX - 1);
}

// Builds the histogram of one work-item's pairs. `counters` points to its column.
INLINE void count_own_pairs(const IterSpace* space, Point item, index_t first, LOCAL u32* counters) {
    const index_t last = len_of(space, PAIR_AXIS) - 1;
    UNROLL for (int digit = 0; digit < RADIX; ++digit) counters[digit * COUNTER_PITCH] = 0;
    UNROLL for (int p = 0; p < PAIRS_PER_ITEM; ++p) {
        // Without a branch around them, the loads are in flight together.
        const Pair pair = READ_PAIR(space, UNSORTED, advance(space, item, PAIR_AXIS, MIN(first + p, last)));
        counters[digit_of(space, pair) * COUNTER_PITCH] += first + p <= last;
    }
}

// Replaces a digit's counters by their exclusive prefix sums, and gives their total.
INLINE u32 scan_counters(LOCAL u32* counters) {
    u32 total = 0;
    _Pragma("unroll 16") for (int item = 0; item < GROUP_SIZE; ++item) {
        const u32 count = counters[item];
        if (STEP == DOWNSWEEP) counters[item] = total;
        total += count;
    }
    return total;
}

INLINE void sweep_tile(const IterSpace* space, index_t group, LOCAL void* storage) {
    // For each digit, `totals` is its count over all tiles, and `starts` is where this tile's first such pair goes.
    LOCAL index_t* totals = LOCAL_AT(index_t, storage, 0);
    LOCAL index_t* starts = totals + RADIX;
    LOCAL u32* counters = (LOCAL u32*)(starts + RADIX);
    const Point tile = unravel(space, origin(), TILE_AXIS, AXES, group);
    const index_t tile_index = group - div_by_len(space, group, TILE_AXIS) * len_of(space, TILE_AXIS);
    const index_t first = (tile_index * GROUP_SIZE + local_id()) * PAIRS_PER_ITEM;

    if (STEP == DOWNSWEEP) FOR_OWN_DIGITS(digit) {
        const Point point = advance(space, tile, DIGIT_AXIS, digit);
        totals[digit] = (index_t)READ_INTEGER(space, TOTALS, point);
        starts[digit] = (index_t)READ_INTEGER(space, COUNTS, point);
    }
    count_own_pairs(space, tile, first, counters + local_id());
    group_barrier();
    index_t below = 0;
    FOR_OWN_DIGITS(digit) {
        const u32 count = scan_counters(counters + digit * COUNTER_PITCH);
        if (STEP == DOWNSWEEP) {
            for (u32 lower = digit - MIN(digit, GROUP_SIZE); lower < digit; ++lower) below += totals[lower];
            starts[digit] += below;
        } else {
            STORE_ONE(space, COUNTS, advance(space, tile, DIGIT_AXIS, digit), count);
        }
    }
    if (STEP != DOWNSWEEP) return;
    group_barrier();
    for (index_t p = first; p < MIN(first + PAIRS_PER_ITEM, len_of(space, PAIR_AXIS)); ++p) {
        const Pair pair = READ_PAIR(space, UNSORTED, advance(space, tile, PAIR_AXIS, p));
        const u32 digit = digit_of(space, pair);
        const index_t rank = starts[digit] + counters[digit * COUNTER_PITCH + local_id()]++;
        WRITE_PAIR(space, SORTED, advance(space, tile, PAIR_AXIS, rank), pair);
    }
}

// Scans one digit's counts over the tiles. Each work-item takes a range of consecutive tiles.
INLINE void scan_tiles(const IterSpace* space, index_t group, LOCAL index_t* subtotals) {
    const Point digit = advance(space, advance(space, origin(), BATCH_AXIS, group / RADIX), DIGIT_AXIS, group % RADIX);
    const index_t tiles = len_of(space, TILE_AXIS), tiles_per_item = CEIL_DIV(tiles, GROUP_SIZE);
    const index_t first = (index_t)local_id() * tiles_per_item, end = MIN(first + tiles_per_item, tiles);
    index_t sum = 0;
    for (index_t tile = first; tile < end; ++tile) {
        sum += READ_INTEGER(space, COUNTS, advance(space, digit, TILE_AXIS, tile));
    }
    subtotals[local_id()] = sum;
    group_barrier();
    sum = 0;
    for (u32 item = 0; item < local_id(); ++item) sum += subtotals[item];
    for (index_t tile = first; tile < end; ++tile) {
        const Point point = advance(space, digit, TILE_AXIS, tile);
        const index_t count = (index_t)READ_INTEGER(space, COUNTS, point);
        STORE_ONE(space, COUNTS, point, sum);
        sum += count;
    }
    if (local_id() == GROUP_SIZE - 1) STORE_ONE(space, TOTALS, digit, sum);
}

KERNEL radix_sort(ITER_SPACE_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(storage);
    const IterSpace space = ITER_SPACE;
    const index_t group = (index_t)(first_group + group_id());
    if (STEP == SCAN) {
        scan_tiles(&space, group, LOCAL_AT(index_t, storage, 0));
    } else {
        sweep_tile(&space, group, storage);
    }
}
