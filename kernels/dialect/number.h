// The type `number`, in which a kernel computes, and its arithmetic, which is written once for real, complex and
// integer types. A product also has the types `input` and `output`, in which its operands are stored.
//
// The planner defines NUMBER_TYPE, and for products also INPUT_TYPE and OUTPUT_TYPE. Each is a code of dialect/types.h.
#pragma once
#include "dialect/packet.h"
#include "dialect/types.h"

// `part` is the type of a number's real and imaginary parts. It is the same as `number` unless that is complex.
#if IS_INTEGER
#define NUMBER_PART int
#else
#define NUMBER_PART REAL
#endif
typedef NUMBER_PART part;

#if IS_COMPLEX

typedef JOIN(REAL, 2) number;
INLINE number from_parts(real re, real im) {
    number z;
    z.x = re;
    z.y = im;
    return z;
}
INLINE real real_part(number z) { return z.x; }
INLINE real imaginary_part(number z) { return z.y; }
INLINE number multiply_add(number a, number b, number sum) {
    sum = from_parts(a.x * b.x + sum.x, a.x * b.y + sum.y);
    return from_parts(-a.y * b.y + sum.x, a.y * b.x + sum.y);
}
// A factor with no imaginary part is applied as a real one, so that 1 times an infinity does not produce a NaN.
INLINE number scale(number factor, number z) {
    number along = from_parts(factor.x * z.x, factor.x * z.y);
    return factor.y == 0 ? along : from_parts(along.x - factor.y * z.y, along.y + factor.y * z.x);
}

#else

typedef part number;
INLINE number from_parts(part re, part im) { return re; }
INLINE part real_part(number z) { return z; }
INLINE part imaginary_part(number z) { return 0; }
INLINE number multiply_add(number a, number b, number sum) { return a * b + sum; }
INLINE number scale(number factor, number z) { return factor * z; }
INLINE number number_from_bits(int type, u64 bits) {
    return IS_INTEGER ? (number)integer_from_bits(type, bits) : (number)real_from_bits(type, bits);
}

#endif

INLINE number from_real(part re) { return from_parts(re, 0); }
INLINE bool is_zero(number z) { return real_part(z) == 0 && imaginary_part(z) == 0; }
INLINE number add(number a, number b) {
    return from_parts(real_part(a) + real_part(b), imaginary_part(a) + imaginary_part(b));
}
INLINE number conjugate_if(bool wanted, number z) {
    return from_parts(real_part(z), wanted ? -imaginary_part(z) : imaginary_part(z));
}

#ifdef INPUT_TYPE
#define STORED input
#define STORED_TYPE INPUT_TYPE
#include "dialect/stored.h"

#define STORED output
#define STORED_TYPE OUTPUT_TYPE
#include "dialect/stored.h"
#endif
