// Conversions between float and the 16-bit types f16 and bf16, which are held as their bits. Narrowing rounds to
// nearest even.
#pragma once
#include "dialect/core.h"

#ifdef __CUDACC__
INLINE float from_f16(u16 bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}
INLINE u16 to_f16(float value) {
    u16 bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}
#else
INLINE float from_f16(u16 bits) { return vload_half(0, (const half*)&bits); }
INLINE u16 to_f16(float value) {
    u16 bits;
    vstore_half_rte(value, 0, (half*)&bits);
    return bits;
}
#endif

INLINE float from_bf16(u16 bits) { return float_from_bits((u32)bits << 16); }
INLINE u16 to_bf16(float value) {
#if PTX_ARCH >= 80
    u16 narrow;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(narrow) : "f"(value));
    return narrow;
#else
    const u32 bits = float_bits(value);
    // A NaN is made quiet instead of being rounded, since rounding could turn it into an infinity.
    return (u16)((value != value ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16);
#endif
}

#if PTX_ARCH >= 80
// These narrow two values and pack them into one 32-bit word.
INLINE u32 to_f16_pair(float low, float high) {
    u32 word;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    return word;
}
INLINE u32 to_bf16_pair(float low, float high) {
    u32 word;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    return word;
}
#endif
