// The panels that hold a structured factor's diagonal.
//
// A triangular factor's is copied like any other, and then masked. A mirrored factor's comes through
// registers, in blocks of as many lines as a packet has elements:
//
//     D . .        D: on the diagonal, and holds its own mirror image
//     S D .        S: stored
//     S S D        .: read from the opposite S, and transposed
#pragma once
#include "blas/tensor/panel.h"

#define BLOCK_SIDE MAX(X_STRUCTURE != GENERAL ? X_WIDTH : Y_WIDTH, 1)
#define BLOCK_LINE_BYTES (BLOCK_SIDE * (int)sizeof(input))
// The blocks that a work-item has in flight.
#define HELD_BLOCKS CLAMP(64 / (BLOCK_SIDE * BLOCK_LINE_BYTES), 1, 8)

typedef struct {
    u32 line, along;
    extent row, depth;
    bool exists;
    Packet lines[BLOCK_SIDE];
} Block;

INLINE u32 blocks_in(Supply supply) { return supply.rows * TILE_DEPTH / (BLOCK_SIDE * BLOCK_SIDE); }

INLINE Block fetch_block(Supply supply, extent first_depth, u32 index) {
    const Factor factor = supply.factor;
    const bool deep = factor.runs_along_depth;
    const u32 per_line = (deep ? TILE_DEPTH : supply.rows) / BLOCK_SIDE;
    Block block = {index / per_line * BLOCK_SIDE, index % per_line * BLOCK_SIDE};
    block.row = supply.first_row + (deep ? block.line : block.along);
    block.depth = first_depth + (deep ? block.along : block.line);
    block.exists = index < blocks_in(supply);
    const bool is_opposite = is_outside(factor.triangle, block.row, block.depth);
    const extent line = deep != is_opposite ? block.row : block.depth;
    const extent along = deep != is_opposite ? block.depth : block.row;
    const bool is_read = block.exists && along < factor.rows;
    GLOBAL const input* from = factor.start + line * line_stride(factor) + along * element_stride(factor);
    UNROLL for (int l = 0; l < BLOCK_SIDE; ++l, from += line_stride(factor)) {
        block.lines[l] = is_read && line + l < factor.rows ? load_packet(from, BLOCK_LINE_BYTES) : zero_packet();
    }
    return block;
}

// `lead` is the element's row less its depth.
INLINE input mirrored(Factor factor, int lead, input stored) {
    if (factor.structure != HERMITIAN) return stored;
    return to_input(apply_structure(HERMITIAN, factor.triangle, lead, 0, from_input(stored)));
}

INLINE void stash_block(Factor factor, Panel panel, const Block* block, extent end) {
    const int lead = (int)(block->row - block->depth);
    UNROLL for (int l = 0; l < BLOCK_SIDE; ++l) {
        Packet packet = zero_packet();
        UNROLL for (int e = 0; e < BLOCK_SIDE; ++e) {
            const int row = panel.is_along_depth ? l : e, depth = panel.is_along_depth ? e : l;
            const bool is_image = is_outside(factor.triangle, lead, depth - row);
            const input stored = is_image ? input_at(block->lines[e], l) : input_at(block->lines[l], e);
            const bool is_cut = !DEPTH_IS_WHOLE && block->depth + depth >= end;
            set_input(&packet, e, is_cut ? to_input(from_real(0)) : mirrored(factor, lead + (row - depth), stored));
        }
        const u32 line = block->line + l;
        store_local_packet(in_line(panel, line, block->along + lag_of(panel, line)), packet, BLOCK_LINE_BYTES);
    }
}

// The depths from `depth` on, with zeros from `end` on.
INLINE void load_mirrored_panel(Supply supply, Panel panel, extent depth, extent end) {
    NO_UNROLL for (u32 first = local_id(); first < blocks_in(supply); first += HELD_BLOCKS * GROUP_SIZE) {
        Block blocks[HELD_BLOCKS];
        UNROLL for (int b = 0; b < HELD_BLOCKS; ++b) blocks[b] = fetch_block(supply, depth, first + b * GROUP_SIZE);
        UNROLL for (int b = 0; b < HELD_BLOCKS; ++b) {
            if (blocks[b].exists) stash_block(supply.factor, panel, &blocks[b], end);
        }
    }
}

// Only packets that reach the diagonal are touched.
INLINE void mask_panel(Supply supply, Panel panel, extent depth) {
    const bool deep = panel.is_along_depth;
    const int triangle = supply.factor.triangle, first_lead = (int)(supply.first_row - depth);
    const u32 per_line = (deep ? TILE_DEPTH : supply.rows) / BLOCK_SIDE;
    const u32 packets = supply.rows * TILE_DEPTH / BLOCK_SIDE;
    _Pragma("unroll 4") for (u32 index = local_id(); index < packets; index += GROUP_SIZE) {
        const int line = index / per_line, along = index % per_line * BLOCK_SIDE;
        const int lead = first_lead + (deep ? line - along : along - line), step = deep ? -1 : 1;
        if (is_outside(-triangle, lead, 0) && is_outside(-triangle, lead + step * (BLOCK_SIDE - 1), 0)) continue;
        LOCAL input* place = in_line(panel, line, along + lag_of(panel, line));
        Packet packet = load_local_packet(place, BLOCK_LINE_BYTES);
        UNROLL for (int e = 0; e < BLOCK_SIDE; ++e) {
            const bool is_one = supply.factor.structure == UNIT_TRIANGULAR && lead + step * e == 0;
            const input kept = is_one ? to_input(from_real(1)) : input_at(packet, e);
            set_input(&packet, e, is_outside(triangle, lead + step * e, 0) ? to_input(from_real(0)) : kept);
        }
        store_local_packet(place, packet, BLOCK_LINE_BYTES);
    }
}
