// The packed path, for small matrices on a GPU. A group stages the whole operands of ITEMS consecutive products in
// local memory, so each byte moves to or from global memory only once, in coalesced packets.
//
//     X, Y in global --packets--> local --micro-tiles--> accumulators --> local --packets--> C in global
//
// Each block of C (see blas/packed_product.h) has MICRO_TILES micro-tiles. They are assigned to the work-items in
// order, and each work-item computes up to ROUNDS of them:
//
//     work-item   0 1 2 3 | 4 5 6 7 | 8 ...        MICRO_TILES = 4
//     block       0       | 1       | 2
//
// The results overwrite the factors in local memory, except a factor that the whole batch shares. With a shared factor
// the groups are persistent: each stages that factor once and makes several passes over different products. It may then
// be double-buffered, so that the next products arrive while the current ones are multiplied.
//
// The planner defines ROUNDS, the macros of blas/stage.h, and X_AT, Y_AT and C_AT, which are the operands' byte offsets
// in local memory. SECOND_BUFFER is the distance in bytes from the first buffer to the second, or 0 if there is only
// one.
#include "blas/indirect_stage.h"
#include "blas/packed_product.h"

#define MICRO_TILES (THREADS_DOWN * THREADS_ACROSS)
#define MAKES_PASSES (X_SHARED || Y_SHARED)
#define STAGED(type, P, buffer) LOCAL_AT(type, storage, P##_AT + (P##_SHARED ? 0 : (buffer) * SECOND_BUFFER))

INLINE u32 items_from(const Job* job, i64 first) { return ITEMS == 1 ? 1 : (u32)MIN(job->count - first, ITEMS); }

// Starts to copy the shared factors if `are_shared` is true, and the other factors if it is false.
INLINE void stage_factors(const Job* job, bool are_shared, GLOBAL const input* x, GLOBAL const input* y, i64 first,
                          LOCAL uint4* storage, u32 buffer) {
    const Staging x_staging = STAGING(X, M, K), y_staging = STAGING(Y, N, K);
    const u32 items = items_from(job, first);
    LOCAL input *xs = STAGED(input, X, buffer), *ys = STAGED(input, Y, buffer);
    if (X_SHARED == are_shared) {
        if (X_IS_INDIRECT) stage_in_indirect(&job->x, x_staging, X_TEAM_SIZE, x, offsets_of(storage, 0), xs, items);
        else stage_in(job, &job->x, x_staging, x, xs, first, items, ITEMS);
    }
    if (Y_SHARED == are_shared && ALIAS != Y_IS_X) {
        if (Y_IS_INDIRECT) stage_in_indirect(&job->y, y_staging, Y_TEAM_SIZE, y, offsets_of(storage, 1), ys, items);
        else stage_in(job, &job->y, y_staging, y, ys, first, items, ITEMS);
    }
}

KERNEL packed_product(PRODUCT_PARAMETERS) {
    LOCAL_STORAGE(storage);
    const Job job = specialized(given);
    const IterSpace space = ITER_SPACE;
    const Staging x_staging = STAGING(X, M, K), y_staging = STAGING(Y, N, K), c_staging = STAGING(C, M, N);
    i64 first = (first_group + group_id()) * ITEMS;
    if (X_IS_INDIRECT || Y_IS_INDIRECT || C_IS_INDIRECT) {
        read_pointers(&job, x, y, c, first, items_from(&job, first), storage);
    }
    stage_factors(&job, false, x, y, first, storage, 0);
    stage_factors(&job, true, x, y, first, storage, 0);

    NO_UNROLL for (u32 pass = 0;; ++pass) {
        const u32 items = items_from(&job, first), buffer = pass % 2;
        const i64 next = first + group_count() * ITEMS;
        const bool has_next = MAKES_PASSES && next < job.count;
        LOCAL input *xs = STAGED(input, X, buffer), *ys = STAGED(input, Y, buffer);
        LOCAL number* results = STAGED(number, C, buffer);
        cp_async_wait_all();
        group_barrier();
        if (SECOND_BUFFER && has_next) stage_factors(&job, false, x, y, next, storage, 1 - buffer);

        if (X_STRUCTURE != GENERAL || Y_STRUCTURE != GENERAL) {
            if (X_STRUCTURE != GENERAL && (pass == 0 || !X_SHARED)) complete_structure(&job.x, x_staging, xs, items);
            if (Y_STRUCTURE != GENERAL && (pass == 0 || !Y_SHARED)) complete_structure(&job.y, y_staging, ys, items);
            group_barrier();
        }

        Accumulators acc[ROUNDS];
        const u32 tiles = CEIL_DIV(items, FOLD) * MICRO_TILES;
        UNROLL for (u32 round = 0; round < ROUNDS; ++round) {
            const u32 tile = round * GROUP_SIZE + local_id();
            clear_accumulators(&acc[round]);
            if (tile < tiles && !is_zero(alpha)) {
                const ThreadCoord thread = thread_coord(tile % MICRO_TILES);
                multiply_staged(&job, &acc[round], thread, tile / MICRO_TILES, x_staging, xs, y_staging, ys);
            }
        }
        group_barrier();

        UNROLL for (u32 round = 0; round < ROUNDS; ++round) {
            const u32 tile = round * GROUP_SIZE + local_id();
            if (tile < tiles) {
                stage_accumulators(&acc[round], thread_coord(tile % MICRO_TILES), tile / MICRO_TILES, c_staging,
                                   results);
            }
        }
        group_barrier();
        if (C_IS_INDIRECT) {
            store_indirect(&job, &space, c_staging, results, c, offsets_of(storage, 2), first, items, alpha, beta);
        } else {
            store_staged(&job, &space, c_staging, results, c, first, items, alpha, beta);
        }

        if (!has_next) return;
        if (!SECOND_BUFFER) {
            group_barrier();
            stage_factors(&job, false, x, y, next, storage, 0);
        }
        first = next;
    }
}
