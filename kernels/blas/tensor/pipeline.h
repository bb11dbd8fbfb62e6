// The producer side of the mainloop's pipeline. A cursor iterates over a group's tiles, their terms and their depths,
// with one pair of panels in each iteration. The producer has a cursor that runs ahead of the consumer's, and fills the
// pipeline stages by cp.async or TMA.
//
// The planner defines STAGES, STAGE_BYTES, RIGHT_AT (the byte offset of the right panel in a stage), LEFT_PITCH and
// RIGHT_PITCH (the pitches of MN-major panels), and X_WIDTH and Y_WIDTH (the elements in one copy). It sets PERSISTS if
// a group may take several work units. If it sets USES_TMA, each stage has an mbarrier, starting at byte MBARRIERS_AT.
#pragma once
#include "blas/tensor/diagonal.h"
#include "blas/tensor/terms.h"
#if USES_TMA || SWIZZLES
#include "dialect/tma.h"
#else
#define fence_proxy_async()
#endif

typedef struct {
    Job job;
    IterSpace space;
    GLOBAL const input *x, *y;
    LOCAL u8* storage;
#if USES_TMA
    const TensorMap *x_map, *y_map, *reflected_map;
#endif
} Context;

typedef struct {
    i64 unit, item;
    extent step;
    Tile tile;
    GLOBAL const input *x, *y;
    int term;
    extent depth;
    // The pipeline stage of this iteration, and the parity of its mbarrier's phase, which flips when `stage` wraps
    // around.
    u32 stage, phase;
} Cursor;

// The factors are rebuilt from the job at each use, so that the compiler still sees its constants.
INLINE Term factors_of(const Context* context, const Cursor* cursor) {
    Term term = first_term(&context->job, &context->space, from_real(1), context->x, context->y, 0);
    term.left.start = cursor->x;
    term.right.start = cursor->y;
    return term;
}

INLINE void enter_tile(const Context* context, Cursor* cursor) {
    const Job* job = &context->job;
    cursor->item = cursor->unit / units_per_item(job);
    cursor->tile = tile_at(job, (extent)(cursor->unit - cursor->item * units_per_item(job)), cursor->step);
    cursor->x = context->x + ITEM_OFFSET(job, &job->x, context->x, cursor->item);
    cursor->y = context->y + ITEM_OFFSET(job, &job->y, context->y, cursor->item);
    cursor->term = term_from(factors_of(context, cursor), 0);
    cursor->depth = cursor->tile.first_depth;
}

// `next_tile`, `next_term` and `next_depth` advance the cursor, and return false at the end.
INLINE bool next_tile(const Context* context, Cursor* cursor) {
    if (++cursor->step == steps_per_unit(&context->job)) {
        cursor->step = 0;
        // Without PERSISTS the unit is loop-invariant, so it is divided only once. Dividing it for each tile of a sweep
        // would spill registers.
        if (PERSISTS) cursor->unit += group_count();
        if (!PERSISTS || cursor->unit >= context->job.count * units_per_item(&context->job)) return false;
    }
    enter_tile(context, cursor);
    return true;
}

INLINE bool next_term(const Context* context, Cursor* cursor) {
    if (LAST_TERM == 0 || cursor->term == LAST_TERM || is_own_mirror(cursor->tile)) return false;
    cursor->term = term_from(factors_of(context, cursor), cursor->term + 1);
    cursor->depth = cursor->tile.first_depth;
    return true;
}

INLINE bool next_depth(Cursor* cursor) {
    if (++cursor->stage == STAGES) cursor->stage = 0, cursor->phase ^= 1;
    cursor->depth += TILE_DEPTH;
    return cursor->depth < cursor->tile.end_depth;
}

INLINE LOCAL u8* stage_of(const Context* context, const Cursor* cursor) {
    return context->storage + cursor->stage * STAGE_BYTES;
}

// Whether this is the second term of a rank-2k update, in which X and Y change sides.
INLINE bool is_swapped(const Cursor* cursor) { return MIRROR != GENERAL && cursor->term == LAST_TERM; }

// There are two returns because NVIDIA's OpenCL compiler leaves structs on the stack if an expression selects between
// them.
INLINE PanelSource source_of(const Context* context, const Cursor* cursor, bool is_right, bool swapped) {
    Term term = factors_of(context, cursor);
    if (swapped) term = mirror_term(&context->job, term);
    const bool is_y = is_right != swapped;
    const u32 width = is_y ? Y_WIDTH : X_WIDTH;
    if (is_right) {
        const PanelSource right = {term.right, is_y, width, TILE_COLS, RIGHT_PITCH, RIGHT_AT, cursor->tile.col};
        return right;
    }
    const PanelSource left = {term.left, is_y, width, TILE_ROWS, LEFT_PITCH, 0, cursor->tile.row};
    return left;
}

#if USES_TMA

#if SWIZZLES
#define BOX_ROWS SWIZZLE_BLOCK_LINES
#else
#define BOX_ROWS MAX(TILE_ROWS, TILE_COLS)
#endif

INLINE LOCAL Mbarrier* mbarrier_of(const Context* context, u32 stage) {
    return LOCAL_AT(Mbarrier, context->storage, MBARRIERS_AT) + stage;
}

// Starts to copy a panel, and returns the number of bytes that the stage's mbarrier must expect.
INLINE u32 start_panel_copy(const Context* context, const Cursor* cursor, PanelSource source, Panel panel) {
    if (local_id() != 0) return 0;
    const Job* job = &context->job;
    const bool k_major = panel.is_k_major, is_y = source.is_y;
    const TensorMap* map = is_y ? context->y_map : context->x_map;
    if (k_major != source.factor.is_k_major) map = context->reflected_map;
    const u32 item = (u32)cursor->item, inner_len = INNER_AXES > 0 ? (u32)job->inner_len[0] : 1;
    const int inner = (is_y ? job->y.inner_stride[0] : job->x.inner_stride[0]) != 0 ? item % inner_len : 0;
    const int outer = (is_y ? job->y.item_stride : job->x.item_stride) != 0 ? item / inner_len : 0;
    UNROLL for (u32 first = 0; first < MAX(TILE_ROWS, TILE_COLS); first += BOX_ROWS) {
        if (first >= source.rows) continue;
        const int row = (int)source.first_row + first, depth = (int)cursor->depth;
        tma_load(panel.start + first * TILE_DEPTH, map, (k_major ? depth : row) * CEIL_DIV(sizeof(input), 8),
                 k_major ? row : depth, inner, outer, mbarrier_of(context, cursor->stage));
    }
    return (k_major || SWIZZLES ? source.rows : TILE_DEPTH) * panel.pitch * sizeof(input);
}

INLINE void expect_stage_bytes(const Context* context, const Cursor* cursor, u32 bytes) {
    if (local_id() == 0) mbarrier_expect_tx(mbarrier_of(context, cursor->stage), bytes);
}

#else

INLINE u32 start_panel_copy(const Context* context, const Cursor* cursor, PanelSource source, Panel panel) {
    copy_panel(source, panel, cursor->depth, cursor->tile.end_depth);
    return 0;
}

INLINE void expect_stage_bytes(const Context* context, const Cursor* cursor, u32 bytes) {}

#endif

INLINE u32 load_panel(const Context* context, const Cursor* cursor, bool is_right, bool swapped) {
    const PanelSource source = source_of(context, cursor, is_right, swapped);
    LOCAL u8* stage = stage_of(context, cursor);
#if IS_INTEGER
    if (cursor->term == (is_right ? RIGHT_IS_CONSTANT : LEFT_IS_CONSTANT)) {
        const u32 words = (is_right ? STAGE_BYTES - RIGHT_AT : RIGHT_AT) / 4;
        NO_UNROLL for (u32 word = local_id(); word < words; word += GROUP_SIZE) {
            LOCAL_AT(u32, stage, source.at)[word] = (u8)source.factor.zero_point * 0x01010101u;
        }
        fence_proxy_async();
        return 0;
    }
#endif
    if (!is_mirrored(source.factor.structure) || is_stored(source, cursor->depth)) {
        return start_panel_copy(context, cursor, source, panel_of(source, stage, false));
    }
    if (is_reflected(source, cursor->depth)) {
        return start_panel_copy(context, cursor, source, panel_of(source, stage, true));
    }
    load_mirrored_panel(source, panel_of(source, stage, false), cursor->depth, cursor->tile.end_depth);
    fence_proxy_async();
    return 0;
}

INLINE void load_stage(const Context* context, const Cursor* cursor, bool swapped) {
    const u32 bytes = load_panel(context, cursor, false, swapped) + load_panel(context, cursor, true, swapped);
    expect_stage_bytes(context, cursor, bytes);
}

// If the cursor `has_more`, starts to fill its pipeline stage and advances it. A cp.async group is committed in either
// case, since the mainloop waits by counting them.
INLINE void produce(const Context* context, Cursor* cursor, bool* has_more) {
    if (*has_more) {
        if (is_swapped(cursor)) {
            load_stage(context, cursor, true);
        } else {
            load_stage(context, cursor, false);
        }
        *has_more = next_depth(cursor) || next_term(context, cursor) || next_tile(context, cursor);
    }
    if (!USES_TMA) cp_async_commit();
}
