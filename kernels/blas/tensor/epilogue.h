// The epilogue of the tensor path, in which each warp stores its own accumulators.
//
// Alpha, beta and the post-ops are applied in the accumulators' layout. A lane has only two adjacent elements there, so
// the results then pass through the warp's scratch in local memory, one strip of eight columns at a time, and are
// stored in coalesced packets.
//
// The planner defines STRIP_ATOMS, the number of atoms down a strip, and C_WIDTH, the number of elements in a packet of
// C, which is at most 8.
#pragma once
#include "blas/epilogue.h"
#include "blas/tensor/thread_map.h"
#include "blas/tensor/warp_tile.h"
#include "blas/tiles.h"

#define STRIP_COLS 8
// A pitch of an odd number of atoms avoids bank conflicts between columns.
#define STRIP_PITCH ((STRIP_ATOMS | 1) * ATOM_ROWS)
#define MAX_STRIP_ITERATIONS MAP_ITERATIONS(WARP_SIZE, STRIP_COLS, STRIP_ATOMS * ATOM_ROWS / C_WIDTH)
#define C_PACKET_BYTES (C_WIDTH * (int)sizeof(output))

typedef struct __attribute__((aligned(MIN(2 * sizeof(output), 16)))) {
    output at[2];
} Pair;

// This may read C's other triangle, but such values only reach results that are not stored.
INLINE Pair load_old_pair(const Job* job, GLOBAL const output* from, extent row, extent col, number beta) {
    Pair pair = {{to_output(from_real(0)), to_output(from_real(0))}};
    if (!reads_old(beta) || row >= (extent)job->m || col >= (extent)job->n) return pair;
    if (C_WIDTH > 1 && !C_IS_INDIRECT) {
        const Packet packet = load_packet(from, sizeof(pair));
        pair.at[0] = output_at(packet, 0), pair.at[1] = output_at(packet, 1);
    } else {
        pair.at[0] = from[0];
        if (row + 1 < (extent)job->m) pair.at[1] = from[job->c.row_stride];
    }
    return pair;
}

// Computes the results of column `c` of atoms. pairs[2r + h] belongs to atom r and strip h. Coordinates past the edges
// of C are clamped, so that the post-ops stay in bounds.
INLINE void finish_pairs(const Job* job, const Accumulators* acc, int c, extent first_row, extent first_col,
                         Target target, number alpha, number beta, Pair* pairs) {
    first_row += 2 * lane_in_quad();
    first_col += quad_id();
    GLOBAL const output* lines[2] = {result_at(job, target, first_row, first_col),
                                     result_at(job, target, first_row, first_col + STRIP_COLS)};
    UNROLL for (int p = 0; p < 2 * ROW_ATOMS; ++p) {
        const extent row = first_row + p / 2 * ATOM_ROWS, col = first_col + p % 2 * STRIP_COLS;
        const Pair old = load_old_pair(job, lines[p % 2] + p / 2 * ATOM_ROWS * job->c.row_stride, row, col, beta);
        UNROLL for (int e = 0; e < 2; ++e) {
            pairs[p].at[e] = apply_epilogue(job, target, MIN(row + e, (extent)job->m - 1), MIN(col, (extent)job->n - 1),
                                            scale(alpha, accumulator_at(acc, c, 2 * p + e)), beta, old.at[e]);
        }
    }
}

// A packet is stored by elements only if it is unaligned, or if the diagonal of a triangular C cuts through it.
INLINE void store_results(const Job* job, GLOBAL output* to, Packet packet, extent row, extent col) {
    if (is_result(job, row, col) && (C_TRIANGLE == WHOLE || is_result(job, row + C_WIDTH - 1, col)) &&
        !is_unaligned(C_IS_INDIRECT, to, C_WIDTH, sizeof(output))) {
        store_packet(to, packet, C_PACKET_BYTES);
    } else if (C_WIDTH > 1 && (C_TRIANGLE != WHOLE || C_IS_INDIRECT)) {
        UNROLL for (int e = 0; e < C_WIDTH; ++e) {
            if (is_result(job, row + e, col)) to[e] = output_at(packet, e);
        }
    }
}

INLINE void store_strip(const Job* job, LOCAL const output* strip, int rows, extent first_row, extent first_col,
                        Target target) {
    const ThreadMap map = {lane_id(), WARP_SIZE, STRIP_COLS, (u32)rows / C_WIDTH};
    const PacketCoord own = first_packet(map);
    first_row += own.packet * C_WIDTH;
    first_col += own.line;
    strip += own.line * STRIP_PITCH + own.packet * C_WIDTH;
    Packet packets[MAX_STRIP_ITERATIONS];
    UNROLL for (u32 i = 0; i < MAX_STRIP_ITERATIONS; ++i) {
        const PacketCoord shift = shift_of(map, i);
        if (!is_mapped(map, shift)) continue;
        packets[i] = load_local_packet(strip + (shift.line * STRIP_PITCH + shift.packet * C_WIDTH), C_PACKET_BYTES);
    }
    GLOBAL output* line = result_at(job, target, first_row, first_col);
    UNROLL for (u32 i = 0; i < MAX_STRIP_ITERATIONS; ++i) {
        const PacketCoord shift = shift_of(map, i);
        if (i > 0 && shift.packet == 0) line += lines_per_iteration(map) * job->c.col_stride;
        if (!is_mapped(map, shift)) continue;
        store_results(job, line + shift.packet * C_WIDTH * job->c.row_stride, packets[i],
                      first_row + shift.packet * C_WIDTH, first_col + shift.line);
    }
}

INLINE void store_tile(const Job* job, const Accumulators* acc, Tile tile, Target target, number alpha, number beta,
                       LOCAL output* scratch) {
    LOCAL output* strip = scratch + warp_id() * (STRIP_COLS * STRIP_PITCH);
    LOCAL output* own = strip + quad_id() * STRIP_PITCH + 2 * lane_in_quad();
    UNROLL for (int c = 0; c < COL_ATOMS; ++c) {
        const extent row = tile.row + warp_row(), col = tile.col + atom_col(c);
        if (block_is_outside((int)job->c.triangle, row, WARP_ROWS, col, ATOM_COLS)) continue;
        Pair pairs[2 * ROW_ATOMS];
        // The call is duplicated so that the usual case, a zero beta, is compiled without the loads of C.
        if (reads_old(beta)) {
            finish_pairs(job, acc, c, row, col, target, alpha, beta, pairs);
        } else {
            finish_pairs(job, acc, c, row, col, target, alpha, from_real(0), pairs);
        }
        UNROLL for (int h = 0; h < 2; ++h) UNROLL for (int first = 0; first < ROW_ATOMS; first += STRIP_ATOMS) {
            UNROLL for (int r = first; r < MIN(first + STRIP_ATOMS, ROW_ATOMS); ++r) {
                *(LOCAL Pair*)(own + (r - first) * ATOM_ROWS) = pairs[2 * r + h];
            }
            sync_warp();
            store_strip(job, strip, MIN(STRIP_ATOMS, ROW_ATOMS - first) * ATOM_ROWS, row + first * ATOM_ROWS,
                        col + h * STRIP_COLS, target);
            sync_warp();
        }
    }
}
