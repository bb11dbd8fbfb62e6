// The operations of ops/map.cl on real or complex numbers: BLAS's scal, copy and axpby with LAPACK's laset.
#pragma once
#include "team/arithmetic.h"

#define FILL 14      // alpha
#define SHIFT 15     // alpha + OTHER
#define COPY 16      // INPUT
#define AXPBY 17     // alpha INPUT + beta OTHER

// The scalars. Alpha and beta each take two, for their real and imaginary parts.
#define CONJUGATES 0  // has a bit for each input
#define ALPHA 1
#define BETA 3

#define IS_COMPLEX_TYPE(type) ((type) == C32 || (type) == C64)
#define PART_TYPE(type) ((type) == C32 ? F32 : (type) == C64 ? F64 : (type))
#define PARTS(type) (IS_COMPLEX_TYPE(type) ? 2 : 1)

INLINE number number_scalar(const IterSpace* space, int n) {
    return from_parts(real_scalar(space, n), real_scalar(space, n + 1));
}

INLINE real part_at(int type, Packet packet, int index) {
    return real_from_bits(PART_TYPE(type), bits_at(packet, index, SIZE_OF(PART_TYPE(type))));
}

INLINE void set_part(int type, Packet* packet, int index, real value) {
    set_bits(packet, index, SIZE_OF(PART_TYPE(type)), real_to_bits(PART_TYPE(type), value));
}

// Element `e` of a vector of input `n`.
INLINE number input_at(const IterSpace* space, int n, Packet packet, int e) {
    if (!HAS(n)) return ZERO;
    const int type = TYPE(n);
    const real imaginary = IS_COMPLEX_TYPE(type) ? part_at(type, packet, 2 * e + 1) : 0;
    const number z = from_parts(part_at(type, packet, PARTS(type) * e), imaginary);
    return conjugate_if(integer_scalar(space, CONJUGATES) >> (n - INPUT) & 1, z);
}

// At zero beta, Y must not affect the result, and need not be loaded.
INLINE bool needs_other(const IterSpace* space) { return OPERATION != AXPBY || !is_zero(number_scalar(space, BETA)); }

INLINE number number_result(const IterSpace* space, number a, number b) {
    const number alpha = number_scalar(space, ALPHA);
    if (OPERATION == FILL) return alpha;
    if (OPERATION == SHIFT) return add(alpha, b);
    if (OPERATION == COPY) return a;
    return add(is_zero(alpha) ? ZERO : scale(alpha, a), scale(number_scalar(space, BETA), b));
}

INLINE Packet result_of(const IterSpace* space, Vec vec, Packet input, Packet other, Packet third) {
    // A copy within one real type keeps every bit, even those of a signalling NaN.
    if (OPERATION == COPY && TYPE(INPUT) == TYPE(OUT) && !IS_COMPLEX) return input;
    Packet result = zero_packet();
    FOR_ELEMENTS(e) {
        const number z = number_result(space, input_at(space, INPUT, input, e), input_at(space, OTHER, other, e));
        set_part(TYPE(OUT), &result, PARTS(TYPE(OUT)) * e, real_part(z));
        if (IS_COMPLEX_TYPE(TYPE(OUT))) set_part(TYPE(OUT), &result, 2 * e + 1, imaginary_part(z));
    }
    return result;
}
