// A thread map, as in CUTLASS, which distributes the packets of some lines over work-items. A work-item keeps its
// relative position in every iteration, so its addresses differ only by constants.
//
//     line 0   0 1 2        seven work-items, of which the last is idle
//     line 1   3 4 5
//     line 2   0 1 2
#pragma once
#include "dialect/core.h"

// The number of iterations. It is a macro because a loop is unrolled only if its bound is a constant before inlining.
#define MAP_ITERATIONS(threads, lines, packets) \
    (CEIL_DIV(lines, (threads) / MIN(packets, threads)) * CEIL_DIV(packets, threads))

// `index` is the calling work-item, and `packets` is the length of a line. All fields except `index` are constants.
typedef struct {
    u32 index, threads, lines, packets;
} ThreadMap;

typedef struct {
    int line, packet;
} PacketCoord;

INLINE u32 threads_per_line(ThreadMap map) { return MIN(map.packets, map.threads); }
INLINE u32 lines_per_iteration(ThreadMap map) { return map.threads / threads_per_line(map); }
INLINE u32 iterations_per_line(ThreadMap map) { return CEIL_DIV(map.packets, map.threads); }

INLINE PacketCoord first_packet(ThreadMap map) {
    const PacketCoord first = {(int)(map.index / threads_per_line(map)), (int)(map.index % threads_per_line(map))};
    return first;
}

// The distance from a work-item's first packet to its packet in `iteration`, which is the same for all work-items.
INLINE PacketCoord shift_of(ThreadMap map, u32 iteration) {
    const PacketCoord shift = {(int)(iteration / iterations_per_line(map) * lines_per_iteration(map)),
                               (int)(iteration % iterations_per_line(map) * map.threads)};
    return shift;
}

// Whether the calling work-item has a packet in the iteration with this shift.
INLINE bool is_mapped(ThreadMap map, PacketCoord shift) {
    if (shift.line >= (int)map.lines) return false;
    const u32 lines = MIN(map.lines - shift.line, lines_per_iteration(map));
    const u32 threads = lines * MIN(threads_per_line(map), map.packets - shift.packet);
    return threads == map.threads || map.index < threads;
}
