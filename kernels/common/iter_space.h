// The iteration space of an operator: a list of axes shared by all operands, each of which has an offset and a stride
// along every axis. It plays the part of PyTorch's TensorIterator and OffsetCalculator. The planner has already
// broadcast the operands, and reordered and coalesced the axes.
//
// A kernel gives the first few axes a meaning of its own, and covers the rest with one linear index. Lengths, strides
// and scalars are run-time arguments, so one compiled kernel serves every size. Each kernel numbers its operands, and
// the operand number `n` below is always a compile-time constant.
//
// Given: the counts AXES, OPERANDS and SCALARS; WIDE_INDICES, if an index or offset may not fit an int; and TYPES,
// ACCESSES and VEC_AXES, which have one hexadecimal digit for each operand.
#pragma once
#include "dialect/number.h"

#define DIGIT(digits, n) ((int)((u64)(digits) >> 4 * (n) & 15))

// Two codes extend the element types. ABSENT marks an optional operand that was not passed. A COUNTER has no memory:
// like CUB's CountingInputIterator, its value is its own offset.
#define ABSENT (-1)
#define COUNTER 14
#define TYPE(n) (DIGIT(TYPES, n) - 1)
#define HAS(n) (TYPE(n) != ABSENT)

// How an operand is laid out along the axis on which it is vectorised.
#define ACCESS_STRIDED 0
#define ACCESS_BROADCAST 1
#define ACCESS_ALIGNED 2    // contiguous, and every full vector is an aligned packet
#define ACCESS_UNALIGNED 3  // contiguous and read-only, and every full vector is 16 bytes at any alignment
#define ACCESS(n) DIGIT(ACCESSES, n)
#define VEC_AXIS(n) DIGIT(VEC_AXES, n)

#if WIDE_INDICES
typedef i64 index_t;
#else
typedef int index_t;
#endif

typedef struct {
    i64 offset[OPERANDS];
    u64 scalar[SCALARS];
    // With 32-bit indices, division by `len` is a multiplication and a shift (Granlund and Montgomery, 1994).
    struct { index_t len, multiplier, shift; } axis[AXES];
    index_t stride[OPERANDS][AXES];
} Geometry;

typedef struct {
    Geometry geometry;
    GLOBAL u8* memory[OPERANDS];
} IterSpace;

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
#define REPEAT_15(F) REPEAT_14(F) F(14)
#define REPEAT_16(F) REPEAT_15(F) F(15)

#define MEMORY_PARAMETER(n) , GLOBAL u8* memory##n
#define MEMORY_ARGUMENT(n) memory##n,
#define ITER_SPACE_PARAMETERS Geometry geometry REPEAT(OPERANDS, MEMORY_PARAMETER)
#define ITER_SPACE {geometry, {REPEAT(OPERANDS, MEMORY_ARGUMENT)}}

INLINE real real_scalar(const IterSpace* space, int n) { return real_from_bits(REAL_TYPE, space->geometry.scalar[n]); }
INLINE u64 integer_scalar(const IterSpace* space, int n) { return space->geometry.scalar[n]; }

INLINE index_t len_of(const IterSpace* space, int axis) { return space->geometry.axis[axis].len; }

// The number of points in the axes from `first_axis` up to, but not including, `end_axis`.
INLINE index_t count_of(const IterSpace* space, int first_axis, int end_axis) {
    index_t count = 1;
    ALWAYS_UNROLL for (int axis = 0; axis < AXES; ++axis) {
        if (axis >= first_axis && axis < end_axis) count *= len_of(space, axis);
    }
    return count;
}

INLINE index_t div_by_len(const IterSpace* space, index_t index, int axis) {
    if (WIDE_INDICES) return index / MAX(len_of(space, axis), 1);
    const u32 high = (u32)((u64)(2 * (u32)index) * (u32)space->geometry.axis[axis].multiplier >> 32);
    return high >> (u32)space->geometry.axis[axis].shift;
}

INLINE index_t stride_of(const IterSpace* space, int n, int axis) {
    if (axis == VEC_AXIS(n) && ACCESS(n) != ACCESS_STRIDED) return ACCESS(n) != ACCESS_BROADCAST;
    return space->geometry.stride[n][axis];
}

// A point of the iteration space, held as each operand's distance in elements from its offset. The compiler removes the
// entries that a kernel does not use.
typedef struct {
    index_t at[OPERANDS];
} Point;

INLINE Point origin() {
    const Point point = {{0}};
    return point;
}

INLINE Point advance(const IterSpace* space, Point point, int axis, index_t steps) {
#define ADVANCE_OPERAND(n) point.at[n] += steps * stride_of(space, n, axis);
    REPEAT(OPERANDS, ADVANCE_OPERAND)
    return point;
}

// Advances `point` by a linear `index` into a range of axes, of which the first varies fastest.
INLINE Point unravel(const IterSpace* space, Point point, int first_axis, int end_axis, index_t index) {
    ALWAYS_UNROLL for (int axis = 0; axis < AXES; ++axis) {
        if (axis < first_axis || axis >= end_axis) continue;
        const index_t quotient = axis + 1 < end_axis ? div_by_len(space, index, axis) : 0;
        point = advance(space, point, axis, index - quotient * len_of(space, axis));
        index = quotient;
    }
    return point;
}

#define BYTES(n) SIZE_OF(TYPE(n))
#define ADDRESS(space, n, point) \
    ((space)->memory[n] + (space)->geometry.offset[n] * BYTES(n) + (i64)(point).at[n] * BYTES(n))

// Scalar loads and stores.
#define BITS_ONE(space, n, point) (HAS(n) ? bits_at(load_packet(ADDRESS(space, n, point), BYTES(n)), 0, BYTES(n)) : 0)
#define READ_ONE(space, n, point) real_from_bits(TYPE(n), BITS_ONE(space, n, point))
#define READ_INTEGER(space, n, point) integer_from_bits(TYPE(n), BITS_ONE(space, n, point))
#define STORE_ONE(space, n, point, bits) store_packet(ADDRESS(space, n, point), packet_of_bits(bits), BYTES(n))
#define WRITE_ONE(space, n, point, value) STORE_ONE(space, n, point, real_to_bits(TYPE(n), value))
#define RAISE_FLAG(space, n) \
    if (HAS(n)) raise_flag(ADDRESS(space, n, origin()))
