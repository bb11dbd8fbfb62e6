// Collective operations that an NVIDIA warp has as single instructions. All 32 lanes make each call together.
#pragma once
#include "dialect/core.h"

#if PTX_ARCH
// CUDA's __syncwarp: a barrier that also orders the lanes' memory accesses.
INLINE void sync_warp() { asm volatile("bar.warp.sync 0xffffffff;" ::: "memory"); }
#endif

#define HAS_WARP_MIN (PTX_ARCH >= 80)
#if HAS_WARP_MIN
// CUDA's __reduce_min_sync: every lane gets the smallest word of the warp.
INLINE u32 warp_min(u32 word) {
    asm volatile("redux.sync.min.u32 %0, %0, 0xffffffff;" : "+r"(word));
    return word;
}
#endif
