// Writes a log of rotations from a single work-item.
//
// Each lane has a different log, so its stores cannot coalesce with the others', and L2 would evict sectors that are
// only partly written. Entries therefore collect in a ring in local memory, and leave it in bursts of whole sectors.
// The rings of a group are interleaved, so that each lane stays in its own bank.
//
// Given: BURST_BYTES; EXCHANGE_AT, where the rings are; EXCHANGE_LEN, the entries of a ring, which are whole bursts.
#pragma once
#include "lapack/lists.h"
#include "lapack/rotation_log.h"

#define BURST_REALS (BURST_BYTES / (int)sizeof(real))
#define RING_SPAN (EXCHANGE_LEN * GROUP_SIZE)

typedef struct {
    GLOBAL real* start;
    LOCAL real* ring;
    // The number of entries in global memory, and the offsets in the ring of the oldest entry and of the next.
    int written, oldest, next;
    // The newest entry enters the ring only with the one after it, so that no store waits for its arithmetic.
    real newest;
} LogWriter;

// `side` selects one of the work-item's rings.
INLINE LogWriter start_log(const Member* member, StagedBatch logs, int side) {
    LOCAL real* const ring = LOCAL_AT(real, member->storage, EXCHANGE_AT) + side * RING_SPAN + member->team;
    const LogWriter writer = {log_of(logs, member->team), ring, 0, 0, RING_SPAN - GROUP_SIZE, 0};
    return writer;
}

INLINE void append(LogWriter* writer, real entry) {
    writer->ring[writer->next] = writer->newest;
    writer->next = writer->next == RING_SPAN - GROUP_SIZE ? 0 : writer->next + GROUP_SIZE;
    writer->newest = entry;
}

// Writes bursts for as long as the ring has at least `least` entries. The ring must never have been full.
INLINE void drain(LogWriter* writer, int least) {
    const int distance = writer->next - writer->oldest;
    int waiting = (u32)(distance < 0 ? distance + RING_SPAN : distance) / GROUP_SIZE;
    NO_UNROLL for (; waiting >= least; waiting -= BURST_REALS) {
        Packet packets[BURST_REALS / PACKET_REALS] = {{{0}}};
        ALWAYS_UNROLL for (int i = 0; i < BURST_REALS; ++i) {
            const u64 bits = real_to_bits(REAL_TYPE, writer->ring[writer->oldest + i * GROUP_SIZE]);
            set_bits(&packets[i / PACKET_REALS], i % PACKET_REALS, sizeof(real), bits);
        }
        ALWAYS_UNROLL for (int i = 0; i < BURST_REALS; i += PACKET_REALS) {
            store_packet(writer->start + writer->written + i, packets[i / PACKET_REALS], 16);
        }
        writer->written += BURST_REALS;
        writer->oldest += BURST_REALS * GROUP_SIZE;
        if (writer->oldest == RING_SPAN) writer->oldest = 0;
    }
}
