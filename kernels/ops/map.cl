// Vectorised elementwise operators, like PyTorch's vectorized_elementwise_kernel. The whole iteration space is treated
// as one row. Each work-item loads ITERATIONS vectors, in a striped arrangement, before it computes any:
//
//     vector   0 1 2 ... GROUP_SIZE - 1 | GROUP_SIZE ...
//     item     0 1 2 ... GROUP_SIZE - 1 | 0 ...
//
// Given: OPERATION, one of the codes below; and ITERATIONS.
#include "common/dropout.h"
#include "common/post.h"

#define OUT 0
#define INPUT 1
#define OTHER 2  // also a condition, a mask, or a counter
#define THIRD 3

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
    FOR_ELEMENTS(e) {
        const index_t count = COUNT(space, OTHER, vec, e);
        values.at[e] = real_result(space, &generator, values.at[e], others.at[e], thirds.at[e], count);
    }
    return EPILOGUE(space, OUT, vec, values);
}

KERNEL map(ITER_SPACE_PARAMETERS, i64 first_group) {
    const IterSpace space = ITER_SPACE;
    const index_t first = (index_t)(first_group + group_id()) * (GROUP_SIZE * ITERATIONS) + local_id();
    Vec vecs[ITERATIONS];
    Packet values[ITERATIONS], others[ITERATIONS], thirds[ITERATIONS];
    UNROLL for (int it = 0; it < ITERATIONS; ++it) {
        vecs[it] = vec_at(&space, origin(), AXES, first + it * GROUP_SIZE);
        values[it] = LOAD(&space, INPUT, vecs[it]);
        others[it] = LOAD(&space, OTHER, vecs[it]);
        thirds[it] = LOAD(&space, THIRD, vecs[it]);
    }
    UNROLL for (int it = 0; it < ITERATIONS; ++it) {
        values[it] = result_of(&space, vecs[it], values[it], others[it], thirds[it]);
    }
    UNROLL for (int it = 0; it < ITERATIONS; ++it) STORE(&space, OUT, vecs[it], values[it]);
}
