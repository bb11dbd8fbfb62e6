// Products of matrices in any memory. Each work-item keeps the sums of a patch of the result in registers.
// A patch's rows and columns are spread out, so that neighbouring work-items touch neighbouring elements:
//
//     0 2 0 2 0 2        four patches of 2 by 3
//     1 3 1 3 1 3
//     0 2 0 2 0 2
//     1 3 1 3 1 3
//
// None of these routines has a barrier.
#pragma once
#include "team/elements.h"
#include "team/structure.h"

#define LONGEST_PATCH 12

typedef struct {
    int rows, cols;
    // Its first element, the steps to its others, and the last row and column that may be read.
    extent row, col, row_gap, col_gap, last_row, last_col;
} Patch;

#define PATCH_ROW(r) ALWAYS_UNROLL for (int r = 0; r < patch.rows; ++r)
#define PATCH_COL(c) ALWAYS_UNROLL for (int c = 0; c < patch.cols; ++c)

// Global memory answers later, so more of its loads are started at once.
#if IS_STRAIGHT || !UNROLLS
#define EACH_NEAR_TERM STEPS
#define EACH_FAR_TERM STEPS
#else
#define EACH_NEAR_TERM(p, depth) _Pragma("unroll 4") for (extent p = 0; p < (depth); ++p)
#define EACH_FAR_TERM(p, depth) _Pragma("unroll 8") for (extent p = 0; p < (depth); ++p)
#endif

// Declares `name`, the sums of `patch`.
#define ZERO_SUMS(name)                        \
    number name[LONGEST_PATCH][LONGEST_PATCH]; \
    PATCH_ROW(r) PATCH_COL(c) name[r][c] = ZERO

INLINE extent patches_in(extent rows, extent cols, int patch_rows, int patch_cols) {
    return CEIL_DIV(rows, patch_rows) * CEIL_DIV(cols, patch_cols);
}

// The `nth` patch of the block of so many `rows` and `cols` whose first element is at (`row`, `col`).
INLINE Patch patch_at(extent nth, extent row, extent col, extent rows, extent cols, int patch_rows, int patch_cols) {
    const extent down = CEIL_DIV(rows, patch_rows), across = CEIL_DIV(cols, patch_cols);
    const Patch patch = {patch_rows, patch_cols, row + nth % down, col + nth / down, down, across,
                         row + rows - 1, col + cols - 1};
    return patch;
}

// Beyond the block's edge, a patch repeats its last row or column.
INLINE extent row_in(Patch patch, int r) { return MIN(patch.row + r * patch.row_gap, patch.last_row); }
INLINE extent col_in(Patch patch, int c) { return MIN(patch.col + c * patch.col_gap, patch.last_col); }

INLINE void accumulate_elements(number sums[][LONGEST_PATCH], Patch patch, Matrix x) {
    PATCH_COL(c) PATCH_ROW(r) sums[r][c] = add(sums[r][c], get(x, row_in(patch, r), col_in(patch, c)));
}

INLINE void add_term(number sums[][LONGEST_PATCH], Patch patch, Structured x, Structured y, extent p) {
    number column[LONGEST_PATCH];
    PATCH_ROW(r) column[r] = element_of(x, row_in(patch, r), p);
    PATCH_COL(c) {
        const number across = element_of(y, p, col_in(patch, c));
        PATCH_ROW(r) sums[r][c] = multiply_add(column[r], across, sums[r][c]);
    }
}

INLINE void accumulate(number sums[][LONGEST_PATCH], Patch patch, Structured x, Structured y, extent depth) {
    // With both factors there, the registers would not hold so many.
    const bool is_far = UNROLLS && IS_IN(x.stored, IN_GLOBAL) != IS_IN(y.stored, IN_GLOBAL);
    if (is_far) EACH_FAR_TERM(p, depth) add_term(sums, patch, x, y, p);
    else EACH_NEAR_TERM(p, depth) add_term(sums, patch, x, y, p);
}

// In its `region`, the result becomes alpha times the sums, plus beta times the addend, which may be itself.
typedef struct {
    number alpha, beta;
    Matrix addend, result;
    int region;
    bool has_real_diagonal;
} Update;

// Runs `statement` for each sum (`r`, `c`) in `region`, with its element (`i`, `j`) of `m` at the corner of `at`.
// It steps from one to the next, since strides that are not constants are dear to multiply by.
#define FOR_PATCH_ELEMENTS(m, region, statement)                             \
    Matrix column = corner(m, patch.row, patch.col);                         \
    PATCH_COL(c) {                                                           \
        const extent j = patch.col + c * patch.col_gap;                      \
        if (j > patch.last_col) break;                                       \
        Matrix at = column;                                                  \
        PATCH_ROW(r) {                                                       \
            const extent i = patch.row + r * patch.row_gap;                  \
            if (i <= patch.last_row && !IS_OUTSIDE(region, i, j)) statement; \
            at = corner(at, patch.row_gap, 0);                               \
        }                                                                    \
        column = corner(column, 0, patch.col_gap);                           \
    }

INLINE void put_sums(number sums[][LONGEST_PATCH], Patch patch, Update update) {
    PATCH_COL(c) PATCH_ROW(r) sums[r][c] = scale(update.alpha, sums[r][c]);
    if (!is_zero(update.beta)) {
        FOR_PATCH_ELEMENTS(update.addend, update.region, {
            sums[r][c] = add(sums[r][c], scale(update.beta, get(at, 0, 0)));
        })
    }
    FOR_PATCH_ELEMENTS(update.result, update.region, {
        set(at, 0, 0, update.has_real_diagonal && i == j ? from_real(real_part(sums[r][c])) : sums[r][c]);
    })
}

INLINE void multiply_matrices(Deal deal, int patch_rows, int patch_cols, Structured x, Structured y, Update update) {
    const extent rows = update.result.rows, cols = update.result.cols;
    EACH_DEALT(nth, patches_in(rows, cols, patch_rows, patch_cols)) {
        const Patch patch = patch_at(nth, 0, 0, rows, cols, patch_rows, patch_cols);
        ZERO_SUMS(sums);
        if (!is_zero(update.alpha)) accumulate(sums, patch, x, y, x.stored.cols);
        put_sums(sums, patch, update);
    }
}

// B = alpha A B in place, for a triangular A. Each column is swept so that no element is read after it has changed.
INLINE void multiply_in_place(Deal deal, number alpha, Structured a, Matrix b) {
    EACH_DEALT(j, b.cols) STEPS(step, b.rows) {
        const extent i = a.is_lower ? b.rows - 1 - step : step;
        number sum = ZERO;
        for (extent p = a.is_lower ? 0 : i; p < (a.is_lower ? i + 1 : b.rows); ++p) {
            sum = multiply_add(element_of(a, i, p), get(b, p, j), sum);
        }
        set(b, i, j, is_zero(alpha) ? ZERO : scale(alpha, sum));
    }
}
