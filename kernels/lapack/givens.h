// Givens rotations.
#pragma once
#include "team/arithmetic.h"

typedef struct {
    real cosine, sine, length;
} Givens;

// Inputs are multiplied by this before they are squared. They come from a matrix whose elements were at most about one,
// so their squares cannot overflow, and underflow only if both are below TINY_ELEMENT.
#if IS_DOUBLE
#define GIVENS_SCALE 0x1p480
#define TINY_ELEMENT 0x1p-960
#else
#define GIVENS_SCALE 0x1p42f
#define TINY_ELEMENT 0x1p-90f
#endif

// lartg: the Givens rotation that maps (x, y) to (length, 0). Its cosine is never negative, and it is the identity if
// the squares underflow. It has no branch, because the bulge chase is one long chain of these.
INLINE Givens givens_of(real x, real y) {
    const real scaled_x = GIVENS_SCALE * fabs(x), scaled_y = copysign(GIVENS_SCALE, x) * y;
    const real squares = scaled_x * scaled_x + (GIVENS_SCALE * y) * (GIVENS_SCALE * y);
    const real inverse = reciprocal_root(squares);
    const real cosine = scaled_x * inverse, sine = scaled_y * inverse;
    const real length = copysign(1 / GIVENS_SCALE, x) * (squares * inverse);
    const bool is_tiny = squares < MIN_NORMAL / ROUNDOFF;
    const Givens rotation = {is_tiny ? 1 : cosine, is_tiny ? 0 : sine, is_tiny ? x : length};
    return rotation;
}

// Rotates the pair (`*left`, `right`). It returns the first result, and leaves the second in `*left` for the next
// rotation.
INLINE number rotate_pair(real cosine, real sine, number* left, number right) {
    const number first = add(times(cosine, *left), times(sine, right));
    *left = add(times(cosine, right), times(-sine, *left));
    return first;
}
