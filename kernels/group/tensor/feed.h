// A group's way through its tiles, a pair of panels at each step, and the copies that run ahead of it.
//
// Given: STAGES, STAGE_BYTES and RIGHT_AT; LEFT_PITCH and RIGHT_PITCH; X_WIDTH and Y_WIDTH; PERSISTS, if
// there are fewer groups than shares; BULK, if copies are Hopper's, with ARRIVALS_AT.
#pragma once
#include "group/tensor/panel.h"
#include "group/tensor/terms.h"

typedef struct {
    Job job;
    Frame frame;
    GLOBAL const input *x, *y;
    LOCAL u8* storage;
#if BULK
    const SquareMap *x_map, *y_map;
#endif
} Context;

typedef struct {
    i64 share, item;
    extent step;
    Tile tile;
    Term factors;
    int term;
    extent depth;
    // Where this step's panels are, and how often the stages have been gone through, modulo two.
    u32 stage, phase;
} Cursor;

INLINE void enter_tile(const Context* context, Cursor* cursor) {
    const Job* job = &context->job;
    cursor->item = cursor->share / shares_per_item(job);
    cursor->tile = tile_at(job, (extent)(cursor->share - cursor->item * shares_per_item(job)), cursor->step);
    cursor->factors = first_term(job, &context->frame, from_real(1), context->x, context->y, cursor->item);
    cursor->term = term_from(&cursor->factors, 0);
    cursor->depth = cursor->tile.first_depth;
}

// Each of these says whether there is another.
INLINE bool next_tile(const Context* context, Cursor* cursor) {
    if (++cursor->step == steps_per_share(&context->job)) {
        cursor->step = 0;
        cursor->share += group_count();
        if (!PERSISTS || cursor->share >= context->job.count * shares_per_item(&context->job)) return false;
    }
    enter_tile(context, cursor);
    return true;
}

INLINE bool next_term(Cursor* cursor) {
    if (LAST_TERM == 0 || cursor->term == LAST_TERM) return false;
    cursor->term = term_from(&cursor->factors, cursor->term + 1);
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

INLINE Supply supply_of(const Context* context, const Cursor* cursor, bool is_right, bool swapped) {
    const Term term = swapped ? mirror_term(&context->job, cursor->factors) : cursor->factors;
    const bool is_y = is_right != swapped;
    const u32 width = is_y ? Y_WIDTH : X_WIDTH;
    const Supply left = {term.left, is_y, width, TILE_ROWS, LEFT_PITCH, 0, cursor->tile.row};
    const Supply right = {term.right, is_y, width, TILE_COLS, RIGHT_PITCH, RIGHT_AT, cursor->tile.col};
    return is_right ? right : left;
}

#if BULK

INLINE LOCAL Arrivals* arrivals_of(const Context* context, u32 stage) {
    return LOCAL_AT(Arrivals, context->storage, ARRIVALS_AT) + stage;
}

// Gives the bytes that are to come.
INLINE u32 start_panel(const Context* context, const Cursor* cursor, Supply supply, Panel panel) {
    const bool is_shared = (supply.is_y ? context->job.y.item_stride : context->job.x.item_stride) == 0;
    if (local_id() != 0) return 0;
    UNROLL for (u32 first = 0; first < supply.rows; first += SQUARE_LINES) {
        const int row = (int)supply.first_row + first, depth = (int)cursor->depth;
        start_square_copy((LOCAL u8*)panel.start + first * SQUARE_LINE_BYTES,
                          supply.is_y ? context->y_map : context->x_map, panel.is_along_depth ? depth : row,
                          panel.is_along_depth ? row : depth, is_shared ? 0 : (int)cursor->item,
                          arrivals_of(context, cursor->stage));
    }
    return supply.rows * SQUARE_LINE_BYTES;
}

#else

INLINE u32 start_panel(const Context* context, const Cursor* cursor, Supply supply, Panel panel) {
    copy_panel(supply, panel, cursor->depth, cursor->tile.end_depth);
    return 0;
}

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
        return 0;
    }
#endif
    if (is_stored(supply, cursor->depth)) return start_panel(context, cursor, supply, panel_of(supply, stage, false));
    if (is_reflected(supply, cursor->depth)) return start_panel(context, cursor, supply, panel_of(supply, stage, true));
    complete_panel(supply, panel_of(supply, stage, false), cursor->depth, cursor->tile.end_depth);
    return 0;
}

INLINE void feed_sides(const Context* context, const Cursor* cursor, bool swapped) {
    const u32 bytes = feed_side(context, cursor, false, swapped) + feed_side(context, cursor, true, swapped);
#if BULK
    if (local_id() == 0) expect_bytes(arrivals_of(context, cursor->stage), bytes);
#endif
}

// Asks for the panels at the cursor, if it `has_more`, and moves it on.
INLINE void feed(const Context* context, Cursor* cursor, bool* has_more) {
    if (*has_more) {
        if (is_swapped(cursor)) {
            feed_sides(context, cursor, true);
        } else {
            feed_sides(context, cursor, false);
        }
        *has_more = next_depth(cursor) || next_term(cursor) || next_tile(context, cursor);
    }
    if (!BULK) end_copy_batch();
}
