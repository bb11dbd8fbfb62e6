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

INLINE u32 digit_of(const Frame* frame, Pair pair) {
    return (u32)(pair.key >> integer_scalar(frame, SHIFT)) & (RADIX - 1);
}

// Builds the histogram of one work-item's pairs. `counters` points to its column.
INLINE void count_own_pairs(const Frame* frame, Spot item, position first, LOCAL u32* counters) {
    const position last = len_of(frame, PAIR_AXIS) - 1;
    UNROLL for (int digit = 0; digit < RADIX; ++digit) counters[digit * COUNTER_PITCH] = 0;
    UNROLL for (int p = 0; p < PAIRS_PER_ITEM; ++p) {
        // Without a branch around them, the loads are in flight together.
        const Pair pair = READ_PAIR(frame, UNSORTED, moved(frame, item, PAIR_AXIS, MIN(first + p, last)));
        counters[digit_of(frame, pair) * COUNTER_PITCH] += first + p <= last;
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

INLINE void sweep_tile(const Frame* frame, position group, LOCAL void* storage) {
    // For each digit, `totals` is its count over all tiles, and `starts` is where this tile's first such pair goes.
    LOCAL position* totals = LOCAL_AT(position, storage, 0);
    LOCAL position* starts = totals + RADIX;
    LOCAL u32* counters = (LOCAL u32*)(starts + RADIX);
    const Spot tile = walk(frame, origin(), TILE_AXIS, AXES, group);
    const position tile_index = group - div_by_len(frame, group, TILE_AXIS) * len_of(frame, TILE_AXIS);
    const position first = (tile_index * GROUP_SIZE + local_id()) * PAIRS_PER_ITEM;

    if (STEP == DOWNSWEEP) FOR_OWN_DIGITS(digit) {
        const Spot spot = moved(frame, tile, DIGIT_AXIS, digit);
        totals[digit] = (position)READ_INTEGER(frame, TOTALS, spot);
        starts[digit] = (position)READ_INTEGER(frame, COUNTS, spot);
    }
    count_own_pairs(frame, tile, first, counters + local_id());
    group_barrier();
    position below = 0;
    FOR_OWN_DIGITS(digit) {
        const u32 count = scan_counters(counters + digit * COUNTER_PITCH);
        if (STEP == DOWNSWEEP) {
            for (u32 lower = digit - MIN(digit, GROUP_SIZE); lower < digit; ++lower) below += totals[lower];
            starts[digit] += below;
        } else {
            STORE_ONE(frame, COUNTS, moved(frame, tile, DIGIT_AXIS, digit), count);
        }
    }
    if (STEP != DOWNSWEEP) return;
    group_barrier();
    for (position p = first; p < MIN(first + PAIRS_PER_ITEM, len_of(frame, PAIR_AXIS)); ++p) {
        const Pair pair = READ_PAIR(frame, UNSORTED, moved(frame, tile, PAIR_AXIS, p));
        const u32 digit = digit_of(frame, pair);
        const position rank = starts[digit] + counters[digit * COUNTER_PITCH + local_id()]++;
        WRITE_PAIR(frame, SORTED, moved(frame, tile, PAIR_AXIS, rank), pair);
    }
}

// Scans one digit's counts over the tiles. Each work-item takes a range of consecutive tiles.
INLINE void scan_tiles(const Frame* frame, position group, LOCAL position* subtotals) {
    const Spot digit = moved(frame, moved(frame, origin(), BATCH_AXIS, group / RADIX), DIGIT_AXIS, group % RADIX);
    const position tiles = len_of(frame, TILE_AXIS), tiles_per_item = CEIL_DIV(tiles, GROUP_SIZE);
    const position first = (position)local_id() * tiles_per_item, end = MIN(first + tiles_per_item, tiles);
    position sum = 0;
    for (position tile = first; tile < end; ++tile) {
        sum += READ_INTEGER(frame, COUNTS, moved(frame, digit, TILE_AXIS, tile));
    }
    subtotals[local_id()] = sum;
    group_barrier();
    sum = 0;
    for (u32 item = 0; item < local_id(); ++item) sum += subtotals[item];
    for (position tile = first; tile < end; ++tile) {
        const Spot spot = moved(frame, digit, TILE_AXIS, tile);
        const position count = (position)READ_INTEGER(frame, COUNTS, spot);
        STORE_ONE(frame, COUNTS, spot, sum);
        sum += count;
    }
    if (local_id() == GROUP_SIZE - 1) STORE_ONE(frame, TOTALS, digit, sum);
}

KERNEL radix_sort(FRAME_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(storage);
    const Frame frame = FRAME;
    const position group = (position)(first_group + group_id());
    if (STEP == SCAN) {
        scan_tiles(&frame, group, LOCAL_AT(position, storage, 0));
    } else {
        sweep_tile(&frame, group, storage);
    }
}
