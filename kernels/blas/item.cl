// The item path: one work-item computes each matrix, or each column of tiles of a long matrix, as a sequence of
// register-blocked micro-tiles. It uses no local memory and no barriers.
//
//     work-item   0        1        2
//     C           +--+--+  +--+--+  +--+--+
//                 |1 |3 |  |1 |3 |  |1 |3 |
//                 |2 |4 |  |2 |4 |  |2 |4 |
//                 +--+--+  +--+--+  +--+--+
//
// A CPU runs the work-items one after another, and so streams through memory. On a GPU, the accesses of neighbouring
// work-items are coalesced if the batch is interleaved.
#include "blas/item_product.h"

KERNEL item_product(PRODUCT_PARAMETERS) {
    const Job job = specialized(given);
    const IterSpace space = ITER_SPACE;
    const i64 unit = (first_group + group_id()) * GROUP_SIZE + local_id(), item = unit / units_per_item(&job);
    if (item >= job.count) return;
    const Term term = first_term(&job, &space, alpha, x, y, item);
    const Target target = target_of(&job, &space, c, item);

    NO_UNROLL for (extent step = 0; step < steps_per_unit(&job); ++step) {
        const Tile tile = tile_at(&job, (extent)(unit - item * units_per_item(&job)), step);
#if LANES > 1 && M != ANY
        if (steps_per_unit(&job) > 1) prefetch_next_item(&job, term, target, step, steps_per_unit(&job));
#endif
        if (!tile_is_wanted(&job, tile)) continue;

        Accumulators acc;
        FOR_EACH_VECTOR(col, v) acc.at[col][v] = lanes_zero();
        if (!is_zero(alpha)) mainloop(&job, &acc, term, tile);
        if (!is_zero(alpha) && job.mirror != GENERAL) mainloop(&job, &acc, mirror_term(&job, term), tile);
        store_micro_tile(&job, &acc, tile, target, remaining_alpha(&job, alpha), beta);
    }
}
