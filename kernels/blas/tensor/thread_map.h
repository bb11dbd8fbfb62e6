// Dealing the packets of some lines to work-items. Each keeps its place from turn to turn, so its
// addresses differ by constants.
//
//     line 0   0 1 2        seven work-items, of which the last is idle
//     line 1   3 4 5
//     line 2   0 1 2
#pragma once
#include "dialect/core.h"

// A loop over turns is unrolled only if its bound is a constant before inlining, so this is a macro.
#define DEAL_TURNS(takers, lines, packets) \
    (CEIL_DIV(lines, (takers) / MIN(packets, takers)) * CEIL_DIV(packets, takers))

// All but `index` are constants.
typedef struct {
    u32 index, takers, lines, packets;
} Deal;

typedef struct {
    int line, packet;
} Hand;

INLINE u32 takers_per_line(Deal deal) { return MIN(deal.packets, deal.takers); }
INLINE u32 lines_per_turn(Deal deal) { return deal.takers / takers_per_line(deal); }
INLINE u32 turns_per_line(Deal deal) { return CEIL_DIV(deal.packets, deal.takers); }

INLINE Hand first_hand(Deal deal) {
    const Hand hand = {(int)(deal.index / takers_per_line(deal)), (int)(deal.index % takers_per_line(deal))};
    return hand;
}

// From any work-item's first packet to that of a later turn.
INLINE Hand shift_in(Deal deal, u32 turn) {
    const Hand shift = {(int)(turn / turns_per_line(deal) * lines_per_turn(deal)),
                        (int)(turn % turns_per_line(deal) * deal.takers)};
    return shift;
}

INLINE bool is_dealt(Deal deal, Hand shift) {
    if (shift.line >= (int)deal.lines) return false;
    const u32 lines = MIN(deal.lines - shift.line, lines_per_turn(deal));
    const u32 takers = lines * MIN(takers_per_line(deal), deal.packets - shift.packet);
    return takers == deal.takers || deal.index < takers;
}
