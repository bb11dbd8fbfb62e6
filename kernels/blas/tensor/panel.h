// The layout of a panel in a pipeline stage, and the cp.async copies that fill it. A panel is TILE_DEPTH depths of a
// tile's rows of one factor.
//
// Asynchronous copies cannot transpose or convert, so a panel keeps the factor's own type and lines: it is K-major if
// they run along the depth, and MN-major otherwise. The copies move aligned packets, and are fastest at 16 bytes. So a
// line that starts in the middle of a 16-byte packet may be copied with the whole of that packet. It is then misaligned
// by the same number of elements in local memory:
//
//     global   |. . . a a a a a|a a b b b b b b|b . . .       two lines of seven
//     local    |. . . a a a a a|a a 0 0 0 0 0 0|
//              |a a b b b b b b|b 0 0 0 0 0 0 0|
//
// For wgmma, a panel has the swizzled layout of dialect/wgmma.h instead.
//
// The planner defines TILE_DEPTH and DEPTH_PITCH, the pitch of a K-major panel. It sets DEPTH_IS_WHOLE if every tile's
// range of depths is a whole number of panels. It sets X_USES_L1 or Y_USES_L1 for a small factor that very many groups
// read.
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

// The number of copies for a line of `len` elements, and the number of iterations in which a group copies a panel.
#define COPIES_OF(len, width) ((width) == 0 ? (len) / PACKET_LEN + 1 : (len) / MAX(width, 1))
#define PANEL_ITERATIONS(rows, width)                                   \
    MAX(MAP_ITERATIONS(GROUP_SIZE, rows, COPIES_OF(TILE_DEPTH, width)), \
        MAP_ITERATIONS(GROUP_SIZE, TILE_DEPTH, COPIES_OF(rows, width)))
enum {
    X_ITERATIONS = PANEL_ITERATIONS(TILE_ROWS, X_WIDTH),
    Y_ITERATIONS = PANEL_ITERATIONS(TILE_COLS, Y_WIDTH),
    MAX_COPY_ITERATIONS = MAX(X_ITERATIONS, Y_ITERATIONS)
};

// The factor from which the left or the right panel is copied.
typedef struct {
    Factor factor;
    // Whether it is Y, and the number of elements in one copy, which is 0 if its lines are copied misaligned.
    bool is_y;
    u32 width;
    // The panel's number of rows, its pitch if it is MN-major, and its byte offset within a stage.
    u32 rows, row_pitch, at;
    extent first_row;
} PanelSource;

typedef struct {
    LOCAL input* start;
    u32 pitch;
    // Modulo PACKET_LEN, these are the global address of the first line and the stride of the lines, in elements.
    u32 first_offset, offset_step;
    bool is_k_major, is_misaligned, conjugate;
} Panel;

INLINE i64 line_stride(Factor factor) { return factor.is_k_major ? factor.row_stride : factor.depth_stride; }
INLINE i64 element_stride(Factor factor) { return factor.is_k_major ? factor.depth_stride : factor.row_stride; }

// A symmetric or Hermitian factor's panel is reflected if it lies in the triangle that is not stored. It is then copied
// from across the diagonal, which exchanges K-major and MN-major.
INLINE bool is_reflected(PanelSource source, extent depth) {
    return is_mirrored(source.factor.structure) &&
           block_is_outside(source.factor.triangle, source.first_row, source.rows, depth, TILE_DEPTH);
}

INLINE bool is_stored(PanelSource source, extent depth) {
    return source.factor.triangle == WHOLE ||
           block_is_outside(-source.factor.triangle, source.first_row, source.rows, depth, TILE_DEPTH);
}

// Tiles and panels start at multiples of eight, so a panel's lines are misaligned just as the matrix's first lines are.
INLINE Panel panel_of(PanelSource source, LOCAL u8* stage, bool reflected) {
    const Factor factor = source.factor;
    const bool is_k_major = factor.is_k_major != reflected;
    const Panel panel = {(LOCAL input*)(stage + source.at),
                         is_k_major ? DEPTH_PITCH : source.row_pitch,
                         (u32)(size_t)factor.start / (u32)sizeof(input),
                         (u32)line_stride(factor),
                         is_k_major,
                         source.width == 0,
                         factor.conjugate != (reflected && factor.structure == HERMITIAN)};
    return panel;
}

INLINE u32 misalignment_of(Panel panel, u32 line) {
    return panel.is_misaligned ? (panel.first_offset + line % PACKET_LEN * panel.offset_step) % PACKET_LEN : 0;
}

INLINE LOCAL input* in_line(Panel panel, u32 line, u32 along) {
#if SWIZZLES
    const u32 len = DEPTH_PITCH;
    return panel.start + (along / len * SWIZZLE_BLOCK_LINES + line) * len + (along % len ^ line % 8 * PACKET_LEN);
#else
    return panel.start + line * panel.pitch + along;
#endif
}

// The address of the packet at `own` plus `shift`. Adding the constant shift last lets it become an immediate offset.
INLINE LOCAL input* shifted(Panel panel, PacketCoord own, PacketCoord shift, int width) {
    const int lines = SWIZZLES ? shift.line % 8 : 0, packets = SWIZZLES ? shift.packet : 0;
    return in_line(panel, own.line + lines, (own.packet + packets) * width) +
           ((shift.line - lines) * (int)panel.pitch + (shift.packet - packets) * width);
}

INLINE LOCAL input* in_panel(Panel panel, u32 row, u32 depth) {
    const u32 line = panel.is_k_major ? row : depth, along = panel.is_k_major ? depth : row;
    return in_line(panel, line, along + misalignment_of(panel, line));
}

// Starts to copy the panel that begins at `depth`. If it `is_partial`, the depths from `end` on are filled with zeros.
// Rows past the factor's edge may hold anything, since the epilogue discards their accumulators.
INLINE void copy_depths(PanelSource source, Panel panel, extent depth, extent end, bool is_partial) {
    const Factor factor = source.factor;
    const bool k_major = panel.is_k_major;
    const int width = panel.is_misaligned ? PACKET_LEN : source.width, bytes = width * sizeof(input);
    const ThreadMap map = {local_id(), GROUP_SIZE, k_major ? source.rows : TILE_DEPTH,
                           COPIES_OF(k_major ? TILE_DEPTH : source.rows, source.width)};
    const PacketCoord own = first_packet(map);
    const int rows = (int)MIN(factor.rows - source.first_row, (extent)source.rows);
    const int depths = is_partial ? (int)(end - depth) : TILE_DEPTH;
    const int lines_left = (k_major ? rows : depths) - own.line;
    const int len_left = (k_major ? depths : rows) - own.packet * width;
    GLOBAL const input* line = factor.start + ((k_major ? source.first_row : depth) + own.line) * line_stride(factor) +
                               ((k_major ? depth : source.first_row) + own.packet * width) * element_stride(factor);
    UNROLL for (u32 iteration = 0; iteration < MAX_COPY_ITERATIONS; ++iteration) {
        const PacketCoord shift = shift_of(map, iteration);
        if (iteration > 0 && shift.packet == 0) line += lines_per_iteration(map) * line_stride(factor);
        const int along = shift.packet * width - misalignment_of(panel, own.line + shift.line % PACKET_LEN);
        const bool has_line = shift.line < lines_left, has_packet = along < len_left;
        const bool is_wanted = k_major ? has_line && (is_partial || !panel.is_misaligned || has_packet) : has_packet;
        if (!is_mapped(map, shift) || !is_wanted) continue;
        LOCAL input* to = shifted(panel, own, shift, width);
        GLOBAL const input* from = line + along * element_stride(factor);
        const int valid = !is_partial ? width : k_major ? CLAMP(len_left - along, 0, width) : has_line ? width : 0;
        if (bytes == 16 && (source.is_y ? Y_USES_L1 : X_USES_L1)) {
            cp_async_via_l1(to, from, valid * sizeof(input));
        } else if (is_partial) {
            cp_async_zfill(to, from, bytes, valid * sizeof(input));
        } else {
            cp_async(to, from, bytes);
        }
    }
}

// The same one element at a time, for a pointer that is not as aligned as the planner assumed.
INLINE void copy_elements(PanelSource source, Panel panel, extent depth, extent end) {
    const Factor factor = source.factor;
    const u32 len = panel.is_k_major ? TILE_DEPTH : source.rows;
    const extent first_line = panel.is_k_major ? source.first_row : depth;
    const extent first_along = panel.is_k_major ? depth : source.first_row;
    NO_UNROLL for (u32 index = local_id(); index < source.rows * TILE_DEPTH; index += GROUP_SIZE) {
        // See `first_element` in blas/indirect_stage.h.
        OPAQUE(index);
        const extent line = first_line + index / len, along = first_along + index % len;
        LOCAL input* to = in_line(panel, index / len, index % len);
        if (panel.is_k_major ? line < factor.rows && along < end : line < end && along < factor.rows) {
            cp_async(to, factor.start + line * line_stride(factor) + along, sizeof(input));
        } else {
            store_local_packet(to, zero_packet(), sizeof(input));
        }
    }
}

INLINE void copy_panel(PanelSource source, Panel panel, extent depth, extent end) {
    if (is_unaligned(source.factor.is_indirect, source.factor.start, source.width, sizeof(input))) {
        copy_elements(source, panel, depth, end);
    } else if (!DEPTH_IS_WHOLE && end - depth < TILE_DEPTH) {
        copy_depths(source, panel, depth, end, true);
    } else {
        copy_depths(source, panel, depth, end, false);
    }
}
