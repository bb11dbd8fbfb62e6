// The elementwise kernels of unfused attention (the composed path), with one work-item for each element of OUT.
//
// Given: STEP. If it is KEYS, the kernel scales and masks the dot products in OUT, in place. If it is VALUES, the
// kernel copies V with its scales applied, and writes zeros beyond the key count.
#include "ops/attention.h"

KERNEL attention_step(FRAME_PARAMETERS, i64 first_group) {
    const Frame frame = FRAME;
    const position index = (position)(first_group + group_id()) * GROUP_SIZE + local_id();
    const position line_len = len_of(&frame, STEP == KEYS ? KEY_AXIS : VALUE_AXIS);
    const position lines = STEP == KEYS ? count_of(&frame, HEAD_AXIS, PART_AXIS) : len_of(&frame, KEY_AXIS);
    const position col = index % line_len, line = index / line_len % lines, task = index / line_len / lines;
    if (task >= count_of(&frame, PART_AXIS, AXES)) return;
    const Sequence sequence = sequence_of(&frame, task);

    if (STEP == KEYS) {
        const Spot row = row_point(&frame, sequence, line), spot = moved(&frame, row, KEY_AXIS, col);
        const position key_end = key_end_of(&frame, sequence, line);
        const real dot = READ_ONE(&frame, OUT, spot);
        WRITE_ONE(&frame, OUT, spot, score_of(&frame, row, col, key_end, dot, real_scalar(&frame, SCALE)));
    } else {
        const Spot spot = moved(&frame, moved(&frame, sequence.start, KEY_AXIS, line), VALUE_AXIS, col);
        const real value = line < sequence.keys ? READ_ONE(&frame, VALUES, spot) : 0;
        WRITE_ONE(&frame, OUT, spot, value_weight(&frame, sequence, line, value));
    }
}
