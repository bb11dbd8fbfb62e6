// A group norm's statistics, from those of each slice of each of its channels, which are of one length.
//
// The frame's first two axes are a group's channels and slices. A work-item writes one channel's copy.
#include "group/frame.h"

// A mean is a shift and an excess, as in group/statistics.h.
#define PART_SHIFT 0
#define PART_EXCESS 1
#define PART_VARIANCE 2
#define SHIFT 3
#define EXCESS 4
#define VARIANCE 5

INLINE real mean_above(const Frame* frame, Spot spot, real shift) {
    return READ_ONE(frame, PART_SHIFT, spot) - shift + READ_ONE(frame, PART_EXCESS, spot);
}

KERNEL pool(FRAME_PARAMETERS, i64 first_group) {
    const Frame frame = FRAME;
    const position index = (position)(first_group + group_id()) * GROUP_SIZE + local_id();
    if (index >= count_of(&frame, 2, AXES)) return;
    const Spot start = walk(&frame, origin(), 2, AXES, index);
    const position parts = count_of(&frame, 0, 2);
    const real shift = READ_ONE(&frame, PART_SHIFT, start);

    real sum = 0, squares = 0;
    for (position own = 0; own < parts; ++own) sum += mean_above(&frame, walk(&frame, start, 0, 2, own), shift);
    const real excess = sum / (real)parts;
    for (position own = 0; own < parts; ++own) {
        const Spot spot = walk(&frame, start, 0, 2, own);
        const real deviation = mean_above(&frame, spot, shift) - excess;
        squares += deviation * deviation + READ_ONE(&frame, PART_VARIANCE, spot);
    }
    WRITE_ONE(&frame, SHIFT, start, shift);
    WRITE_ONE(&frame, EXCESS, start, excess);
    WRITE_ONE(&frame, VARIANCE, start, squares / (real)parts);
}
