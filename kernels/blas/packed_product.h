// The mainloop and the epilogue of blas/packed.cl, which multiply whole matrices that are staged in local memory.
//
// The micro-tiles cover a block, which is usually one matrix of C. If a factor is shared, the batch is folded into m or
// n, so that the block is all of the group's matrices side by side. A micro-tile then spans several items and reuses
// the shared factor across them, however thin each one is:
//
//     shared X   +---+ +---+---+---+---+
//                |   | | 0 | 1 | 2 | 3 |      FOLD_COLS = ITEMS = 4
//                +---+ +---+---+---+---+
//
// M, N and K must be constants. The planner also defines ITEMS (the matrices that a group holds), FOLD_ROWS and
// FOLD_COLS (the matrices down and across a block), and DEPTH_STEP (the depths in one unrolled iteration).
#pragma once
#include "blas/epilogue.h"
#include "blas/register_tile.h"
#include "blas/stage.h"

#define FOLD (FOLD_ROWS * FOLD_COLS)
#define MAX_OWNED MAX(THREAD_ROWS, THREAD_COLS)

// The rows of a staged factor that one work-item multiplies.
typedef struct {
    Staging staging;
    bool conjugate;
    int count;
    LOCAL const input* start[MAX_OWNED];
} OwnedRows;

// The values of those rows at the depths of one iteration. This is a separate struct because NVIDIA's compiler
// sometimes leaves the values on the stack if they are in one struct with the constants that index them.
typedef struct {
    number at[DEPTH_STEP][MAX_OWNED];
} Fragment;

// Rows past the edge repeat the last vector of rows. Their accumulators are discarded.
INLINE LOCAL const input* row_start(Staging staging, LOCAL const input* staged, u32 block, u32 fold, u32 row,
                                    int vector) {
    row = MIN(row, fold * staging.rows - vector);
    return staged + local_offset(staging, block * FOLD + row / staging.rows, row % staging.rows, 0);
}

// Reads packets along whichever axis is contiguous in local memory.
INLINE void read_fragment(Fragment* fragment, const OwnedRows* rows, int first, int depths) {
    const Staging staging = rows->staging;
    const int width = staging.read_width, depth_pitch = local_offset(staging, 0, 0, 1);
    UNROLL for (int p = 0; p < DEPTH_STEP; ++p) {
        UNROLL for (int r = 0; r < MAX_OWNED; ++r) {
            if (p >= depths || r >= rows->count || (staging.lines_are_cols ? r : p) % width != 0) continue;
            Packet packet;
            LOAD_PACKET(packet, LOCAL, rows->start[r] + (first + p) * depth_pitch, width * sizeof(input));
            UNROLL for (int e = 0; e < MAX(X_READ_WIDTH, Y_READ_WIDTH); ++e) {
                // An out-of-range index, even in dead code, would move the array from registers to the stack.
                const int depth = MIN(staging.lines_are_cols ? p : p + e, DEPTH_STEP - 1);
                const int row = MIN(staging.lines_are_cols ? r + e : r, MAX_OWNED - 1);
                if (e >= width) continue;
                fragment->at[depth][row] = conjugate_if(rows->conjugate, from_input(input_at(packet, e)));
            }
        }
    }
}

INLINE void add_depths(Accumulators* acc, const OwnedRows* left, const OwnedRows* right, int first, int depths) {
    Fragment x, y;
    read_fragment(&x, left, first, depths);
    read_fragment(&y, right, first, depths);
    UNROLL for (int p = 0; p < DEPTH_STEP; ++p) {
        if (p < depths) add_outer_product(acc, x.at[p], y.at[p]);
    }
}

// The mainloop: accumulates the work-item's micro-tile of one block.
INLINE void multiply_staged(const Job* job, Accumulators* acc, ThreadCoord thread, u32 block, Staging x_staging,
                            LOCAL const input* x, Staging y_staging, LOCAL const input* y) {
    OwnedRows left = {x_staging, job->x.conjugate != 0, THREAD_ROWS};
    OwnedRows right = {y_staging, job->y.conjugate != 0, THREAD_COLS};
    UNROLL for (int r = 0; r < THREAD_ROWS; ++r) {
        left.start[r] = row_start(x_staging, x, block, FOLD_ROWS, owned_row(thread, r), ROW_VECTOR);
    }
    UNROLL for (int c = 0; c < THREAD_COLS; ++c) {
        right.start[c] = row_start(y_staging, y, block, FOLD_COLS, owned_col(thread, c), COL_VECTOR);
    }
    NO_UNROLL for (int pass = 0; pass < K / DEPTH_STEP; ++pass) {
        add_depths(acc, &left, &right, pass * DEPTH_STEP, DEPTH_STEP);
    }
    add_depths(acc, &left, &right, K - K % DEPTH_STEP, K % DEPTH_STEP);
}

INLINE void stage_accumulators(const Accumulators* acc, ThreadCoord thread, u32 block, Staging staging,
                               LOCAL number* results) {
    FOR_EACH_ACCUMULATOR(r, c) {
        const u32 row = owned_row(thread, r - r % ROW_VECTOR), col = owned_col(thread, c - c % COL_VECTOR);
        if (row < FOLD_ROWS * M && col < FOLD_COLS * N) {
            LOCAL number* vector = results + local_offset(staging, block * FOLD + row / M + col / N, row % M, col % N);
            vector[local_offset(staging, 0, r % ROW_VECTOR, c % COL_VECTOR)] = acc->at[r][c];
        }
    }
}

// The new value of element `index` of C's sequence, whose accumulator has been staged at `results[offset]`.
INLINE output staged_result(const Job* job, const IterSpace* space, Staging staging, LOCAL const number* results,
                            GLOBAL output* c, i64 first, u32 index, u32 offset, number alpha, number beta, output old) {
    Place at = place_of(staging, index);
    number product = scale(alpha, results[offset]);
    if (job->mirror != GENERAL) {
        number opposite = scale(alpha, results[local_offset(staging, at.item, at.col, at.row)]);
        product = add(product, conjugate_if(job->mirror == HERMITIAN, opposite));
    }
    return apply_epilogue(job, target_of(job, space, c, first + at.item), at.row, at.col, product, beta, old);
}

// The same for a packet, which holds C's old values on entry.
INLINE void update_packet(const Job* job, const IterSpace* space, Staging staging, LOCAL const number* results,
                          GLOBAL output* c, i64 first, u32 index, u32 offset, number alpha, number beta,
                          Packet* packet) {
    // Rounding to a multiple of the packet's width changes nothing, but proves the alignment to the compiler.
    offset = offset / C_WIDTH * C_WIDTH;
    UNROLL for (int e = 0; e < C_WIDTH; ++e) {
        const output old = output_at(*packet, e);
        set_output(packet, e,
                   staged_result(job, space, staging, results, c, first, index + e, offset + e, alpha, beta, old));
    }
}

// A triangle of C is stored in packets of one element, so the diagonal never cuts through a packet.
INLINE bool packet_is_result(const Job* job, Staging staging, u32 index, u32 end) {
    Place at = place_of(staging, index);
    return packet_is_whole(staging, index, end) && !is_outside((int)job->c.triangle, at.row, at.col);
}

#define STORE_ITERATIONS CEIL_DIV(ITEMS * M * N, GROUP_SIZE * C_WIDTH)

// The epilogue: updates `items` matrices of C, beginning with item `first`.
INLINE void store_staged(const Job* job, const IterSpace* space, Staging staging, LOCAL const number* results,
                         GLOBAL output* c, i64 first, u32 items, number alpha, number beta) {
    const u32 end = items * M * N;
    c += item_position(job, &job->c, first);
    Packet packets[STORE_ITERATIONS];
    UNROLL for (u32 i = 0; i < STORE_ITERATIONS; ++i) {
        u32 index = (i * GROUP_SIZE + local_id()) * C_WIDTH;
        packets[i] = zero_packet();
        if (reads_old(beta) && packet_is_result(job, staging, index, end)) {
            GLOBAL output* from = c + global_offset_of(job, &job->c, staging, first, index);
            LOAD_PACKET(packets[i], GLOBAL, from, C_WIDTH * sizeof(output));
        }
    }
    UNROLL for (u32 i = 0; i < STORE_ITERATIONS; ++i) {
        u32 index = (i * GROUP_SIZE + local_id()) * C_WIDTH;
        if (packet_is_result(job, staging, index, end)) {
            const u32 offset = local_offset_of(staging, index);
            update_packet(job, space, staging, results, c, first, index, offset, alpha, beta, &packets[i]);
            GLOBAL output* to = c + global_offset_of(job, &job->c, staging, first, index);
            store_packet(to, packets[i], C_WIDTH * sizeof(output));
        }
    }
    if (M * N % C_WIDTH != 0) {
        NO_UNROLL for (u32 index = end - end % C_WIDTH + local_id(); index < end; index += GROUP_SIZE) {
            GLOBAL output* to = c + global_offset_of(job, &job->c, staging, first, index);
            output old = reads_old(beta) ? *to : to_output(from_real(0));
            *to = staged_result(job, space, staging, results, c, first, index, index, alpha, beta, old);
        }
    }
}
