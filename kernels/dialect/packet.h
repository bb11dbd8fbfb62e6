// Packets: 2 to 16 aligned bytes, moved by one instruction. `bytes` is always a constant.
#pragma once
#include "dialect/number.h"

#define PACKET_OF(type)                    \
    union {                                \
        uint4 bits16;                      \
        uint2 bits8;                       \
        u32 bits4;                         \
        u16 bits2;                         \
        type element[16 / sizeof(type)];   \
    }
typedef PACKET_OF(input) InputPacket;
typedef PACKET_OF(output) OutputPacket;

#define LOAD_PACKET(packet, space, from, bytes)                             \
    do {                                                                    \
        if ((bytes) == 16) (packet).bits16 = *(space const uint4*)(from);   \
        if ((bytes) == 8) (packet).bits8 = *(space const uint2*)(from);     \
        if ((bytes) == 4) (packet).bits4 = *(space const u32*)(from);       \
        if ((bytes) == 2) (packet).bits2 = *(space const u16*)(from);       \
    } while (0)

#define STORE_PACKET(packet, space, to, bytes)                      \
    do {                                                            \
        if ((bytes) == 16) *(space uint4*)(to) = (packet).bits16;   \
        if ((bytes) == 8) *(space uint2*)(to) = (packet).bits8;     \
        if ((bytes) == 4) *(space u32*)(to) = (packet).bits4;       \
        if ((bytes) == 2) *(space u16*)(to) = (packet).bits2;       \
    } while (0)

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
    InputPacket packet;
    LOAD_PACKET(packet, GLOBAL, from, bytes);
    STORE_PACKET(packet, LOCAL, to, bytes);
}

INLINE void await_copies() {
#if PTX_ARCH >= 80
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}
