// Summarises an attention mask, with a group for each block and a work-item for each of its rows. A row is one query
// of one head, as in ops/attention.h.
#include "common/reduce.h"
#include "common/vector.h"
#include "ops/attention_blocks.h"
#include "ops/softmax.h"

#define KEY_AXIS 0
#define HEAD_AXIS 1
#define BLOCK_AXIS 3

#define MASK 0
#define SUMMARIES 1
#define KEY_BLOCK 2  // a counter
#define ROW_BLOCK 3  // a counter

INLINE u32 summary_of(const IterSpace* space, Point block, index_t line, index_t col) {
    const index_t row = block.at[ROW_BLOCK] * MASK_BLOCK + line, key = block.at[KEY_BLOCK] * MASK_BLOCK + col;
    const Point start = unravel(space, block, HEAD_AXIS, BLOCK_AXIS, row);
    const bool exists = row < count_of(space, HEAD_AXIS, BLOCK_AXIS);
    const Vec vec = only_if(exists, vec_from(space, start, KEY_AXIS, HEAD_AXIS, key));
    const Reals mask = READ(space, MASK, vec);
    u32 summary = 0;
    FOR_ELEMENTS(e) {
        const real added = masked(TYPE(MASK), 0, mask.at[e]);
        if (in_bounds(vec, e)) summary |= (added != -INF ? HAS_VISIBLE : 0) | (added != 0 ? HAS_EFFECT : 0);
    }
    return summary;
}

SUBGROUP_KERNEL attention_blocks(ITER_SPACE_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(scratch);
    const IterSpace space = ITER_SPACE;
    const Team team = {GROUP_SIZE, 1, LOCAL_AT(real, scratch, 0)};
    const Point block = unravel(&space, origin(), BLOCK_AXIS, AXES, (index_t)(first_group + group_id()));
    // The first vector settles a block of a bias, which spares reading the rest of it.
    u32 summary = summary_of(&space, block, 0, 0);
    for (u32 line = local_id(); line < MASK_BLOCK && summary != (HAS_VISIBLE | HAS_EFFECT); line += GROUP_SIZE) {
        _Pragma("unroll 4") for (int col = 0; col < MASK_BLOCK; col += VEC_LEN) {
            summary |= summary_of(&space, block, line, col);
        }
    }
    const u32 visible = (u32)team_reduce(team, MAXIMUM_NUMBER, summary & HAS_VISIBLE);
    const u32 effect = (u32)team_reduce(team, MAXIMUM_NUMBER, summary & HAS_EFFECT);
    if (local_id() == 0) STORE_ONE(&space, SUMMARIES, block, visible | effect);
}
