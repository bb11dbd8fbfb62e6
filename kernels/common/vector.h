// Vectorised loads and stores. A vector is VEC_LEN consecutive points of the iteration space, which a work-item
// accesses as one packet of each operand where the layout allows.
//
// With PEELS, vectors start at the aligned addresses of the first operand. A misaligned row then begins with a partial
// vector, as in loop peeling:
//
//     memory   |. . a b|c d e f|g . . .|        VEC_LEN = 4, a row of 7, misalignment = 2
//     vector    0       1       2
//
// Given: VEC_LEN; PEELS; and PREDICATED, if a vector may lie partly outside its row.
#pragma once
#include "common/iter_space.h"

#define FOR_ELEMENTS(e) UNROLL for (int e = 0; e < VEC_LEN; ++e)

// Where a vector is, and which of its elements are in bounds.
typedef struct {
    Point point;
    // The index of element 0 within the row. It may be out of bounds.
    index_t col;
    // Bit `e` is set if element `e` is in bounds.
    u32 mask;
} Vec;

typedef struct {
    real at[VEC_LEN];
} Reals;

#define FULL_MASK ((1u << VEC_LEN) - 1)

INLINE bool lane_is_set(u32 mask, int lane) { return mask >> lane & 1; }
INLINE bool in_bounds(Vec vec, int e) { return PREDICATED ? lane_is_set(vec.mask, e) : vec.mask != 0; }

// The index of element `e` within its row.
INLINE index_t index_of(Vec vec, int e) { return vec.col + e; }

INLINE Vec only_if(bool exists, Vec vec) {
    vec.mask = exists ? vec.mask : 0;
    return vec;
}

// The mask of a vector that has `left` elements before the end of its row. This avoids CLAMP on purpose: for Hopper,
// CUDA before 13.4 miscompiles a test of whether a value clamped from zero has reached its upper bound.
INLINE u32 mask_of(index_t left) { return left >= VEC_LEN ? FULL_MASK : (1u << MAX(left, 0)) - 1; }

// The vector that begins at element `col` of a row. The row starts at `start` and spans the given range of axes.
INLINE Vec vec_from(const IterSpace* space, Point start, int first_axis, int end_axis, index_t col) {
    const index_t left = count_of(space, first_axis, end_axis) - col;
    const u32 before_end = PREDICATED ? mask_of(left) : left > 0 ? FULL_MASK : 0;
    const Vec vec = {unravel(space, start, first_axis, end_axis, col), col,
                     PEELS && col < 0 ? before_end >> -col << -col : before_end};
    return vec;
}

INLINE index_t misalignment(const IterSpace* space, Point start) {
    return PEELS ? (index_t)((space->geometry.offset[0] + start.at[0]) & (VEC_LEN - 1)) : 0;
}

// Vector number `index` of the row that starts at `start` and spans the first `axes` axes.
INLINE Vec vec_at(const IterSpace* space, Point start, int axes, index_t index) {
    return vec_from(space, start, 0, axes, index * VEC_LEN - misalignment(space, start));
}

// Elements that are out of bounds are not read, and their values are unspecified. If all of them are, it gives zeros.
INLINE Packet load_vec(int bytes, int access, GLOBAL const u8* from, i64 stride, u32 mask) {
    Packet packet = zero_packet();
    // An element of 16 bytes is a whole vector, however it is accessed.
    if (bytes == 16) {
        if (mask != 0) packet = load_packet(from, bytes);
    } else if (access == ACCESS_BROADCAST) {
        if (mask != 0) packet = load_packet(from, bytes);
        const u64 bits = bits_at(packet, 0, bytes);
        FOR_ELEMENTS(e) set_bits(&packet, e, bytes, bits);
    } else if (access == ACCESS_ALIGNED && (PREDICATED ? mask == FULL_MASK : mask != 0)) {
        packet = load_packet(from, VEC_LEN * bytes);
    } else if (access == ACCESS_UNALIGNED && (PREDICATED ? mask == FULL_MASK : mask != 0)) {
        packet = load_shifted_packet(from, bytes);
    } else if (access == ACCESS_STRIDED || (PREDICATED && mask != 0)) {
        FOR_ELEMENTS(e) {
            Packet element = zero_packet();
            if (PREDICATED ? lane_is_set(mask, e) : mask != 0) element = load_packet(from + e * stride * bytes, bytes);
            set_bits(&packet, e, bytes, bits_at(element, 0, bytes));
        }
    }
    return packet;
}

INLINE void store_vec(int bytes, int access, GLOBAL u8* to, i64 stride, u32 mask, Packet packet) {
    if ((access == ACCESS_ALIGNED || bytes == 16) && (PREDICATED ? mask == FULL_MASK : mask != 0)) {
        store_packet(to, packet, VEC_LEN * bytes);
    } else if ((access != ACCESS_ALIGNED || PREDICATED) && mask != 0) {
        FOR_ELEMENTS(e) {
            if (PREDICATED && !lane_is_set(mask, e)) continue;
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

#define VEC_STRIDE(space, n) stride_of(space, n, VEC_AXIS(n))
#define VEC_ARGUMENTS(space, n, vec)                                                      \
    BYTES(n), ACCESS(n), ADDRESS(space, n, (vec).point), VEC_STRIDE(space, n), (vec).mask

#define LOAD(space, n, vec) (HAS(n) && TYPE(n) != COUNTER ? load_vec(VEC_ARGUMENTS(space, n, vec)) : zero_packet())
#define STORE(space, n, vec, packet) store_vec(VEC_ARGUMENTS(space, n, vec), packet)
#define READ(space, n, vec) reals_of(TYPE(n), LOAD(space, n, vec))
#define WRITE(space, n, vec, reals) STORE(space, n, vec, packet_of(TYPE(n), reals))
// The value of COUNTER operand `n` at element `e`.
#define COUNT(space, n, vec, e) ((vec).point.at[n] + (e) * VEC_STRIDE(space, n))
