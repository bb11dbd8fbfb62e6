// Hopper's Tensor Memory Accelerator (TMA) and the mbarriers that track its copies, which are available only through
// CUDA. One work-item requests a box of a matrix, and the whole group waits for it.
#pragma once
#include "dialect/packet.h"

// A CUtensorMap: the driver's description of a batch of matrices and of the box that one copy moves.
struct __align__(64) TensorMap {
    u8 opaque[128];
};
// The type of a kernel parameter that is a tensor map. TMA reads it in place, so it must not be copied.
#define TENSOR_MAP const __grid_constant__ TensorMap

// An mbarrier completes a phase when it has all of its arrivals, and all the bytes that they announced.
typedef u64 Mbarrier;

// Makes the work-item's stores to local memory visible to the TMA copies and wgmma instructions that follow the next
// barrier.
INLINE void fence_proxy_async() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

INLINE void mbarrier_init(LOCAL Mbarrier* mbarrier, u32 arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(local_address(mbarrier)), "r"(arrivals) : "memory");
    fence_proxy_async();
}

INLINE void mbarrier_arrive(LOCAL Mbarrier* mbarrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(local_address(mbarrier)) : "memory");
}

INLINE void mbarrier_expect_tx(LOCAL Mbarrier* mbarrier, u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(local_address(mbarrier)), "r"(bytes)
                 : "memory");
}

// Waits until the phase with the given parity has completed. The first phase has parity 0.
INLINE void mbarrier_wait(LOCAL Mbarrier* mbarrier, u32 phase) {
    for (u32 has_ended = 0; !has_ended;) {
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                     : "=r"(has_ended)
                     : "r"(local_address(mbarrier)), "r"(phase)
                     : "memory");
    }
}

// Starts to copy the box at the given coordinates. Elements past the edges of the matrix become zero. `along` counts a
// 16-byte element as two, since a tensor map has no such type.
INLINE void tma_load(LOCAL void* to, const TensorMap* map, int along, int line, int inner, int outer,
                     LOCAL Mbarrier* mbarrier) {
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(local_address(to)),
                 "l"((i64)map), "r"(along), "r"(line), "r"(inner), "r"(outer), "r"(local_address(mbarrier))
                 : "memory");
}
