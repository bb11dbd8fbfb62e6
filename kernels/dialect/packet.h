// Packets: 2 to 16 aligned bytes, moved by one instruction. `bytes` is always a constant.
#pragma once
#include "dialect/number.h"

#define PACKET_OF(type)                  \
    union {                              \
        uint4 words;                     \
        type element[16 / sizeof(type)]; \
    }
typedef PACKET_OF(input) InputPacket;
typedef PACKET_OF(output) OutputPacket;

#define LOAD_PACKET(packet, space, from, bytes)                  \
    do {                                                         \
        if ((bytes) == sizeof(*(from))) {                        \
            (packet).element[0] = *(from);                       \
        } else if ((bytes) == 4) {                               \
            (packet).words.x = *(space const u32*)(from);        \
        } else if ((bytes) == 8) {                               \
            const uint2 two = *(space const uint2*)(from);       \
            (packet).words.x = two.x;                            \
            (packet).words.y = two.y;                            \
        } else {                                                 \
            (packet).words = *(space const uint4*)(from);        \
        }                                                        \
    } while (0)

INLINE void store_packet(GLOBAL output* to, OutputPacket packet, int bytes) {
    const uint4 words = packet.words;
    if (bytes == sizeof(output)) {
        *to = packet.element[0];
    } else if (bytes == 4) {
        *(GLOBAL u32*)to = words.x;
#if PTX_ARCH
        // Written in C, many of these stores leave NVIDIA's compiler split into words.
    } else if (bytes == 8) {
        asm volatile("st.global.v2.b32 [%0], {%1, %2};" ::"l"((i64)to), "r"(words.x), "r"(words.y));
    } else {
        asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"((i64)to), "r"(words.x), "r"(words.y),
                     "r"(words.z), "r"(words.w));
#else
    } else if (bytes == 8) {
        *(GLOBAL uint2*)to = words.xy;
    } else {
        *(GLOBAL uint4*)to = words;
#endif
    }
}

// Starts to copy a packet to local memory. It is there after `await_copies` and a barrier.
INLINE void start_copy(LOCAL input* to, GLOBAL const input* from, int bytes) {
#if PTX_ARCH >= 80
#ifdef __CUDACC__
    u32 address = (u32)__cvta_generic_to_shared(to);
#else
    u32 address = (u32)(size_t)to;
#endif
    if (bytes == 16) asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"((i64)from));
    if (bytes == 8) asm volatile("cp.async.ca.shared.global [%0], [%1], 8;" ::"r"(address), "l"((i64)from));
    if (bytes == 4) asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(address), "l"((i64)from));
    if (bytes >= 4) return;
#endif
    if (bytes == 16) *(LOCAL uint4*)to = *(GLOBAL const uint4*)from;
    if (bytes == 8) *(LOCAL uint2*)to = *(GLOBAL const uint2*)from;
    if (bytes == 4) *(LOCAL u32*)to = *(GLOBAL const u32*)from;
    if (bytes == 2) *(LOCAL u16*)to = *(GLOBAL const u16*)from;
}

INLINE void await_copies() {
#if PTX_ARCH >= 80
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}
