// Collective operations that an NVIDIA warp has as single instructions. All 32 lanes make each call together.
#pragma once
#include "dialect/core.h"

#if PTX_ARCH
// CUDA's __syncwarp: a barrier that also orders the lanes' memory accesses.
INLINE void sync_warp() { asm volatile("bar.warp.sync 0xffffffff;" ::: "memory"); }

// The two sides of a barrier of the whole group. A warp that only arrives does not wait, but its earlier writes are visible
// to those that do. It may reach the next barrier before this one is complete, so consecutive ones alternate in `parity`.
// The numbers are constants, because a group would otherwise take all 16 barriers, which limits occupancy.
INLINE void arrive_at_barrier(bool parity) {
    if (parity) asm volatile("bar.arrive 1, %0;" ::"n"(GROUP_SIZE) : "memory");
    else asm volatile("bar.arrive 2, %0;" ::"n"(GROUP_SIZE) : "memory");
}
INLINE void wait_at_barrier(bool parity) {
    if (parity) asm volatile("bar.sync 1, %0;" ::"n"(GROUP_SIZE) : "memory");
    else asm volatile("bar.sync 2, %0;" ::"n"(GROUP_SIZE) : "memory");
}

// The same for any barrier and any number of work-items, in a kernel whose occupancy is one group anyway.
INLINE void arrive_at_named_barrier(u32 barrier, u32 items) {
    asm volatile("bar.arrive %0, %1;" ::"r"(barrier), "r"(items) : "memory");
}
INLINE void wait_at_named_barrier(u32 barrier, u32 items) {
    asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(items) : "memory");
}

// Returns a `word` that all lanes have, in a way that lets the compiler keep it in a uniform register.
INLINE u32 warp_uniform(u32 word) {
    asm volatile("shfl.sync.idx.b32 %0, %0, 0, 31, 0xffffffff;" : "+r"(word));
    return word;
}
#endif

#define HAS_WARP_MIN (PTX_ARCH >= 80)
#if HAS_WARP_MIN
// CUDA's __reduce_min_sync: every lane gets the smallest word of the warp.
INLINE u32 warp_min(u32 word) {
    asm volatile("redux.sync.min.u32 %0, %0, 0xffffffff;" : "+r"(word));
    return word;
}
#endif
