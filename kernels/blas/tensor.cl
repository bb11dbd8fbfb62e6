// The tensor path: a multistage, software-pipelined GEMM on NVIDIA's tensor cores, with one group for each tile of C.
//
// Panels are copied by cp.async or TMA into a circular buffer of pipeline stages in local memory, LOOKAHEAD iterations
// before they are multiplied by mma.sync or wgmma. There is no warp specialisation: the multiplying warps also copy.
// A persistent group computes one tile after another, and the next tile's panels arrive during the epilogue:
//
//     copied       0 1 2   3   4   5   0'  1'  2'             3'  4'       LOOKAHEAD = 3
//     multiplied           0   1   2   3   4   5   epilogue   0'  1'
//
// The planner defines LOOKAHEAD and SCRATCH_AT, the byte offset of the epilogue's scratch. That is 0 if the scratch
// reuses the memory of the pipeline stages.
#include "blas/tensor/pipeline.h"
#include "blas/tensor/epilogue.h"
#if WARPGROUP > 1
#include "blas/tensor/warpgroup_mma.h"
#else
#include "blas/tensor/warp_mma.h"
#endif

#define HAS_MIRRORED_FACTOR (X_STRUCTURE + Y_STRUCTURE == SYMMETRIC || X_STRUCTURE + Y_STRUCTURE == HERMITIAN)
#if USES_TMA && HAS_MIRRORED_FACTOR
#define TENSOR_MAP_PARAMETERS TENSOR_MAP x_map, TENSOR_MAP y_map, TENSOR_MAP reflected_map,
#elif USES_TMA
#define TENSOR_MAP_PARAMETERS TENSOR_MAP x_map, TENSOR_MAP y_map,
#else
#define TENSOR_MAP_PARAMETERS
#endif

// Whether the warp can skip this iteration, because its part of the tile is past the edges of C or in the unwanted
// triangle, or because its part of a triangular factor is zero.
INLINE bool warp_is_idle(const Job* job, const Cursor* cursor) {
    const extent row = cursor->tile.row + warp_row(), col = cursor->tile.col + atom_col(0), depth = cursor->depth;
    const int cols = COL_ATOMS * ATOM_COLS;
    return row >= (extent)job->m || col >= (extent)job->n ||
           (MIRROR == GENERAL && block_is_outside(C_TRIANGLE, row, WARP_ROWS, col, cols)) ||
           (is_triangular(X_STRUCTURE) && block_is_outside(X_TRIANGLE, row, WARP_ROWS, depth, TILE_DEPTH)) ||
           (is_triangular(Y_STRUCTURE) && block_is_outside(Y_TRIANGLE, col, cols, depth, TILE_DEPTH));
}

// A panel on a triangular factor's diagonal was copied together with the other triangle, which this now sets to zero.
INLINE void mask_triangle(const Context* context, const Cursor* cursor) {
    const PanelSource source = source_of(context, cursor, is_triangular(Y_STRUCTURE), false);
    if (!is_triangular(source.factor.structure) || is_stored(source, cursor->depth)) return;
    mask_panel(source, panel_of(source, stage_of(context, cursor), false), cursor->depth);
    fence_proxy_async();
    group_barrier();
}

// Each combination of the panels' layouts has its own branch, so that the layouts are constants in it.
INLINE void multiply_step(const Context* context, const Cursor* cursor, Accumulators* acc) {
    LOCAL u8* stage = stage_of(context, cursor);
    const PanelSource left = source_of(context, cursor, false, false), right = source_of(context, cursor, true, false);
    if (WARPGROUP == 1 && warp_is_idle(&context->job, cursor)) return;
    if (is_swapped(cursor)) {
        multiply_panels(acc, panel_of(source_of(context, cursor, false, true), stage, false),
                        panel_of(source_of(context, cursor, true, true), stage, false));
    } else if (is_reflected(left, cursor->depth)) {
        multiply_panels(acc, panel_of(left, stage, true), panel_of(right, stage, false));
    } else if (is_reflected(right, cursor->depth)) {
        multiply_panels(acc, panel_of(left, stage, false), panel_of(right, stage, true));
    } else {
        multiply_panels(acc, panel_of(left, stage, false), panel_of(right, stage, false));
    }
}

INLINE void mainloop(const Context* context, Cursor* cursor, Cursor* producer, bool* has_more, Accumulators* acc) {
    NO_UNROLL do {
#if !USES_TMA
        CP_ASYNC_WAIT(LOOKAHEAD - 1);
        fence_proxy_async();
#endif
        // After this barrier, all cp.async copies to the current stage are visible, and the stage to fill next is free.
        group_barrier();
        produce(context, producer, has_more);
#if USES_TMA
        mbarrier_wait(mbarrier_of(context, cursor->stage), cursor->phase);
#endif
        mask_triangle(context, cursor);
        multiply_step(context, cursor, acc);
    } while (next_depth(cursor));
    await_accumulators(acc);
}

KERNEL tensor_product(TENSOR_MAP_PARAMETERS PRODUCT_PARAMETERS) {
    wait_for_earlier_kernels();
    LOCAL_STORAGE(storage);
    Context context = {specialized(given), ITER_SPACE, x, y, held_in_register(LOCAL_AT(u8, storage, 0))};
    const Job* job = &context.job;
    Cursor cursor = {first_group + group_id()};
    enter_tile(&context, &cursor);
    // Tiles are skipped only if C is a triangle, and then each group has a single tile.
    if (!tile_is_wanted(job, cursor.tile)) return;
#if USES_TMA && HAS_MIRRORED_FACTOR
    context.reflected_map = &reflected_map;
#endif
#if USES_TMA
    context.x_map = &x_map, context.y_map = &y_map;
    if (local_id() < STAGES) mbarrier_init(mbarrier_of(&context, local_id()), 1);
    group_barrier();
#endif

    Cursor producer = cursor;
    bool has_more = !is_zero(alpha);
    NO_UNROLL for (int step = 0; step < LOOKAHEAD; ++step) produce(&context, &producer, &has_more);
    NO_UNROLL do {
        // A pointer to C is loaded before the mainloop, which hides its latency.
        GLOBAL output* const early = C_IS_INDIRECT ? target_of(job, &context.space, c, cursor.item).matrix : c;
        Accumulators acc;
        clear_accumulators(&acc);
        NO_UNROLL while (!is_zero(alpha)) {
            mainloop(&context, &cursor, &producer, &has_more, &acc);
            if (!next_term(&context, &cursor)) break;
            if (cursor.term == LAST_TERM) before_last_term(job, &acc, factors_of(&context, &cursor), alpha);
        }
        if (is_own_mirror(cursor.tile)) add_own_mirror(&acc, alpha, LOCAL_AT(number, context.storage, 0));
        if (SCRATCH_AT == 0) group_barrier();
        Target target = target_of(job, &context.space, c, cursor.item);
        if (C_IS_INDIRECT) target.matrix = early;
        store_tile(job, &acc, cursor.tile, target, final_alpha(cursor.tile, alpha), beta,
                   LOCAL_AT(output, context.storage, SCRATCH_AT));
    } while (next_tile(&context, &cursor));
}
