// Turns indices into the pairs of ops/pairs.h, with a work-item to each index.
//
// With SORTS, each work-item also counts the pairs of its batch item that come before its own, and stores its pair at
// that rank. This enumeration sort is quadratic, so it is used only for short lists, where it saves many launches.
//
// The frame's axes are the position in the output, then PICK_AXES that the picks span, then the batch axes.
//
// Given: PICK_AXES, SORTS.
#include "ops/pairs.h"

#define PAIRS 0
#define INDICES 1

#define LEN 0  // of the indexed axis

INLINE position key_at(const Frame* frame, Spot item, position pick) {
    const i64 index = READ_INTEGER(frame, INDICES, walk(frame, item, 1, 1 + PICK_AXES, pick));
    return (position)MIN((u64)index, integer_scalar(frame, LEN));
}

KERNEL pair_indices(FRAME_PARAMETERS, i64 first_group) {
    const Frame frame = FRAME;
    const position index = (position)(first_group + group_id()) * GROUP_SIZE + local_id();
    if (index >= count_of(&frame, 1, AXES)) return;
    const position picks = len_of(&frame, 0), item_index = over_len(&frame, index, 0);
    const position pick = index - item_index * picks;
    const Spot item = walk(&frame, origin(), 1 + PICK_AXES, AXES, item_index);
    const Pair pair = {key_at(&frame, item, pick), pick};

    position rank = SORTS ? 0 : pick;
    for (position other = 0; SORTS && other < picks; ++other) {
        const position key = key_at(&frame, item, other);
        rank += other < pick ? key <= pair.key : key < pair.key;
    }
    WRITE_PAIR(&frame, PAIRS, moved(&frame, item, 0, rank), pair);
}
