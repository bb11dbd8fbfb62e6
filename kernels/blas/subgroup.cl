// The subgroup path: a team of lanes to each matrix, exchanging operands by shuffle.
//
//     lane      0 1 2 3 | 4 5 6 7 | ...        TEAM_SIZE = 4
//     product   0       | 1       |
//     row       0 1 2 3 | 0 1 2 3 |
//
// A team sweeps all tiles of its matrix, so the whole group takes every branch together.
#include "blas/team_product.h"

#define TEAMS (GROUP_SIZE / TEAM_SIZE)

SUBGROUP_KERNEL subgroup_product(PRODUCT_PARAMETERS) {
    const Job job = specialized(given);
    const Frame frame = FRAME;
    const u32 lane = lane_ordered_id() % TEAM_SIZE;
    const i64 owned = (first_group + group_id()) * TEAMS + lane_ordered_id() / TEAM_SIZE;
    const bool is_active = owned < job.count, loads = is_active && !is_zero(alpha);
    const i64 item = is_active ? owned : 0;
    const Term term = first_term(&job, &frame, alpha, x, y, item);

    NO_UNROLL for (extent step = 0; step < steps_per_share(&job); ++step) {
        const Tile tile = tile_at(&job, 0, step);
        Row sums;
        UNROLL for (int col = 0; col < TILE_COLS; ++col) sums.at[col] = from_real(0);
        add_term(&sums, lane, loads, term, tile);
        if (job.mirror != GENERAL) add_term(&sums, lane, loads, mirror_term(&job, term), tile);
        if (is_active) {
            store_row(&job, &sums, lane, tile, target_of(&job, &frame, c, item), remaining_alpha(&job, alpha), beta);
        }
    }
}
