// Staging of attention's operands in local memory for the tensor cores, and of its results on their way out.
//
// Given: WARPS, the warps that share a tile; WARPGROUP, the warps that issue one product together, which is four for
// wgmma and otherwise one; USES_CP_ASYNC, if all vectors are full and aligned and need no conversion; SWIZZLE; and in
// bytes, SECOND_AT and MASK_AT within a stage, OUT_PITCH, and MASK_PITCH, which is zero if the mask is not staged.
#pragma once
#include "ops/attention_fragments.h"

#if WARPGROUP > 1
#define INPUT_TYPE FACTOR_TYPE
#define ROW_ATOMS 8
#include "dialect/tma.h"
#include "dialect/wgmma.h"
#endif

#define TILE_LINES (WARPS * WARP_LINES)
// The work-items that copy a tile's operands.
#define STAGING_ITEMS (WARPS * WARP_SIZE)
#define STAGED_LINES(operand) (IS_BY_ROW(operand) != OWNS_KEYS ? TILE_LINES : STEP_LEN)
// The columns of a result that pass through local memory at a time.
#define OUT_COLUMNS 64
// A result without post-ops is rounded first, which halves its lines there.
#define IS_ROUNDED_FIRST(operand) (POST_STEPS == 0 && TYPE(operand) == FACTOR_TYPE && VEC_LEN == 8)
#define ROUNDED_PITCH (OUT_PITCH / 2)
#define STAGED_VECS(operand) (LINE_BLOCKS(operand) * BLOCK / VEC_LEN)

// Swizzles the launch order so that the tiles of SWIZZLE sequences are interleaved. The longest tiles of all of them
// then start early, while their streamed operands still fit in L2 together.
INLINE index_t swizzle_task(const IterSpace* space, u64 task) {
    const index_t it = (index_t)(task / SWIZZLE), cohort = div_by_len(space, it, PART_AXIS);
    return it + (cohort * (SWIZZLE - 1) + (index_t)(task % SWIZZLE)) * len_of(space, PART_AXIS);
}

// mma.sync tiles are not swizzled. Each line is padded by 16 bytes instead, so that ldmatrix has no bank conflicts.
INLINE u32 line_bytes(int operand) { return LINE_BLOCKS(operand) * BLOCK_BYTES + (WARPGROUP > 1 ? 0 : 16); }

// The offset of byte `col` of a line. For wgmma, the tile is cut into panels 128 bytes wide, with the 128-byte swizzle.
INLINE u32 staged_offset(int operand, u32 line, u32 col) {
#if WARPGROUP > 1
    const u32 panel = col / SWIZZLE_LINE_BYTES;
    return (panel * STAGED_LINES(operand) + line) * SWIZZLE_LINE_BYTES + (col % SWIZZLE_LINE_BYTES ^ line % 8 * 16);
#else
    return line * line_bytes(operand) + col;
#endif
}

// The first line of the warp's warpgroup within the tile. wgmma takes the addresses of its operands in uniform registers.
INLINE u32 warpgroup_line() {
    const u32 line = warp_id() % WARPS / WARPGROUP * WARPGROUP * WARP_LINES;
    return WARPGROUP > 1 && WARPS > WARPGROUP ? warp_uniform(line) : line;
}

INLINE u32 staging_id() { return local_id() % STAGING_ITEMS; }

INLINE void tile_barrier() {
    if (WARPS == 1) {
        sync_warp();
    } else {
        group_barrier();
    }
}

// A barrier after which the tensor cores see what the tile's work-items have written to local memory.
INLINE void publish_stores() {
#if WARPGROUP > 1
    fence_proxy_async();
#endif
    tile_barrier();
}

// Waits until at most `pending` of the tile's cp.async groups, which is zero or one, are still in flight.
INLINE void await_stages(int pending) {
    if (pending == 0) CP_ASYNC_WAIT(0);
    if (pending == 1) CP_ASYNC_WAIT(1);
    publish_stores();
}

// Issues the cp.async copies of a tile. Each work-item copies the same column of every few lines.
INLINE void start_copies(const IterSpace* space, int operand, Sequence sequence, index_t first, LOCAL u8* staged) {
    const int vecs = STAGED_VECS(operand), lines = STAGED_LINES(operand), lines_per_pass = STAGING_ITEMS / vecs;
    const int line = staging_id() / vecs, vec = staging_id() % vecs, bytes = VEC_BYTES(operand);
    const Vec first_vec = operand_vec(space, operand, sequence, first + line, vec * VEC_LEN);
    const i64 stride = stride_of(space, operand, IS_BY_ROW(operand) ? QUERY_AXIS : KEY_AXIS);
    UNROLL for (int skip = 0; skip < lines; skip += lines_per_pass) {
        if (line >= lines_per_pass || (skip + lines_per_pass > lines && line + skip >= lines)) continue;
        const Vec own = operand_vec(space, operand, sequence, first + line + skip, vec * VEC_LEN);
        // Lines are evenly spaced, except for packed query heads, so each address takes one multiply-add.
        GLOBAL const u8* from = IS_BY_ROW(operand) && IS_GQA
                                    ? ADDRESS(space, operand, own.point)
                                    : ADDRESS(space, operand, first_vec.point) + stride * (skip * BYTES(operand));
        LOCAL u8* to = staged + staged_offset(operand, line + skip % 8, vec * bytes);
        to += staged_offset(operand, skip / 8 * 8, 0);
        cp_async_zfill(to, from, bytes, own.mask != 0 ? bytes : 0);
    }
}

// Starts copying the lines of an operand from `first` on. Those past the sequence's end are zero-filled.
INLINE void stage(const IterSpace* space, int operand, Sequence sequence, index_t first, LOCAL u8* staged) {
    if (USES_CP_ASYNC) {
        start_copies(space, operand, sequence, first, staged);
        return;
    }
    const u32 vecs = STAGED_VECS(operand), lines = STAGED_LINES(operand), bytes = VEC_LEN * SIZE_OF(FACTOR_TYPE);
    _Pragma("unroll 4") for (u32 index = staging_id(); index < lines * vecs; index += STAGING_ITEMS) {
        // If the head dimension is strided, the sequence dimension is probably contiguous, so lanes run along that.
        const bool is_transposed = ACCESS(operand) == ACCESS_STRIDED;
        const u32 line = is_transposed ? index % lines : index / vecs;
        const u32 vec = is_transposed ? index / lines : index % vecs;
        const Packet packet =
            load_operand(space, operand, operand_vec(space, operand, sequence, first + line, vec * VEC_LEN));
        store_local_packet(staged + staged_offset(operand, line, vec * bytes),
                           cast_packet(FACTOR_TYPE, TYPE(operand), packet), bytes);
    }
}

// Starts copying the mask of the step from `first` on, with a line for each row, unless it has no effect there.
INLINE void stage_mask(const IterSpace* space, Sequence sequence, Tile tile, index_t first, LOCAL u8* staged) {
#if MASK_PITCH
    if (first >= tile.span.end || !(step_summary(space, sequence, tile, first) & HAS_EFFECT)) return;
    const u32 per_packet = 16 / BYTES(MASK), packets = STAGED_LINES(KEYS) / per_packet, rows = STAGED_LINES(QUERIES);
    UNROLL for (u32 pass = 0; pass < CEIL_DIV(rows * packets, STAGING_ITEMS); ++pass) {
        const u32 index = pass * STAGING_ITEMS + staging_id(), line = index / packets, col = index % packets * per_packet;
        if (rows * packets % STAGING_ITEMS != 0 && line >= rows) break;
        const index_t row = (OWNS_KEYS ? first : tile.first_line) + line, key = (OWNS_KEYS ? tile.first_line : first) + col;
        const index_t left = row < sequence.rows ? len_of(space, KEY_AXIS) - key : 0;
        const Point point = advance(space, row_point(space, sequence, row), KEY_AXIS, key);
        cp_async_zfill(staged + line * MASK_PITCH + col * BYTES(MASK), ADDRESS(space, MASK, point), 16,
                       left >= (index_t)per_packet ? 16 : (u32)MAX(left, 0) * BYTES(MASK));
    }
#endif
}

// Starts copying the two streamed operands and the mask of the step from `first` on.
INLINE void stage_step(const IterSpace* space, Sequence sequence, Tile tile, index_t first, LOCAL u8* staged) {
    stage(space, OWNS_KEYS ? QUERIES : KEYS, streamed_part(sequence, tile), first, staged);
    stage(space, OWNS_KEYS ? D_OUT : VALUES, streamed_part(sequence, tile), first, staged + SECOND_AT);
    stage_mask(space, sequence, tile, first, staged + MASK_AT);
}

// Stores one block of rows of a result, from line `first` on, each times its factor. A factor of zero gives zeros, even
// from NaN. They pass through the warp's `scratch`, so that each lane can apply the post-ops to whole vectors.
INLINE void store_block(const IterSpace* space, int operand, Sequence sequence, index_t first, const real* fragments,
                        const real* factors, LOCAL u8* scratch) {
    const u32 pitch = IS_ROUNDED_FIRST(operand) ? ROUNDED_PITCH : OUT_PITCH;
    const u32 bytes = IS_ROUNDED_FIRST(operand) ? SIZE_OF(FACTOR_TYPE) : sizeof(real);
    UNROLL for (int start = 0; start < LINE_LEN(operand); start += OUT_COLUMNS) {
        const int columns = MIN(LINE_LEN(operand) - start, OUT_COLUMNS);
        UNROLL for (int r = 0; r < 2; ++r) UNROLL for (int c = 0; c < OUT_COLUMNS / 4; c += 2) {
            if (4 * c >= columns) continue;
            const real low = ELEMENT(fragments, 0, r, start / 4 + c) * factors[r];
            const real high = ELEMENT(fragments, 0, r, start / 4 + c + 1) * factors[r];
            Packet pair = zero_packet();
            pair.word[0] = factors[r] == 0 ? 0 : IS_ROUNDED_FIRST(operand) ? round_pair(low, high) : float_bits(low);
            pair.word[1] = factors[r] == 0 ? 0 : float_bits(high);
            store_local_packet(scratch + own_row(r) * pitch + own_column(c) * bytes, pair, 2 * bytes);
        }
        sync_warp();
        const u32 vecs = CEIL_DIV(columns, VEC_LEN), piece = MIN(VEC_LEN, 4);
        _Pragma("unroll 4") for (u32 it = 0; it < CEIL_DIV(BLOCK * OUT_COLUMNS / VEC_LEN, WARP_SIZE); ++it) {
            const u32 index = it * WARP_SIZE + lane_id(), line = index / vecs, col = index % vecs * VEC_LEN;
            if (columns < OUT_COLUMNS && line >= BLOCK) break;
            LOCAL const u8* from = scratch + line * pitch + col * bytes;
            const Vec vec = result_vec(space, operand, sequence, first + line, start + col);
            if (IS_ROUNDED_FIRST(operand)) {
                STORE(space, operand, vec, load_local_packet(from, 16));
                continue;
            }
            Reals result;
            FOR_ELEMENTS(e) {
                const Packet packet = load_local_packet(from + e / piece * piece * sizeof(real), piece * sizeof(real));
                result.at[e] = float_from_bits(packet.word[e % piece]);
            }
            STORE(space, operand, vec, EPILOGUE(space, operand, vec, result));
        }
        sync_warp();
    }
}
