// What the kernels for scaled dot-product attention share: the iteration space, addressing, and masking of scores.
//
// A sequence is one key/value head of one batch item. In grouped-query attention (GQA), several query heads share that
// head. They are packed together, with one row for each pair of a query and a query head, so that K and V are read once
// for all of them.
//
// Given: HEAD_DIM, the head size of Q and K; VALUE_DIM, that of V; IS_GQA, if a sequence has more than one query head;
// and HAS_SCALES, HAS_SOFT_CAP and HAS_OFFSETS.
#pragma once
#include "common/dropout.h"
#include "common/post.h"
#include "common/reduce.h"
#include "ops/attention_band.h"
#include "ops/attention_blocks.h"
#include "ops/softmax.h"

#define VALUE_AXIS 0
#define DIM_AXIS 1
#define KEY_AXIS 2
#define HEAD_AXIS 3
#define QUERY_AXIS 4
#define PART_AXIS 5  // how a sequence is divided among groups: into tiles, or splits of the keys
#define SEQUENCE_AXIS 6

#define QUERIES 0
#define KEYS 1
#define VALUES 2
#define MASK 3
#define KEY_LIMITS 4  // each sequence's key count or, with HAS_OFFSETS, each query's range of keys
#define SEEDS 5       // of dropout
#define MASK_BLOCKS 6
#define OUT 10
#define LOG_SUM_EXP 11
// Only the forward pass has these.
#define QUERY_SCALES 7
#define KEY_SCALES 8
#define VALUE_SCALES 9
// Only the backward pass has these. D_OWNED is the gradient of Q or of K.
#define D_OUT 7
#define STATISTICS 8
#define D_OWNED 9
#define D_VALUES 12
#define D_MASK 13

#define SCALE 0
#define SOFT_CAP 1
#define WINDOW_BEFORE 2
#define WINDOW_AFTER 3
#define KEEP_SCALE 4
#define DROP_THRESHOLD 5

// Whether an operand has a line for each row rather than for each key, and the length of a line.
#define IS_BY_ROW(n) ((n) == QUERIES || (n) == OUT || (n) == D_OUT || ((n) == D_OWNED && !OWNS_KEYS))
#define IS_VALUE_SIZED(n) ((n) == VALUES || (n) == OUT || (n) == D_OUT || (n) == D_VALUES)
#define LINE_LEN(n) (IS_VALUE_SIZED(n) ? VALUE_DIM : HEAD_DIM)
#define VEC_BYTES(n) (VEC_LEN * BYTES(n))

typedef struct {
    Point start;
    // Both are zero for a work-item that is past the last sequence.
    index_t rows, keys;
    index_t part;
    u64 seed;
} Sequence;

// `task` is a linear index over parts and sequences, in which the part varies fastest.
INLINE Sequence sequence_of(const IterSpace* space, index_t task) {
    Sequence sequence = {unravel(space, origin(), PART_AXIS, AXES, task), 0, 0,
                         task - div_by_len(space, task, PART_AXIS) * len_of(space, PART_AXIS), 0};
    if (task < count_of(space, PART_AXIS, AXES)) {
        const bool is_counted = HAS(KEY_LIMITS) && !HAS_OFFSETS;
        const i64 keys = len_of(space, KEY_AXIS);
        const i64 count = is_counted ? READ_INTEGER(space, KEY_LIMITS, sequence.start) : keys;
        sequence.rows = count_of(space, HEAD_AXIS, PART_AXIS);
        sequence.keys = (index_t)(is_counted ? CLAMP(count, 0, keys) : keys);
        sequence.seed = READ_INTEGER(space, SEEDS, sequence.start);
    }
    return sequence;
}

INLINE Point row_point(const IterSpace* space, Sequence sequence, index_t row) {
    return unravel(space, sequence.start, IS_GQA ? HEAD_AXIS : QUERY_AXIS, PART_AXIS, row);
}

// The keys that `row` may attend to, apart from the mask. Neither bound decreases from one row to the next.
INLINE Range keys_of_valid_row(const IterSpace* space, Sequence sequence, index_t row) {
    const index_t query = IS_GQA ? div_by_len(space, row, HEAD_AXIS) : row;
    if (HAS_OFFSETS) {
        Point begin = advance(space, origin(), QUERY_AXIS, query), end = begin;
        end.at[KEY_LIMITS] += 1;
        return range_from((index_t)READ_INTEGER(space, KEY_LIMITS, begin), (index_t)READ_INTEGER(space, KEY_LIMITS, end));
    }
    return band_of(query, len_of(space, QUERY_AXIS), sequence.keys, (index_t)integer_scalar(space, WINDOW_BEFORE),
                   (index_t)integer_scalar(space, WINDOW_AFTER));
}

// The same for any row. One that is past the sequence has no keys.
INLINE Range keys_of_row(const IterSpace* space, Sequence sequence, index_t row) {
    return row < sequence.rows ? keys_of_valid_row(space, sequence, row) : range_from(0, 0);
}

INLINE bool is_visible(Range keys, index_t key) {
    return key < keys.end && (key >= keys.begin || !(HAS_WINDOW || HAS_OFFSETS));
}

// The mask's element. It is not read for a key that is not `visible`.
INLINE real mask_at(const IterSpace* space, Point row, index_t key, bool visible) {
    return visible ? READ_ONE(space, MASK, advance(space, row, KEY_AXIS, key)) : 0;
}

// Adds the dot product of a vector of operand `m` and one of operand `n` to `sum`.
INLINE number add_dot(number sum, int m, Packet a, int n, Packet b) {
#if IS_INTEGER && HAS_DP4A && VEC_LEN >= 4
    UNROLL for (int w = 0; w < VEC_LEN / 4; ++w) sum = dot_four_i8(a.word[w], b.word[w], sum);
#else
    FOR_ELEMENTS(e) {
        sum += number_from_bits(TYPE(m), bits_at(a, e, BYTES(m))) * number_from_bits(TYPE(n), bits_at(b, e, BYTES(n)));
    }
#endif
    return sum;
}

// A dot product after the scales and the soft cap. The scales are not read for a key that is not `visible`.
INLINE real scaled(const IterSpace* space, Point row, index_t key, bool visible, real dot) {
    const Point point = advance(space, row, KEY_AXIS, key);
    real scale = real_scalar(space, SCALE);
    if (HAS_SCALES && visible) scale *= READ_ONE(space, QUERY_SCALES, point) * READ_ONE(space, KEY_SCALES, point);
    const real cap = real_scalar(space, SOFT_CAP);
    return HAS_SOFT_CAP ? cap * tanh(dot * (scale / cap)) : dot * scale;
}

// The derivative of the soft cap, given its result.
INLINE real cap_slope(const IterSpace* space, real capped) {
    const real ratio = capped / real_scalar(space, SOFT_CAP);
    return HAS_SOFT_CAP ? 1 - ratio * ratio : 1;
}

// Masks a scaled dot product. A hidden score is replaced by -INF rather than added to it, which discards a NaN.
INLINE real mask_score(const IterSpace* space, Point row, index_t key, bool visible, real score) {
    return visible ? masked(TYPE(MASK), score, mask_at(space, row, key, visible)) : -INF;
}

INLINE real score_of(const IterSpace* space, Point row, index_t key, Range keys, real dot) {
    const bool visible = is_visible(keys, key);
    return mask_score(space, row, key, visible, scaled(space, row, key, visible, dot));
}

// Dropout's random words for the four scores whose rows and keys differ only in the bit of value 8. A lane of a tensor
// core holds all four, whether the scores are transposed or not.
INLINE Packet dropout_words(Sequence sequence, index_t row, index_t key) {
    return philox(sequence.seed, key & ~(index_t)8, row & ~(index_t)8);
}

INLINE bool is_kept(const IterSpace* space, Packet words, bool is_later_row, bool is_later_key) {
    const u32 w0 = words.word[0], w1 = words.word[1], w2 = words.word[2], w3 = words.word[3];
    const u32 word = is_later_row ? (is_later_key ? w3 : w2) : (is_later_key ? w1 : w0);
    return word >= (u32)integer_scalar(space, DROP_THRESHOLD);
}

// The factor by which dropout multiplies a weight.
INLINE real dropout_factor(const IterSpace* space, Sequence sequence, index_t row, index_t key) {
    if (!HAS(SEEDS)) return 1;
    return is_kept(space, dropout_words(sequence, row, key), row & 8, key & 8) ? real_scalar(space, KEEP_SCALE) : 0;
}

// Folds the dequantisation scale of a row of V into its attention weight.
INLINE real value_weight(const IterSpace* space, Sequence sequence, index_t key, real weight) {
    // A key beyond the last offset has no weight, and its scale may be NaN.
    if (!HAS_SCALES || key >= sequence.keys || (HAS_OFFSETS && weight == 0)) return weight;
    return weight * READ_ONE(space, VALUE_SCALES, advance(space, sequence.start, KEY_AXIS, key));
}

// The vector at column `col` of line `index` of an operand. Its mask is empty past the end of the sequence.
INLINE Vec operand_vec(const IterSpace* space, int operand, Sequence sequence, index_t index, int col) {
    const Point start =
        IS_BY_ROW(operand) ? row_point(space, sequence, index) : advance(space, sequence.start, KEY_AXIS, index);
    const int axis = IS_VALUE_SIZED(operand) ? VALUE_AXIS : DIM_AXIS;
    const Vec vec = {advance(space, start, axis, col), col, mask_of(LINE_LEN(operand) - col)};
    return only_if(index < (IS_BY_ROW(operand) ? sequence.rows : sequence.keys), vec);
}

// The same for a result. The keys beyond the key count have gradients too.
INLINE Vec result_vec(const IterSpace* space, int operand, Sequence sequence, index_t index, int col) {
    if (sequence.rows > 0) sequence.keys = len_of(space, KEY_AXIS);
    return operand_vec(space, operand, sequence, index, col);
}

// Like LOAD, but columns past the head size are always zero. A broadcast load would repeat a value there.
INLINE Packet load_operand(const IterSpace* space, int operand, Vec vec) {
    const int access = PREDICATED && ACCESS(operand) == ACCESS_BROADCAST ? ACCESS_STRIDED : ACCESS(operand);
    return load_vec(BYTES(operand), access, ADDRESS(space, operand, vec.point), VEC_STRIDE(space, operand), vec.mask);
}
