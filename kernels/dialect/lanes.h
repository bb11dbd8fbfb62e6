// SIMD vectors for CPUs. The type `lanes` holds LANES numbers in one vector register, with the real and imaginary parts
// of complex numbers interleaved.
//
// The planner defines LANES and LANE_REALS, the number of reals in a vector, which is twice LANES for complex numbers.
// On CUDA, LANES is always 1.
#pragma once
#include "dialect/number.h"

// Prefetches the cache line at `address`, which need not be valid. OpenCL's own `prefetch` does nothing in PoCL.
#ifdef POCL_DEVICE_ADDRESS_BITS
#define PREFETCH(address) __builtin_prefetch((const void*)(size_t)(address))
#else
#define PREFETCH(address) (void)(address)
#endif
#define CACHE_LINE_BYTES 64

// Prefetches the `bytes` bytes that start at `start + bytes`. The work is spread over `steps` calls, and this is call
// number `step`.
INLINE void prefetch_following(GLOBAL const void* start, i64 bytes, int step, int steps) {
    GLOBAL const char* next = (GLOBAL const char*)start + bytes;
    const int lines = CEIL_DIV(bytes, CACHE_LINE_BYTES * steps);
    for (int line = 0; line < lines; ++line) PREFETCH(next + (step * lines + line) * CACHE_LINE_BYTES);
}

#if LANES == 1

typedef number lanes;
INLINE lanes lanes_zero() { return from_real(0); }
INLINE lanes lanes_load(GLOBAL const number* from) { return *from; }
INLINE void lanes_store(GLOBAL number* to, lanes v) { *to = v; }
INLINE lanes lanes_gather(const number* from) { return *from; }
INLINE void lanes_scatter(number* to, lanes v) { *to = v; }
#define lanes_add add
#define lanes_scale scale
#define lanes_conjugate_if conjugate_if
#define lanes_multiply_add multiply_add

#else

typedef JOIN(NUMBER_PART, LANE_REALS) lanes;
#define VLOAD JOIN(vload, LANE_REALS)
#define VSTORE JOIN(vstore, LANE_REALS)
INLINE lanes lanes_zero() { return (lanes)0; }
INLINE lanes lanes_load(GLOBAL const number* from) { return VLOAD(0, (GLOBAL const part*)from); }
INLINE void lanes_store(GLOBAL number* to, lanes v) { VSTORE(v, 0, (GLOBAL part*)to); }
INLINE lanes lanes_gather(const number* from) { return VLOAD(0, (const part*)from); }
INLINE void lanes_scatter(number* to, lanes v) { VSTORE(v, 0, (part*)to); }
INLINE lanes lanes_add(lanes a, lanes b) { return a + b; }

#if IS_COMPLEX
INLINE lanes lanes_times_i(lanes v) {
    lanes rotated;
    rotated.even = -v.odd;
    rotated.odd = v.even;
    return rotated;
}
INLINE lanes lanes_scale(number factor, lanes v) {
    return factor.y == 0 ? factor.x * v : factor.x * v + factor.y * lanes_times_i(v);
}
INLINE lanes lanes_conjugate_if(bool wanted, lanes v) {
    if (wanted) v.odd = -v.odd;
    return v;
}
INLINE lanes lanes_multiply_add(lanes a, number b, lanes sum) {
    return lanes_times_i(a) * b.y + (a * b.x + sum);
}
#else
INLINE lanes lanes_scale(number factor, lanes v) { return factor * v; }
INLINE lanes lanes_conjugate_if(bool wanted, lanes v) { return v; }
INLINE lanes lanes_multiply_add(lanes a, number b, lanes sum) { return a * b + sum; }
#endif

#endif
