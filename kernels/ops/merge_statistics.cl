// Merges partial statistics into those of a group_norm group, by the parallel variance formula of Chan, Golub and
// LeVeque. Each partial result covers one slice of one channel, and all slices have the same length.
//
// The first two axes of the iteration space are a group's channels and slices. Every channel gets its own copy of the
// group's statistics, and one work-item computes each copy.
#include "common/iter_space.h"
#include "ops/rescale.h"

#define PART_SHIFT 0
#define PART_DELTA 1
#define PART_VARIANCE 2
#define PART_SCALE 3
#define SHIFT 4
#define DELTA 5
#define VARIANCE 6
#define SCALE 7

#define EPSILON 0

// The statistics of part `index`, converted from its own scale to `scale`.
INLINE Statistics part_at(const Frame* frame, Spot start, position index, real scale) {
    const Spot spot = walk(frame, start, 0, 2, index);
    const real ratio = scale * unit_scale(READ_ONE(frame, PART_SCALE, spot));
    const Statistics slice = {scale, READ_ONE(frame, PART_SHIFT, spot) * ratio,
                              READ_ONE(frame, PART_DELTA, spot) * ratio,
                              READ_ONE(frame, PART_VARIANCE, spot) * ratio * ratio};
    return slice;
}

INLINE Statistics merged(const Frame* frame, Spot start, real scale) {
    const position parts = count_of(frame, 0, 2);
    const real shift = part_at(frame, start, 0, scale).shift;
    real sum = 0, squares = 0;
    for (position index = 0; index < parts; ++index) {
        const Statistics slice = part_at(frame, start, index, scale);
        sum += slice.shift - shift + slice.delta;
    }
    const real delta = mean_of(sum, (real)parts);
    for (position index = 0; index < parts; ++index) {
        const Statistics slice = part_at(frame, start, index, scale);
        const real deviation = slice.shift - shift + slice.delta - delta;
        squares += deviation * deviation + slice.variance;
    }
    const Statistics whole = {scale, shift, delta, squares / (real)parts};
    return whole;
}

// An estimate of the magnitude of the group's elements.
INLINE real magnitude_of(const Frame* frame, Spot start) {
    real largest = 0;
    for (position index = 0; index < count_of(frame, 0, 2); ++index) {
        const Spot spot = walk(frame, start, 0, 2, index);
        const real scaled = fmax(fabs(READ_ONE(frame, PART_SHIFT, spot)), sqrt(READ_ONE(frame, PART_VARIANCE, spot)));
        largest = fmax(largest, scaled * unit_scale(READ_ONE(frame, PART_SCALE, spot)));
    }
    return largest;
}

KERNEL merge_statistics(FRAME_PARAMETERS, i64 first_group) {
    const Frame frame = FRAME;
    const position index = (position)(first_group + group_id()) * GROUP_SIZE + local_id();
    if (index >= count_of(&frame, 2, AXES)) return;
    const Spot start = walk(&frame, origin(), 2, AXES, index);
    const real epsilon = real_scalar(&frame, EPSILON);

    Statistics statistics = merged(&frame, start, 1);
    if (needs_rescaling(statistics, epsilon)) {
        statistics = simplified_if_constant(merged(&frame, start, scale_for(magnitude_of(&frame, start), epsilon)));
    }
    WRITE_ONE(&frame, SHIFT, start, statistics.shift);
    WRITE_ONE(&frame, DELTA, start, statistics.delta);
    WRITE_ONE(&frame, VARIANCE, start, statistics.variance);
    WRITE_ONE(&frame, SCALE, start, statistics.scale);
}
