// Runs: RUN_LEN neighbouring elements of a frame, which a work-item takes as one packet of each operand.
//
// With SKEWS, runs are cut where the first operand's packets are, so a row may start within one:
//
//     memory   |. . a b|c d e f|g . . .|        RUN_LEN = 4, a row of 7, skew = 2
//     run       0       1       2
//
// Given: RUN_LEN; SKEWS; RAGGED, if a run may be partly outside its row.
#pragma once
#include "common/frame.h"

#define FOR_ELEMENTS(e) UNROLL for (int e = 0; e < RUN_LEN; ++e)

typedef struct {
    Spot spot;
    // The index in its row of element 0, which may be outside the row.
    position along;
    // A bit for each element that is inside.
    u32 mask;
} Run;

typedef struct {
    real at[RUN_LEN];
} Reals;

#define WHOLE_RUN ((1u << RUN_LEN) - 1)

// A bit mask, unpacked to lanes.
INLINE bool lane_is_set(u32 mask, int lane) { return mask >> lane & 1; }
INLINE bool holds(Run run, int e) { return RAGGED ? lane_is_set(run.mask, e) : run.mask != 0; }

// A vector of lane indices: each element's place in its row.
INLINE position index_of(Run run, int e) { return run.along + e; }

INLINE Run only_if(bool exists, Run run) {
    run.mask = exists ? run.mask : 0;
    return run;
}

// The elements of a run that has so many `left` in its row. A clamp will not do: for Hopper, CUDA before 13.4
// miscompiles a test of whether one from zero has reached its top.
INLINE u32 mask_of(position left) { return left >= RUN_LEN ? WHOLE_RUN : (1u << MAX(left, 0)) - 1; }

// The run from index `along` on, of the row that a range of axes makes from `start`.
INLINE Run run_from(const Frame* frame, Spot start, int first_axis, int end_axis, position along) {
    const position left = count_of(frame, first_axis, end_axis) - along;
    const u32 before_end = RAGGED ? mask_of(left) : left > 0 ? WHOLE_RUN : 0;
    const Run run = {walk(frame, start, first_axis, end_axis, along), along,
                     SKEWS && along < 0 ? before_end >> -along << -along : before_end};
    return run;
}

INLINE position skew_at(const Frame* frame, Spot start) {
    return SKEWS ? (position)((frame->given.offset[0] + start.at[0]) & (RUN_LEN - 1)) : 0;
}

// Run `index` of the row that the first `axes` axes make from `start`.
INLINE Run run_at(const Frame* frame, Spot start, int axes, position index) {
    return run_from(frame, start, 0, axes, index * RUN_LEN - skew_at(frame, start));
}

// Elements outside the row are not read, and have any value. A run that is all outside is zeros.
INLINE Packet load_run(int bytes, int access, GLOBAL const u8* from, i64 stride, u32 mask) {
    Packet packet = zero_packet();
    if (access == BROADCAST) {
        if (mask != 0) packet = load_packet(from, bytes);
        const u64 bits = bits_at(packet, 0, bytes);
        FOR_ELEMENTS(e) set_bits(&packet, e, bytes, bits);
    } else if (access == PACKED && (RAGGED ? mask == WHOLE_RUN : mask != 0)) {
        packet = load_packet(from, RUN_LEN * bytes);
    } else if (access == SHIFTED && (RAGGED ? mask == WHOLE_RUN : mask != 0)) {
        packet = load_shifted_packet(from, bytes);
    } else if (access == STRIDED || (RAGGED && mask != 0)) {
        FOR_ELEMENTS(e) {
            Packet element = zero_packet();
            if (RAGGED ? lane_is_set(mask, e) : mask != 0) element = load_packet(from + e * stride * bytes, bytes);
            set_bits(&packet, e, bytes, bits_at(element, 0, bytes));
        }
    }
    return packet;
}

INLINE void store_run(int bytes, int access, GLOBAL u8* to, i64 stride, u32 mask, Packet packet) {
    if (access == PACKED && (RAGGED ? mask == WHOLE_RUN : mask != 0)) {
        store_packet(to, packet, RUN_LEN * bytes);
    } else if ((access != PACKED || RAGGED) && mask != 0) {
        FOR_ELEMENTS(e) {
            if (RAGGED && !lane_is_set(mask, e)) continue;
            store_packet(to + e * stride * bytes, packet_of_bits(bits_at(packet, e, bytes)), bytes);
        }
    }
}

INLINE Reals reals_of(int type, Packet packet) {
    Reals reals;
    FOR_ELEMENTS(e) reals.at[e] = real_from_bits(type, bits_at(packet, e, SIZE_OF(type)));
    return reals;
}

INLINE Packet packet_of(int type, Reals reals) {
    Packet packet = zero_packet();
    FOR_ELEMENTS(e) set_bits(&packet, e, SIZE_OF(type), real_to_bits(type, reals.at[e]));
    return packet;
}

#define RUN_STRIDE(frame, n) stride_of(frame, n, RUN_AXIS(n))
#define RUN_ARGUMENTS(frame, n, run) \
    BYTES(n), ACCESS(n), ADDRESS(frame, n, (run).spot), RUN_STRIDE(frame, n), (run).mask

#define LOAD(frame, n, run) (HAS(n) && TYPE(n) != COUNTER ? load_run(RUN_ARGUMENTS(frame, n, run)) : zero_packet())
#define STORE(frame, n, run, packet) store_run(RUN_ARGUMENTS(frame, n, run), packet)
#define READ(frame, n, run) reals_of(TYPE(n), LOAD(frame, n, run))
#define WRITE(frame, n, run, reals) STORE(frame, n, run, packet_of(TYPE(n), reals))
// A counter's value at element `e`.
#define COUNT(frame, n, run, e) ((run).spot.at[n] + (e) * RUN_STRIDE(frame, n))
