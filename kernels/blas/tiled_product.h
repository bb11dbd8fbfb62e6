// One tile of a product, by a whole group, from matrices in global memory.
//
// Local memory holds two stages of a left and a right panel. While the group multiplies one stage,
// the next is in flight to registers, so each step needs one barrier.
//
// Given: C_WIDTH, the elements in a packet of C, which divides ROW_VECTOR and m.
#pragma once
#include "blas/epilogue.h"
#include "blas/panel.h"
#include "blas/register_tile.h"

#define LEFT_PANEL_LEN (TILE_DEPTH * (TILE_ROWS + PANEL_PAD))
#define STAGE_LEN (LEFT_PANEL_LEN + TILE_DEPTH * (TILE_COLS + PANEL_PAD))

INLINE void multiply_stage(Sums* sums, Seat seat, LOCAL const number* stage) {
    LOCAL const number* lefts = stage + owned_row(seat, 0);
    LOCAL const number* rights = stage + LEFT_PANEL_LEN + owned_col(seat, 0);
    const Seat first = {0, 0};
    UNROLL for (int p = 0; p < TILE_DEPTH; ++p) {
        number left[ITEM_ROWS], right[ITEM_COLS];
        UNROLL for (int r = 0; r < ITEM_ROWS; ++r) left[r] = lefts[p * panel_pitch(TILE_ROWS) + owned_row(first, r)];
        UNROLL for (int c = 0; c < ITEM_COLS; ++c) right[c] = rights[p * panel_pitch(TILE_COLS) + owned_col(first, c)];
        add_outer_product(sums, left, right);
    }
}

// Adds one term to the tile's sums. `stages` is free again when this returns.
INLINE void add_term(Sums* sums, Seat seat, Term term, Tile tile, LOCAL number* stages) {
    u32 current = 0;
    // The first turn only loads, and the last only multiplies.
    NO_UNROLL for (extent p = tile.first_depth; p < tile.end_depth + TILE_DEPTH; p += TILE_DEPTH) {
        Panel left, right;
        if (p < tile.end_depth) {
            fetch_panel(&left, term.left, TILE_ROWS, tile.row, p, tile.end_depth);
            fetch_panel(&right, term.right, TILE_COLS, tile.col, p, tile.end_depth);
        }
        if (p > tile.first_depth) multiply_stage(sums, seat, stages + current * STAGE_LEN);
        current ^= 1;
        if (p < tile.end_depth) {
            stash_panel(&left, stages + current * STAGE_LEN);
            stash_panel(&right, stages + current * STAGE_LEN + LEFT_PANEL_LEN);
        }
        group_barrier();
    }
}

// On the diagonal, P' is this same tile transposed. So the sums of the triangle that is not wanted go,
// through `scratch`, to the one that is, and nothing is computed twice.
INLINE void add_own_mirror(const Job* job, Sums* sums, Seat seat, LOCAL number* scratch) {
    const int triangle = (int)job->c.triangle;
    FOR_EACH_SUM(r, c) {
        const u32 row = owned_row(seat, r), col = owned_col(seat, c);
        if (!is_outside(triangle, col, row)) scratch[triangle_index(triangle, col, row)] = sums->at[r][c];
    }
    group_barrier();
    FOR_EACH_SUM(r, c) {
        const u32 row = owned_row(seat, r), col = owned_col(seat, c);
        if (is_outside(triangle, row, col)) continue;
        const number opposite = scratch[triangle_index(triangle, row, col)];
        sums->at[r][c] = add(sums->at[r][c], conjugate_if(job->mirror == HERMITIAN, opposite));
    }
}

INLINE void store_packets(const Job* job, const Sums* sums, Seat seat, Tile tile, Target target,
                          number alpha, number beta) {
    UNROLL for (int c = 0; c < ITEM_COLS; ++c) {
        const extent col = tile.col + owned_col(seat, c);
        Packet packets[ITEM_ROWS / C_WIDTH];
        UNROLL for (int r = 0; r < ITEM_ROWS; r += C_WIDTH) {
            const extent row = tile.row + owned_row(seat, r);
            packets[r / C_WIDTH] = zero_packet();
            if (reads_old(beta) && is_result(job, row, col)) {
                LOAD_PACKET(packets[r / C_WIDTH], GLOBAL, result_at(job, target, row, col), C_WIDTH * sizeof(output));
            }
        }
        UNROLL for (int r = 0; r < ITEM_ROWS; r += C_WIDTH) {
            const extent row = tile.row + owned_row(seat, r);
            if (!is_result(job, row, col)) continue;
            Packet packet = packets[r / C_WIDTH];
            UNROLL for (int e = 0; e < C_WIDTH; ++e) {
                number product = scale(alpha, sums->at[r + e][c]);
                set_output(&packet, e, updated(job, target, row + e, col, product, beta, output_at(packet, e)));
            }
            store_packet(result_at(job, target, row, col), packet, C_WIDTH * sizeof(output));
        }
    }
}

INLINE void store_elements(const Job* job, const Sums* sums, Seat seat, Tile tile, Target target,
                           number alpha, number beta) {
    UNROLL for (int c = 0; c < ITEM_COLS; ++c) {
        const extent col = tile.col + owned_col(seat, c);
        output old[ITEM_ROWS];
        UNROLL for (int r = 0; r < ITEM_ROWS; ++r) {
            old[r] = load_old(job, target, tile.row + owned_row(seat, r), col, beta);
        }
        UNROLL for (int r = 0; r < ITEM_ROWS; ++r) {
            number product = scale(alpha, sums->at[r][c]);
            store_result(job, target, tile.row + owned_row(seat, r), col, product, beta, old[r]);
        }
    }
}

INLINE void store_tile(const Job* job, const Sums* sums, Seat seat, Tile tile, Target target, number alpha,
                       number beta) {
    // A triangle's edge would cut packets.
    if (C_WIDTH > 1 && (job->c.triangle == WHOLE || tile.row != tile.col)) {
        store_packets(job, sums, seat, tile, target, alpha, beta);
    } else {
        store_elements(job, sums, seat, tile, target, alpha, beta);
    }
}
