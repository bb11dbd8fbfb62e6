// The panels that hold the diagonal of a structured factor, which asynchronous copies alone cannot produce.
//
// A triangular factor's panel is copied like any other, and then masked. A symmetric or Hermitian factor's panel is
// loaded through registers, in square blocks whose lines are one packet each:
//
//     D . .        D: on the diagonal, and completed from its own stored triangle
//     S D .        S: stored
//     S S D        .: read from the S across the diagonal, and transposed
#pragma once
#include "blas/tensor/panel.h"

#define BLOCK_SIDE MAX(X_STRUCTURE != GENERAL ? X_WIDTH : Y_WIDTH, 1)
#define BLOCK_LINE_BYTES (BLOCK_SIDE * (int)sizeof(input))
// The number of blocks that a work-item loads before it stores any.
#define BLOCKS_IN_FLIGHT CLAMP(64 / (BLOCK_SIDE * BLOCK_LINE_BYTES), 1, 8)

typedef struct {
    u32 line, along;
    extent row, depth;
    bool exists;
    Packet lines[BLOCK_SIDE];
} Block;

INLINE u32 blocks_in(PanelSource source) { return source.rows * TILE_DEPTH / (BLOCK_SIDE * BLOCK_SIDE); }

INLINE Block fetch_block(PanelSource source, extent first_depth, u32 index) {
    const Factor factor = source.factor;
    const bool k_major = factor.is_k_major;
    const u32 per_line = (k_major ? TILE_DEPTH : source.rows) / BLOCK_SIDE;
    Block block = {index / per_line * BLOCK_SIDE, index % per_line * BLOCK_SIDE};
    block.row = source.first_row + (k_major ? block.line : block.along);
    block.depth = first_depth + (k_major ? block.along : block.line);
    block.exists = index < blocks_in(source);
    const bool is_opposite = is_outside(factor.triangle, block.row, block.depth);
    const extent line = k_major != is_opposite ? block.row : block.depth;
    const extent along = k_major != is_opposite ? block.depth : block.row;
    const bool is_read = block.exists && along < factor.rows;
    GLOBAL const input* from = factor.start + line * line_stride(factor) + along * element_stride(factor);
    UNROLL for (int l = 0; l < BLOCK_SIDE; ++l, from += line_stride(factor)) {
        block.lines[l] = is_read && line + l < factor.rows ? load_packet(from, BLOCK_LINE_BYTES) : zero_packet();
    }
    return block;
}

// `offset` is the element's row minus its depth, which is zero on the diagonal.
INLINE input mirrored(Factor factor, int offset, input stored) {
    if (factor.structure != HERMITIAN) return stored;
    return to_input(apply_structure(HERMITIAN, factor.triangle, offset, 0, from_input(stored)));
}

INLINE void stage_block(Factor factor, Panel panel, const Block* block, extent end) {
    const int offset = (int)(block->row - block->depth);
    UNROLL for (int l = 0; l < BLOCK_SIDE; ++l) {
        Packet packet = zero_packet();
        UNROLL for (int e = 0; e < BLOCK_SIDE; ++e) {
            const int row = panel.is_k_major ? l : e, depth = panel.is_k_major ? e : l;
            const bool is_image = is_outside(factor.triangle, offset, depth - row);
            const input stored = is_image ? input_at(block->lines[e], l) : input_at(block->lines[l], e);
            const bool is_past_end = !DEPTH_IS_WHOLE && block->depth + depth >= end;
            set_input(&packet, e,
                      is_past_end ? to_input(from_real(0)) : mirrored(factor, offset + (row - depth), stored));
        }
        const u32 line = block->line + l;
        store_local_packet(in_line(panel, line, block->along + misalignment_of(panel, line)), packet, BLOCK_LINE_BYTES);
    }
}

// Loads the panel that begins at `depth`, and fills the depths from `end` on with zeros.
INLINE void load_mirrored_panel(PanelSource source, Panel panel, extent depth, extent end) {
    NO_UNROLL for (u32 first = local_id(); first < blocks_in(source); first += BLOCKS_IN_FLIGHT * GROUP_SIZE) {
        Block blocks[BLOCKS_IN_FLIGHT];
        UNROLL for (int b = 0; b < BLOCKS_IN_FLIGHT; ++b) {
            blocks[b] = fetch_block(source, depth, first + b * GROUP_SIZE);
        }
        UNROLL for (int b = 0; b < BLOCKS_IN_FLIGHT; ++b) {
            if (blocks[b].exists) stage_block(source.factor, panel, &blocks[b], end);
        }
    }
}

// Sets the other triangle to zero and a unit diagonal to one. Packets strictly within the stored triangle are left
// alone.
INLINE void mask_panel(PanelSource source, Panel panel, extent depth) {
    const bool k_major = panel.is_k_major;
    const int triangle = source.factor.triangle, first_offset = (int)(source.first_row - depth);
    const u32 per_line = (k_major ? TILE_DEPTH : source.rows) / BLOCK_SIDE;
    const u32 packets = source.rows * TILE_DEPTH / BLOCK_SIDE;
    _Pragma("unroll 4") for (u32 index = local_id(); index < packets; index += GROUP_SIZE) {
        const int line = index / per_line, along = index % per_line * BLOCK_SIDE;
        const int offset = first_offset + (k_major ? line - along : along - line), step = k_major ? -1 : 1;
        if (is_outside(-triangle, offset, 0) && is_outside(-triangle, offset + step * (BLOCK_SIDE - 1), 0)) continue;
        LOCAL input* place = in_line(panel, line, along + misalignment_of(panel, line));
        Packet packet = load_local_packet(place, BLOCK_LINE_BYTES);
        UNROLL for (int e = 0; e < BLOCK_SIDE; ++e) {
            const bool is_one = source.factor.structure == UNIT_TRIANGULAR && offset + step * e == 0;
            const input kept = is_one ? to_input(from_real(1)) : input_at(packet, e);
            set_input(&packet, e, is_outside(triangle, offset + step * e, 0) ? to_input(from_real(0)) : kept);
        }
        store_local_packet(place, packet, BLOCK_LINE_BYTES);
    }
}
