// The derivative of a chain of post-ops, by the chain rule from its first step to its last.
#pragma once
#include "common/post.h"

// The derivative of the sigmoid, which neither cancels nor overflows.
INLINE real sigmoid_slope(real x) {
    const real small = exp(-fabs(x));
    return small / ((1 + small) * (1 + small));
}

// The derivative of x * sigmoid(u), given x times the derivative of u, which may have overflowed.
INLINE real gated_slope(real u, real growth) {
    const real slope = sigmoid_slope(u);
    return times_sigmoid(1, u) + (slope == 0 ? 0 : growth * slope);
}

// The derivative of `post_step`. At zero, that of a rectifier is its slope below zero.
INLINE real post_slope(int kind, real x, real a, real t) {
    const real linear = (real)1.5957691216057307 * x, cubic = (real)0.044715 * x * x;
    switch (kind) {
    case POST_EXP: return exp(x);
    case POST_SQRT: return (real)0.5 / sqrt(x);
    case POST_TANH: return 4 * sigmoid_slope(2 * x);
    case POST_SIGMOID: return sigmoid_slope(x);
    case POST_GELU:
        return (1 + error_function(x * (real)0.70710678118654752)) / 2 + x * (real)0.39894228040143268 * exp(-x * x / 2);
    case POST_GELU_TANH: return gated_slope(linear * (1 + cubic), linear * (1 + 3 * cubic));
    case POST_RELU: return x > 0 ? 1 : a;
    case POST_LINEAR: return a;
    case POST_SWISH: return gated_slope(a * x, a * x);
    case POST_ADD: return 1;
    default: return t;
    }
}

// The gradients of the `values` that the post-ops are applied to, given those of their results.
INLINE Reals post_gradient(const IterSpace* space, Vec vec, Reals values, Reals gradients) {
#define DIFFERENTIATE(step)                                                                                      \
    {                                                                                                            \
        const Reals tensor = HAS_TENSOR(step) ? READ(space, TENSOR(step), vec) : values;                         \
        FOR_ELEMENTS(e) {                                                                                        \
            const real t = HAS_TENSOR(step) ? tensor.at[e] : SCALAR_A(step);                                     \
            gradients.at[e] *= post_slope(DIGIT(POST_KINDS, step), values.at[e], SCALAR_A(step), t);             \
            APPLY(step, values.at[e], t);                                                                        \
        }                                                                                                        \
    }
    REPEAT(POST_STEPS, DIFFERENTIATE)
    return gradients;
}
