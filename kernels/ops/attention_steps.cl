// The elementwise kernels of unfused attention (the composed path), with one work-item for each element of OUT.
//
// Given: STEP. If it is KEYS, the kernel scales and masks the dot products in OUT, in place. If it is VALUES, the
// kernel copies V with its scales applied, and writes zeros beyond the key count.
#include "ops/attention.h"

KERNEL attention_step(ITER_SPACE_PARAMETERS, i64 first_group) {
    const IterSpace space = ITER_SPACE;
    const index_t index = (index_t)(first_group + group_id()) * GROUP_SIZE + local_id();
    const index_t line_len = len_of(&space, STEP == KEYS ? KEY_AXIS : VALUE_AXIS);
    const index_t lines = STEP == KEYS ? count_of(&space, HEAD_AXIS, PART_AXIS) : len_of(&space, KEY_AXIS);
    const index_t col = index % line_len, line = index / line_len % lines, task = index / line_len / lines;
    if (task >= count_of(&space, PART_AXIS, AXES)) return;
    const Sequence sequence = sequence_of(&space, task);

    if (STEP == KEYS) {
        const Point row = row_point(&space, sequence, line), point = advance(&space, row, KEY_AXIS, col);
        const index_t key_end = key_end_of(&space, sequence, line);
        const real dot = READ_ONE(&space, OUT, point);
        WRITE_ONE(&space, OUT, point, score_of(&space, row, col, key_end, dot, real_scalar(&space, SCALE)));
    } else {
        const Point point = advance(&space, advance(&space, sequence.start, KEY_AXIS, line), VALUE_AXIS, col);
        const real value = line < sequence.keys ? READ_ONE(&space, VALUES, point) : 0;
        WRITE_ONE(&space, OUT, point, value_weight(&space, sequence, line, value));
    }
}
