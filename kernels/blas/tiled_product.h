// The mainloop and the epilogue of blas/tiled.cl, in which a whole group computes one tile.
//
// The mainloop is double-buffered: local memory has two pipeline stages, each with a left and a right panel. While the
// group multiplies one stage, the loads of the next are in flight to registers, so each iteration needs one barrier.
//
// The planner defines C_WIDTH, the number of elements in a packet of C, which divides both ROW_VECTOR and m.
#pragma once
#include "blas/epilogue.h"
#include "blas/panel.h"
#include "blas/register_tile.h"

#define LEFT_PANEL_LEN (TILE_DEPTH * (TILE_ROWS + PANEL_PAD))
#define STAGE_LEN (LEFT_PANEL_LEN + TILE_DEPTH * (TILE_COLS + PANEL_PAD))

INLINE void multiply_stage(Accumulators* acc, ThreadCoord thread, LOCAL const number* stage) {
    LOCAL const number* lefts = stage + owned_row(thread, 0);
    LOCAL const number* rights = stage + LEFT_PANEL_LEN + owned_col(thread, 0);
    const ThreadCoord first = {0, 0};
    UNROLL for (int p = 0; p < TILE_DEPTH; ++p) {
        number left[THREAD_ROWS], right[THREAD_COLS];
        UNROLL for (int r = 0; r < THREAD_ROWS; ++r) {
            left[r] = lefts[p * panel_pitch(TILE_ROWS) + owned_row(first, r)];
        }
        UNROLL for (int c = 0; c < THREAD_COLS; ++c) {
            right[c] = rights[p * panel_pitch(TILE_COLS) + owned_col(first, c)];
        }
        add_outer_product(acc, left, right);
    }
}

// Adds one term of the product to the tile's accumulators. `stages` may be reused as soon as this returns.
INLINE void mainloop(Accumulators* acc, ThreadCoord thread, Term term, Tile tile, LOCAL number* stages) {
    u32 current = 0;
    // The first iteration only loads, and the last only multiplies.
    NO_UNROLL for (extent p = tile.first_depth; p < tile.end_depth + TILE_DEPTH; p += TILE_DEPTH) {
        Panel left, right;
        if (p < tile.end_depth) {
            fetch_panel(&left, term.left, TILE_ROWS, tile.row, p, tile.end_depth);
            fetch_panel(&right, term.right, TILE_COLS, tile.col, p, tile.end_depth);
        }
        if (p > tile.first_depth) multiply_stage(acc, thread, stages + current * STAGE_LEN);
        current ^= 1;
        if (p < tile.end_depth) {
            stage_panel(&left, stages + current * STAGE_LEN);
            stage_panel(&right, stages + current * STAGE_LEN + LEFT_PANEL_LEN);
        }
        group_barrier();
    }
}

// For a rank-2k tile on the diagonal, P' is the transpose of this same tile. So instead of computing it, this passes
// the accumulators of the unwanted triangle through `scratch` and adds them to those of the wanted one.
INLINE void add_own_mirror(const Job* job, Accumulators* acc, ThreadCoord thread, LOCAL number* scratch) {
    const int triangle = (int)job->c.triangle;
    FOR_EACH_ACCUMULATOR(r, c) {
        const u32 row = owned_row(thread, r), col = owned_col(thread, c);
        if (!is_outside(triangle, col, row)) scratch[triangle_index(triangle, col, row)] = acc->at[r][c];
    }
    group_barrier();
    FOR_EACH_ACCUMULATOR(r, c) {
        const u32 row = owned_row(thread, r), col = owned_col(thread, c);
        if (is_outside(triangle, row, col)) continue;
        const number opposite = scratch[triangle_index(triangle, row, col)];
        acc->at[r][c] = add(acc->at[r][c], conjugate_if(job->mirror == HERMITIAN, opposite));
    }
}

INLINE void store_packets(const Job* job, const Accumulators* acc, ThreadCoord thread, Tile tile, Target target,
                          number alpha, number beta) {
    UNROLL for (int c = 0; c < THREAD_COLS; ++c) {
        const extent col = tile.col + owned_col(thread, c);
        Packet packets[THREAD_ROWS / C_WIDTH];
        UNROLL for (int r = 0; r < THREAD_ROWS; r += C_WIDTH) {
            const extent row = tile.row + owned_row(thread, r);
            packets[r / C_WIDTH] = zero_packet();
            if (reads_old(beta) && is_result(job, row, col)) {
                LOAD_PACKET(packets[r / C_WIDTH], GLOBAL, result_at(job, target, row, col), C_WIDTH * sizeof(output));
            }
        }
        UNROLL for (int r = 0; r < THREAD_ROWS; r += C_WIDTH) {
            const extent row = tile.row + owned_row(thread, r);
            if (!is_result(job, row, col)) continue;
            Packet packet = packets[r / C_WIDTH];
            UNROLL for (int e = 0; e < C_WIDTH; ++e) {
                number product = scale(alpha, acc->at[r + e][c]);
                set_output(&packet, e, apply_epilogue(job, target, row + e, col, product, beta, output_at(packet, e)));
            }
            store_packet(result_at(job, target, row, col), packet, C_WIDTH * sizeof(output));
        }
    }
}

INLINE void store_elements(const Job* job, const Accumulators* acc, ThreadCoord thread, Tile tile, Target target,
                           number alpha, number beta) {
    UNROLL for (int c = 0; c < THREAD_COLS; ++c) {
        const extent col = tile.col + owned_col(thread, c);
        output old[THREAD_ROWS];
        UNROLL for (int r = 0; r < THREAD_ROWS; ++r) {
            old[r] = load_old(job, target, tile.row + owned_row(thread, r), col, beta);
        }
        UNROLL for (int r = 0; r < THREAD_ROWS; ++r) {
            number product = scale(alpha, acc->at[r][c]);
            store_result(job, target, tile.row + owned_row(thread, r), col, product, beta, old[r]);
        }
    }
}

INLINE void store_tile(const Job* job, const Accumulators* acc, ThreadCoord thread, Tile tile, Target target,
                       number alpha, number beta) {
    // A diagonal tile of a triangle is stored element by element, since the diagonal would cut through packets.
    if (C_WIDTH > 1 && (job->c.triangle == WHOLE || tile.row != tile.col) &&
        !is_unaligned(C_IS_INDIRECT, target.matrix, C_WIDTH, sizeof(output))) {
        store_packets(job, acc, thread, tile, target, alpha, beta);
    } else {
        store_elements(job, acc, thread, tile, target, alpha, beta);
    }
}
