// Products of real doubles on tensor cores, by teams of whole warps. A warp takes a block of the result, and a
// lane's sums are a patch of it: every eighth row from its quad's, and every fourth column from its place in the quad.
#pragma once
#include "dialect/mma.h"
#include "team/product.h"

INLINE number term_or_zero(Matrix m, extent i, extent p) { return p < m.cols ? get(m, i, p) : 0; }

INLINE void accumulate_on_cores(number sums[][LONGEST_PATCH], Patch patch, Matrix x, Matrix y) {
    // The instruction gives a lane two neighbouring columns, so those are loaded from four apart.
    const extent first_col = patch.col - lane_in_quad() + quad_id() / 2 + quad_id() % 2 * 4;
    EACH_FAR_TERM(step, CEIL_DIV(x.cols, 8)) {
        const extent p = 8 * step + lane_in_quad();
        double b[LONGEST_PATCH];
        PATCH_COL(c) b[c] = term_or_zero(transposed(y), MIN(first_col + c / 2 * 8, patch.last_col), p + c % 2 * 4);
        ALWAYS_UNROLL for (int r = 0; r < patch.rows; r += 2) {
            double a[4];
            ALWAYS_UNROLL for (int part = 0; part < 4; ++part) {
                a[part] = term_or_zero(x, row_in(patch, r + part % 2), p + part / 2 * 4);
            }
            ALWAYS_UNROLL for (int c = 0; c < patch.cols; c += 2) {
                double atom[4] = {sums[r][c], sums[r][c + 1], sums[r + 1][c], sums[r + 1][c + 1]};
                mma_doubles(atom, a, b + c);
                sums[r][c] = atom[0], sums[r][c + 1] = atom[1], sums[r + 1][c] = atom[2], sums[r + 1][c + 1] = atom[3];
            }
        }
    }
}

// Both sides of a patch are even.
INLINE void multiply_on_cores(const Seat* seat, int patch_rows, int patch_cols, Matrix x, Matrix y, Update update) {
    const extent rows = update.result.rows, cols = update.result.cols, down = CEIL_DIV(rows, 8 * patch_rows);
    const Deal deal = {seat->lane / WARP_SIZE, TEAM_SIZE / WARP_SIZE};
    EACH_DEALT(nth, down * CEIL_DIV(cols, 4 * patch_cols)) {
        const extent row = nth % down * 8 * patch_rows + quad_id(), col = nth / down * 4 * patch_cols + lane_in_quad();
        const Patch patch = {patch_rows, patch_cols, row, col, 8, 4, rows - 1, cols - 1};
        ZERO_SUMS(sums);
        accumulate_on_cores(sums, patch, x, y);
        put_sums(sums, patch, update);
    }
}
