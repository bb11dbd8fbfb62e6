// A group's way through its tiles, a pair of panels at each step, and the copies that run ahead of it.
//
// Given: STAGES, STAGE_BYTES and RIGHT_AT; LEFT_PITCH and RIGHT_PITCH; X_WIDTH and Y_WIDTH; PERSISTS, if
// there are fewer groups than shares; USES_TMA, if copies are Hopper's, with ARRIVALS_AT.
#pragma once
#include "blas/tensor/diagonal.h"
#include "blas/tensor/terms.h"
#if USES_TMA || SWIZZLES
#include "dialect/tma.h"
#else
#define publish_stores()
#endif

typedef struct {
    Job job;
    Frame frame;
    GLOBAL const input *x, *y;
    LOCAL u8* storage;
#if USES_TMA
    const BoxMap *x_map, *y_map, *reflected_map;
#endif
} Context;

typedef struct {
    i64 share, item;
    extent step;
    Tile tile;
    GLOBAL const input *x, *y;
    int term;
    extent depth;
    // Where this step's panels are, and how often the stages have been gone through, modulo two.
    u32 stage, phase;
} Cursor;

// Made anew from the job, so that its constants stay constants.
INLINE Term factors_of(const Context* context, const Cursor* cursor) {
    Term term = first_term(&context->job, &context->frame, from_real(1), 0, 0, 0);
    term.left.start = cursor->x;
    term.right.start = cursor->y;
    return term;
}

INLINE void enter_tile(const Context* context, Cursor* cursor) {
    const Job* job = &context->job;
    cursor->item = cursor->share / shares_per_item(job);
    cursor->tile = tile_at(job, (extent)(cursor->share - cursor->item * shares_per_item(job)), cursor->step);
    cursor->x = context->x + item_offset(job, &job->x, cursor->item);
    cursor->y = context->y + item_offset(job, &job->y, cursor->item);
    cursor->term = term_from(factors_of(context, cursor), 0);
    cursor->depth = cursor->tile.first_depth;
}

// Each of these says whether there is another.
INLINE bool next_tile(const Context* context, Cursor* cursor) {
    if (++cursor->step == steps_per_share(&context->job)) {
        cursor->step = 0;
        // A share that cannot change is divided only once. Dividing it for each tile makes a sweep spill.
        if (PERSISTS) cursor->share += group_count();
        if (!PERSISTS || cursor->share >= context->job.count * shares_per_item(&context->job)) return false;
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

INLINE bool is_swapped(const Cursor* cursor) { return MIRROR != GENERAL && cursor->term == LAST_TERM; }

// A choice between whole structs would leave them on the stack of NVIDIA's OpenCL.
INLINE Supply supply_of(const Context* context, const Cursor* cursor, bool is_right, bool swapped) {
    Term term = factors_of(context, cursor);
    if (swapped) term = mirror_term(&context->job, term);
    const bool is_y = is_right != swapped;
    const u32 width = is_y ? Y_WIDTH : X_WIDTH;
    if (is_right) {
        const Supply right = {term.right, is_y, width, TILE_COLS, RIGHT_PITCH, RIGHT_AT, cursor->tile.col};
        return right;
    }
    const Supply left = {term.left, is_y, width, TILE_ROWS, LEFT_PITCH, 0, cursor->tile.row};
    return left;
}

#if USES_TMA

#if SWIZZLES
#define BOX_ROWS SQUARE_LINES
#else
#define BOX_ROWS MAX(TILE_ROWS, TILE_COLS)
#endif

INLINE LOCAL Arrivals* arrivals_of(const Context* context, u32 stage) {
    return LOCAL_AT(Arrivals, context->storage, ARRIVALS_AT) + stage;
}

// Gives the bytes that are to come.
INLINE u32 start_panel(const Context* context, const Cursor* cursor, Supply supply, Panel panel) {
    if (local_id() != 0) return 0;
    const Job* job = &context->job;
    const bool deep = panel.is_along_depth, is_y = supply.is_y;
    const BoxMap* map = is_y ? context->y_map : context->x_map;
    if (deep != supply.factor.runs_along_depth) map = context->reflected_map;
    const u32 item = (u32)cursor->item, inner_len = INNER_AXES > 0 ? (u32)job->inner_len[0] : 1;
    const int inner = (is_y ? job->y.inner_stride[0] : job->x.inner_stride[0]) != 0 ? item % inner_len : 0;
    const int outer = (is_y ? job->y.item_stride : job->x.item_stride) != 0 ? item / inner_len : 0;
    UNROLL for (u32 first = 0; first < MAX(TILE_ROWS, TILE_COLS); first += BOX_ROWS) {
        if (first >= supply.rows) continue;
        const int row = (int)supply.first_row + first, depth = (int)cursor->depth;
        start_box_copy(panel.start + first * TILE_DEPTH, map, (deep ? depth : row) * CEIL_DIV(sizeof(input), 8),
                       deep ? row : depth, inner, outer, arrivals_of(context, cursor->stage));
    }
    return (deep || SWIZZLES ? supply.rows : TILE_DEPTH) * panel.pitch * sizeof(input);
}

INLINE void expect_stage_bytes(const Context* context, const Cursor* cursor, u32 bytes) {
    if (local_id() == 0) expect_bytes(arrivals_of(context, cursor->stage), bytes);
}

#else

INLINE u32 start_panel(const Context* context, const Cursor* cursor, Supply supply, Panel panel) {
    copy_panel(supply, panel, cursor->depth, cursor->tile.end_depth);
    return 0;
}

INLINE void expect_stage_bytes(const Context* context, const Cursor* cursor, u32 bytes) {}

#endif

INLINE u32 feed_side(const Context* context, const Cursor* cursor, bool is_right, bool swapped) {
    const Supply supply = supply_of(context, cursor, is_right, swapped);
    LOCAL u8* stage = stage_of(context, cursor);
#if IS_INTEGER
    if (cursor->term == (is_right ? RIGHT_IS_CONSTANT : LEFT_IS_CONSTANT)) {
        const u32 words = (is_right ? STAGE_BYTES - RIGHT_AT : RIGHT_AT) / 4;
        NO_UNROLL for (u32 word = local_id(); word < words; word += GROUP_SIZE) {
            LOCAL_AT(u32, stage, supply.at)[word] = (u8)supply.factor.zero_point * 0x01010101u;
        }
        publish_stores();
        return 0;
    }
#endif
    if (!is_mirrored(supply.factor.structure) || is_stored(supply, cursor->depth)) {
        return start_panel(context, cursor, supply, panel_of(supply, stage, false));
    }
    if (is_reflected(supply, cursor->depth)) return start_panel(context, cursor, supply, panel_of(supply, stage, true));
    load_mirrored_panel(supply, panel_of(supply, stage, false), cursor->depth, cursor->tile.end_depth);
    publish_stores();
    return 0;
}

INLINE void feed_sides(const Context* context, const Cursor* cursor, bool swapped) {
    const u32 bytes = feed_side(context, cursor, false, swapped) + feed_side(context, cursor, true, swapped);
    expect_stage_bytes(context, cursor, bytes);
}

// Asks for the panels at the cursor, if it `has_more`, and moves it on.
INLINE void feed(const Context* context, Cursor* cursor, bool* has_more) {
    if (*has_more) {
        if (is_swapped(cursor)) {
            feed_sides(context, cursor, true);
        } else {
            feed_sides(context, cursor, false);
        }
        *has_more = next_depth(cursor) || next_term(context, cursor) || next_tile(context, cursor);
    }
    if (!USES_TMA) end_copy_batch();
}
