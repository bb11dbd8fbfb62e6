// A copy whose output is contiguous along axis 0 and whose input is along axis 1.
//
// Each work-item loads a square as runs of the input, turns it in registers, and stores it as runs of
// the output. The items of a tile lie so that a subgroup covers whole sectors on both sides:
//
//     axis 0 ->   0 1 2 3        TILE_ALONG = 4, TILE_ACROSS = 2
//                 4 5 6 7
//
// Given: TILE_ALONG, TILE_ACROSS, in squares. The tiles of a matrix are counted by axes 2 and 3.
#include "common/post.h"

#define OUT 0
#define INPUT 1
#define TILE_DOWN 2  // counters
#define TILE_OVER 3

KERNEL transpose(FRAME_PARAMETERS, i64 first_group) {
    const Frame frame = FRAME;
    const u32 seats = TILE_ALONG * TILE_ACROSS, seat = local_id() % seats;
    const position tile = (position)(first_group + group_id()) * (GROUP_SIZE / seats) + local_id() / seats;
    if (tile >= count_of(&frame, 2, AXES)) return;
    const Spot start = walk(&frame, origin(), 2, AXES, tile);
    const position along = (start.at[TILE_DOWN] * TILE_ALONG + seat % TILE_ALONG) * RUN_LEN;
    const position across = (start.at[TILE_OVER] * TILE_ACROSS + seat / TILE_ALONG) * RUN_LEN;
    if (along >= len_of(&frame, 0) || across >= len_of(&frame, 1)) return;

    Packet square[RUN_LEN];
    FOR_ELEMENTS(line) {
        const bool exists = !RAGGED || along + line < len_of(&frame, 0);
        const Run run = only_if(exists, run_from(&frame, moved(&frame, start, 0, along + line), 1, 2, across));
        square[line] = LOAD(&frame, INPUT, run);
    }
    FOR_ELEMENTS(line) {
        const bool exists = !RAGGED || across + line < len_of(&frame, 1);
        const Run run = only_if(exists, run_from(&frame, moved(&frame, start, 1, across + line), 0, 1, along));
        Packet turned = zero_packet();
        FOR_ELEMENTS(e) set_bits(&turned, e, BYTES(INPUT), bits_at(square[e], line, BYTES(INPUT)));
        STORE(&frame, OUT, run, CONVERTED(&frame, OUT, run, INPUT, turned));
    }
}
