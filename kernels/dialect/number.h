// Element types. Memory holds `input` and `output`; arithmetic is on `number`, made of `real`.
//
// Given: INPUT_TYPE, OUTPUT_TYPE and NUMBER_TYPE, each one of the codes below.
#pragma once
#include "dialect/half.h"
#include "dialect/packet.h"

#define F16 0
#define BF16 1
#define F32 2
#define F64 3
#define C32 4
#define C64 5

#define IS_COMPLEX (NUMBER_TYPE == C32 || NUMBER_TYPE == C64)
#define IS_DOUBLE (NUMBER_TYPE == F64 || NUMBER_TYPE == C64)

#if IS_DOUBLE
#define REAL double
#else
#define REAL float
#endif
typedef REAL real;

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
// A real factor stays real, so that 1 times an infinity makes no NaN.
INLINE number scale(number factor, number z) {
    number along = from_parts(factor.x * z.x, factor.x * z.y);
    return factor.y == 0 ? along : from_parts(along.x - factor.y * z.y, along.y + factor.y * z.x);
}

#else

typedef real number;
INLINE number from_parts(real re, real im) { return re; }
INLINE real real_part(number z) { return z; }
INLINE real imaginary_part(number z) { return 0; }
INLINE number multiply_add(number a, number b, number sum) { return a * b + sum; }
INLINE number scale(number factor, number z) { return factor * z; }

#endif

INLINE number from_real(real re) { return from_parts(re, 0); }
INLINE bool is_zero(number z) { return real_part(z) == 0 && imaginary_part(z) == 0; }
INLINE number add(number a, number b) {
    return from_parts(real_part(a) + real_part(b), imaginary_part(a) + imaginary_part(b));
}
INLINE number conjugate_if(bool wanted, number z) {
    return from_parts(real_part(z), wanted ? -imaginary_part(z) : imaginary_part(z));
}

#define STORED input
#define STORED_TYPE INPUT_TYPE
#include "dialect/stored.h"

#define STORED output
#define STORED_TYPE OUTPUT_TYPE
#include "dialect/stored.h"
