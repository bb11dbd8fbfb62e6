// Moving a group's matrices to local memory and back.
//
// A group has TEAMS neighbouring items. It takes the elements of a few as one sequence, in the order of
// global memory, so any strides are coalesced as far as they can be. Local memory holds padded columns.
//
// Given: IS_STAGED. Without it, matrices stay where they are.
#pragma once
#include "team/matrix.h"

// A group's items.
typedef struct {
    i64 outer, first;
    u32 items;
} Share;

INLINE Share share_of(i64 count, i64 groups, i64 group) {
    const i64 outer = group < groups ? 0 : group / groups, first = (group - outer * groups) * TEAMS;
    const Share share = {outer, first, (u32)MIN(count - first, TEAMS)};
    return share;
}

// Whether a team past the end of the batch returns at once, where matrices are not staged. A larger team must stay for
// the barriers. Mesa's llvmpipe 26.1.6 loses stores of the other work-items after such a return.
#ifdef IS_LLVMPIPE
#define IDLE_TEAMS_RETURN 0
#else
#define IDLE_TEAMS_RETURN (TEAM_SIZE == 1)
#endif

// Declares `seat` and `share`. Teams past the end of the batch work on whatever local memory holds.
// Without staging, they return or go on with absent matrices.
#define BEGIN_SHARE(count, groups)                                         \
    LOCAL_STORAGE(storage);                                                \
    Seat own_seat = take_seat(storage), *const seat = &own_seat;           \
    const Share share = share_of(count, groups, first_group + group_id()); \
    if (!IS_STAGED && TEAMS > 1 && IDLE_TEAMS_RETURN && seat->team >= (int)share.items) return

// Where an operand's items are, along two axes.
typedef struct {
    i64 offset, outer_stride, item_stride;
} Items;

INLINE i64 start_of(Items items, Share share) {
    return items.offset + share.outer * items.outer_stride + share.first * items.item_stride;
}

INLINE GLOBAL int* status_entry(const Seat* seat, Share share, GLOBAL int* status, Items items) {
    return status + start_of(items, share) + seat->team * items.item_stride;
}

INLINE void report(const Seat* seat, Share share, GLOBAL int* status, Items items, int info) {
    if (seat->lane != 0 || seat->team >= (int)share.items) return;
    *status_entry(seat, share, status, items) = info;
}

// One operand's matrices for a group's items.
typedef struct {
    GLOBAL char* start;
    u32 element_bytes, items;
    extent rows, cols;
    i64 item_stride, row_stride, col_stride;
    bool is_conjugated, is_interleaved;
    LOCAL char* room;
    u32 pitch, item_pitch;
} Stack;

INLINE Matrix matrix_of(const Seat* seat, Stack stack) {
#if IS_STAGED
    LOCAL char* const start = stack.room + seat->team * stack.item_pitch * stack.element_bytes;
    const Matrix m = local_matrix(start, stack.rows, stack.cols, stack.pitch);
#else
    GLOBAL char* const start = stack.start + seat->team * stack.item_stride * stack.element_bytes;
    Matrix m = global_matrix(start, stack.rows, stack.cols, stack.row_stride, stack.col_stride);
    m.is_absent = TEAMS > 1 && !IDLE_TEAMS_RETURN && seat->team >= (int)stack.items;
#endif
    return conjugated_if(stack.is_conjugated, m);
}

// The items of one sequence: enough to keep the group busy.
INLINE u32 items_in_sequence(u32 len) {
    u32 items = 1;
    ALWAYS_UNROLL for (u32 fewer = 1; fewer < TEAMS; fewer *= 2) {
        if (fewer * len < 2 * GROUP_SIZE && fewer * len != GROUP_SIZE && items == fewer) items = 2 * fewer;
    }
    return items;
}

INLINE void move(Stack stack, int wanted, bool is_inward) {
#if IS_STAGED
    const u32 rows = MAX(stack.rows, 1), cols = MAX(stack.cols, 1), len = stack.rows * stack.cols;
    const u32 together = stack.is_interleaved ? TEAMS : items_in_sequence(len), bytes = stack.element_bytes;
    const i64 down = stack.row_stride, across = stack.col_stride;
    const bool is_by_cols = MAX(down, -down) <= MAX(across, -across);
    const bool is_dense = is_by_cols ? down == 1 && across == rows : across == 1 && down == cols;
    NO_UNROLL for (u32 index = local_id(); index < together * len; index += GROUP_SIZE) {
        // CUDA's compiler would widen the counter to match the pointers, and then divide it in 64 bits.
        OPAQUE(index);
        const u32 item = together == 1 ? 0 : stack.is_interleaved ? index % TEAMS : index / (rows * cols);
        const u32 within = stack.is_interleaved ? index / TEAMS : index - item * len;
        const u32 i = is_by_cols ? within % rows : within / cols, j = is_by_cols ? within / rows : within % cols;
        if (IS_OUTSIDE(wanted, i, j)) continue;
        const i64 offset = item * stack.item_stride + (is_dense ? within : i * down + j * across);
        GLOBAL char* far = stack.start + offset * bytes;
        LOCAL char* near = stack.room + (item * stack.item_pitch + j * stack.pitch + i) * bytes;
        // The same element of each later sequence needs no more arithmetic.
        UNROLL for (u32 later = 0; later < TEAMS; ++later) {
            if (later % together != 0) continue;
            if (item + later < stack.items && is_inward) start_copy(near, far, bytes);
            if (item + later < stack.items && !is_inward) store_packet(far, load_local_packet(near, bytes), bytes);
            far += together * stack.item_stride * bytes;
            near += together * stack.item_pitch * bytes;
        }
    }
#endif
}

INLINE void fetch(Stack stack, int wanted) { move(stack, wanted, true); }
INLINE void send(Stack stack, int wanted) { move(stack, wanted, false); }

// Between fetching and the teams' work, and between that and sending.
INLINE void hand_over() {
#if IS_STAGED
    await_copies();
    group_barrier();
#endif
}
