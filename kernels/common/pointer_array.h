// An operand is indirect if its matrices are found through an array of pointers. Its buffer is then that array, and
// each position in it has the index of a pointer in its high bits and an offset from that pointer in its low bits, as
// src/view/pointer_array.rs explains.
//
// The planner cannot see the pointers, and plans as if they were aligned to a packet. They may be aligned only to an
// element, so a kernel must test an address before it moves more than one element of an indirect operand at once.
#pragma once
#include "dialect/packet.h"

#define OFFSET_BITS 34

// The number of elements from the start of `buffer` to the element at `position`.
INLINE i64 offset_at(bool is_indirect, GLOBAL const void* buffer, i64 position, int element_bytes) {
    if (!is_indirect) return position;
    const i64 pointer = ((GLOBAL const i64*)buffer)[position >> OFFSET_BITS];
    return (pointer - (i64)(size_t)buffer) / element_bytes + (position & (((i64)1 << OFFSET_BITS) - 1));
}

// Whether a packet of `width` elements, which the planner took to be aligned, is not.
INLINE bool is_unaligned(bool is_indirect, GLOBAL const void* address, int width, int element_bytes) {
    return is_indirect && width > 1 && (u32)(size_t)address % (u32)(width * element_bytes) != 0;
}

// `load_packet`, `store_packet` and `cp_async` for an unaligned packet, one element at a time.
INLINE Packet load_unaligned(GLOBAL const void* from, int width, int element_bytes) {
    Packet packet = zero_packet();
    UNROLL for (int e = 0; e < width; ++e) {
        const Packet element = load_packet((GLOBAL const u8*)from + e * element_bytes, element_bytes);
        set_bits(&packet, e, element_bytes, bits_at(element, 0, element_bytes));
    }
    return packet;
}

INLINE void store_unaligned(GLOBAL void* to, Packet packet, int width, int element_bytes) {
    UNROLL for (int e = 0; e < width; ++e) {
        store_packet((GLOBAL u8*)to + e * element_bytes, packet_of_bits(bits_at(packet, e, element_bytes)),
                     element_bytes);
    }
}

INLINE void cp_async_unaligned(LOCAL void* to, GLOBAL const void* from, int width, int element_bytes) {
    UNROLL for (int e = 0; e < width; ++e) {
        cp_async((LOCAL u8*)to + e * element_bytes, (GLOBAL const u8*)from + e * element_bytes, element_bytes);
    }
}
