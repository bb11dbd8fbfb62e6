// What softmax and attention have in common.
#pragma once
#include "common/exponent.h"

// A u8 mask hides a score where it is zero, and a float one is added to it.
INLINE real masked(int mask_type, real score, real mask) {
    return mask_type == U8 ? (mask != 0 ? score : -INF) : mask_type >= 0 ? score + mask : score;
}

// What to subtract from scores whose greatest is `top`, so that a row of -INF gives zeros and no NaN.
INLINE real shift_for(real top) { return top == -INF ? 0 : top; }

// The same for dividing by the sum of their exponentials.
INLINE real inverse_of_sum(real sum) { return sum == 0 ? 0 : 1 / sum; }

#define LOG2_E ((real)1.4426950408889634)

INLINE real power_of_two(real x) {
#if PTX_ARCH && !IS_DOUBLE
    // This is `exp2` without its steps for subnormal results, which a sum of at least one would lose.
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#else
    return exp2(x);
#endif
}

// exp(x) for x up to zero. The product's rounding matters only where the result is tiny.
INLINE real decay(real x) { return power_of_two(x * LOG2_E); }

// The greatest score adds exactly one to the sum of exponentials. If all others are far below it, rounding loses
// them from that sum, and its logarithm has no correct digit. So where the logarithm is wanted, the terms other than
// one are also added up separately, as the `rest`.
INLINE real rest_of(real power) { return power == 1 ? 0 : power; }

// A split sum holds both in one real, so that a single reduction by SPLIT_SUM adds them. It is minus the rest if the
// sum is one plus a small rest, and otherwise the sum. The least normal number is added to that rest, so that its
// sign never depends on a zero's.
INLINE real split_sum(real sum, real rest) {
    return sum >= 1 && sum < 1.5f && rest < 0.5f ? -(rest + MIN_NORMAL) : sum;
}

INLINE real whole_sum(real split) { return split < 0 ? 1 - split : split; }
INLINE real log_of_sum(real split) { return split < 0 ? log1p(-split - MIN_NORMAL) : log(split); }

// A split sum relative to `top`, made relative to `new_top`, which is no less.
INLINE real split_below(real split, real top, real new_top) {
    return top == new_top ? split : whole_sum(split) * exp(top - new_top);
}
