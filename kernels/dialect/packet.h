// Vector loads and stores, and asynchronous copies (cp.async). A packet is 1, 2, 4, 8 or 16 aligned bytes that one
// instruction moves. Sizes in bytes and indices within a packet are always constants.
//
// Elements are extracted from a packet's words by shifts. A union of words and halves would be equivalent, but NVIDIA's
// compiler leaves such a union on the stack.
#pragma once
#include "dialect/core.h"

typedef struct {
    u32 word[4];
} Packet;

INLINE Packet zero_packet() {
    const Packet packet = {{0, 0, 0, 0}};
    return packet;
}

#define LOAD_PACKET(packet, space, from, bytes)             \
    do {                                                    \
        if ((bytes) == 1) {                                 \
            (packet).word[0] = *(space const u8*)(from);    \
        } else if ((bytes) == 2) {                          \
            (packet).word[0] = *(space const u16*)(from);   \
        } else if ((bytes) == 4) {                          \
            (packet).word[0] = *(space const u32*)(from);   \
        } else if ((bytes) == 8) {                          \
            const uint2 two = *(space const uint2*)(from);  \
            (packet).word[0] = two.x;                       \
            (packet).word[1] = two.y;                       \
        } else {                                            \
            const uint4 four = *(space const uint4*)(from); \
            (packet).word[0] = four.x;                      \
            (packet).word[1] = four.y;                      \
            (packet).word[2] = four.z;                      \
            (packet).word[3] = four.w;                      \
        }                                                   \
    } while (0)

INLINE void store_packet(GLOBAL void* to, Packet packet, int bytes) {
    const u32* word = packet.word;
    if (bytes == 1) {
        *(GLOBAL u8*)to = (u8)word[0];
    } else if (bytes == 2) {
        *(GLOBAL u16*)to = (u16)word[0];
    } else if (bytes == 4) {
        *(GLOBAL u32*)to = word[0];
#if PTX_ARCH
        // These are PTX because NVIDIA's compiler often splits the same stores, written in C, into 32-bit ones.
    } else if (bytes == 8) {
        asm volatile("st.global.v2.b32 [%0], {%1, %2};" ::"l"((i64)to), "r"(word[0]), "r"(word[1]) : "memory");
    } else {
        asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"((i64)to), "r"(word[0]), "r"(word[1]),
                     "r"(word[2]), "r"(word[3]) : "memory");
#else
    } else if (bytes == 8) {
        *(GLOBAL uint2*)to = (uint2)(word[0], word[1]);
    } else {
        *(GLOBAL uint4*)to = (uint4)(word[0], word[1], word[2], word[3]);
#endif
    }
}

INLINE Packet load_packet(GLOBAL const void* from, int bytes) {
    Packet packet = zero_packet();
    LOAD_PACKET(packet, GLOBAL, from, bytes);
    return packet;
}

// Loads 16 bytes from an unaligned address, by extracting them from the two aligned packets that hold them. This stays
// in bounds because the size of every buffer is a multiple of 16 bytes.
INLINE Packet load_shifted_packet(GLOBAL const u8* from, int element_bytes) {
    const u32 misalignment = (u32)(size_t)from % 16;
    const Packet low = load_packet(from - misalignment, 16);
    const Packet high = load_packet(from - misalignment + (misalignment != 0 ? 16 : 0), 16);
    u32 word[8];
    UNROLL for (int w = 0; w < 4; ++w) word[w] = low.word[w], word[4 + w] = high.word[w];
    UNROLL for (int step = 2; step > 0; step /= 2) {
        UNROLL for (int w = 0; w < 6; ++w) {
            const u32 kept = word[w], later = word[w + step];
            word[w] = misalignment & 4 * step ? later : kept;
        }
    }
    const u32 shift = element_bytes < 4 ? misalignment % 4 * 8 : 0;
    Packet packet;
    UNROLL for (int w = 0; w < 4; ++w) packet.word[w] = (u32)(((u64)word[w + 1] << 32 | word[w]) >> shift);
    return packet;
}

INLINE Packet load_local_packet(LOCAL const void* from, int bytes) {
    Packet packet = zero_packet();
    LOAD_PACKET(packet, LOCAL, from, bytes);
    return packet;
}

INLINE void store_local_packet(LOCAL void* to, Packet packet, int bytes) {
    const uint2 two = {packet.word[0], packet.word[1]};
    const uint4 four = {packet.word[0], packet.word[1], packet.word[2], packet.word[3]};
    if (bytes == 16) *(LOCAL uint4*)to = four;
    if (bytes == 8) *(LOCAL uint2*)to = two;
    if (bytes == 4) *(LOCAL u32*)to = packet.word[0];
    if (bytes == 2) *(LOCAL u16*)to = (u16)packet.word[0];
    if (bytes == 1) *(LOCAL u8*)to = (u8)packet.word[0];
}

// The bits of element `index` of a packet whose elements have `bytes` bytes each, which is at most 8.
INLINE u64 bits_at(Packet packet, int index, int bytes) {
    const u32 word = packet.word[index * bytes / 4 % 4];
    if (bytes == 8) return (u64)packet.word[(2 * index + 1) % 4] << 32 | word;
    return bytes == 4 ? word : word >> (index * bytes % 4 * 8) & ((1u << (bytes % 4 * 8)) - 1);
}

INLINE void set_bits(Packet* packet, int index, int bytes, u64 bits) {
    u32* word = &packet->word[index * bytes / 4 % 4];
    const u32 shift = index * bytes % 4 * 8, mask = ((1u << (bytes % 4 * 8)) - 1) << shift;
    *word = bytes >= 4 ? (u32)bits : (*word & ~mask) | ((u32)bits << shift & mask);
    if (bytes == 8) packet->word[(2 * index + 1) % 4] = (u32)(bits >> 32);
}

INLINE Packet packet_of_bits(u64 bits) {
    const Packet packet = {{(u32)bits, (u32)(bits >> 32), 0, 0}};
    return packet;
}

#if PTX_ARCH
// The 32-bit address that PTX instructions take for a pointer to local memory.
INLINE u32 local_address(LOCAL const void* pointer) {
#ifdef __CUDACC__
    return (u32)__cvta_generic_to_shared(pointer);
#else
    return (u32)(size_t)pointer;
#endif
}
#endif

// Starts to load the cache line at a valid address into L2. It does nothing on other vendors' devices.
INLINE void prefetch_to_l2(GLOBAL const void* address) {
#if PTX_ARCH
    asm volatile("prefetch.global.L2 [%0];" ::"l"((i64)address));
#endif
}

// The L2::128B hint prefetches whole cache lines, which shortens the wait. Only a 16-byte copy can bypass L1 (.cg).
#define CP_ASYNC_16 "cp.async.cg.shared.global.L2::128B [%0], [%1], 16"
#define CP_ASYNC_16_VIA_L1 "cp.async.ca.shared.global.L2::128B [%0], [%1], 16"
#define CP_ASYNC_8 "cp.async.ca.shared.global.L2::128B [%0], [%1], 8"
#define CP_ASYNC_4 "cp.async.ca.shared.global.L2::128B [%0], [%1], 4"

// Starts to copy a packet from global to local memory. It has arrived after `cp_async_wait_all` and a barrier. The copy
// is synchronous on devices without cp.async, and for fewer than 4 bytes.
INLINE void cp_async(LOCAL void* to, GLOBAL const void* from, int bytes) {
#if PTX_ARCH >= 80
    const u32 address = local_address(to);
    if (bytes == 16) asm volatile(CP_ASYNC_16 ";" ::"r"(address), "l"((i64)from));
    if (bytes == 8) asm volatile(CP_ASYNC_8 ";" ::"r"(address), "l"((i64)from));
    if (bytes == 4) asm volatile(CP_ASYNC_4 ";" ::"r"(address), "l"((i64)from));
    if (bytes >= 4) return;
#endif
    if (bytes == 16) *(LOCAL uint4*)to = *(GLOBAL const uint4*)from;
    if (bytes == 8) *(LOCAL uint2*)to = *(GLOBAL const uint2*)from;
    if (bytes == 4) *(LOCAL u32*)to = *(GLOBAL const u32*)from;
    if (bytes == 2) *(LOCAL u16*)to = *(GLOBAL const u16*)from;
    if (bytes == 1) *(LOCAL u8*)to = *(GLOBAL const u8*)from;
}

INLINE void cp_async_wait_all() {
#if PTX_ARCH >= 80
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

#if PTX_ARCH >= 80

// Like `cp_async` for 4 bytes or more, but it reads only the first `source_bytes` and fills the rest with zeros.
INLINE void cp_async_zfill(LOCAL void* to, GLOBAL const void* from, int bytes, u32 source_bytes) {
    const u32 address = local_address(to);
    if (bytes == 16) asm volatile(CP_ASYNC_16 ", %2;" ::"r"(address), "l"((i64)from), "r"(source_bytes));
    if (bytes == 8) asm volatile(CP_ASYNC_8 ", %2;" ::"r"(address), "l"((i64)from), "r"(source_bytes));
    if (bytes == 4) asm volatile(CP_ASYNC_4 ", %2;" ::"r"(address), "l"((i64)from), "r"(source_bytes));
}

// Like `cp_async_zfill` for 16 bytes, but cached in L1. It is for data that many groups read: if that bypassed L1,
// every SM would contend for the same few L2 lines.
INLINE void cp_async_via_l1(LOCAL void* to, GLOBAL const void* from, u32 source_bytes) {
    asm volatile(CP_ASYNC_16_VIA_L1 ", %2;" ::"r"(local_address(to)), "l"((i64)from), "r"(source_bytes));
}

// Commits the copies that the work-item has started since its last commit, as one cp.async group.
INLINE void cp_async_commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits until at most `pending` of the work-item's newest cp.async groups are still in flight. That must be a constant.
#define CP_ASYNC_WAIT(pending) asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory")

#endif
