// Hopper's bulk copies, through CUDA only: one work-item asks for a box of a matrix, and all wait for it.
#pragma once
#include "dialect/packet.h"

// The driver's description of a batch of matrices and of the shape of their boxes.
struct __align__(64) BoxMap {
    u8 opaque[128];
};

// Counts the bytes of bulk copies. Its phase turns when all that one `expect_bytes` told of have come.
typedef u64 Arrivals;

// Orders the work-item's stores in local memory before the bulk copies, and the multiply-adds of
// dialect/wgmma.h, that follow a barrier.
INLINE void publish_stores() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

INLINE void prepare_arrivals(LOCAL Arrivals* arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(local_address(arrivals)) : "memory");
    publish_stores();
}

INLINE void expect_bytes(LOCAL Arrivals* arrivals, u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(local_address(arrivals)), "r"(bytes)
                 : "memory");
}

// Waits for the end of a phase, which is 0 at first, and then 1 and 0 in turn.
INLINE void await_arrivals(LOCAL Arrivals* arrivals, u32 phase) {
    for (u32 has_ended = 0; !has_ended;) {
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                     : "=r"(has_ended)
                     : "r"(local_address(arrivals)), "r"(phase)
                     : "memory");
    }
}

// `along` counts a 16-byte element as two. What lies past the matrix's edges becomes zero.
INLINE void start_box_copy(LOCAL void* to, const BoxMap* map, int along, int line, int inner, int outer,
                           LOCAL Arrivals* arrivals) {
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(local_address(to)),
                 "l"((i64)map), "r"(along), "r"(line), "r"(inner), "r"(outer), "r"(local_address(arrivals))
                 : "memory");
}
