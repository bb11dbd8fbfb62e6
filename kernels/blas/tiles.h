// The tile scheduler, which cuts C into tiles and assigns them to work-items, teams or groups.
//
// Each of those takes a work unit: either one tile, or a sweep over a column of tiles, a row of tiles or the whole
// matrix, with one tile in each step. For trmm in place, a unit spans the axis along which the triangular factor
// combines elements, in an order that overwrites only what later tiles do not read:
//
//     lower X, C is Y:    | 3 |    tile row r needs Y's depths up to r, so the last row goes first
//                         | 2 |
//                         | 1 |
//
// The planner defines TILE_ROWS and TILE_COLS. It sets SWEEPS_ROWS or SWEEPS_COLS if every unit spans that axis.
#pragma once
#include "blas/job.h"

typedef struct {
    extent row, col;
    // The range of depths to sum over. Outside it, a triangular factor is zero throughout the tile.
    extent first_depth, end_depth;
} Tile;

INLINE extent row_tiles(const Job* job) { return CEIL_DIV((extent)job->m, TILE_ROWS); }
INLINE extent col_tiles(const Job* job) { return CEIL_DIV((extent)job->n, TILE_COLS); }
INLINE bool sweeps_rows(const Job* job) { return SWEEPS_ROWS || job->alias == C_IS_Y; }
INLINE bool sweeps_cols(const Job* job) { return SWEEPS_COLS || job->alias == C_IS_X; }
INLINE extent units_down(const Job* job) { return sweeps_rows(job) ? 1 : row_tiles(job); }
INLINE extent steps_down(const Job* job) { return sweeps_rows(job) ? row_tiles(job) : 1; }

INLINE extent units_per_item(const Job* job) {
    return units_down(job) * (sweeps_cols(job) ? 1 : col_tiles(job));
}

INLINE extent steps_per_unit(const Job* job) {
    return steps_down(job) * (sweeps_cols(job) ? col_tiles(job) : 1);
}

INLINE void skip_zeros(Tile* tile, const Operand* factor, extent first, int len) {
    if (!is_triangular((int)factor->structure)) return;
    if (factor->triangle == LOWER) tile->end_depth = MIN(tile->end_depth, first + len);
    if (factor->triangle == UPPER) tile->first_depth = first;
}

// Reverses an index. The result is opaque because NVIDIA's compilers would otherwise distribute the subtraction over an
// address calculation, and widen its negative term as if it were unsigned.
INLINE extent from_far_end(extent index, extent count) {
    extent reversed = count - 1 - index;
#if !WIDE_SIZES
    if (count > 1) OPAQUE(reversed);
#endif
    return reversed;
}

INLINE Tile tile_at(const Job* job, extent unit, extent step) {
    extent down = unit % units_down(job) + step % steps_down(job);
    extent across = unit / units_down(job) + step / steps_down(job);
    if (job->x.triangle == LOWER) down = from_far_end(down, row_tiles(job));
    if (job->y.triangle == LOWER) across = from_far_end(across, col_tiles(job));
    Tile tile = {down * TILE_ROWS, across * TILE_COLS, 0, (extent)job->k};
    skip_zeros(&tile, &job->x, tile.row, TILE_ROWS);
    skip_zeros(&tile, &job->y, tile.col, TILE_COLS);
    return tile;
}

// Whether a block lies entirely in the triangle that is not stored.
INLINE bool block_is_outside(int triangle, extent row, int rows, extent col, int cols) {
    return is_outside(triangle, row + rows - 1, col) && is_outside(triangle, row, col + cols - 1);
}

INLINE bool tile_is_wanted(const Job* job, Tile tile) {
    return !block_is_outside((int)job->c.triangle, tile.row, TILE_ROWS, tile.col, TILE_COLS);
}

// The index of an element of a tile's `triangle` in packed storage.
INLINE u32 triangle_index(int triangle, u32 row, u32 col) {
    return triangle == LOWER ? row * (row + 1) / 2 + col : col * (col + 1) / 2 + row;
}
