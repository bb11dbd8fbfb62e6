// A panel: TILE_DEPTH depths of a factor's rows, on its way to local memory through registers.
//
// In local memory a panel is always rows-first, whatever the factor's strides, and is `number`s with
// the structure applied. Work-items take it in packets along whichever axis is contiguous:
//
//     along rows:   0 0 1 1 2 2 3 3      along depth:   0 2 4 6      rows run across,
//                   4 4 5 5 6 6 7 7                     0 2 4 6      depths down;
//                                                       1 3 5 7      WIDTH = 2
//                                                       1 3 5 7
//
// A panel that holds a diagonal or the end of k goes an element at a time instead, with checks.
//
// Given: TILE_DEPTH; PANEL_PAD; WIDTH, the elements in a packet, or 0 to check every panel;
// DEPTH_IS_WHOLE, if TILE_DEPTH divides k.
#pragma once
#include "blas/factor.h"
#include "blas/tiles.h"

#define PACKET_WIDTH MAX(WIDTH, 1)
#define MAX_PANEL_TURNS CEIL_DIV(MAX(TILE_ROWS, TILE_COLS) * TILE_DEPTH, GROUP_SIZE * PACKET_WIDTH)

typedef struct {
    Factor factor;
    u32 rows;
    extent first_row, first_depth, end_depth;
    bool is_checked, is_along_depth;
    input held[MAX_PANEL_TURNS][PACKET_WIDTH];
} Panel;

typedef struct {
    u32 row, depth;
    bool exists;
} PanelSpot;

INLINE u32 panel_pitch(u32 rows) { return rows + PANEL_PAD; }

// Where the calling item's packet of `width` elements starts in the given turn.
INLINE PanelSpot spot_of(u32 rows, bool is_along_depth, u32 width, u32 turn) {
    u32 index = (turn * GROUP_SIZE + local_id()) * width;
    PanelSpot spot = {is_along_depth ? index / TILE_DEPTH : index % rows,
                 is_along_depth ? index % TILE_DEPTH : index / rows, index < rows * TILE_DEPTH};
    return spot;
}

INLINE void fetch_checked(Panel* panel) {
    UNROLL for (int turn = 0; turn < MAX_PANEL_TURNS * PACKET_WIDTH; ++turn) {
        PanelSpot spot = spot_of(panel->rows, panel->is_along_depth, 1, turn);
        extent row = panel->first_row + spot.row, p = panel->first_depth + spot.depth;
        bool is_inside = spot.exists && row < panel->factor.rows && p < panel->end_depth;
        panel->held[turn / PACKET_WIDTH][turn % PACKET_WIDTH] =
            is_inside ? fetch_element(&panel->factor, row, p) : to_input(from_real(0));
    }
}

INLINE void stash_checked(const Panel* panel, LOCAL number* to) {
    UNROLL for (int turn = 0; turn < MAX_PANEL_TURNS * PACKET_WIDTH; ++turn) {
        PanelSpot spot = spot_of(panel->rows, panel->is_along_depth, 1, turn);
        extent row = panel->first_row + spot.row, p = panel->first_depth + spot.depth;
        number value = finish_element(&panel->factor, row, p, panel->held[turn / PACKET_WIDTH][turn % PACKET_WIDTH]);
        if (spot.exists) {
            to[spot.depth * panel_pitch(panel->rows) + spot.row] = p < panel->end_depth ? value : from_real(0);
        }
    }
}

// Rows past the factor's edge repeat its last; their sums are dropped.
INLINE void fetch_packets(Panel* panel, bool is_along_depth) {
    const Factor* factor = &panel->factor;
    GLOBAL const input* start = factor->start + panel->first_depth * factor->depth_stride;
    UNROLL for (int turn = 0; turn < MAX_PANEL_TURNS; ++turn) {
        PanelSpot spot = spot_of(panel->rows, is_along_depth, PACKET_WIDTH, turn);
        extent last_row = factor->rows - (is_along_depth ? 1 : PACKET_WIDTH);
        extent row = MIN(panel->first_row + (extent)spot.row, last_row);
        if (spot.exists) {
            Packet packet;
            LOAD_PACKET(packet, GLOBAL, start + (row * factor->row_stride + spot.depth * factor->depth_stride),
                        PACKET_WIDTH * sizeof(input));
            UNROLL for (int e = 0; e < PACKET_WIDTH; ++e) panel->held[turn][e] = input_at(packet, e);
        }
    }
}

INLINE void stash_packets(const Panel* panel, bool is_along_depth, LOCAL number* to) {
    const u32 pitch = panel_pitch(panel->rows);
    UNROLL for (int turn = 0; turn < MAX_PANEL_TURNS; ++turn) {
        PanelSpot spot = spot_of(panel->rows, is_along_depth, PACKET_WIDTH, turn);
        if (spot.exists) {
            LOCAL number* start = to + spot.depth * pitch + spot.row;
            UNROLL for (int e = 0; e < PACKET_WIDTH; ++e) {
                start[e * (is_along_depth ? pitch : 1)] = weigh(&panel->factor, from_input(panel->held[turn][e]));
            }
        }
    }
}

// Starts to load `rows` rows from `first_row` on, at `first_depth`.
INLINE void fetch_panel(Panel* panel, Factor factor, u32 rows, extent first_row, extent first_depth,
                        extent end_depth) {
    const bool is_along_depth = factor.runs_along_depth;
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
                        (!DEPTH_IS_WHOLE && first_depth + TILE_DEPTH > end_depth);
    if (panel->is_checked) {
        // A mirrored diagonal is read both ways, and short runs along the depth suit both.
        panel->is_along_depth = is_along_depth || is_mirrored(factor.structure);
        fetch_checked(panel);
    } else if (is_reflected) {
        panel->factor.row_stride = factor.depth_stride;
        panel->factor.depth_stride = factor.row_stride;
        panel->factor.conjugate = factor.conjugate != (factor.structure == HERMITIAN);
        panel->is_along_depth = !is_along_depth;
        fetch_packets(panel, !is_along_depth);
    } else {
        panel->is_along_depth = is_along_depth;
        fetch_packets(panel, is_along_depth);
    }
}

INLINE void stash_panel(const Panel* panel, LOCAL number* to) {
    if (panel->is_checked) {
        stash_checked(panel, to);
    } else if (panel->is_along_depth) {
        stash_packets(panel, true, to);
    } else {
        stash_packets(panel, false, to);
    }
}
