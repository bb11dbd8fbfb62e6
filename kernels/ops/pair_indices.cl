// Turns indices into the key-value pairs of ops/pairs.h, with one work-item for each index.
//
// With SORTS it is also an enumeration (rank) sort: each work-item counts the pairs of its batch item that precede its
// own, and stores its pair at that rank. That takes quadratic time, so it is used only for short lists, where it saves
// the many launches of a radix sort.
//
// The axes of the iteration space are the output slot, the INDEX_AXES axes of one item's indices, and the batch axes.
//
// Given: INDEX_AXES and SORTS.
#include "ops/pairs.h"

#define PAIRS 0
#define INDICES 1

#define LEN 0  // the length of the indexed axis

INLINE position key_at(const Frame* frame, Spot item, position source) {
    const i64 index = READ_INTEGER(frame, INDICES, walk(frame, item, 1, 1 + INDEX_AXES, source));
    return (position)MIN((u64)index, integer_scalar(frame, LEN));
}

KERNEL pair_indices(FRAME_PARAMETERS, i64 first_group) {
    const Frame frame = FRAME;
    const position index = (position)(first_group + group_id()) * GROUP_SIZE + local_id();
    if (index >= count_of(&frame, 1, AXES)) return;
    const position count = len_of(&frame, 0), item_index = div_by_len(&frame, index, 0);
    const position source = index - item_index * count;
    const Spot item = walk(&frame, origin(), 1 + INDEX_AXES, AXES, item_index);
    const Pair pair = {key_at(&frame, item, source), source};

    position rank = SORTS ? 0 : source;
    for (position other = 0; SORTS && other < count; ++other) {
        const position key = key_at(&frame, item, other);
        rank += other < source ? key <= pair.key : key < pair.key;
    }
    WRITE_PAIR(&frame, PAIRS, moved(&frame, item, 0, rank), pair);
}
