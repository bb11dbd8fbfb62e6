// Loads a panel, which is TILE_DEPTH depths of a tile's rows of one factor, into local memory by way of registers.
// `fetch_panel` issues the global loads, and `stage_panel` later stores their results to local memory.
//
// In local memory, a panel holds `number`s with the structure applied, and the rows of one depth are contiguous
// whatever the factor's strides. Work-items load packets along whichever axis is contiguous in global memory:
//
//     along rows:   0 0 1 1 2 2 3 3      along depth:   0 2 4 6      rows run across,
//                   4 4 5 5 6 6 7 7                     0 2 4 6      depths down;
//                                                       1 3 5 7      WIDTH = 2
//                                                       1 3 5 7
//
// A panel that holds a structured factor's diagonal or the end of k is instead loaded element by element, with checks.
// So is one whose pointer is not aligned to a packet.
//
// The planner defines TILE_DEPTH, PANEL_PAD (the padding after each depth) and WIDTH (the elements in a packet, or 0 to
// check every panel). It sets DEPTH_IS_WHOLE if TILE_DEPTH divides k.
#pragma once
#include "blas/factor.h"
#include "blas/tiles.h"

#define PACKET_WIDTH MAX(WIDTH, 1)
#define MAX_PANEL_LOADS CEIL_DIV(MAX(TILE_ROWS, TILE_COLS) * TILE_DEPTH, GROUP_SIZE * PACKET_WIDTH)

typedef struct {
    Factor factor;
    u32 rows;
    extent first_row, first_depth, end_depth;
    bool is_checked, is_k_major;
    input fetched[MAX_PANEL_LOADS][PACKET_WIDTH];
} Panel;

typedef struct {
    u32 row, depth;
    bool exists;
} PanelCoord;

INLINE u32 panel_pitch(u32 rows) { return rows + PANEL_PAD; }

// The position at which the calling work-item's i-th packet of `width` elements starts.
INLINE PanelCoord panel_coord(u32 rows, bool is_k_major, u32 width, u32 i) {
    u32 index = (i * GROUP_SIZE + local_id()) * width;
    PanelCoord at = {is_k_major ? index / TILE_DEPTH : index % rows,
                     is_k_major ? index % TILE_DEPTH : index / rows, index < rows * TILE_DEPTH};
    return at;
}

INLINE void fetch_checked(Panel* panel) {
    UNROLL for (int i = 0; i < MAX_PANEL_LOADS * PACKET_WIDTH; ++i) {
        PanelCoord at = panel_coord(panel->rows, panel->is_k_major, 1, i);
        extent row = panel->first_row + at.row, p = panel->first_depth + at.depth;
        bool is_inside = at.exists && row < panel->factor.rows && p < panel->end_depth;
        panel->fetched[i / PACKET_WIDTH][i % PACKET_WIDTH] =
            is_inside ? fetch_element(&panel->factor, row, p) : to_input(from_real(0));
    }
}

INLINE void stage_checked(const Panel* panel, LOCAL number* to) {
    UNROLL for (int i = 0; i < MAX_PANEL_LOADS * PACKET_WIDTH; ++i) {
        PanelCoord at = panel_coord(panel->rows, panel->is_k_major, 1, i);
        extent row = panel->first_row + at.row, p = panel->first_depth + at.depth;
        number value = finish_element(&panel->factor, row, p, panel->fetched[i / PACKET_WIDTH][i % PACKET_WIDTH]);
        if (at.exists) {
            to[at.depth * panel_pitch(panel->rows) + at.row] = p < panel->end_depth ? value : from_real(0);
        }
    }
}

// Rows past the factor's edge repeat its last packet. The epilogue discards their accumulators.
INLINE void fetch_packets(Panel* panel, bool is_k_major) {
    const Factor* factor = &panel->factor;
    GLOBAL const input* start = factor->start + panel->first_depth * factor->depth_stride;
    UNROLL for (int i = 0; i < MAX_PANEL_LOADS; ++i) {
        PanelCoord at = panel_coord(panel->rows, is_k_major, PACKET_WIDTH, i);
        extent last_row = factor->rows - (is_k_major ? 1 : PACKET_WIDTH);
        extent row = MIN(panel->first_row + (extent)at.row, last_row);
        if (at.exists) {
            Packet packet;
            LOAD_PACKET(packet, GLOBAL, start + (row * factor->row_stride + at.depth * factor->depth_stride),
                        PACKET_WIDTH * sizeof(input));
            UNROLL for (int e = 0; e < PACKET_WIDTH; ++e) panel->fetched[i][e] = input_at(packet, e);
        }
    }
}

INLINE void stage_packets(const Panel* panel, bool is_k_major, LOCAL number* to) {
    const u32 pitch = panel_pitch(panel->rows);
    UNROLL for (int i = 0; i < MAX_PANEL_LOADS; ++i) {
        PanelCoord at = panel_coord(panel->rows, is_k_major, PACKET_WIDTH, i);
        if (at.exists) {
            LOCAL number* start = to + at.depth * pitch + at.row;
            UNROLL for (int e = 0; e < PACKET_WIDTH; ++e) {
                start[e * (is_k_major ? pitch : 1)] = transform(&panel->factor, from_input(panel->fetched[i][e]));
            }
        }
    }
}

// Issues the loads of the panel of `rows` rows that starts at (first_row, first_depth).
INLINE void fetch_panel(Panel* panel, Factor factor, u32 rows, extent first_row, extent first_depth,
                        extent end_depth) {
    const bool is_k_major = factor.is_k_major;
    const bool is_opposite = block_is_outside(factor.triangle, first_row, rows, first_depth, TILE_DEPTH);
    const bool is_stored = factor.triangle == WHOLE ||
                           block_is_outside(-factor.triangle, first_row, rows, first_depth, TILE_DEPTH);
    const bool is_reflected = is_opposite && is_mirrored(factor.structure);
    panel->factor = factor;
    panel->rows = rows;
    panel->first_row = first_row;
    panel->first_depth = first_depth;
    panel->end_depth = end_depth;
    panel->is_checked = WIDTH == 0 || !(is_stored || is_reflected) ||
                        (!DEPTH_IS_WHOLE && first_depth + TILE_DEPTH > end_depth) ||
                        is_unaligned(factor.is_indirect, factor.start, WIDTH, sizeof(input));
    if (panel->is_checked) {
        // A symmetric or Hermitian diagonal block is read in both directions, and short runs along the depth suit both.
        panel->is_k_major = is_k_major || is_mirrored(factor.structure);
        fetch_checked(panel);
    } else if (is_reflected) {
        panel->factor.row_stride = factor.depth_stride;
        panel->factor.depth_stride = factor.row_stride;
        panel->factor.conjugate = factor.conjugate != (factor.structure == HERMITIAN);
        panel->is_k_major = !is_k_major;
        fetch_packets(panel, !is_k_major);
    } else {
        panel->is_k_major = is_k_major;
        fetch_packets(panel, is_k_major);
    }
}

INLINE void stage_panel(const Panel* panel, LOCAL number* to) {
    if (panel->is_checked) {
        stage_checked(panel, to);
    } else if (panel->is_k_major) {
        stage_packets(panel, true, to);
    } else {
        stage_packets(panel, false, to);
    }
}
