// A panel: TILE_DEPTH depths of a factor's rows in local memory, as they are stored.
//
// Its lines are the factor's own, along the rows or along the depth, so asynchronous copies can fill
// it. Those move aligned packets, and 16 bytes fastest. A line that starts within such a packet may
// come with the rest of it, and lags:
//
//     global   |. . . a a a a a|a a b b b b b b|b . . .       two lines of seven
//     local    |. . . a a a a a|a a 0 0 0 0 0 0|
//              |a a b b b b b b|b 0 0 0 0 0 0 0|
//
// For a crew, a panel is the squares of dialect/wgmma.h instead.
//
// Given: TILE_DEPTH, DEPTH_PITCH; DEPTH_IS_WHOLE, if every tile's depths are whole panels; X_USES_L1 and
// Y_USES_L1, for a small factor that very many groups read.
#pragma once
#include "dialect/mma.h"
#include "blas/factor.h"
#include "blas/tensor/thread_map.h"
#include "blas/tiles.h"
#if WARPGROUP > 1
#include "dialect/wgmma.h"
#endif

#define SWIZZLES (WARPGROUP > 1)
#define PACKET_LEN (16 / (u32)sizeof(input))

// The copies that take `len` elements, and the turns in which a group makes those of a panel.
#define COPIES_OF(len, width) ((width) == 0 ? (len) / PACKET_LEN + 1 : (len) / MAX(width, 1))
#define PANEL_TURNS(rows, width)                                    \
    MAX(DEAL_TURNS(GROUP_SIZE, rows, COPIES_OF(TILE_DEPTH, width)), \
        DEAL_TURNS(GROUP_SIZE, TILE_DEPTH, COPIES_OF(rows, width)))
enum {
    X_TURNS = PANEL_TURNS(TILE_ROWS, X_WIDTH),
    Y_TURNS = PANEL_TURNS(TILE_COLS, Y_WIDTH),
    MAX_COPY_TURNS = MAX(X_TURNS, Y_TURNS)
};

// A factor on one side of the product.
typedef struct {
    Factor factor;
    // Whether it is Y, and the elements in one copy: 0 if its lines lag.
    bool is_y;
    u32 width;
    // The panel's rows, its pitch if its lines run along them, and its first byte in a stage.
    u32 rows, row_pitch, at;
    extent first_row;
} Supply;

typedef struct {
    LOCAL input* start;
    u32 pitch, first_lag, lag_step;
    bool is_along_depth, lags, conjugate;
} Panel;

INLINE i64 line_stride(Factor factor) { return factor.runs_along_depth ? factor.row_stride : factor.depth_stride; }
INLINE i64 element_stride(Factor factor) { return factor.runs_along_depth ? factor.depth_stride : factor.row_stride; }

// A panel of the triangle that is not stored is copied from the opposite place, so its lines turn.
INLINE bool is_reflected(Supply supply, extent depth) {
    return is_mirrored(supply.factor.structure) &&
           block_is_outside(supply.factor.triangle, supply.first_row, supply.rows, depth, TILE_DEPTH);
}

INLINE bool is_stored(Supply supply, extent depth) {
    return supply.factor.triangle == WHOLE ||
           block_is_outside(-supply.factor.triangle, supply.first_row, supply.rows, depth, TILE_DEPTH);
}

// Tiles and panels start on multiples of eight, so their lags repeat the matrix's.
INLINE Panel panel_of(Supply supply, LOCAL u8* stage, bool reflected) {
    const Factor factor = supply.factor;
    const bool is_along_depth = factor.runs_along_depth != reflected;
    const Panel panel = {(LOCAL input*)(stage + supply.at),
                         is_along_depth ? DEPTH_PITCH : supply.row_pitch,
                         (u32)(size_t)factor.start / (u32)sizeof(input),
                         (u32)line_stride(factor),
                         is_along_depth,
                         supply.width == 0,
                         factor.conjugate != (reflected && factor.structure == HERMITIAN)};
    return panel;
}

INLINE u32 lag_of(Panel panel, u32 line) {
    return panel.lags ? (panel.first_lag + line % PACKET_LEN * panel.lag_step) % PACKET_LEN : 0;
}

INLINE LOCAL input* in_line(Panel panel, u32 line, u32 along) {
#if SWIZZLES
    const u32 len = DEPTH_PITCH;
    return panel.start + (along / len * SQUARE_LINES + line) * len + (along % len ^ line % 8 * PACKET_LEN);
#else
    return panel.start + line * panel.pitch + along;
#endif
}

// Kept apart from the work-item's own place, a constant shift costs no instruction.
INLINE LOCAL input* shifted(Panel panel, Hand own, Hand shift, int width) {
    const int lines = SWIZZLES ? shift.line % 8 : 0, packets = SWIZZLES ? shift.packet : 0;
    return in_line(panel, own.line + lines, (own.packet + packets) * width) +
           ((shift.line - lines) * (int)panel.pitch + (shift.packet - packets) * width);
}

INLINE LOCAL input* in_panel(Panel panel, u32 row, u32 depth) {
    const u32 line = panel.is_along_depth ? row : depth, along = panel.is_along_depth ? depth : row;
    return in_line(panel, line, along + lag_of(panel, line));
}

// Starts to copy the depths from `depth` on. If `is_cut`, those from `end` on become zero. Rows past the
// factor's edge hold anything; their sums are dropped.
INLINE void copy_depths(Supply supply, Panel panel, extent depth, extent end, bool is_cut) {
    const Factor factor = supply.factor;
    const bool deep = panel.is_along_depth;
    const int width = panel.lags ? PACKET_LEN : supply.width, bytes = width * sizeof(input);
    const Deal deal = {local_id(), GROUP_SIZE, deep ? supply.rows : TILE_DEPTH,
                       COPIES_OF(deep ? TILE_DEPTH : supply.rows, supply.width)};
    const Hand own = first_hand(deal);
    const int rows = (int)MIN(factor.rows - supply.first_row, (extent)supply.rows);
    const int depths = is_cut ? (int)(end - depth) : TILE_DEPTH;
    const int lines_left = (deep ? rows : depths) - own.line, len_left = (deep ? depths : rows) - own.packet * width;
    GLOBAL const input* line = factor.start + ((deep ? supply.first_row : depth) + own.line) * line_stride(factor) +
                               ((deep ? depth : supply.first_row) + own.packet * width) * element_stride(factor);
    UNROLL for (u32 turn = 0; turn < MAX_COPY_TURNS; ++turn) {
        const Hand shift = shift_in(deal, turn);
        if (turn > 0 && shift.packet == 0) line += lines_per_turn(deal) * line_stride(factor);
        const int along = shift.packet * width - lag_of(panel, own.line + shift.line % PACKET_LEN);
        const bool has_line = shift.line < lines_left, has_packet = along < len_left;
        const bool is_wanted = deep ? has_line && (is_cut || !panel.lags || has_packet) : has_packet;
        if (!is_dealt(deal, shift) || !is_wanted) continue;
        LOCAL input* to = shifted(panel, own, shift, width);
        GLOBAL const input* from = line + along * element_stride(factor);
        const int present = !is_cut ? width : deep ? CLAMP(len_left - along, 0, width) : has_line ? width : 0;
        if (bytes == 16 && (supply.is_y ? Y_USES_L1 : X_USES_L1)) {
            start_hot_copy(to, from, present * sizeof(input));
        } else if (is_cut) {
            start_partial_copy(to, from, bytes, present * sizeof(input));
        } else {
            start_copy(to, from, bytes);
        }
    }
}

INLINE void copy_panel(Supply supply, Panel panel, extent depth, extent end) {
    if (!DEPTH_IS_WHOLE && end - depth < TILE_DEPTH) {
        copy_depths(supply, panel, depth, end, true);
    } else {
        copy_depths(supply, panel, depth, end, false);
    }
}
