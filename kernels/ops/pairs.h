// The key-value pairs that scatter_add sorts, stored side by side as two i32 or two i64.
//
// For `indices[j]` of a batch item, `source` is j and `key` is the index itself. An index that is out of range gets the
// length of the indexed axis as its key, so that all such indices sort last.
#pragma once
#include "common/iter_space.h"

typedef struct {
    index_t key, source;
} Pair;

INLINE Pair load_pair(GLOBAL const u8* from, int bytes) {
    const Packet packet = load_packet(from, 2 * bytes);
    const Pair pair = {(index_t)bits_at(packet, 0, bytes), (index_t)bits_at(packet, 1, bytes)};
    return pair;
}

INLINE void store_pair(GLOBAL u8* to, int bytes, Pair pair) {
    Packet packet = zero_packet();
    set_bits(&packet, 0, bytes, pair.key);
    set_bits(&packet, 1, bytes, pair.source);
    store_packet(to, packet, 2 * bytes);
}

#define READ_PAIR(space, n, point) load_pair(ADDRESS(space, n, point), BYTES(n))
#define WRITE_PAIR(space, n, point, pair) store_pair(ADDRESS(space, n, point), BYTES(n), pair)
