// The generic, register-tiled and aligned-large paths: a group to each tile of C.
//
//                  Y'   +-----+-----+
//                       |  :  |     |        Panels of TILE_DEPTH depths pass through local memory.
//       X               +-----+-----+        Each work-item keeps a register tile of the group's tile.
//     +--------+        +-----+-----+
//     | ...>   |        |  0  |  2  |        generic: every field of the job is an argument
//     +--------+        +-----+-----+        register-tiled: options are constants; element loads
//     |        |        |  1  |  3  |  C     aligned-large: the same, with 16-byte packets
//     +--------+        +-----+-----+
//
// A triangle of C needs square tiles.
#include "blas/tiled_product.h"

KERNEL tiled_product(PRODUCT_PARAMETERS) {
    LOCAL_STORAGE(storage);
    LOCAL number* stages = LOCAL_AT(number, storage, 0);
    const Job job = specialized(given);
    const Frame frame = FRAME;
    const Seat seat = seat_of(local_id());
    const i64 owned = first_group + group_id(), item = owned / shares_per_item(&job);
    const Term term = first_term(&job, &frame, alpha, x, y, item);

    for (extent step = 0; step < steps_per_share(&job); ++step) {
        Tile tile = tile_at(&job, (extent)(owned - item * shares_per_item(&job)), step);
        if (is_zero(alpha)) tile.end_depth = tile.first_depth;
        // Only a triangle of C has such tiles, and there each share is one tile.
        if (!tile_is_wanted(&job, tile)) return;

        Sums sums;
        clear_sums(&sums);
        add_term(&sums, seat, term, tile, stages);
        if (job.mirror != GENERAL && tile.row == tile.col) {
            add_own_mirror(&job, &sums, seat, stages);
        } else if (job.mirror != GENERAL) {
            add_term(&sums, seat, mirror_term(&job, term), tile, stages);
        }
        // In place, all items have read the tile before any overwrites it.
        if (ALIAS == ANY || ALIAS >= C_IS_X) group_barrier_global();
        store_tile(&job, &sums, seat, tile, target_of(&job, &frame, c, item), remaining_alpha(&job, alpha), beta);
    }
}
