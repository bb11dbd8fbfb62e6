// The packed path: a group takes ITEMS consecutive products, and moves each of their bytes once.
//
//     X, Y in global --packets--> local --register tiles--> sums --> local --packets--> C in global
//
// Each product has SEATS register tiles. Work-items take the group's tiles in order, ROUNDS each:
//
//     work-item   0 1 2 3 | 4 5 6 7 | 8 ...        SEATS = 4
//     product     0       | 1       | 2
//
// The results take the local memory of the factors, except a shared one, which a group stages once.
//
// Given: ROUNDS; for X, Y and C, a staging and the byte at which it starts (X_AT and so on).
#include "group/packed_product.h"

#define SEATS (ITEMS_DOWN * ITEMS_ACROSS)

KERNEL packed_product(PRODUCT_PARAMETERS) {
    LOCAL_STORAGE(storage);
    const Job job = specialized(given);
    const Staging x_staging = STAGING(X, M, K), y_staging = STAGING(Y, N, K), c_staging = STAGING(C, M, N);
    LOCAL input* xs = LOCAL_AT(input, storage, X_AT);
    LOCAL input* ys = LOCAL_AT(input, storage, Y_AT);
    LOCAL number* results = LOCAL_AT(number, storage, C_AT);

    for (i64 first = group_id() * ITEMS; first < job.count; first += group_count() * ITEMS) {
        const u32 items = (u32)MIN(job.count - first, ITEMS);
        const bool is_first_pass = first == group_id() * ITEMS;
        const bool takes_x = is_first_pass || !X_SHARED;
        const bool takes_y = (is_first_pass || !Y_SHARED) && ALIAS != Y_IS_X;
        if (takes_x) stage_in(&job, &job.x, x_staging, x, xs, first, items, ITEMS);
        if (takes_y) stage_in(&job, &job.y, y_staging, y, ys, first, items, ITEMS);
        await_copies();
        group_barrier();

        if (X_STRUCTURE != GENERAL || Y_STRUCTURE != GENERAL) {
            if (X_STRUCTURE != GENERAL && takes_x) complete_structure(&job.x, x_staging, xs, items);
            if (Y_STRUCTURE != GENERAL && takes_y) complete_structure(&job.y, y_staging, ys, items);
            group_barrier();
        }

        Sums sums[ROUNDS];
        UNROLL for (u32 round = 0; round < ROUNDS; ++round) {
            u32 tile = round * GROUP_SIZE + local_id();
            if (tile < items * SEATS) {
                multiply_staged(&job, &sums[round], seat_of(tile % SEATS), tile / SEATS, x_staging, xs, y_staging, ys);
            }
        }
        group_barrier();

        UNROLL for (u32 round = 0; round < ROUNDS; ++round) {
            u32 tile = round * GROUP_SIZE + local_id();
            if (tile < items * SEATS) stage_sums(&sums[round], seat_of(tile % SEATS), tile / SEATS, c_staging, results);
        }
        group_barrier();

        store_staged(&job, c_staging, results, c, first, items, alpha, beta);
        group_barrier();
    }
}
