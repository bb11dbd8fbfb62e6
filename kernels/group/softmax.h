// What softmax and attention have in common.
#pragma once
#include "dialect/number.h"

// A u8 mask hides a score where it is zero, and a float one is added to it.
INLINE real masked(int mask_type, real score, real mask) {
    return mask_type == U8 ? (mask != 0 ? score : -INF) : mask_type >= 0 ? score + mask : score;
}

// What to subtract from scores whose greatest is `top`, so that a row of -INF gives zeros and no NaN.
INLINE real shift_for(real top) { return top == -INF ? 0 : top; }

// The same for dividing by the sum of their exponentials.
INLINE real inverse_of_sum(real sum) { return sum == 0 ? 0 : 1 / sum; }
