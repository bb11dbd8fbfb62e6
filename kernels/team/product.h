// Register-blocked matrix products (gemm, symm, herk, trmm and the like) on matrices in any address space. Each
// work-item keeps the accumulators of one micro-tile of the result in registers. A micro-tile's rows and columns are
// interleaved with those of the others, so that adjacent work-items access adjacent elements:
//
//     0 2 0 2 0 2        four micro-tiles of 2 by 3
//     1 3 1 3 1 3
//     0 2 0 2 0 2
//     1 3 1 3 1 3
//
// None of these routines has a barrier.
#pragma once
#include "team/elements.h"
#include "team/structure.h"

// The longest side of a micro-tile.
#define MAX_MICRO_TILE 12

typedef struct {
    int rows, cols;
    // The position of the first element, the steps between rows and between columns, and the last row and column that
    // may be read.
    extent row, col, row_step, col_step, last_row, last_col;
} MicroTile;

#define MICRO_ROW(r) ALWAYS_UNROLL for (int r = 0; r < tile.rows; ++r)
#define MICRO_COL(c) ALWAYS_UNROLL for (int c = 0; c < tile.cols; ++c)

// The loop over k. It is unrolled further for global memory, to keep more loads in flight during the longer latency.
#if IS_FULLY_UNROLLED || !UNROLLS
#define EACH_LOCAL_TERM STEPS
#define EACH_GLOBAL_TERM STEPS
#else
#define EACH_LOCAL_TERM(p, depth) _Pragma("unroll 4") for (extent p = 0; p < (depth); ++p)
#define EACH_GLOBAL_TERM(p, depth) _Pragma("unroll 8") for (extent p = 0; p < (depth); ++p)
#endif

// Declares `name` as the accumulators of the MicroTile `tile`.
#define ZERO_ACCUMULATORS(name)                  \
    number name[MAX_MICRO_TILE][MAX_MICRO_TILE]; \
    MICRO_ROW(r) MICRO_COL(c) name[r][c] = ZERO

INLINE extent micro_tiles_in(extent rows, extent cols, int tile_rows, int tile_cols) {
    return CEIL_DIV(rows, tile_rows) * CEIL_DIV(cols, tile_cols);
}

// The `nth` micro-tile of the `rows` by `cols` block whose first element is at (`row`, `col`).
INLINE MicroTile micro_tile_at(extent nth, extent row, extent col, extent rows, extent cols, int tile_rows,
                               int tile_cols) {
    const extent down = CEIL_DIV(rows, tile_rows), across = CEIL_DIV(cols, tile_cols);
    const MicroTile tile = {tile_rows, tile_cols, row + nth % down, col + nth / down, down, across,
                            row + rows - 1, col + cols - 1};
    return tile;
}

// Indices are clamped to the block, so a micro-tile that overhangs its edge reads the last row or column again.
INLINE extent row_in(MicroTile tile, int r) { return MIN(tile.row + r * tile.row_step, tile.last_row); }
INLINE extent col_in(MicroTile tile, int c) { return MIN(tile.col + c * tile.col_step, tile.last_col); }

INLINE void accumulate_elements(number acc[][MAX_MICRO_TILE], MicroTile tile, Matrix x) {
    MICRO_COL(c) MICRO_ROW(r) acc[r][c] = add(acc[r][c], get(x, row_in(tile, r), col_in(tile, c)));
}

// A rank-one update with column p of X and row p of Y.
INLINE void add_term(number acc[][MAX_MICRO_TILE], MicroTile tile, Structured x, Structured y, extent p) {
    number x_fragment[MAX_MICRO_TILE];
    MICRO_ROW(r) x_fragment[r] = element_of(x, row_in(tile, r), p);
    MICRO_COL(c) {
        const number y_element = element_of(y, p, col_in(tile, c));
        MICRO_ROW(r) acc[r][c] = multiply_add(x_fragment[r], y_element, acc[r][c]);
    }
}

INLINE void accumulate(number acc[][MAX_MICRO_TILE], MicroTile tile, Structured x, Structured y, extent depth) {
    // If both factors are in global memory, the deeper unrolling would need too many registers.
    const bool has_one_global_factor = UNROLLS && IS_IN(x.stored, IN_GLOBAL) != IS_IN(y.stored, IN_GLOBAL);
    if (has_one_global_factor) EACH_GLOBAL_TERM(p, depth) add_term(acc, tile, x, y, p);
    else EACH_LOCAL_TERM(p, depth) add_term(acc, tile, x, y, p);
}

// Within `region`, result = alpha * accumulators + beta * addend. The addend may be the result itself.
typedef struct {
    number alpha, beta;
    Matrix addend, result;
    int region;
    bool has_real_diagonal;
} Epilogue;

// Runs `statement` for each accumulator (`r`, `c`) whose position (`i`, `j`) is in `region`. `element` is a view of `m`
// that starts there. The view is advanced by additions, because multiplying by run-time strides is expensive.
#define FOR_MICRO_TILE(m, region, statement)                                \
    Matrix column = trailing(m, tile.row, tile.col);                        \
    MICRO_COL(c) {                                                          \
        const extent j = tile.col + c * tile.col_step;                      \
        if (j > tile.last_col) break;                                       \
        Matrix element = column;                                            \
        MICRO_ROW(r) {                                                      \
            const extent i = tile.row + r * tile.row_step;                  \
            if (i <= tile.last_row && !IS_OUTSIDE(region, i, j)) statement; \
            element = trailing(element, tile.row_step, 0);                  \
        }                                                                   \
        column = trailing(column, 0, tile.col_step);                        \
    }

INLINE void store_accumulators(number acc[][MAX_MICRO_TILE], MicroTile tile, Epilogue epilogue) {
    MICRO_COL(c) MICRO_ROW(r) acc[r][c] = scale(epilogue.alpha, acc[r][c]);
    if (!is_zero(epilogue.beta)) {
        FOR_MICRO_TILE(epilogue.addend, epilogue.region, {
            acc[r][c] = add(acc[r][c], scale(epilogue.beta, get(element, 0, 0)));
        })
    }
    FOR_MICRO_TILE(epilogue.result, epilogue.region, {
        set(element, 0, 0, epilogue.has_real_diagonal && i == j ? from_real(real_part(acc[r][c])) : acc[r][c]);
    })
}

INLINE void multiply_matrices(ThreadMap threads, int tile_rows, int tile_cols, Structured x, Structured y,
                              Epilogue epilogue) {
    const extent rows = epilogue.result.rows, cols = epilogue.result.cols;
    EACH_ASSIGNED(nth, micro_tiles_in(rows, cols, tile_rows, tile_cols)) {
        const MicroTile tile = micro_tile_at(nth, 0, 0, rows, cols, tile_rows, tile_cols);
        ZERO_ACCUMULATORS(acc);
        if (!is_zero(epilogue.alpha)) accumulate(acc, tile, x, y, x.stored.cols);
        store_accumulators(acc, tile, epilogue);
    }
}

// In-place trmm: B = alpha A B for a triangular A. A work-item computes a whole column, in an order that reads each
// element before it is overwritten.
INLINE void multiply_in_place(ThreadMap threads, number alpha, Structured a, Matrix b) {
    EACH_ASSIGNED(j, b.cols) STEPS(step, b.rows) {
        const extent i = a.is_lower ? b.rows - 1 - step : step;
        number sum = ZERO;
        for (extent p = a.is_lower ? 0 : i; p < (a.is_lower ? i + 1 : b.rows); ++p) {
            sum = multiply_add(element_of(a, i, p), get(b, p, j), sum);
        }
        set(b, i, j, is_zero(alpha) ? ZERO : scale(alpha, sum));
    }
}
