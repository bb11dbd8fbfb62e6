// Post-ops: a chain of steps that each element of a result goes through before it is stored.
//
// A step has two scalars, a and b, and may have a tensor t. One that takes a scale has it as t if there
// is one, and otherwise as a.
//
// Given: POST_STEPS; POST_SCALAR, the first step's a; and with a hexadecimal digit for each step,
// POST_KINDS and POST_TENSORS, which is the tensor's operand plus one.
#pragma once
#include "group/run.h"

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

// x times sigmoid(y).
INLINE real gated(real x, real y) { return x / (1 + exp(-y)); }

INLINE real quantized(real x, real scale, real zero_point, real least) {
    const real level = rint(x / scale + zero_point);
    return level == level ? fmin(fmax(level, least), least + 255) : zero_point;
}

INLINE real post_step(int kind, real x, real a, real b, real t) {
    switch (kind) {
    case POST_EXP: return exp(x);
    case POST_SQRT: return sqrt(x);
    case POST_TANH: return tanh(x);
    case POST_SIGMOID: return gated(1, x);
    case POST_GELU: return x / 2 * (1 + erf(x * (real)0.70710678118654752));
    // (1 + tanh u) / 2 is sigmoid(2u).
    case POST_GELU_TANH: return gated(x, (real)1.5957691216057307 * x * (1 + (real)0.044715 * x * x));
    case POST_RELU: return x < 0 ? (a == 0 ? 0 : a * x) : x;
    case POST_LINEAR: return a * x + b;
    case POST_SWISH: return gated(x, a * x);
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
#define TENSOR(step) MAX(DIGIT(POST_TENSORS, step) - 1, 0)
#define SCALAR_A(step) real_scalar(frame, POST_SCALAR + 2 * (step))
#define APPLY(step, x, t)                                                                             \
    x = post_step(DIGIT(POST_KINDS, step), x, SCALAR_A(step), real_scalar(frame, POST_SCALAR + 2 * (step) + 1), \
                  HAS_TENSOR(step) ? (t) : SCALAR_A(step))

// For an element that exists.
INLINE real post_one(const Frame* frame, Spot spot, real value) {
#define APPLY_TO_ONE(step) APPLY(step, value, READ_ONE(frame, TENSOR(step), spot));
    REPEAT(POST_STEPS, APPLY_TO_ONE)
    return value;
}

INLINE Reals post_run(const Frame* frame, Run run, Reals values) {
#define APPLY_TO_RUN(step)                                                               \
    {                                                                                    \
        const Reals tensor = HAS_TENSOR(step) ? READ(frame, TENSOR(step), run) : values; \
        FOR_ELEMENTS(e) APPLY(step, values.at[e], tensor.at[e]);                         \
    }
    REPEAT(POST_STEPS, APPLY_TO_RUN)
    return values;
}

// The bits to store in operand `n` for a result.
#define FINISHED(frame, n, run, values) packet_of(TYPE(n), post_run(frame, run, values))
// The same for a packet of operand `from`, which keeps its bits if nothing is to be done to them.
#define CONVERTED(frame, n, run, from, packet) \
    (POST_STEPS == 0 && TYPE(n) == TYPE(from) ? (packet) : FINISHED(frame, n, run, reals_of(TYPE(from), packet)))
