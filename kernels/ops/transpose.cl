// A transposing copy through registers. The output is contiguous along axis 0, and the input along axis 1.
//
// Each work-item loads a micro-tile of VEC_LEN by VEC_LEN as vectors of the input, transposes it in registers, and
// stores it as vectors of the output. Work-items are arranged in tiles, so that a subgroup covers whole memory sectors
// of both operands:
//
//     axis 0 ->   0 1 2 3        TILE_WIDTH = 4, TILE_HEIGHT = 2
//                 4 5 6 7
//
// Given: TILE_WIDTH and TILE_HEIGHT, in micro-tiles along axes 0 and 1. Axes 2 and 3 number the tiles of a matrix.
#include "common/post.h"

#define OUT 0
#define INPUT 1
#define TILE_X 2  // a counter
#define TILE_Y 3  // a counter

KERNEL transpose(ITER_SPACE_PARAMETERS, i64 first_group) {
    const IterSpace space = ITER_SPACE;
    const u32 tile_items = TILE_WIDTH * TILE_HEIGHT, id = local_id() % tile_items;
    const index_t tile = (index_t)(first_group + group_id()) * (GROUP_SIZE / tile_items) + local_id() / tile_items;
    if (tile >= count_of(&space, 2, AXES)) return;
    const Point start = unravel(&space, origin(), 2, AXES, tile);
    const index_t x = (start.at[TILE_X] * TILE_WIDTH + id % TILE_WIDTH) * VEC_LEN;
    const index_t y = (start.at[TILE_Y] * TILE_HEIGHT + id / TILE_WIDTH) * VEC_LEN;
    if (x >= len_of(&space, 0) || y >= len_of(&space, 1)) return;

    Packet micro_tile[VEC_LEN];
    FOR_ELEMENTS(line) {
        const bool exists = !PREDICATED || x + line < len_of(&space, 0);
        const Vec vec = only_if(exists, vec_from(&space, advance(&space, start, 0, x + line), 1, 2, y));
        micro_tile[line] = LOAD(&space, INPUT, vec);
    }
    FOR_ELEMENTS(line) {
        const bool exists = !PREDICATED || y + line < len_of(&space, 1);
        const Vec vec = only_if(exists, vec_from(&space, advance(&space, start, 1, y + line), 0, 1, x));
        Packet transposed = zero_packet();
        FOR_ELEMENTS(e) set_bits(&transposed, e, BYTES(INPUT), bits_at(micro_tile[e], line, BYTES(INPUT)));
        STORE(&space, OUT, vec, CAST_EPILOGUE(&space, OUT, vec, INPUT, transposed));
    }
}
