// One step of a fused program that runs as separate routines: an elementwise function of up to three strided arrays,
// which may also be reduced along further axes. Each work-item computes one element of the result. Everything is an
// argument, so one kernel serves all steps of a type.
#include "fused/functions.h"

#define AXES 4

// The codes of the functions. Those after the list depend on the position of the element.
#define CODE_OF(name, of_reals, of_numbers) CODE_##name,
#define CODE_OF_REAL(name, of_reals) CODE_##name,
enum { FUNCTIONS(CODE_OF, CODE_OF_REAL) CODE_IDENTITY, CODE_RESHAPE, CODE_MIRROR, CODE_LOWER };

// The strides are along the axes of the result, and then along the reduced axes. The fastest of each come first.
typedef struct {
    i64 offset, item_stride, type, conjugate, strides[2 * AXES];
} StepOperand;

// `reduction` is the code of the function that combines `terms` terms, unless there is only one. `diagonal` has the
// strides of an element's row less its column. If `gather_stride` is not zero, Y holds indices that move along X.
typedef struct {
    i64 count, elements, terms, function, reduction, is_real, gather_stride, lens[2 * AXES], diagonal[AXES];
    StepOperand result, x, y, z;
} Step;

INLINE number load_as_number(GLOBAL const char* memory, i64 type, i64 conjugate, i64 at) {
    if (type == NUMBER_TYPE) return conjugate_if(conjugate != 0, ((GLOBAL const number*)memory)[at]);
    if (type == U8) return from_real(memory[at] != 0);
    return from_real(type == I32 ? (real)((GLOBAL const int*)memory)[at] : ((GLOBAL const real*)memory)[at]);
}

INLINE void store_number(GLOBAL char* memory, i64 type, i64 at, number value) {
    if (type == NUMBER_TYPE) ((GLOBAL number*)memory)[at] = value;
    else if (type == U8) memory[at] = !is_zero(value);
    else if (type == I32) ((GLOBAL int*)memory)[at] = (int)real_part(value);
    else ((GLOBAL real*)memory)[at] = real_part(value);
}

INLINE number apply_function(int function, bool is_real, i64 below_diagonal, number x, number y, number z) {
#define APPLY(name, of_reals, of_numbers) \
    case CODE_##name: return IS_COMPLEX && is_real ? ON_REAL_PARTS(real_##name, x, y, z) : map_##name(x, y, z);
#define APPLY_REAL(name, of_reals) \
    case CODE_##name: return map_##name(x, y, z);
    switch (function) { FUNCTIONS(APPLY, APPLY_REAL) }
    if (function == CODE_IDENTITY) return from_real(below_diagonal == 0);
    if (function == CODE_LOWER) return below_diagonal < 0 ? ZERO : x;
    return below_diagonal < 0 ? y : below_diagonal == 0 ? from_real(real_part(x)) : x;
}

// Runs `statement` for each of the axes from `first` on, with the `index` along that `axis` of element number `nth`.
#define FOR_AXES(first, nth, statement)                                          \
    u32 rest = nth;                                                              \
    ALWAYS_UNROLL for (int axis = first; axis < first + AXES; ++axis) {          \
        if (step.lens[axis] == 1) continue;                                      \
        const u32 next = rest / (u32)step.lens[axis];                            \
        const i64 index = rest - next * (u32)step.lens[axis];                    \
        rest = next;                                                             \
        statement;                                                               \
    }

KERNEL fused_step(Step step, GLOBAL char* result, GLOBAL const char* x, GLOBAL const char* y, GLOBAL const char* z,
                  i64 first_group) {
    const i64 nth = (first_group + group_id()) * GROUP_SIZE + local_id(), item = nth / step.elements;
    if (item >= step.count) return;
    i64 to = step.result.offset + item * step.result.item_stride, below_diagonal = 0;
    i64 at[3] = {step.x.offset + item * step.x.item_stride, step.y.offset + item * step.y.item_stride,
                 step.z.offset + item * step.z.item_stride};
    FOR_AXES(0, (u32)(nth - item * step.elements), {
        to += index * step.result.strides[axis];
        below_diagonal += index * step.diagonal[axis];
        at[0] += index * step.x.strides[axis];
        at[1] += index * step.y.strides[axis];
        at[2] += index * step.z.strides[axis];
    })
    if (step.gather_stride != 0) at[0] += ((GLOBAL const u32*)y)[at[1]] * step.gather_stride;

    if (step.terms == 1) {
        const number a = load_as_number(x, step.x.type, step.x.conjugate, at[0]);
        const number b = step.y.type == U32 ? a : load_as_number(y, step.y.type, step.y.conjugate, at[1]);
        const number c = step.y.type == U32 ? a : load_as_number(z, step.z.type, step.z.conjugate, at[2]);
        store_number(result, step.result.type, to,
                     apply_function((int)step.function, step.is_real != 0, below_diagonal, a, b, c));
        return;
    }
    // The terms of a reduction are the elements of X, or their products with those of Y.
    const int how = step.reduction == CODE_add ? SUM : step.reduction == CODE_minimum ? MINIMUM : MAXIMUM;
    number chunk = from_real(identity_of(how)), total = ZERO;
    for (u32 term = 0; term < step.terms; ++term) {
        i64 in_x = at[0], in_y = at[1];
        FOR_AXES(AXES, term, (in_x += index * step.x.strides[axis], in_y += index * step.y.strides[axis]))
        const number a = load_as_number(x, step.x.type, step.x.conjugate, in_x);
        if (how != SUM) {
            chunk = from_real(combine(how, real_part(chunk), real_part(a)));
            continue;
        }
        if (step.function == CODE_copy) chunk = add(chunk, a);
        else chunk = multiply_add(a, load_as_number(y, step.y.type, step.y.conjugate, in_y), chunk);
        END_TERM(term, chunk, total);
    }
    store_number(result, step.result.type, to, add(total, chunk));
}
