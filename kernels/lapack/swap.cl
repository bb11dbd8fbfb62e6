// laswp: applies the row interchanges in the list to B, in reverse order if `task.kind` is one. A pivot that is out of
// range is skipped. Each group takes a slice of B's columns.
//
// Interchanges depend on each other, so making them one by one would wait for global memory each time. A group instead
// composes a chunk of them into a permutation, and then moves all the rows that it affects at once.
//
// Given: EXCHANGE_AT, where local memory has room for three indices for each work-item.
#include "lapack/slices.h"

// A chunk's interchanges affect at most one row for each member.
#define CHUNK (TEAM_SIZE / 2)
// The elements that a member loads before any is stored.
#define MOVES 8
#define UNMOVED 0xffffffffu

// Finds the row that this member answers for, and where its final contents come from. The first `len` members have
// the rows from `first` on, and the next `len` have the rows with which those are exchanged.
INLINE void trace(const Member* member, LOCAL const u32* others, u32 first, int len, bool is_reversed, LOCAL u32* to,
                  LOCAL u32* from) {
    const int nth = member->lane - len;
    const u32 row = nth < 0 ? first + member->lane : others[MIN(nth, len - 1)];
    bool is_repeated = nth >= len || (nth >= 0 && row - first < (u32)len);
    u32 source = row;
    _Pragma("unroll 4") for (int step = 0; step < len; ++step) {
        const int k = is_reversed ? step : len - 1 - step;
        const u32 other = others[k];
        source = source == first + k ? other : source == other ? first + k : source;
        is_repeated |= k < nth && other == row;
    }
    to[member->lane] = is_repeated || source == row ? UNMOVED : row;
    from[member->lane] = source;
}

// Makes the first `len` moves in every column of `m`. Adjacent members go along a row if its elements are adjacent.
INLINE void move_rows(const Member* member, Matrix m, LOCAL const u32* to, LOCAL const u32* from, int len) {
    int row_bits = 1, col_bits = 0;
    while ((1 << row_bits) < len) ++row_bits;
    while ((1 << (row_bits + col_bits)) < MOVES * TEAM_SIZE) ++col_bits;
    const bool is_row_major = m.col_stride == 1;
    NO_UNROLL for (extent left = 0; left < m.cols; left += 1 << col_bits) {
        number moved[MOVES];
        u32 rows[MOVES];
        int cols[MOVES];
        UNROLLED(nth, MOVES) {
            const int index = nth * TEAM_SIZE + member->lane;
            const int move = is_row_major ? index >> col_bits : index & ((1 << row_bits) - 1);
            cols[nth] = is_row_major ? index & ((1 << col_bits) - 1) : index >> row_bits;
            rows[nth] = left + cols[nth] < m.cols ? to[move] : UNMOVED;
            moved[nth] = rows[nth] != UNMOVED ? get(m, from[move], left + cols[nth]) : ZERO;
        }
        team_barrier();
        UNROLLED(nth, MOVES) if (rows[nth] != UNMOVED) set(m, rows[nth], left + cols[nth], moved[nth]);
    }
}

SUBGROUP_KERNEL lapack_swap(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch bs = BATCH(B, b, number), list = BATCH(LIST, list, int);
    const Matrix whole = matrix_of(member, bs), pivots = matrix_of(member, list);
    const Matrix b = within(slice_along(task, range, whole, false), whole);
    const bool is_reversed = task.kind != 0;
#if TEAM_SIZE == 1
    swap_rows(member, b, pivots, (int)task.pivot_base, is_reversed);
#else
    LOCAL u32 *const to = LOCAL_AT(u32, storage, EXCHANGE_AT), *const from = to + TEAM_SIZE;
    LOCAL u32* const others = from + TEAM_SIZE;
    const int chunks = (int)CEIL_DIV(pivots.rows, CHUNK);
    NO_UNROLL for (int chunk = 0; chunk < chunks; ++chunk) {
        const u32 first = (is_reversed ? chunks - 1 - chunk : chunk) * CHUNK;
        const int len = (int)MIN(pivots.rows - first, CHUNK);
        if (member->lane < len) {
            const u32 other = (u32)index_at(pivots, first + member->lane) - (u32)task.pivot_base;
            others[member->lane] = other < b.rows ? other : first + member->lane;
        }
        team_barrier();
        trace(member, others, first, len, is_reversed, to, from);
        team_barrier();
        move_rows(member, b, to, from, 2 * len);
    }
#endif
}
