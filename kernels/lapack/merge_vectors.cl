// The last phase of a merge: C = B times the vectors of the secular equation, which are the left ones if `task.kind` is
// one. Those are computed as they are needed, and deflated columns are only copied. lapack/merge.h has the method.
//
// Each slice is a tile of one node's diagonal block of C.
//
// Given: MERGED_ROWS, the rows of a tile that each member has; MERGED_COLS, the columns of a tile; MERGED_DEPTH, the
// number of the secular vectors' rows that are in local memory at a time; EXCHANGE_AT, where those are.
#include "lapack/merge.h"

SUBGROUP_KERNEL lapack_merge_vectors(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, real), bs = BATCH(B, b, real), cs = BATCH(C, c, real);
    const Matrix table = matrix_of(member, as), old = matrix_of(member, bs), merged = matrix_of(member, cs);
    LOCAL real* const basis = LOCAL_AT(real, storage, EXCHANGE_AT);
    const bool is_left = task.kind != 0;

    const i64 max_len = ((table.rows - 1) >> task.level) + 1, slice = slice_index(task, range);
    const i64 down = CEIL_DIV(max_len, MERGED_ROWS * TEAM_SIZE), across = CEIL_DIV(max_len, MERGED_COLS);
    const Node node = node_at(task, table, slice / (down * across));
    const Matrix own = rows_of(table, node);
    const int count = (int)ENTRY(own, KEPT_COUNT, 0), first_root = (int)(slice / down % across) * MERGED_COLS;
    const int top = node.first + (int)(slice % down) * MERGED_ROWS * TEAM_SIZE + member->lane;

    real sums[MERGED_ROWS][MERGED_COLS];
    UNROLLED(r, MERGED_ROWS) UNROLLED(c, MERGED_COLS) sums[r][c] = 0;
    NO_UNROLL for (int first = 0; first < count && first_root < count; first += MERGED_DEPTH) {
        EACH(index, 0, MERGED_DEPTH * MERGED_COLS) {
            const int k = first + (int)index / MERGED_COLS, root = first_root + (int)index % MERGED_COLS;
            basis[index] = k >= count || root >= count ? 0
                : vector_element(own, k, root, is_left) * ENTRY(own, is_left ? LEFT_FACTOR : RIGHT_FACTOR, root);
        }
        team_barrier();
        const int depth = top <= node.last ? MIN(count - first, MERGED_DEPTH) : 0;
        _Pragma("unroll 8") for (int k = 0; k < depth; ++k) {
            const int column = (int)ENTRY(own, COLUMN, first + k);
            UNROLLED(r, MERGED_ROWS) {
                const real element = get(old, MIN(top + r * TEAM_SIZE, node.last), column);
                UNROLLED(c, MERGED_COLS) sums[r][c] += element * basis[k * MERGED_COLS + c];
            }
        }
        team_barrier();
    }

    UNROLLED(c, MERGED_COLS) {
        if (first_root + c > node.last - node.first) continue;
        const int column = (int)ENTRY(own, COLUMN, first_root + c);
        UNROLLED(r, MERGED_ROWS) {
            const int row = top + r * TEAM_SIZE;
            if (row <= node.last) set(merged, row, column, first_root + c < count ? sums[r][c] : get(old, row, column));
        }
    }
}
