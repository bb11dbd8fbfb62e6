// The codes of the element types, and conversions between values and their bits. A `type` argument is always a
// constant.
//
// The planner defines NUMBER_TYPE, the code of the type in which the kernel computes. `real` is the real floating-point
// type of the same precision.
#pragma once
#include "dialect/half.h"

#define F16 0
#define BF16 1
#define F32 2
#define F64 3
#define C32 4
#define C64 5
#define I8 6
#define U8 7
#define I16 8
#define U16 9
#define I32 10
#define U32 11
#define I64 12
#define U64 13

#define IS_INTEGER_TYPE(type) ((type) >= I8)
#define IS_SIGNED(type) ((type) % 2 == 0)
#define SIZE_OF(type)                                        \
    (IS_INTEGER_TYPE(type)           ? 1 << (MAX(type, I8) - I8) / 2 \
     : (type) == C64                 ? 16                            \
     : (type) == F64 || (type) == C32 ? 8                             \
     : (type) == F32                 ? 4                             \
                                     : 2)

#define IS_COMPLEX (NUMBER_TYPE == C32 || NUMBER_TYPE == C64)
#define IS_DOUBLE (NUMBER_TYPE == F64 || NUMBER_TYPE == C64)
#define IS_INTEGER (NUMBER_TYPE == I32)

#if IS_DOUBLE
#define REAL double
#define REAL_TYPE F64
#else
#define REAL float
#define REAL_TYPE F32
#endif
typedef REAL real;
#define INF ((real)float_from_bits(0x7f800000))

#if defined(__CUDACC__) || defined(cl_khr_fp64)
#define HAS_F64 1
#else
#define HAS_F64 0
#endif

// Reads an integer from the low bits of `bits`. A u64 above the range of i64 wraps around.
INLINE i64 integer_from_bits(int type, u64 bits) {
    if (SIZE_OF(type) == 1) return IS_SIGNED(type) ? (i64)(signed char)bits : (i64)(u8)bits;
    if (SIZE_OF(type) == 2) return IS_SIGNED(type) ? (i64)(short)bits : (i64)(u16)bits;
    if (SIZE_OF(type) == 4) return IS_SIGNED(type) ? (i64)(int)bits : (i64)(u32)bits;
    return (i64)bits;
}

INLINE real real_from_bits(int type, u64 bits) {
    if (type == F16) return from_f16((u16)bits);
    if (type == BF16) return from_bf16((u16)bits);
    if (type == F32) return float_from_bits((u32)bits);
#if HAS_F64
    if (type == F64) return (real)double_from_bits(bits);
#endif
    if (type == U64) return (real)bits;
    return type < U32 ? (real)(int)integer_from_bits(type, bits) : (real)integer_from_bits(type, bits);
}

// A conversion to an integer type truncates and saturates, and turns NaN into zero.
INLINE u64 real_to_bits(int type, real value) {
    if (type == F16) return to_f16((float)value);
    if (type == BF16) return to_bf16((float)value);
    if (type == F32) return float_bits((float)value);
#if HAS_F64
    if (type == F64) return double_bits((double)value);
#endif
#if PTX_ARCH && !IS_DOUBLE
    u32 byte;
    if (type == I8) asm("cvt.rzi.s8.f32 %0, %1;" : "=r"(byte) : "f"(value));
    if (type == U8) asm("cvt.rzi.u8.f32 %0, %1;" : "=r"(byte) : "f"(value));
    if (type == I8 || type == U8) return byte;
#endif
    const u64 max_value = ~(u64)0 >> (64 - 8 * SIZE_OF(type) + IS_SIGNED(type));
    const u64 min_value = IS_SIGNED(type) ? ~max_value : 0;
    if (value >= (real)max_value) return max_value;
    if (!(value > (real)(i64)min_value)) return value == value ? min_value : 0;
    return type == U64 ? (u64)value : type < U32 ? (u64)(int)value : (u64)(i64)value;
}
