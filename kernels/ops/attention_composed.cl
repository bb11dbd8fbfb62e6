// The elementwise kernels of unfused attention (the composed path), with one work-item for each element of OUT.
//
// Given: STEP, one of the codes below.
#include "ops/attention.h"

#define SCORES 0   // scales and masks dot products, in place
#define SLOPES 1   // replaces dot products with the derivatives of their scores, or with zeros where those are NaN
#define DROPOUT 2  // applies dropout, in place
#define COPY 3     // copies V with its scales applied, and writes zeros for the keys that belong to no sequence

INLINE real score_step(const IterSpace* space, Sequence sequence, index_t row, index_t key, real value) {
    const Point point = row_point(space, sequence, row);
    if (STEP == SCORES) return score_of(space, point, key, keys_of_row(space, sequence, row), value);
    if (STEP == DROPOUT) return value * dropout_factor(space, sequence, row, key);
    const real slope = cap_slope(space, scaled(space, point, key, false, value));
    return slope == slope ? slope : 0;
}

KERNEL attention_composed(ITER_SPACE_PARAMETERS, i64 first_group) {
    const IterSpace space = ITER_SPACE;
    const index_t index = (index_t)(first_group + group_id()) * GROUP_SIZE + local_id();
    const index_t line_len = len_of(&space, STEP == COPY ? VALUE_AXIS : KEY_AXIS);
    const index_t lines = STEP == COPY ? len_of(&space, KEY_AXIS) : count_of(&space, HEAD_AXIS, PART_AXIS);
    const index_t col = index % line_len, line = index / line_len % lines, task = index / line_len / lines;
    if (task >= count_of(&space, PART_AXIS, AXES)) return;
    const Sequence sequence = sequence_of(&space, task);

    if (STEP == COPY) {
        const Point point = advance(&space, advance(&space, sequence.start, KEY_AXIS, line), VALUE_AXIS, col);
        const bool has_ranges = HAS_OFFSETS && sequence.rows > 0;
        const index_t end = has_ranges ? keys_of_row(&space, sequence, sequence.rows - 1).end : sequence.keys;
        const real value = line < end ? value_weight(&space, sequence, line, READ_ONE(&space, VALUES, point)) : 0;
        WRITE_ONE(&space, OUT, point, value);
    } else {
        const Point point = advance(&space, row_point(&space, sequence, line), KEY_AXIS, col);
        WRITE_ONE(&space, OUT, point, score_step(&space, sequence, line, col, READ_ONE(&space, OUT, point)));
    }
}
