// An operator's tensors, laid over common axes. Each has an offset, and a stride along every axis.
//
// A kernel gives the first few axes a meaning, and walks the rest by one index. Lengths, strides and
// scalars are arguments, so one kernel serves every size. Operands are numbered by the kernel too, and
// `n` below is always a constant.
//
// Given: AXES, OPERANDS, SCALARS; WIDE_POSITIONS, if an index or offset may not fit an int; and with a
// hexadecimal digit for each operand, TYPES, ACCESSES and RUN_AXES.
#pragma once
#include "dialect/number.h"

#define DIGIT(digits, n) ((int)((u64)(digits) >> 4 * (n) & 15))

// Besides the element types: an optional operand that is not there, and one that has no memory, whose
// offset is its value.
#define ABSENT (-1)
#define COUNTER 14
#define TYPE(n) (DIGIT(TYPES, n) - 1)
#define HAS(n) (TYPE(n) != ABSENT)

// How an operand lies along the axis of its runs.
#define STRIDED 0
#define BROADCAST 1
#define PACKED 2   // adjacent, with each whole run an aligned packet
#define SHIFTED 3  // adjacent and only read, with each whole run 16 bytes at any alignment
#define ACCESS(n) DIGIT(ACCESSES, n)
#define RUN_AXIS(n) DIGIT(RUN_AXES, n)

#if WIDE_POSITIONS
typedef i64 position;
#else
typedef int position;
#endif

typedef struct {
    i64 offset[OPERANDS];
    u64 scalar[SCALARS];
    // Below 2^31, dividing by `len` is a multiplication and a shift.
    struct { position len, multiplier, shift; } axis[AXES];
    position stride[OPERANDS][AXES];
} Geometry;

typedef struct {
    Geometry given;
    GLOBAL u8* memory[OPERANDS];
} Frame;

// REPEAT(3, F) is F(0) F(1) F(2).
#define REPEAT(count, F) JOIN(REPEAT_, count)(F)
#define REPEAT_0(F)
#define REPEAT_1(F) F(0)
#define REPEAT_2(F) F(0) F(1)
#define REPEAT_3(F) REPEAT_2(F) F(2)
#define REPEAT_4(F) REPEAT_3(F) F(3)
#define REPEAT_5(F) REPEAT_4(F) F(4)
#define REPEAT_6(F) REPEAT_5(F) F(5)
#define REPEAT_7(F) REPEAT_6(F) F(6)
#define REPEAT_8(F) REPEAT_7(F) F(7)
#define REPEAT_9(F) REPEAT_8(F) F(8)
#define REPEAT_10(F) REPEAT_9(F) F(9)
#define REPEAT_11(F) REPEAT_10(F) F(10)
#define REPEAT_12(F) REPEAT_11(F) F(11)
#define REPEAT_13(F) REPEAT_12(F) F(12)
#define REPEAT_14(F) REPEAT_13(F) F(13)

#define MEMORY_PARAMETER(n) , GLOBAL u8* memory##n
#define MEMORY_ARGUMENT(n) memory##n,
#define FRAME_PARAMETERS Geometry geometry REPEAT(OPERANDS, MEMORY_PARAMETER)
#define FRAME {geometry, {REPEAT(OPERANDS, MEMORY_ARGUMENT)}}

INLINE real real_scalar(const Frame* frame, int n) { return real_from_bits(REAL_TYPE, frame->given.scalar[n]); }
INLINE u64 integer_scalar(const Frame* frame, int n) { return frame->given.scalar[n]; }

INLINE position len_of(const Frame* frame, int axis) { return frame->given.axis[axis].len; }

INLINE position count_of(const Frame* frame, int first_axis, int end_axis) {
    position count = 1;
    ALWAYS_UNROLL for (int axis = 0; axis < AXES; ++axis) {
        if (axis >= first_axis && axis < end_axis) count *= len_of(frame, axis);
    }
    return count;
}

INLINE position over_len(const Frame* frame, position index, int axis) {
    if (WIDE_POSITIONS) return index / MAX(len_of(frame, axis), 1);
    const u32 high = (u32)((u64)(2 * (u32)index) * (u32)frame->given.axis[axis].multiplier >> 32);
    return high >> (u32)frame->given.axis[axis].shift;
}

INLINE position stride_of(const Frame* frame, int n, int axis) {
    if (axis == RUN_AXIS(n) && ACCESS(n) != STRIDED) return ACCESS(n) != BROADCAST;
    return frame->given.stride[n][axis];
}

// One point of the frame, as each operand's distance from its offset. Those not used cost nothing.
typedef struct {
    position at[OPERANDS];
} Spot;

INLINE Spot origin() {
    const Spot spot = {{0}};
    return spot;
}

INLINE Spot moved(const Frame* frame, Spot spot, int axis, position steps) {
#define MOVE(n) spot.at[n] += steps * stride_of(frame, n, axis);
    REPEAT(OPERANDS, MOVE)
    return spot;
}

// `spot`, moved to element `index` of a range of axes, of which the first is the fastest.
INLINE Spot walk(const Frame* frame, Spot spot, int first_axis, int end_axis, position index) {
    ALWAYS_UNROLL for (int axis = 0; axis < AXES; ++axis) {
        if (axis < first_axis || axis >= end_axis) continue;
        const position rest = axis + 1 < end_axis ? over_len(frame, index, axis) : 0;
        spot = moved(frame, spot, axis, index - rest * len_of(frame, axis));
        index = rest;
    }
    return spot;
}

#define BYTES(n) SIZE_OF(TYPE(n))
#define ADDRESS(frame, n, spot) \
    ((frame)->memory[n] + (frame)->given.offset[n] * BYTES(n) + (i64)(spot).at[n] * BYTES(n))

// Single elements.
#define BITS_ONE(frame, n, spot) (HAS(n) ? bits_at(load_packet(ADDRESS(frame, n, spot), BYTES(n)), 0, BYTES(n)) : 0)
#define READ_ONE(frame, n, spot) real_from_bits(TYPE(n), BITS_ONE(frame, n, spot))
#define READ_INTEGER(frame, n, spot) integer_from_bits(TYPE(n), BITS_ONE(frame, n, spot))
#define STORE_ONE(frame, n, spot, bits) store_packet(ADDRESS(frame, n, spot), packet_of_bits(bits), BYTES(n))
#define WRITE_ONE(frame, n, spot, value) STORE_ONE(frame, n, spot, real_to_bits(TYPE(n), value))
#define RAISE(frame, n) \
    if (HAS(n)) raise_flag(ADDRESS(frame, n, origin()))
