// Products of whole matrices that are staged in local memory, and the way of their results out.
//
// Register tiles cover a block: one matrix of C or, when a factor is shared, all of the group's side by
// side. A tile then spans items and reuses the shared factor across them, however thin each is:
//
//     shared X   +---+ +---+---+---+---+
//                |   | | 0 | 1 | 2 | 3 |      FOLD_COLS = ITEMS = 4
//                +---+ +---+---+---+---+
//
// Given: M, N, K; ITEMS, the matrices that a group holds; FOLD_ROWS and FOLD_COLS, those of a block,
// down and across; DEPTH_STEP, the depths in one unrolled pass.
#pragma once
#include "blas/epilogue.h"
#include "blas/register_tile.h"
#include "blas/stage.h"

#define FOLD (FOLD_ROWS * FOLD_COLS)
#define MAX_OWNED MAX(ITEM_ROWS, ITEM_COLS)

// A work-item's rows of a staged factor.
typedef struct {
    Staging staging;
    bool conjugate;
    int count;
    LOCAL const input* start[MAX_OWNED];
} OwnedRows;

// Their values at the depths of one pass. In one struct with the constants that index them, NVIDIA's
// compiler at times leaves them on the stack.
typedef struct {
    number at[DEPTH_STEP][MAX_OWNED];
} Fragment;

// Rows past the edge repeat the last run; their sums are dropped.
INLINE LOCAL const input* row_start(Staging staging, LOCAL const input* staged, u32 block, u32 fold, u32 row, int run) {
    row = MIN(row, fold * staging.rows - run);
    return staged + local_offset(staging, block * FOLD + row / staging.rows, row % staging.rows, 0);
}

// Reads in packets along whichever axis is contiguous.
INLINE void read_fragment(Fragment* fragment, const OwnedRows* rows, int first, int depths) {
    const Staging staging = rows->staging;
    const int width = staging.read_width, depth_pitch = local_offset(staging, 0, 0, 1);
    UNROLL for (int p = 0; p < DEPTH_STEP; ++p) {
        UNROLL for (int r = 0; r < MAX_OWNED; ++r) {
            if (p >= depths || r >= rows->count || (staging.lines_are_cols ? r : p) % width != 0) continue;
            Packet packet;
            LOAD_PACKET(packet, LOCAL, rows->start[r] + (first + p) * depth_pitch, width * sizeof(input));
            UNROLL for (int e = 0; e < MAX(X_READ_WIDTH, Y_READ_WIDTH); ++e) {
                // An index past the array, even in dead code, moves it from registers to the stack.
                const int depth = MIN(staging.lines_are_cols ? p : p + e, DEPTH_STEP - 1);
                const int row = MIN(staging.lines_are_cols ? r + e : r, MAX_OWNED - 1);
                if (e >= width) continue;
                fragment->at[depth][row] = conjugate_if(rows->conjugate, from_input(input_at(packet, e)));
            }
        }
    }
}

INLINE void add_depths(Sums* sums, const OwnedRows* left, const OwnedRows* right, int first, int depths) {
    Fragment x, y;
    read_fragment(&x, left, first, depths);
    read_fragment(&y, right, first, depths);
    UNROLL for (int p = 0; p < DEPTH_STEP; ++p) {
        if (p < depths) add_outer_product(sums, x.at[p], y.at[p]);
    }
}

// Adds one block's product to a seat's sums.
INLINE void multiply_staged(const Job* job, Sums* sums, Seat seat, u32 block, Staging x_staging,
                            LOCAL const input* x, Staging y_staging, LOCAL const input* y) {
    OwnedRows left = {x_staging, job->x.conjugate != 0, ITEM_ROWS};
    OwnedRows right = {y_staging, job->y.conjugate != 0, ITEM_COLS};
    UNROLL for (int r = 0; r < ITEM_ROWS; ++r) {
        left.start[r] = row_start(x_staging, x, block, FOLD_ROWS, owned_row(seat, r), ROW_VECTOR);
    }
    UNROLL for (int c = 0; c < ITEM_COLS; ++c) {
        right.start[c] = row_start(y_staging, y, block, FOLD_COLS, owned_col(seat, c), COL_VECTOR);
    }
    NO_UNROLL for (int pass = 0; pass < K / DEPTH_STEP; ++pass) {
        add_depths(sums, &left, &right, pass * DEPTH_STEP, DEPTH_STEP);
    }
    add_depths(sums, &left, &right, K - K % DEPTH_STEP, K % DEPTH_STEP);
}

INLINE void stage_sums(const Sums* sums, Seat seat, u32 block, Staging staging, LOCAL number* results) {
    FOR_EACH_SUM(r, c) {
        const u32 row = owned_row(seat, r - r % ROW_VECTOR), col = owned_col(seat, c - c % COL_VECTOR);
        if (row < FOLD_ROWS * M && col < FOLD_COLS * N) {
            LOCAL number* run = results + local_offset(staging, block * FOLD + row / M + col / N, row % M, col % N);
            run[local_offset(staging, 0, r % ROW_VECTOR, c % COL_VECTOR)] = sums->at[r][c];
        }
    }
}

// The new value of C at `index` of the sequence, whose sum is at `offset` in `results`.
INLINE output staged_result(const Job* job, const Frame* frame, Staging staging, LOCAL const number* results, i64 first,
                            u32 index, u32 offset, number alpha, number beta, output old) {
    Place at = place_of(staging, index);
    number product = scale(alpha, results[offset]);
    if (job->mirror != GENERAL) {
        number opposite = scale(alpha, results[local_offset(staging, at.item, at.col, at.row)]);
        product = add(product, conjugate_if(job->mirror == HERMITIAN, opposite));
    }
    return updated(job, target_of(job, frame, 0, first + at.item), at.row, at.col, product, beta, old);
}

// A triangle of C goes out in packets of one element, so a packet is wanted whole or not at all.
INLINE bool packet_is_result(const Job* job, Staging staging, u32 index, u32 end) {
    Place at = place_of(staging, index);
    return packet_is_whole(staging, index, end) && !is_outside((int)job->c.triangle, at.row, at.col);
}

#define STORE_TURNS CEIL_DIV(ITEMS * M * N, GROUP_SIZE * C_WIDTH)

// Updates `items` matrices of C, from `first` on.
INLINE void store_staged(const Job* job, const Frame* frame, Staging staging, LOCAL const number* results,
                         GLOBAL output* c, i64 first, u32 items, number alpha, number beta) {
    const u32 end = items * M * N;
    c += item_offset(job, &job->c, first);
    Packet packets[STORE_TURNS];
    UNROLL for (u32 turn = 0; turn < STORE_TURNS; ++turn) {
        u32 index = (turn * GROUP_SIZE + local_id()) * C_WIDTH;
        packets[turn] = zero_packet();
        if (reads_old(beta) && packet_is_result(job, staging, index, end)) {
            GLOBAL output* from = c + global_offset_of(job, &job->c, staging, first, index);
            LOAD_PACKET(packets[turn], GLOBAL, from, C_WIDTH * sizeof(output));
        }
    }
    UNROLL for (u32 turn = 0; turn < STORE_TURNS; ++turn) {
        u32 index = (turn * GROUP_SIZE + local_id()) * C_WIDTH;
        if (packet_is_result(job, staging, index, end)) {
            // Dividing out the packet's width shows the compiler that the sums are aligned.
            u32 offset = local_offset_of(staging, index) / C_WIDTH * C_WIDTH;
            UNROLL for (int e = 0; e < C_WIDTH; ++e) {
                const output old = output_at(packets[turn], e);
                set_output(&packets[turn], e,
                           staged_result(job, frame, staging, results, first, index + e, offset + e, alpha, beta, old));
            }
            GLOBAL output* to = c + global_offset_of(job, &job->c, staging, first, index);
            store_packet(to, packets[turn], C_WIDTH * sizeof(output));
        }
    }
    if (M * N % C_WIDTH != 0) {
        NO_UNROLL for (u32 index = end - end % C_WIDTH + local_id(); index < end; index += GROUP_SIZE) {
            GLOBAL output* to = c + global_offset_of(job, &job->c, staging, first, index);
            output old = reads_old(beta) ? *to : to_output(from_real(0));
            *to = staged_result(job, frame, staging, results, first, index, index, alpha, beta, old);
        }
    }
}
