// Forward substitution for the diagonal blocks of a large solver, whose latency holds up everything else.
//
// Each member has whole columns of B, so its steps need no barriers. It keeps a few rows in registers, subtracts all
// earlier rows from them, and then solves for them. The code is short and is reused for every such block of rows,
// whereas a kernel that is unrolled over the whole triangle has to fetch every instruction that it runs.
//
// Given: EXCHANGE_AT, where local memory has room for each team's divisors of the diagonal.
#pragma once
#include "lapack/memory/columns.h"

#define ROW_BLOCK 8

// The matrix in local memory with its rows in reverse order.
INLINE Matrix upside_down(Matrix m) {
    Matrix flipped = sized(trailing(m, m.rows - 1, 0), m.rows, m.cols);
    flipped.row_stride = -m.row_stride;
    return flipped;
}

// `solve_triangle` for a team whose grid has one row.
INLINE void solve_by_row_blocks(const Member* member, Matrix a, bool is_lower, bool is_unit, number alpha, Matrix b) {
    // Back substitution is forward substitution with the rows and the columns reversed.
    if (!is_lower) a = transposed(upside_down(transposed(upside_down(a)))), b = upside_down(b);
    LOCAL Divisor* const divisors = LOCAL_AT(Divisor, member->storage, EXCHANGE_AT) + member->team * A_ROWS;
    if (!is_unit) {
        EACH(k, 0, a.rows) divisors[k] = divisor_of(get(a, k, k));
        team_barrier();
    }
    NO_UNROLL for (extent j = member->col; j < b.cols; j += TEAM_COLS) {
        NO_UNROLL for (extent top = 0; top < b.rows; top += ROW_BLOCK) {
            // Rows past the end repeat the last one, and are not stored.
            extent rows[ROW_BLOCK];
            number x[ROW_BLOCK];
            UNROLLED(r, ROW_BLOCK) rows[r] = MIN(top + r, b.rows - 1), x[r] = scale(alpha, get(b, rows[r], j));
            NO_UNROLL for (extent left = 0; left < top; left += LOADS_AHEAD) UNROLLED(c, LOADS_AHEAD) {
                const number solved = get(b, left + c, j);
                UNROLLED(r, ROW_BLOCK) x[r] = subtract_product(get(a, rows[r], left + c), solved, x[r]);
            }
            UNROLLED(c, ROW_BLOCK) {
                if (!is_unit) x[c] = divide(x[c], divisors[rows[c]]);
                UNROLLED(r, ROW_BLOCK) if (r > c) x[r] = subtract_product(get(a, rows[r], rows[c]), x[c], x[r]);
            }
            UNROLLED(r, ROW_BLOCK) if (top + r < b.rows) set(b, top + r, j, x[r]);
        }
    }
    team_barrier();
}
