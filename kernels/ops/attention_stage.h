// Staging of Q, K and V tiles in local memory for the tensor cores, with one line for each query or key.
//
// Given: WARPS, the warps that share a tile; WARPGROUP, the warps that issue one product together, which is four for
// wgmma and otherwise one; and USES_CP_ASYNC, if all vectors are full and aligned and need no conversion.
#pragma once
#include "ops/attention_softmax.h"

#if WARPGROUP > 1
#define INPUT_TYPE FACTOR_TYPE
#define ROW_ATOMS 8
#include "dialect/tma.h"
#include "dialect/wgmma.h"
#endif

#define TILE_ITEMS (WARPS * WARP_SIZE)
#define TILE_ROWS (WARPS * WARP_ROWS)
#define STAGED_VECS(operand) (COL_BLOCKS(operand) * BLOCK / VEC_LEN)
#define VALUES_AT (STEP_KEYS * line_bytes(KEYS))

// mma.sync tiles are not swizzled. Each line is padded by 16 bytes instead, so that ldmatrix has no bank conflicts.
INLINE u32 line_bytes(int operand) { return COL_BLOCKS(operand) * BLOCK_BYTES + (WARPGROUP > 1 ? 0 : 16); }

// The offset of byte `col` of a line. For wgmma, the tile is cut into panels 128 bytes wide, with the 128-byte swizzle.
INLINE u32 staged_offset(int operand, u32 line, u32 col) {
#if WARPGROUP > 1
    const u32 panel = col / SWIZZLE_LINE_BYTES, lines = operand == QUERIES ? TILE_ROWS : STEP_KEYS;
    return (panel * lines + line) * SWIZZLE_LINE_BYTES + (col % SWIZZLE_LINE_BYTES ^ line % 8 * 16);
#else
    return line * line_bytes(operand) + col;
#endif
}

INLINE u32 id_in_tile() { return local_id() % TILE_ITEMS; }

INLINE void tile_barrier() {
    if (WARPS == 1) {
        sync_warp();
    } else {
        group_barrier();
    }
}

// Waits until at most `pending` of the tile's cp.async groups, which is zero or one, are still in flight.
INLINE void await_stages(int pending) {
    if (pending == 0) CP_ASYNC_WAIT(0);
    if (pending == 1) CP_ASYNC_WAIT(1);
#if WARPGROUP > 1
    fence_proxy_async();
#endif
    tile_barrier();
}

// Issues the cp.async copies of a tile. Each work-item copies the same column of every few lines.
INLINE void start_copies(const IterSpace* space, int operand, Sequence sequence, index_t first, int lines,
                         LOCAL u8* staged) {
    const int vecs = STAGED_VECS(operand), lines_per_pass = TILE_ITEMS / vecs;
    const int line = id_in_tile() / vecs, vec = id_in_tile() % vecs;
    const Vec first_vec = operand_vec(space, operand, sequence, first + line, vec * VEC_LEN);
    const i64 stride = stride_of(space, operand, operand == QUERIES ? QUERY_AXIS : KEY_AXIS);
    UNROLL for (int skip = 0; skip < lines; skip += lines_per_pass) {
        if (line >= lines_per_pass || (skip + lines_per_pass > lines && line + skip >= lines)) continue;
        const Vec own = operand_vec(space, operand, sequence, first + line + skip, vec * VEC_LEN);
        // Lines are evenly spaced, except for packed query heads, so each address takes one multiply-add.
        GLOBAL const u8* from = operand == QUERIES && IS_GQA
                                    ? ADDRESS(space, operand, own.point)
                                    : ADDRESS(space, operand, first_vec.point) + stride * (skip * BYTES(operand));
        LOCAL u8* to = staged + staged_offset(operand, line + skip % 8, vec * VEC_BYTES);
        to += staged_offset(operand, skip / 8 * 8, 0);
        cp_async_zfill(to, from, VEC_BYTES, own.mask != 0 ? VEC_BYTES : 0);
    }
}

// Starts copying `lines` rows of an operand, beginning with row `first`. Rows past the sequence's end are zero-filled.
INLINE void stage(const IterSpace* space, int operand, Sequence sequence, index_t first, int lines, LOCAL u8* staged) {
    if (USES_CP_ASYNC) {
        start_copies(space, operand, sequence, first, lines, staged);
        return;
    }
    const u32 vecs = STAGED_VECS(operand), bytes = VEC_LEN * SIZE_OF(FACTOR_TYPE);
    _Pragma("unroll 4") for (u32 index = id_in_tile(); index < lines * vecs; index += TILE_ITEMS) {
        // If the head dimension is strided, the sequence dimension is probably contiguous, so lanes run along that.
        const bool is_transposed = ACCESS(operand) == ACCESS_STRIDED;
        const u32 line = is_transposed ? index % lines : index / vecs;
        const u32 vec = is_transposed ? index / lines : index % vecs;
        const Packet packet =
            load_operand(space, operand, operand_vec(space, operand, sequence, first + line, vec * VEC_LEN));
        store_local_packet(staged + staged_offset(operand, line, vec * bytes),
                           cast_packet(FACTOR_TYPE, ELEMENT_TYPE, packet), bytes);
    }
}

// Stages K and V for one step, as one cp.async group. Keys from `end` on are not read.
INLINE void stage_step(const IterSpace* space, Sequence sequence, index_t first_key, index_t end, LOCAL u8* staged) {
    sequence.keys = end;
    stage(space, KEYS, sequence, first_key, STEP_KEYS, staged);
    stage(space, VALUES, sequence, first_key, STEP_KEYS, staged + VALUES_AT);
    cp_async_commit();
}
