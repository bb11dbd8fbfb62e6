// The item path: a work-item to each matrix, or to each column of tiles of a long one. It uses no
// local memory and no barrier.
//
//     work-item   0        1        2
//     C           +--+--+  +--+--+  +--+--+      A CPU runs the items one after another, streaming
//                 |1 |3 |  |1 |3 |  |1 |3 |      through memory. On a GPU, neighbours are coalesced
//                 |2 |4 |  |2 |4 |  |2 |4 |      when the batch is interleaved.
//                 +--+--+  +--+--+  +--+--+
#include "blas/item_product.h"

KERNEL item_product(PRODUCT_PARAMETERS) {
    const Job job = specialized(given);
    const Frame frame = FRAME;
    const i64 owned = (first_group + group_id()) * GROUP_SIZE + local_id(), item = owned / shares_per_item(&job);
    if (item >= job.count) return;
    const Term term = first_term(&job, &frame, alpha, x, y, item);
    const Target target = target_of(&job, &frame, c, item);

    NO_UNROLL for (extent step = 0; step < steps_per_share(&job); ++step) {
        const Tile tile = tile_at(&job, (extent)(owned - item * shares_per_item(&job)), step);
#if LANES > 1 && M != ANY
        if (steps_per_share(&job) > 1) fetch_next_item(&job, term, target, step, steps_per_share(&job));
#endif
        if (!tile_is_wanted(&job, tile)) continue;

        Columns sums;
        FOR_EACH_VECTOR(col, v) sums.at[col][v] = lanes_zero();
        if (!is_zero(alpha)) add_term(&job, &sums, term, tile);
        if (!is_zero(alpha) && job.mirror != GENERAL) add_term(&job, &sums, mirror_term(&job, term), tile);
        store_patch(&job, &sums, tile, target, remaining_alpha(&job, alpha), beta);
    }
}
