// The item path for large matrices on a CPU: Goto's cache-blocked GEMM, as in BLIS, with one work-item for each tile.
//
//                          right
//                          +--+
//                          |  |
//                          +--+
//     left  +------+   +---+--+------+
//           +------+   |   +--+      |
//           +------+   |   +--+      |
//           +------+   +---+--+------+
//
// Each pass covers DEPTH depths (BLIS's KC). It packs the block `left`, which stays in L2. It then packs one
// micro-panel `right` after another, each of which stays in L1 while the micro-kernel computes the micro-tiles below
// it. The accumulators are saved in local memory between passes, so C is written only once, in any type and through any
// epilogue.
#include "blas/packing.h"

// The next item is prefetched only if its matrices have at most this many elements, since the cache must also hold the
// current one.
#define MAX_PREFETCHED (1 << 20)

typedef struct {
    number left[TILE_ROWS * DEPTH * PARTS], right[MICRO_TILE_COLS * DEPTH], acc[TILE_ROWS * TILE_COLS];
} Buffers;

INLINE void micro_kernel(Accumulators* acc, LOCAL const number* left, LOCAL const part* right, int first, int end) {
    _Pragma("unroll 4") for (i64 p = first * PARTS; p < end * PARTS; ++p) {
        lanes vectors[VECTORS];
        UNROLL for (int v = 0; v < VECTORS; ++v) vectors[v] = lanes_load_local(left + p * MICRO_TILE_ROWS + v * LANES);
        FOR_EACH_VECTOR(c, v) acc->at[c][v] += vectors[v] * right[c * DEPTH * PARTS + p];
    }
}

INLINE void prefetch_for_micro_tile(const Job* job, Term term, Target target, Tile micro_tile) {
    if ((job->m + job->n) * job->k + job->m * job->n > MAX_PREFETCHED) return;
    const extent down = CEIL_DIV((extent)job->m, MICRO_TILE_ROWS), across = CEIL_DIV((extent)job->n, MICRO_TILE_COLS);
    const extent step = micro_tile.col / MICRO_TILE_COLS * down + micro_tile.row / MICRO_TILE_ROWS;
    prefetch_next_item(job, term, target, step, down * across);
}

// `pass` is the tile, restricted to the depths of this pass.
INLINE void macro_kernel(const Job* job, LOCAL Buffers* buffers, Term term, Tile pass, bool is_first, bool is_last,
                         Target target, number alpha, number beta) {
    const int rows = MIN(TILE_ROWS, (extent)job->m - pass.row), cols = MIN(TILE_COLS, (extent)job->n - pass.col);
    pack_left(job, buffers->left, term.left, pass, rows);
    NO_UNROLL for (int across = 0; across < cols; across += MICRO_TILE_COLS) {
        Tile strip = pass;
        strip.col += across;
        pack_right(job, buffers->right, term.right, strip);
        NO_UNROLL for (int down = 0; down < rows; down += MICRO_TILE_ROWS) {
            Tile micro_tile = strip;
            micro_tile.row += down;
            if (is_last) prefetch_for_micro_tile(job, term, target, micro_tile);
            const int triangle = (int)job->c.triangle;
            if (block_is_outside(triangle, micro_tile.row, MICRO_TILE_ROWS, micro_tile.col, MICRO_TILE_COLS)) continue;
            skip_zeros(&micro_tile, &job->x, micro_tile.row, MICRO_TILE_ROWS);
            skip_zeros(&micro_tile, &job->y, micro_tile.col, MICRO_TILE_COLS);

            LOCAL number* saved = buffers->acc + across * TILE_ROWS + down * MICRO_TILE_COLS;
            Accumulators acc;
            FOR_EACH_VECTOR(c, v) {
                acc.at[c][v] = is_first ? lanes_zero() : lanes_load_local(saved + c * MICRO_TILE_ROWS + v * LANES);
            }
            const int first = CLAMP(micro_tile.first_depth - pass.first_depth, 0, DEPTH);
            const int end = CLAMP(micro_tile.end_depth - pass.first_depth, 0, DEPTH);
            micro_kernel(&acc, buffers->left + down * DEPTH * PARTS, (LOCAL const part*)buffers->right, first, end);
            if (is_last) {
                store_micro_tile(job, &acc, micro_tile, target, alpha, beta);
            } else {
                FOR_EACH_VECTOR(c, v) lanes_store_local(saved + c * MICRO_TILE_ROWS + v * LANES, acc.at[c][v]);
            }
        }
    }
}

KERNEL blocked_product(PRODUCT_PARAMETERS) {
    LOCAL_STORAGE(storage);
    const Job job = specialized(given);
    const IterSpace space = ITER_SPACE;
    const i64 unit = first_group + group_id(), item = unit / units_per_item(&job);
    const Term term = first_term(&job, &space, alpha, x, y, item);
    const int terms = job.mirror == GENERAL ? 1 : 2;

    NO_UNROLL for (extent step = 0; step < steps_per_unit(&job); ++step) {
        const Tile tile = tile_at(&job, (extent)(unit - item * units_per_item(&job)), step);
        if (!tile_is_wanted(&job, tile)) continue;
        const extent end_depth = is_zero(alpha) ? tile.first_depth : tile.end_depth;
        // Even if there is nothing to accumulate, one pass is needed to store the tile.
        const extent passes = MAX(CEIL_DIV(end_depth - tile.first_depth, DEPTH), 1) * terms;
        NO_UNROLL for (extent at = 0; at < passes; ++at) {
            Tile pass = tile;
            pass.first_depth += at / terms * DEPTH;
            pass.end_depth = MIN(pass.first_depth + DEPTH, end_depth);
            macro_kernel(&job, (LOCAL Buffers*)storage, at % terms == 0 ? term : mirror_term(&job, term), pass, at == 0,
                         at == passes - 1, target_of(&job, &space, c, item), remaining_alpha(&job, alpha), beta);
        }
    }
}
