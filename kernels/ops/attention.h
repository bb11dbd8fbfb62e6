// What the attention kernels have in common: their frame, and what becomes of a dot product.
//
// A sequence is one batch item's key head. Its rows are its queries, each for all of the query heads
// that share the keys, so those read K and V together.
//
// Given: DEPTH and VALUE_DEPTH, the head sizes; CAUSAL, one of the codes below; SHARES_KEYS, unless
// a sequence has just one query head.
#pragma once
#include "common/post.h"
#include "common/reduce.h"
#include "ops/softmax.h"

#define VALUE_AXIS 0
#define DEPTH_AXIS 1
#define KEY_AXIS 2
#define HEAD_AXIS 3
#define QUERY_AXIS 4
#define PART_AXIS 5  // a sequence's groups: tiles of rows, or slices of keys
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
#define RUN_BYTES (RUN_LEN * SIZE_OF(ELEMENT_TYPE))

typedef struct {
    Spot start;
    // Zero for a work-item that has no sequence.
    position rows, keys;
    position part;
} Sequence;

// `task` counts parts, then sequences.
INLINE Sequence sequence_of(const Frame* frame, position task) {
    Sequence sequence = {walk(frame, origin(), PART_AXIS, AXES, task), 0, 0,
                         task - over_len(frame, task, PART_AXIS) * len_of(frame, PART_AXIS)};
    if (task < count_of(frame, PART_AXIS, AXES)) {
        const i64 keys = len_of(frame, KEY_AXIS), count = READ_INTEGER(frame, KEY_COUNTS, sequence.start);
        sequence.rows = count_of(frame, HEAD_AXIS, PART_AXIS);
        sequence.keys = (position)(HAS(KEY_COUNTS) ? CLAMP(count, 0, keys) : keys);
    }
    return sequence;
}

INLINE Spot row_spot(const Frame* frame, Sequence sequence, position row) {
    return walk(frame, sequence.start, SHARES_KEYS ? HEAD_AXIS : QUERY_AXIS, PART_AXIS, row);
}

// A row sees the keys before this.
INLINE position horizon_of(const Frame* frame, Sequence sequence, position row) {
    if (row >= sequence.rows) return 0;
    if (CAUSAL == NOT_CAUSAL) return sequence.keys;
    const position lead = CAUSAL == BOTTOM_RIGHT ? sequence.keys - len_of(frame, QUERY_AXIS) : 0;
    return MIN((SHARES_KEYS ? over_len(frame, row, HEAD_AXIS) : row) + lead + 1, sequence.keys);
}

INLINE number add_dot(number sum, Packet a, Packet b) {
#if IS_INTEGER && PTX_ARCH >= 61 && RUN_LEN >= 4
    UNROLL for (int w = 0; w < RUN_LEN / 4; ++w) {
        asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a.word[w]), "r"(b.word[w]));
    }
#else
    FOR_ELEMENTS(e) {
        sum += number_from_bits(ELEMENT_TYPE, bits_at(a, e, BYTES(QUERIES))) *
               number_from_bits(ELEMENT_TYPE, bits_at(b, e, BYTES(QUERIES)));
    }
#endif
    return sum;
}

// What is hidden is replaced and not added to, so that its NaN goes no further.
INLINE real score_of(const Frame* frame, Spot row, position key, position horizon, real dot, real factor) {
    if (key >= horizon) return -INF;
    const Spot spot = moved(frame, row, KEY_AXIS, key);
    if (HAS(KEY_SCALES)) factor *= READ_ONE(frame, QUERY_SCALES, spot) * READ_ONE(frame, KEY_SCALES, spot);
    return masked(TYPE(MASK), dot * factor, READ_ONE(frame, MASK, spot));
}

INLINE real value_weight(const Frame* frame, Sequence sequence, position key, real power) {
    if (!HAS(VALUE_SCALES) || key >= sequence.keys) return power;
    return power * READ_ONE(frame, VALUE_SCALES, moved(frame, sequence.start, KEY_AXIS, key));
}

// The run from `along` on of row `index` of Q, K or V. Past the sequence's end it is empty.
INLINE Run operand_run(const Frame* frame, int operand, Sequence sequence, position index, int along) {
    const Spot start =
        operand == QUERIES ? row_spot(frame, sequence, index) : moved(frame, sequence.start, KEY_AXIS, index);
    const int axis = operand == VALUES ? VALUE_AXIS : DEPTH_AXIS;
    const int left = (operand == VALUES ? VALUE_DEPTH : DEPTH) - along;
    const Run run = {moved(frame, start, axis, along), along, mask_of(left)};
    return only_if(index < (operand == QUERIES ? sequence.rows : sequence.keys), run);
}

// As `LOAD`, but with zeros past the head's end, which a broadcast run would not have.
INLINE Packet load_operand(const Frame* frame, int operand, Run run) {
    const int access = RAGGED && ACCESS(operand) == BROADCAST ? STRIDED : ACCESS(operand);
    return load_run(BYTES(QUERIES), access, ADDRESS(frame, operand, run.spot), RUN_STRIDE(frame, operand), run.mask);
}
