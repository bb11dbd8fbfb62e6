// The item path: a work-item to each matrix, or to each column of tiles of a large one. It uses no
// local memory and no barrier.
//
//     work-item   0        1        2
//     C           +--+--+  +--+--+  +--+--+      A CPU runs the items one after another, streaming
//                 |1 |3 |  |1 |3 |  |1 |3 |      through memory. On a GPU, neighbours are coalesced
//                 |2 |4 |  |2 |4 |  |2 |4 |      when the batch is interleaved.
//                 +--+--+  +--+--+  +--+--+
#include "group/item_product.h"

// A CPU's own prefetcher loses track within a matrix of several tiles. So each step asks for its share
// of the next item's matrix, if that follows this one without gaps.
INLINE void fetch_next(const Job* job, const Operand* operand, GLOBAL const char* buffer, int size, i64 len, i64 item,
                       extent step) {
    if (operand->item_stride != len || steps_per_share(job) == 1) return;
    GLOBAL const char* next = buffer + (item_offset(job, operand, item) + len) * size;
    const int lines = CEIL_DIV(len * size, CACHE_LINE_BYTES * steps_per_share(job));
    for (int line = 0; line < lines; ++line) FETCH_AHEAD(next + (step * lines + line) * CACHE_LINE_BYTES);
}

KERNEL item_product(PRODUCT_PARAMETERS) {
    const Job job = specialized(given);
    const Frame frame = FRAME;
    const i64 owned = (first_group + group_id()) * GROUP_SIZE + local_id(), item = owned / shares_per_item(&job);
    if (item >= job.count) return;
    const Term term = first_term(&job, &frame, alpha, x, y, item);

    NO_UNROLL for (extent step = 0; step < steps_per_share(&job); ++step) {
        const Tile tile = tile_at(&job, (extent)(owned - item * shares_per_item(&job)), step);
#if LANES > 1 && M != ANY
        fetch_next(&job, &job.x, (GLOBAL const char*)x, sizeof(input), M * K, item, step);
        fetch_next(&job, &job.y, (GLOBAL const char*)y, sizeof(input), N * K, item, step);
        fetch_next(&job, &job.c, (GLOBAL const char*)c, sizeof(output), M * N, item, step);
#endif
        if (!tile_is_wanted(&job, tile)) continue;

        Columns sums;
        FOR_EACH_VECTOR(col, v) sums.at[col][v] = lanes_zero();
        if (!is_zero(alpha)) add_term(&job, &sums, term, tile);
        if (!is_zero(alpha) && job.mirror != GENERAL) add_term(&job, &sums, mirror_term(&job, term), tile);
        store_tile(&job, &sums, tile, target_of(&job, &frame, c, item), remaining_alpha(&job, alpha), beta);
    }
}
