// One type in memory. With STORED = name and STORED_TYPE = its code, this declares the type `name`,
// and `from_name` and `to_name`, which convert from and to `number`, rounding to nearest even.

#define FROM JOIN(from_, STORED)
#define TO JOIN(to_, STORED)

#if STORED_TYPE == F16 && defined(__CUDACC__)

typedef u16 STORED;
INLINE number FROM(u16 bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return from_real(value);
}
INLINE u16 TO(number z) {
    u16 bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"((float)real_part(z)));
    return bits;
}

#elif STORED_TYPE == F16

typedef u16 STORED;
INLINE number FROM(u16 bits) { return from_real(vload_half(0, (const half*)&bits)); }
INLINE u16 TO(number z) {
    u16 bits;
    vstore_half_rte((float)real_part(z), 0, (half*)&bits);
    return bits;
}

#elif STORED_TYPE == BF16

typedef u16 STORED;
INLINE number FROM(u16 bits) { return from_real(float_from_bits((u32)bits << 16)); }
INLINE u16 TO(number z) {
    float value = (float)real_part(z);
    u32 bits = float_bits(value);
    // Rounding could carry a NaN into an infinity.
    return (u16)((value != value ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

#elif STORED_TYPE == F32 || STORED_TYPE == F64

#if STORED_TYPE == F32
typedef float STORED;
#else
typedef double STORED;
#endif
INLINE number FROM(STORED value) { return from_real(value); }
INLINE STORED TO(number z) { return real_part(z); }

#else

#if STORED_TYPE == C32
typedef float2 STORED;
#else
typedef double2 STORED;
#endif
INLINE number FROM(STORED value) { return from_parts(value.x, value.y); }
INLINE STORED TO(number z) {
    STORED value;
    value.x = real_part(z);
    value.y = imaginary_part(z);
    return value;
}

#endif

#undef FROM
#undef TO
#undef STORED
#undef STORED_TYPE
