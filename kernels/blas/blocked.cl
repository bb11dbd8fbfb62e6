// The item path for large matrices on a CPU: a work-item to each tile, blocked for the caches as in BLIS.
//
//                          right           A pass takes DEPTH depths. It lays out `left`, which stays in the
//                          +--+            second-level cache, and then each `right` in turn, which stays in
//                          |  |            the first while the patches below it are summed in registers.
//                          +--+
//     left  +------+   +---+--+------+     Between passes the sums wait in local memory, so C is written
//           +------+   |   +--+      |     once, in any type and through any epilogue.
//           +------+   |   +--+      |
//           +------+   +---+--+------+
#include "blas/lay_out.h"

// The elements of the largest item that is worth fetching while the one before it is in the cache.
#define MAX_FETCHED (1 << 20)

typedef struct {
    number left[TILE_ROWS * DEPTH * PARTS], right[MICRO_TILE_COLS * DEPTH], sums[TILE_ROWS * TILE_COLS];
} Cached;

INLINE void add_depths(Columns* sums, LOCAL const number* left, LOCAL const part* right, int first, int end) {
    _Pragma("unroll 4") for (i64 p = first * PARTS; p < end * PARTS; ++p) {
        lanes vectors[VECTORS];
        UNROLL for (int v = 0; v < VECTORS; ++v) vectors[v] = lanes_load_local(left + p * MICRO_TILE_ROWS + v * LANES);
        FOR_EACH_VECTOR(c, v) sums->at[c][v] += vectors[v] * right[c * DEPTH * PARTS + p];
    }
}

INLINE void fetch_for_patch(const Job* job, Term term, Target target, Tile patch) {
    if ((job->m + job->n) * job->k + job->m * job->n > MAX_FETCHED) return;
    const extent down = CEIL_DIV((extent)job->m, MICRO_TILE_ROWS), across = CEIL_DIV((extent)job->n, MICRO_TILE_COLS);
    fetch_next_item(job, term, target, patch.col / MICRO_TILE_COLS * down + patch.row / MICRO_TILE_ROWS, down * across);
}

// `pass` is the tile, with only this pass's depths.
INLINE void run_pass(const Job* job, LOCAL Cached* cached, Term term, Tile pass, bool is_first, bool is_last,
                     Target target, number alpha, number beta) {
    const int rows = MIN(TILE_ROWS, (extent)job->m - pass.row), cols = MIN(TILE_COLS, (extent)job->n - pass.col);
    lay_out_left(job, cached->left, term.left, pass, rows);
    NO_UNROLL for (int across = 0; across < cols; across += MICRO_TILE_COLS) {
        Tile strip = pass;
        strip.col += across;
        lay_out_right(job, cached->right, term.right, strip);
        NO_UNROLL for (int down = 0; down < rows; down += MICRO_TILE_ROWS) {
            Tile patch = strip;
            patch.row += down;
            if (is_last) fetch_for_patch(job, term, target, patch);
            if (block_is_outside((int)job->c.triangle, patch.row, MICRO_TILE_ROWS, patch.col, MICRO_TILE_COLS)) continue;
            skip_zeros(&patch, &job->x, patch.row, MICRO_TILE_ROWS);
            skip_zeros(&patch, &job->y, patch.col, MICRO_TILE_COLS);

            LOCAL number* waiting = cached->sums + across * TILE_ROWS + down * MICRO_TILE_COLS;
            Columns sums;
            FOR_EACH_VECTOR(c, v) {
                sums.at[c][v] = is_first ? lanes_zero() : lanes_load_local(waiting + c * MICRO_TILE_ROWS + v * LANES);
            }
            const int first = CLAMP(patch.first_depth - pass.first_depth, 0, DEPTH);
            const int end = CLAMP(patch.end_depth - pass.first_depth, 0, DEPTH);
            add_depths(&sums, cached->left + down * DEPTH * PARTS, (LOCAL const part*)cached->right, first, end);
            if (is_last) {
                store_patch(job, &sums, patch, target, alpha, beta);
            } else {
                FOR_EACH_VECTOR(c, v) lanes_store_local(waiting + c * MICRO_TILE_ROWS + v * LANES, sums.at[c][v]);
            }
        }
    }
}

KERNEL blocked_product(PRODUCT_PARAMETERS) {
    LOCAL_STORAGE(storage);
    const Job job = specialized(given);
    const Frame frame = FRAME;
    const i64 owned = first_group + group_id(), item = owned / shares_per_item(&job);
    const Term term = first_term(&job, &frame, alpha, x, y, item);
    const int terms = job.mirror == GENERAL ? 1 : 2;

    NO_UNROLL for (extent step = 0; step < steps_per_share(&job); ++step) {
        const Tile tile = tile_at(&job, (extent)(owned - item * shares_per_item(&job)), step);
        if (!tile_is_wanted(&job, tile)) continue;
        const extent end_depth = is_zero(alpha) ? tile.first_depth : tile.end_depth;
        // With nothing to add, a pass still stores the tile.
        const extent passes = MAX(CEIL_DIV(end_depth - tile.first_depth, DEPTH), 1) * terms;
        NO_UNROLL for (extent at = 0; at < passes; ++at) {
            Tile pass = tile;
            pass.first_depth += at / terms * DEPTH;
            pass.end_depth = MIN(pass.first_depth + DEPTH, end_depth);
            run_pass(&job, (LOCAL Cached*)storage, at % terms == 0 ? term : mirror_term(&job, term), pass, at == 0,
                     at == passes - 1, target_of(&job, &frame, c, item), remaining_alpha(&job, alpha), beta);
        }
    }
}
