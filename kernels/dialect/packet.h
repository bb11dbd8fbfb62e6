// Packets: 1 to 16 aligned bytes, moved by one instruction. `bytes` and positions are always constants.
//
// Elements are cut out of the words by shifts. A union of words and halves would say the same, but
// NVIDIA's compiler leaves that on the stack.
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
        // Written in C, many of these stores leave NVIDIA's compiler split into words.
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

// 16 bytes from anywhere, cut out of the two aligned packets that hold them. Buffers are whole packets.
INLINE Packet load_shifted_packet(GLOBAL const u8* from, int element_bytes) {
    const u32 lag = (u32)(size_t)from % 16;
    const Packet low = load_packet(from - lag, 16), high = load_packet(from - lag + (lag != 0 ? 16 : 0), 16);
    u32 word[8];
    UNROLL for (int w = 0; w < 4; ++w) word[w] = low.word[w], word[4 + w] = high.word[w];
    UNROLL for (int step = 2; step > 0; step /= 2) {
        UNROLL for (int w = 0; w < 6; ++w) {
            const u32 kept = word[w], later = word[w + step];
            word[w] = lag & 4 * step ? later : kept;
        }
    }
    const u32 shift = element_bytes < 4 ? lag % 4 * 8 : 0;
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

// The bits of element `index`, where elements have up to 8 `bytes`.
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
// A pointer to local memory, as PTX takes it.
INLINE u32 local_address(LOCAL const void* pointer) {
#ifdef __CUDACC__
    return (u32)__cvta_generic_to_shared(pointer);
#else
    return (u32)(size_t)pointer;
#endif
}
#endif

// Memory answers sooner when asked for whole cache lines. Only 16 bytes can bypass the first cache.
#define COPY_16 "cp.async.cg.shared.global.L2::128B [%0], [%1], 16"
#define HOT_COPY_16 "cp.async.ca.shared.global.L2::128B [%0], [%1], 16"
#define COPY_8 "cp.async.ca.shared.global.L2::128B [%0], [%1], 8"
#define COPY_4 "cp.async.ca.shared.global.L2::128B [%0], [%1], 4"

// Starts to copy a packet to local memory. It is there after `await_copies` and a barrier.
INLINE void start_copy(LOCAL void* to, GLOBAL const void* from, int bytes) {
#if PTX_ARCH >= 80
    const u32 address = local_address(to);
    if (bytes == 16) asm volatile(COPY_16 ";" ::"r"(address), "l"((i64)from));
    if (bytes == 8) asm volatile(COPY_8 ";" ::"r"(address), "l"((i64)from));
    if (bytes == 4) asm volatile(COPY_4 ";" ::"r"(address), "l"((i64)from));
    if (bytes >= 4) return;
#endif
    if (bytes == 16) *(LOCAL uint4*)to = *(GLOBAL const uint4*)from;
    if (bytes == 8) *(LOCAL uint2*)to = *(GLOBAL const uint2*)from;
    if (bytes == 4) *(LOCAL u32*)to = *(GLOBAL const u32*)from;
    if (bytes == 2) *(LOCAL u16*)to = *(GLOBAL const u16*)from;
    if (bytes == 1) *(LOCAL u8*)to = *(GLOBAL const u8*)from;
}

INLINE void await_copies() {
#if PTX_ARCH >= 80
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

#if PTX_ARCH >= 80

// As `start_copy` of 4 bytes or more, but only the first `present` are read, and zeros follow them.
INLINE void start_partial_copy(LOCAL void* to, GLOBAL const void* from, int bytes, u32 present) {
    const u32 address = local_address(to);
    if (bytes == 16) asm volatile(COPY_16 ", %2;" ::"r"(address), "l"((i64)from), "r"(present));
    if (bytes == 8) asm volatile(COPY_8 ", %2;" ::"r"(address), "l"((i64)from), "r"(present));
    if (bytes == 4) asm volatile(COPY_4 ", %2;" ::"r"(address), "l"((i64)from), "r"(present));
}

// The same for 16 bytes that many groups read. They stay in the first cache, or all multiprocessors would
// queue for the same few lines of the second.
INLINE void start_hot_copy(LOCAL void* to, GLOBAL const void* from, u32 present) {
    asm volatile(HOT_COPY_16 ", %2;" ::"r"(local_address(to)), "l"((i64)from), "r"(present));
}

// Makes one batch of the copies that were started since the last.
INLINE void end_copy_batch() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for all of the work-item's batches but the `newest`, a constant.
#define AWAIT_COPY_BATCHES(newest) asm volatile("cp.async.wait_group %0;" ::"n"(newest) : "memory")

#endif
