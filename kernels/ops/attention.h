// What the kernels for scaled dot-product attention share: the iteration space, addressing, and masking of scores.
//
// A sequence is one key/value head of one batch item. In grouped-query attention (GQA), several query heads share that
// head. They are packed together, with one row for each pair of a query and a query head, so that K and V are read once
// for all of them.
//
// Given: HEAD_DIM, the head size of Q and K; VALUE_DIM, that of V; CAUSAL, one of the codes below; and IS_GQA, if a
// sequence has more than one query head.
#pragma once
#include "common/post.h"
#include "common/reduce.h"
#include "ops/softmax.h"

#define VALUE_AXIS 0
#define DIM_AXIS 1
#define KEY_AXIS 2
#define HEAD_AXIS 3
#define QUERY_AXIS 4
#define PART_AXIS 5  // how a sequence is divided among groups: into tiles of rows, or splits of the keys
#define SEQUENCE_AXIS 6

#define QUERIES 0
#define KEYS 1
#define VALUES 2
#define MASK 3
#define KEY_COUNTS 4
#define QUERY_SCALES 5
#define KEY_SCALES 6
#define VALUE_SCALES 7
#define OUT 8
#define LOG_SUM_EXP 9

#define SCALE 0

#define NOT_CAUSAL 0
#define TOP_LEFT 1
#define BOTTOM_RIGHT 2

#define ELEMENT_TYPE TYPE(QUERIES)
#define VEC_BYTES (VEC_LEN * SIZE_OF(ELEMENT_TYPE))

typedef struct {
    Point start;
    // Both are zero for a work-item that is past the last sequence.
    index_t rows, keys;
    index_t part;
} Sequence;

// `task` is a linear index over parts and sequences, in which the part varies fastest.
INLINE Sequence sequence_of(const IterSpace* space, index_t task) {
    Sequence sequence = {unravel(space, origin(), PART_AXIS, AXES, task), 0, 0,
                         task - div_by_len(space, task, PART_AXIS) * len_of(space, PART_AXIS)};
    if (task < count_of(space, PART_AXIS, AXES)) {
        const i64 keys = len_of(space, KEY_AXIS), count = READ_INTEGER(space, KEY_COUNTS, sequence.start);
        sequence.rows = count_of(space, HEAD_AXIS, PART_AXIS);
        sequence.keys = (index_t)(HAS(KEY_COUNTS) ? CLAMP(count, 0, keys) : keys);
    }
    return sequence;
}

INLINE Point row_point(const IterSpace* space, Sequence sequence, index_t row) {
    return unravel(space, sequence.start, IS_GQA ? HEAD_AXIS : QUERY_AXIS, PART_AXIS, row);
}

// One past the last key that `row` may attend to, given the key count and the causal mask.
INLINE index_t key_end_of(const IterSpace* space, Sequence sequence, index_t row) {
    if (row >= sequence.rows) return 0;
    if (CAUSAL == NOT_CAUSAL) return sequence.keys;
    const index_t diagonal = CAUSAL == BOTTOM_RIGHT ? sequence.keys - len_of(space, QUERY_AXIS) : 0;
    return MIN((IS_GQA ? div_by_len(space, row, HEAD_AXIS) : row) + diagonal + 1, sequence.keys);
}

// Adds the dot product of a vector of Q and a vector of K to `sum`.
INLINE number add_dot(number sum, Packet a, Packet b) {
#if IS_INTEGER && HAS_DP4A && VEC_LEN >= 4
    UNROLL for (int w = 0; w < VEC_LEN / 4; ++w) sum = dot_four_i8(a.word[w], b.word[w], sum);
#else
    FOR_ELEMENTS(e) {
        sum += number_from_bits(ELEMENT_TYPE, bits_at(a, e, BYTES(QUERIES))) *
               number_from_bits(ELEMENT_TYPE, bits_at(b, e, BYTES(QUERIES)));
    }
#endif
    return sum;
}

// Scales and masks a dot product. A masked score is replaced by -INF rather than added to it, which discards a NaN.
INLINE real score_of(const IterSpace* space, Point row, index_t key, index_t key_end, real dot, real scale) {
    if (key >= key_end) return -INF;
    const Point point = advance(space, row, KEY_AXIS, key);
    if (HAS(KEY_SCALES)) scale *= READ_ONE(space, QUERY_SCALES, point) * READ_ONE(space, KEY_SCALES, point);
    return masked(TYPE(MASK), dot * scale, READ_ONE(space, MASK, point));
}

// Folds the dequantisation scale of a row of V into its attention weight.
INLINE real value_weight(const IterSpace* space, Sequence sequence, index_t key, real weight) {
    if (!HAS(VALUE_SCALES) || key >= sequence.keys) return weight;
    return weight * READ_ONE(space, VALUE_SCALES, advance(space, sequence.start, KEY_AXIS, key));
}

// The vector at column `col` of row `index` of Q, K or V. Its mask is empty past the end of the sequence.
INLINE Vec operand_vec(const IterSpace* space, int operand, Sequence sequence, index_t index, int col) {
    const Point start =
        operand == QUERIES ? row_point(space, sequence, index) : advance(space, sequence.start, KEY_AXIS, index);
    const int axis = operand == VALUES ? VALUE_AXIS : DIM_AXIS;
    const int left = (operand == VALUES ? VALUE_DIM : HEAD_DIM) - col;
    const Vec vec = {advance(space, start, axis, col), col, mask_of(left)};
    return only_if(index < (operand == QUERIES ? sequence.rows : sequence.keys), vec);
}

// Like LOAD, but columns past the head size are always zero. A broadcast load would repeat a value there.
INLINE Packet load_operand(const IterSpace* space, int operand, Vec vec) {
    const int access = PREDICATED && ACCESS(operand) == ACCESS_BROADCAST ? ACCESS_STRIDED : ACCESS(operand);
    return load_vec(BYTES(QUERIES), access, ADDRESS(space, operand, vec.point), VEC_STRIDE(space, operand), vec.mask);
}
