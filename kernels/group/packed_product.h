// Products of whole matrices that are staged in local memory, and the way of their results out.
//
// Given: M, N, K; ITEMS, the matrices that a group holds; DEPTH_STEP, the depths in one unrolled pass.
#pragma once
#include "group/epilogue.h"
#include "group/register_tile.h"
#include "group/stage.h"

// Rows past the matrix's edge repeat its last run; their sums are dropped.
INLINE u32 within(u32 index, int run, int len) { return MIN(index - index % run, len - run) + index % run; }

INLINE void add_depths(const Job* job, Sums* sums, Seat seat, u32 item, Staging x_staging, LOCAL const input* x,
                       Staging y_staging, LOCAL const input* y, u32 first, int depths) {
    UNROLL for (int step = 0; step < DEPTH_STEP; ++step) {
        if (step >= depths) break;
        number left[ITEM_ROWS], right[ITEM_COLS];
        UNROLL for (int r = 0; r < ITEM_ROWS; ++r) {
            u32 at = local_offset(x_staging, item, within(owned_row(seat, r), ROW_RUN, M), first + step);
            left[r] = conjugate_if(job->x.conjugate, from_input(x[at]));
        }
        UNROLL for (int c = 0; c < ITEM_COLS; ++c) {
            u32 at = local_offset(y_staging, item, within(owned_col(seat, c), COL_RUN, N), first + step);
            right[c] = conjugate_if(job->y.conjugate, from_input(y[at]));
        }
        add_outer_product(sums, left, right);
    }
}

// One seat's sums of one item's product.
INLINE void multiply_staged(const Job* job, Sums* sums, Seat seat, u32 item, Staging x_staging,
                            LOCAL const input* x, Staging y_staging, LOCAL const input* y) {
    clear_sums(sums);
    NO_UNROLL for (u32 pass = 0; pass < K / DEPTH_STEP; ++pass) {
        add_depths(job, sums, seat, item, x_staging, x, y_staging, y, pass * DEPTH_STEP, DEPTH_STEP);
    }
    add_depths(job, sums, seat, item, x_staging, x, y_staging, y, K - K % DEPTH_STEP, K % DEPTH_STEP);
}

INLINE void stage_sums(const Sums* sums, Seat seat, u32 item, Staging staging, LOCAL number* results) {
    FOR_EACH_SUM(r, c) {
        u32 row = owned_row(seat, r), col = owned_col(seat, c);
        if (row - r % ROW_RUN < M && col - c % COL_RUN < N) {
            results[local_offset(staging, item, row, col)] = sums->at[r][c];
        }
    }
}

// The new value of C at `index` of the sequence, whose sum is at `offset` in `results`.
INLINE output staged_result(const Job* job, Staging staging, LOCAL const number* results, u32 index, u32 offset,
                            number alpha, number beta, output old) {
    Place at = place_of(staging, index);
    number product = times_alpha(alpha, results[offset]);
    if (job->mirror != GENERAL) {
        number opposite = times_alpha(alpha, results[local_offset(staging, at.item, at.col, at.row)]);
        product = add(product, conjugate_if(job->mirror == HERMITIAN, opposite));
    }
    return updated(job, at.row, at.col, product, beta, old);
}

// A triangle of C goes out in packets of one element, so a packet is wanted whole or not at all.
INLINE bool packet_is_result(const Job* job, Staging staging, u32 index, u32 end) {
    Place at = place_of(staging, index);
    return packet_is_whole(staging, index, end) && !is_outside((int)job->c.triangle, at.row, at.col);
}

#define STORE_TURNS CEIL_DIV(ITEMS * M * N, GROUP_SIZE * C_WIDTH)

// Updates `items` matrices of C, from `first` on.
INLINE void store_staged(const Job* job, Staging staging, LOCAL const number* results, GLOBAL output* c, i64 first,
                         u32 items, number alpha, number beta) {
    const u32 end = items * M * N;
    OutputPacket packets[STORE_TURNS];
    UNROLL for (u32 turn = 0; turn < STORE_TURNS; ++turn) {
        u32 index = (turn * GROUP_SIZE + local_id()) * C_WIDTH;
        UNROLL for (int e = 0; e < C_WIDTH; ++e) packets[turn].element[e] = to_output(from_real(0));
        if (!is_zero(beta) && packet_is_result(job, staging, index, end)) {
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
                output old = packets[turn].element[e];
                packets[turn].element[e] = staged_result(job, staging, results, index + e, offset + e, alpha, beta, old);
            }
            GLOBAL output* to = c + global_offset_of(job, &job->c, staging, first, index);
            STORE_PACKET(packets[turn], GLOBAL, to, C_WIDTH * sizeof(output));
        }
    }
    if (M * N % C_WIDTH != 0) {
        for (u32 index = end - end % C_WIDTH + local_id(); index < end; index += GROUP_SIZE) {
            GLOBAL output* to = c + global_offset_of(job, &job->c, staging, first, index);
            output old = is_zero(beta) ? to_output(beta) : *to;
            *to = staged_result(job, staging, results, index, index, alpha, beta, old);
        }
    }
}
