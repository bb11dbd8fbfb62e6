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

INLINE index_t key_at(const IterSpace* space, Point item, index_t source) {
    const i64 index = READ_INTEGER(space, INDICES, unravel(space, item, 1, 1 + INDEX_AXES, source));
    return (index_t)MIN((u64)index, integer_scalar(space, LEN));
}

KERNEL pair_indices(ITER_SPACE_PARAMETERS, i64 first_group) {
    const IterSpace space = ITER_SPACE;
    const index_t index = (index_t)(first_group + group_id()) * GROUP_SIZE + local_id();
    if (index >= count_of(&space, 1, AXES)) return;
    const index_t count = len_of(&space, 0), item_index = div_by_len(&space, index, 0);
    const index_t source = index - item_index * count;
    const Point item = unravel(&space, origin(), 1 + INDEX_AXES, AXES, item_index);
    const Pair pair = {key_at(&space, item, source), source};

    index_t rank = SORTS ? 0 : source;
    for (index_t other = 0; SORTS && other < count; ++other) {
        const index_t key = key_at(&space, item, other);
        rank += other < source ? key <= pair.key : key < pair.key;
    }
    WRITE_PAIR(&space, PAIRS, advance(&space, item, 0, rank), pair);
}
