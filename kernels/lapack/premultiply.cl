// B = A B in place, for a small square A. Each member holds whole columns of B in its registers. The matrices are staged.
#include "lapack/registers/tile.h"
#include "lapack/task.h"

SUBGROUP_KERNEL lapack_premultiply(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), bs = BATCH(B, b, number);
    stage_in(as, WHOLE);
    stage_in(bs, WHOLE);
    staging_barrier();

    const Matrix a = matrix_of(member, as), b = matrix_of(member, bs);
    Tile x;
    load_tile(member, &x, b, false);
    _Pragma("unroll 2") for (int i = 0; i < b.rows; ++i) {
        number sums[TILE_COLS];
        TILE_COL(c) sums[c] = ZERO;
        TILE_ROW(k) {
            const number factor = k < b.rows ? get(a, i, k) : ZERO;
            TILE_COL(c) sums[c] = multiply_add(factor, x.at[k][c], sums[c]);
        }
        TILE_COL(c) if (HAS_COL(c, b.cols)) set(b, i, COL_OF(c), sums[c]);
    }

    staging_barrier();
    stage_out(bs, WHOLE);
}
