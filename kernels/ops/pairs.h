// The records that scatter_add sorts: pairs of a key and a pick, stored side by side as two i32 or two i64.
//
// The pick is the position j of an index within its batch item. The key is that index, or the length of the indexed
// axis if the index is out of range, so that all such indices sort last.
#pragma once
#include "common/frame.h"

typedef struct {
    position key, pick;
} Pair;

INLINE Pair load_pair(GLOBAL const u8* from, int bytes) {
    const Packet packet = load_packet(from, 2 * bytes);
    const Pair pair = {(position)bits_at(packet, 0, bytes), (position)bits_at(packet, 1, bytes)};
    return pair;
}

INLINE void store_pair(GLOBAL u8* to, int bytes, Pair pair) {
    Packet packet = zero_packet();
    set_bits(&packet, 0, bytes, pair.key);
    set_bits(&packet, 1, bytes, pair.pick);
    store_packet(to, packet, 2 * bytes);
}

#define READ_PAIR(frame, n, spot) load_pair(ADDRESS(frame, n, spot), BYTES(n))
#define WRITE_PAIR(frame, n, spot, pair) store_pair(ADDRESS(frame, n, spot), BYTES(n), pair)
