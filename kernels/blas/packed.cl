// The packed path: a group takes ITEMS consecutive products, and moves each of their bytes once.
//
//     X, Y in global --packets--> local --register tiles--> sums --> local --packets--> C in global
//
// Each block of C has SEATS register tiles. Work-items take the group's tiles in order, ROUNDS each:
//
//     work-item   0 1 2 3 | 4 5 6 7 | 8 ...        SEATS = 4
//     block       0       | 1       | 2
//
// The results take the local memory of the factors, except a shared one. With such a factor there are
// fewer groups than runs of products, and each makes several passes for one staging of it. It may
// then have a second buffer, into which the next run arrives while this one is multiplied.
//
// Given: ROUNDS; for X, Y and C, a staging and the byte at which it starts (X_AT and so on);
// SECOND_BUFFER, the bytes from the first to the second, or 0.
#include "blas/packed_product.h"

#define SEATS (ITEMS_DOWN * ITEMS_ACROSS)
#define MAKES_PASSES (X_SHARED || Y_SHARED)
#define STAGED(type, P, buffer) LOCAL_AT(type, storage, P##_AT + (P##_SHARED ? 0 : (buffer) * SECOND_BUFFER))

INLINE u32 items_from(const Job* job, i64 first) { return ITEMS == 1 ? 1 : (u32)MIN(job->count - first, ITEMS); }

// Starts to copy the factors that `are_shared`, or those that are not.
INLINE void stage_factors(const Job* job, bool are_shared, GLOBAL const input* x, GLOBAL const input* y, i64 first,
                          LOCAL uint4* storage, u32 buffer) {
    const Staging x_staging = STAGING(X, M, K), y_staging = STAGING(Y, N, K);
    const u32 items = items_from(job, first);
    if (X_SHARED == are_shared) stage_in(job, &job->x, x_staging, x, STAGED(input, X, buffer), first, items, ITEMS);
    if (Y_SHARED == are_shared && ALIAS != Y_IS_X) {
        stage_in(job, &job->y, y_staging, y, STAGED(input, Y, buffer), first, items, ITEMS);
    }
}

KERNEL packed_product(PRODUCT_PARAMETERS) {
    LOCAL_STORAGE(storage);
    const Job job = specialized(given);
    const Frame frame = FRAME;
    const Staging x_staging = STAGING(X, M, K), y_staging = STAGING(Y, N, K), c_staging = STAGING(C, M, N);
    i64 first = (first_group + group_id()) * ITEMS;
    stage_factors(&job, false, x, y, first, storage, 0);
    stage_factors(&job, true, x, y, first, storage, 0);

    NO_UNROLL for (u32 pass = 0;; ++pass) {
        const u32 items = items_from(&job, first), buffer = pass % 2;
        const i64 next = first + group_count() * ITEMS;
        const bool has_next = MAKES_PASSES && next < job.count;
        LOCAL input *xs = STAGED(input, X, buffer), *ys = STAGED(input, Y, buffer);
        LOCAL number* results = STAGED(number, C, buffer);
        await_copies();
        group_barrier();
        if (SECOND_BUFFER && has_next) stage_factors(&job, false, x, y, next, storage, 1 - buffer);

        if (X_STRUCTURE != GENERAL || Y_STRUCTURE != GENERAL) {
            if (X_STRUCTURE != GENERAL && (pass == 0 || !X_SHARED)) complete_structure(&job.x, x_staging, xs, items);
            if (Y_STRUCTURE != GENERAL && (pass == 0 || !Y_SHARED)) complete_structure(&job.y, y_staging, ys, items);
            group_barrier();
        }

        Sums sums[ROUNDS];
        const u32 tiles = CEIL_DIV(items, FOLD) * SEATS;
        UNROLL for (u32 round = 0; round < ROUNDS; ++round) {
            const u32 tile = round * GROUP_SIZE + local_id();
            clear_sums(&sums[round]);
            if (tile < tiles && !is_zero(alpha)) {
                multiply_staged(&job, &sums[round], seat_of(tile % SEATS), tile / SEATS, x_staging, xs, y_staging, ys);
            }
        }
        group_barrier();

        UNROLL for (u32 round = 0; round < ROUNDS; ++round) {
            const u32 tile = round * GROUP_SIZE + local_id();
            if (tile < tiles) stage_sums(&sums[round], seat_of(tile % SEATS), tile / SEATS, c_staging, results);
        }
        group_barrier();
        store_staged(&job, &frame, c_staging, results, c, first, items, alpha, beta);

        if (!has_next) return;
        if (!SECOND_BUFFER) {
            group_barrier();
            stage_factors(&job, false, x, y, next, storage, 0);
        }
        first = next;
    }
}
