// The tensor path: a group to each tile of C, which its warps multiply on NVIDIA's tensor cores.
//
// Panels go round a ring of stages in local memory, asked for LOOKAHEAD steps before their use. A group
// that PERSISTS takes one tile after another, and the next tile's panels come while it stores this one:
//
//     asked for    0 1 2   3   4   5   0'  1'  2'          3'  4'       LOOKAHEAD = 3
//     multiplied           0   1   2   3   4   5   store   0'  1'
//
// Given: LOOKAHEAD; SCRATCH_AT, which is 0 if the results take the place of the stages.
#include "blas/tensor/feed.h"
#include "blas/tensor/store.h"
#if WARPGROUP > 1
#include "blas/tensor/warpgroup_product.h"
#else
#include "blas/tensor/warp_product.h"
#endif

#define AND_MAP(name) const __grid_constant__ BoxMap name,
#define REFLECTS (X_STRUCTURE + Y_STRUCTURE == SYMMETRIC || X_STRUCTURE + Y_STRUCTURE == HERMITIAN)
#if USES_TMA && REFLECTS
#define AND_MAPS AND_MAP(x_map) AND_MAP(y_map) AND_MAP(reflected_map)
#elif USES_TMA
#define AND_MAPS AND_MAP(x_map) AND_MAP(y_map)
#else
#define AND_MAPS
#endif

// Whether the warp's part of this step is past C's edges, in its other triangle, or a factor's zeros.
INLINE bool warp_is_idle(const Job* job, const Cursor* cursor) {
    const extent row = cursor->tile.row + warp_row(), col = cursor->tile.col + atom_col(0), depth = cursor->depth;
    const int cols = COL_ATOMS * ATOM_COLS;
    return row >= (extent)job->m || col >= (extent)job->n ||
           (MIRROR == GENERAL && block_is_outside(C_TRIANGLE, row, WARP_ROWS, col, cols)) ||
           (is_triangular(X_STRUCTURE) && block_is_outside(X_TRIANGLE, row, WARP_ROWS, depth, TILE_DEPTH)) ||
           (is_triangular(Y_STRUCTURE) && block_is_outside(Y_TRIANGLE, col, cols, depth, TILE_DEPTH));
}

// A triangular factor's diagonal has come with the other triangle, which now makes way for zeros.
INLINE void mask_triangle(const Context* context, const Cursor* cursor) {
    const Supply supply = supply_of(context, cursor, is_triangular(Y_STRUCTURE), false);
    if (!is_triangular(supply.factor.structure) || is_stored(supply, cursor->depth)) return;
    mask_panel(supply, panel_of(supply, stage_of(context, cursor), false), cursor->depth);
    publish_stores();
    group_barrier();
}

// Each way that the panels may lie gets its own code.
INLINE void multiply_step(const Context* context, const Cursor* cursor, Sums* sums) {
    LOCAL u8* stage = stage_of(context, cursor);
    const Supply left = supply_of(context, cursor, false, false), right = supply_of(context, cursor, true, false);
    if (WARPGROUP == 1 && warp_is_idle(&context->job, cursor)) return;
    if (is_swapped(cursor)) {
        multiply_panels(sums, panel_of(supply_of(context, cursor, false, true), stage, false),
                        panel_of(supply_of(context, cursor, true, true), stage, false));
    } else if (is_reflected(left, cursor->depth)) {
        multiply_panels(sums, panel_of(left, stage, true), panel_of(right, stage, false));
    } else if (is_reflected(right, cursor->depth)) {
        multiply_panels(sums, panel_of(left, stage, false), panel_of(right, stage, true));
    } else {
        multiply_panels(sums, panel_of(left, stage, false), panel_of(right, stage, false));
    }
}

INLINE void add_term(const Context* context, Cursor* cursor, Cursor* ahead, bool* has_more, Sums* sums) {
    NO_UNROLL do {
#if !USES_TMA
        AWAIT_COPY_BATCHES(LOOKAHEAD - 1);
        publish_stores();
#endif
        // Past this, the step's panels are whole, and the stage that is fed next is free.
        group_barrier();
        feed(context, ahead, has_more);
#if USES_TMA
        await_arrivals(arrivals_of(context, cursor->stage), cursor->phase);
#endif
        mask_triangle(context, cursor);
        multiply_step(context, cursor, sums);
    } while (next_depth(cursor));
    await_sums(sums);
}

KERNEL tensor_product(AND_MAPS PRODUCT_PARAMETERS) {
    LOCAL_STORAGE(storage);
    Context context = {specialized(given), FRAME, x, y, pinned(LOCAL_AT(u8, storage, 0))};
    const Job* job = &context.job;
    Cursor cursor = {first_group + group_id()};
    enter_tile(&context, &cursor);
    // Only a triangle of C has such tiles, and there each group has one tile.
    if (!tile_is_wanted(job, cursor.tile)) return;
#if USES_TMA && REFLECTS
    context.reflected_map = &reflected_map;
#endif
#if USES_TMA
    context.x_map = &x_map, context.y_map = &y_map;
    if (local_id() < STAGES) prepare_arrivals(arrivals_of(&context, local_id()));
    group_barrier();
#endif

    Cursor ahead = cursor;
    bool has_more = !is_zero(alpha);
    NO_UNROLL for (int step = 0; step < LOOKAHEAD; ++step) feed(&context, &ahead, &has_more);
    NO_UNROLL do {
        Sums sums;
        clear_sums(&sums);
        NO_UNROLL while (!is_zero(alpha)) {
            add_term(&context, &cursor, &ahead, &has_more, &sums);
            if (!next_term(&context, &cursor)) break;
            if (cursor.term == LAST_TERM) before_last_term(job, &sums, factors_of(&context, &cursor), alpha);
        }
        if (is_own_mirror(cursor.tile)) add_own_mirror(&sums, alpha, LOCAL_AT(number, context.storage, 0));
        if (SCRATCH_AT == 0) group_barrier();
        store_tile(job, &sums, cursor.tile, target_of(job, &context.frame, c, cursor.item),
                   final_alpha(cursor.tile, alpha), beta, LOCAL_AT(output, context.storage, SCRATCH_AT));
    } while (next_tile(&context, &cursor));
}
