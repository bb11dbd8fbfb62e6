// The fused epilogue: a chain of elementwise post-ops, as in oneDNN, applied to each result before it is stored.
//
// Each step of the chain has two scalars, a and b, and may have a tensor t. A step that needs a scale uses t if it has
// one, and a otherwise.
//
// Given: POST_STEPS, the number of steps; POST_SCALAR, the index of the first step's a; and POST_KINDS and
// POST_TENSORS, which have one hexadecimal digit for each step. A digit of POST_TENSORS is the operand number of t, which
// is never the first, or zero if there is no tensor.
#pragma once
#include "common/vector.h"

#define POST_EXP 0
#define POST_SQRT 1
#define POST_TANH 2
#define POST_SIGMOID 3
#define POST_GELU 4
#define POST_GELU_TANH 5
#define POST_RELU 6
#define POST_LINEAR 7
#define POST_SWISH 8
#define POST_QUANTIZE_I8 9
#define POST_QUANTIZE_U8 10
#define POST_DEQUANTIZE 11
#define POST_ADD 12
#define POST_MUL 13
#define POST_SCALE 14
#define POST_FINITE 15

INLINE real error_function(real x) {
#if PTX_ARCH || IS_DOUBLE
    return erf(x);
#else
    // On a CPU, the built-in erf is a scalar call. This rational approximation vectorises, and is within 4e-7.
    const float s = x * x;
    const float p = 1.12837911f + s * (0.189670995f + s * (0.0526685491f + s * (0.0037385032f +
                    s * (0.000285061775f + s * 2.06638765e-06f))));
    const float q = 1 + s * (0.501424313f + s * (0.113820605f + s * (0.0149145927f +
                    s * (0.00115740707f + s * 3.82691178e-05f))));
    const float fit = x * p / q;
    return s > 3.9f * 3.9f ? (x < 0 ? -1.0f : 1.0f) : fit;
#endif
}

INLINE real times_sigmoid(real x, real y) { return x / (1 + exp(-y)); }

INLINE real quantized(real x, real scale, real zero_point, real low) {
    const real level = rint(x / scale + zero_point);
    return level == level ? fmin(fmax(level, low), low + 255) : zero_point;
}

INLINE real post_step(int kind, real x, real a, real b, real t) {
    switch (kind) {
    case POST_EXP: return exp(x);
    case POST_SQRT: return sqrt(x);
    case POST_TANH: return tanh(x);
    case POST_SIGMOID: return times_sigmoid(1, x);
    case POST_GELU: return x / 2 * (1 + error_function(x * (real)0.70710678118654752));
    // (1 + tanh u) / 2 is sigmoid(2u).
    case POST_GELU_TANH: return times_sigmoid(x, (real)1.5957691216057307 * x * (1 + (real)0.044715 * x * x));
    case POST_RELU: return x < 0 ? (a == 0 ? 0 : a * x) : x;
    case POST_LINEAR: return a * x + b;
    case POST_SWISH: return times_sigmoid(x, a * x);
    case POST_QUANTIZE_I8: return quantized(x, t, b, -128);
    case POST_QUANTIZE_U8: return quantized(x, t, b, 0);
    case POST_DEQUANTIZE: return (x - b) * t;
    case POST_ADD: return a == 0 ? x : x + a * t;
    case POST_MUL: return x * t;
    case POST_SCALE: return a == 0 ? 0 : a * x;
    default: return fabs(x) < INF ? x : 0;
    }
}

#define HAS_TENSOR(step) (DIGIT(POST_TENSORS, step) != 0)
#define TENSOR(step) DIGIT(POST_TENSORS, step)
#define SCALAR_A(step) real_scalar(space, POST_SCALAR + 2 * (step))
#define APPLY(step, x, t)                                                                                       \
    x = post_step(DIGIT(POST_KINDS, step), x, SCALAR_A(step), real_scalar(space, POST_SCALAR + 2 * (step) + 1), \
                  HAS_TENSOR(step) ? (t) : SCALAR_A(step))

// Applies the post-ops to one element. `point` must be in bounds.
INLINE real post_one(const IterSpace* space, Point point, real value) {
#define APPLY_TO_ONE(step) APPLY(step, value, READ_ONE(space, TENSOR(step), point));
    REPEAT(POST_STEPS, APPLY_TO_ONE)
    return value;
}

INLINE Reals post_vec(const IterSpace* space, Vec vec, Reals values) {
#define APPLY_TO_VEC(step)                                                               \
    {                                                                                    \
        const Reals tensor = HAS_TENSOR(step) ? READ(space, TENSOR(step), vec) : values; \
        FOR_ELEMENTS(e) APPLY(step, values.at[e], tensor.at[e]);                         \
    }
    REPEAT(POST_STEPS, APPLY_TO_VEC)
    return values;
}

// A cast from one integer type to a narrower one wraps.
INLINE Packet cast_packet(int to, int from, Packet packet) {
    if (to == from) return packet;
    if (!IS_INTEGER_TYPE(to) || !IS_INTEGER_TYPE(from)) return packet_of(to, reals_of(from, packet));
    Packet cast = zero_packet();
    FOR_ELEMENTS(e) set_bits(&cast, e, SIZE_OF(to), integer_from_bits(from, bits_at(packet, e, SIZE_OF(from))));
    return cast;
}

// Applies the post-ops to `values`, and converts them to a packet of operand `n`.
#define EPILOGUE(space, n, vec, values) packet_of(TYPE(n), post_vec(space, vec, values))
// Like EPILOGUE, for a packet of operand `from`. Without post-ops it is a plain cast, which keeps integers exact.
#define CAST_EPILOGUE(space, n, vec, from, packet) \
    (POST_STEPS == 0 ? cast_packet(TYPE(n), TYPE(from), packet) : EPILOGUE(space, n, vec, reals_of(TYPE(from), packet)))
