// LANES numbers in one vector register of a CPU, complex ones with their parts interleaved.
//
// Given: LANES, and LANE_REALS, which is twice that for complex numbers. CUDA has one lane.
#pragma once
#include "dialect/number.h"

// Asks a CPU for the cache line at `address`, which may be anywhere. OpenCL's own `prefetch` does
// nothing in PoCL.
#ifdef POCL_DEVICE_ADDRESS_BITS
#define FETCH_AHEAD(address) __builtin_prefetch((const void*)(size_t)(address))
#else
#define FETCH_AHEAD(address) (void)(address)
#endif
#define CACHE_LINE_BYTES 64

// Asks for the `bytes` that follow those at `start`, a share in each of the `steps`.
INLINE void fetch_following(GLOBAL const void* start, i64 bytes, int step, int steps) {
    GLOBAL const char* next = (GLOBAL const char*)start + bytes;
    const int lines = CEIL_DIV(bytes, CACHE_LINE_BYTES * steps);
    for (int line = 0; line < lines; ++line) FETCH_AHEAD(next + (step * lines + line) * CACHE_LINE_BYTES);
}

#if LANES == 1

typedef number lanes;
INLINE lanes lanes_zero() { return from_real(0); }
INLINE lanes lanes_load(GLOBAL const number* from) { return *from; }
INLINE void lanes_store(GLOBAL number* to, lanes v) { *to = v; }
INLINE lanes lanes_load_local(LOCAL const number* from) { return *from; }
INLINE void lanes_store_local(LOCAL number* to, lanes v) { *to = v; }
INLINE lanes lanes_gather(const number* from) { return *from; }
INLINE void lanes_scatter(number* to, lanes v) { *to = v; }
INLINE lanes lanes_times_i(lanes v) { return from_parts(-imaginary_part(v), real_part(v)); }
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
INLINE lanes lanes_load_local(LOCAL const number* from) { return VLOAD(0, (LOCAL const part*)from); }
INLINE void lanes_store_local(LOCAL number* to, lanes v) { VSTORE(v, 0, (LOCAL part*)to); }
INLINE lanes lanes_gather(const number* from) { return VLOAD(0, (const part*)from); }
INLINE void lanes_scatter(number* to, lanes v) { VSTORE(v, 0, (part*)to); }
INLINE lanes lanes_add(lanes a, lanes b) { return a + b; }

#if IS_COMPLEX
INLINE lanes lanes_times_i(lanes v) {
    lanes turned;
    turned.even = -v.odd;
    turned.odd = v.even;
    return turned;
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
