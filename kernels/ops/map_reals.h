// The operations of ops/map.cl for operators, which take real numbers or integers and apply post-ops.
#pragma once
#include "common/dropout.h"
#include "ops/post_gradient.h"

#define ALPHA 0  // also a start or a scale
#define STEP 1   // also a threshold
#define SEED 2
#define STREAM 3

#define CAST 0
#define SELECT 1  // OTHER ? INPUT : THIRD
#define IOTA 2
#define DROPOUT 3
#define ADD 4
#define SUB 5
#define MUL 6
#define DIV 7
#define EQUAL 8
#define NOT_EQUAL 9
#define LESS 10
#define LESS_OR_EQUAL 11
#define GREATER 12
#define GREATER_OR_EQUAL 13
#define GRADIENT 32  // of the post-ops at INPUT, where OTHER is that of their result

#define COMPARE(a, b)                           \
    (OPERATION == EQUAL           ? (a) == (b)  \
     : OPERATION == NOT_EQUAL     ? (a) != (b)  \
     : OPERATION == LESS          ? (a) < (b)   \
     : OPERATION == LESS_OR_EQUAL ? (a) <= (b)  \
     : OPERATION == GREATER       ? (a) > (b)   \
                                  : (a) >= (b))

// Integers are never converted to `real`, nor are floats that are only selected.
#define SOURCE_TYPE (OPERATION == IOTA ? TYPE(OUT) : TYPE(INPUT))
#define IS_EXACT (IS_INTEGER_TYPE(SOURCE_TYPE) || (OPERATION == SELECT && POST_STEPS == 0 && SOURCE_TYPE == TYPE(OUT)))

INLINE u64 integer_quotient(i64 a, i64 b) {
    if (b == 0) return 0;
    if (!IS_SIGNED(SOURCE_TYPE)) return (u64)a / (u64)b;
    return b == -1 ? -(u64)a : (u64)(a / b);
}

// Computes in u64, which wraps. The compiler narrows the arithmetic to the bits that the output keeps.
INLINE u64 exact_result(const IterSpace* space, u64 input, u64 other, u64 third, index_t count) {
    const u64 alpha = integer_scalar(space, ALPHA);
    const i64 a = integer_from_bits(SOURCE_TYPE, input), b = integer_from_bits(SOURCE_TYPE, alpha * other);
    switch (OPERATION) {
    case SELECT: return other != 0 ? input : third;
    case IOTA: return alpha + count * integer_scalar(space, STEP);
    case ADD: return (u64)a + b;
    case SUB: return (u64)a - b;
    case MUL: return (u64)a * b;
    case DIV: return integer_quotient(a, b);
    default: return SOURCE_TYPE == U64 ? COMPARE((u64)a, (u64)b) : COMPARE(a, b);
    }
}

INLINE real real_result(const IterSpace* space, Generator* generator, real a, real other, real third, index_t count) {
    const real alpha = real_scalar(space, ALPHA), b = alpha * other;
    switch (OPERATION) {
    case SELECT: return other != 0 ? a : third;
    case IOTA: return alpha + (real)count * real_scalar(space, STEP);
    case DROPOUT:
        if (TYPE(OTHER) != COUNTER) return dropout(a, other > 0, alpha);
        return dropout(a, random_word(generator, count) < integer_scalar(space, STEP), alpha);
    case ADD: return a + b;
    case SUB: return a - b;
    case MUL: return a * b;
    case DIV: return a / b;
    default: return COMPARE(a, b);
    }
}

INLINE Packet result_of(const IterSpace* space, Vec vec, Packet input, Packet other, Packet third) {
    if (OPERATION == CAST) return CAST_EPILOGUE(space, OUT, vec, INPUT, input);
    if (IS_EXACT) {
        Packet result = zero_packet();
        FOR_ELEMENTS(e) {
            set_bits(&result, e, BYTES(OUT),
                     exact_result(space, bits_at(input, e, BYTES(INPUT)), bits_at(other, e, BYTES(OTHER)),
                                  bits_at(third, e, BYTES(THIRD)), COUNT(space, OTHER, vec, e)));
        }
        return result;
    }
    Generator generator = generator_of(integer_scalar(space, SEED), integer_scalar(space, STREAM));
    Reals values = reals_of(TYPE(INPUT), input);
    const Reals others = reals_of(TYPE(OTHER), other), thirds = reals_of(TYPE(THIRD), third);
    if (OPERATION == GRADIENT) return packet_of(TYPE(OUT), post_gradient(space, vec, values, others));
    FOR_ELEMENTS(e) {
        const index_t count = COUNT(space, OTHER, vec, e);
        values.at[e] = real_result(space, &generator, values.at[e], others.at[e], thirds.at[e], count);
    }
    return EPILOGUE(space, OUT, vec, values);
}

INLINE bool needs_other(const IterSpace* space) { return true; }
