// What softmax and attention share: masking, the shift by the row maximum, and an accurate log-sum-exp.
#pragma once
#include "common/exponent.h"
#include "dialect/intrinsics.h"

// A u8 mask is boolean, and hides a score where it is zero. A float mask is additive.
INLINE real masked(int mask_type, real score, real mask) {
    return mask_type == U8 ? (mask != 0 ? score : -INF) : mask_type >= 0 ? score + mask : score;
}

// The value to subtract from a row's scores. It is zero for a fully masked row, which then gives zeros rather than NaN.
INLINE real safe_max(real row_max) { return row_max == -INF ? 0 : row_max; }

// The reciprocal of the sum of exponentials, or zero for a fully masked row.
INLINE real inverse_of_sum(real sum) { return sum == 0 ? 0 : 1 / sum; }

#define LOG2_E ((real)1.4426950408889634)

// exp(x) for x <= 0. The rounding of the product matters only where the result is tiny. Subnormal results may be
// flushed to zero, which is harmless because they are added to a sum of at least one.
INLINE real fast_exp(real x) { return fast_exp2(x * LOG2_E); }

// The maximum score contributes exactly one to the sum of exponentials. If all other terms are tiny, rounding drops
// them from that sum, and its logarithm has no correct digits. Where the logarithm is needed, the terms other than one
// are therefore also summed separately, as the `tail`, for use with log1p.
INLINE real tail_term(real term) { return term == 1 ? 0 : term; }

// Encodes the sum and its tail in one real, so that a single reduction by ENCODED_SUM adds both. If the sum is one plus
// a small tail, the code is minus the tail. Otherwise it is the sum. MIN_NORMAL is added to the tail so that the code
// never depends on the sign of a zero.
INLINE real encode_sum(real sum, real tail) {
    return sum >= 1 && sum < 1.5f && tail < 0.5f ? -(tail + MIN_NORMAL) : sum;
}

INLINE real decode_sum(real encoded) { return encoded < 0 ? 1 - encoded : encoded; }
INLINE real log_of_sum(real encoded) { return encoded < 0 ? log1p(-encoded - MIN_NORMAL) : log(encoded); }

// Rescales an encoded sum from `row_max` to `new_max`, which is at least as large.
INLINE real rescale_encoded(real encoded, real row_max, real new_max) {
    return row_max == new_max ? encoded : decode_sum(encoded) * exp(row_max - new_max);
}
