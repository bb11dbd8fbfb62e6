// The subgroup path: a team of lanes computes each matrix, and exchanges operands by shuffles.
//
//     lane      0 1 2 3 | 4 5 6 7 | ...        TEAM_SIZE = 4
//     product   0       | 1       |
//     row       0 1 2 3 | 0 1 2 3 |
//
// Each team sweeps over all tiles of its matrix, so the whole group takes every branch together, as shuffles require.
#include "blas/team_product.h"

#define TEAMS (GROUP_SIZE / TEAM_SIZE)

SUBGROUP_KERNEL subgroup_product(PRODUCT_PARAMETERS) {
    const Job job = specialized(given);
    const IterSpace space = ITER_SPACE;
    const u32 lane = lane_ordered_id() % TEAM_SIZE;
    const i64 unit = (first_group + group_id()) * TEAMS + lane_ordered_id() / TEAM_SIZE;
    const bool is_active = unit < job.count, loads = is_active && !is_zero(alpha);
    const i64 item = is_active ? unit : 0;
    const Term term = first_term(&job, &space, alpha, x, y, item);

    NO_UNROLL for (extent step = 0; step < steps_per_unit(&job); ++step) {
        const Tile tile = tile_at(&job, 0, step);
        Accumulators acc;
        UNROLL for (int col = 0; col < TILE_COLS; ++col) acc.at[col] = from_real(0);
        mainloop(&acc, lane, loads, term, tile);
        if (job.mirror != GENERAL) mainloop(&acc, lane, loads, mirror_term(&job, term), tile);
        if (is_active) {
            store_row(&job, &acc, lane, tile, target_of(&job, &space, c, item), remaining_alpha(&job, alpha), beta);
        }
    }
}
