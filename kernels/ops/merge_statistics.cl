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
INLINE Statistics part_at(const IterSpace* space, Point start, index_t index, real scale) {
    const Point point = unravel(space, start, 0, 2, index);
    const real ratio = scale * unit_scale(READ_ONE(space, PART_SCALE, point));
    const Statistics slice = {scale, READ_ONE(space, PART_SHIFT, point) * ratio,
                              READ_ONE(space, PART_DELTA, point) * ratio,
                              READ_ONE(space, PART_VARIANCE, point) * ratio * ratio};
    return slice;
}

INLINE Statistics merged(const IterSpace* space, Point start, real scale) {
    const index_t parts = count_of(space, 0, 2);
    const real shift = part_at(space, start, 0, scale).shift;
    real sum = 0, squares = 0;
    for (index_t index = 0; index < parts; ++index) {
        const Statistics slice = part_at(space, start, index, scale);
        sum += slice.shift - shift + slice.delta;
    }
    const real delta = mean_of(sum, (real)parts);
    for (index_t index = 0; index < parts; ++index) {
        const Statistics slice = part_at(space, start, index, scale);
        const real deviation = slice.shift - shift + slice.delta - delta;
        squares += deviation * deviation + slice.variance;
    }
    const Statistics whole = {scale, shift, delta, squares / (real)parts};
    return whole;
}

// An estimate of the magnitude of the group's elements.
INLINE real magnitude_of(const IterSpace* space, Point start) {
    real largest = 0;
    for (index_t index = 0; index < count_of(space, 0, 2); ++index) {
        const Point point = unravel(space, start, 0, 2, index);
        const real scaled = fmax(fabs(READ_ONE(space, PART_SHIFT, point)), sqrt(READ_ONE(space, PART_VARIANCE, point)));
        largest = fmax(largest, scaled * unit_scale(READ_ONE(space, PART_SCALE, point)));
    }
    return largest;
}

KERNEL merge_statistics(ITER_SPACE_PARAMETERS, i64 first_group) {
    const IterSpace space = ITER_SPACE;
    const index_t index = (index_t)(first_group + group_id()) * GROUP_SIZE + local_id();
    if (index >= count_of(&space, 2, AXES)) return;
    const Point start = unravel(&space, origin(), 2, AXES, index);
    const real epsilon = real_scalar(&space, EPSILON);

    Statistics statistics = merged(&space, start, 1);
    if (needs_rescaling(statistics, epsilon)) {
        statistics = simplified_if_constant(merged(&space, start, scale_for(magnitude_of(&space, start), epsilon)));
    }
    WRITE_ONE(&space, SHIFT, start, statistics.shift);
    WRITE_ONE(&space, DELTA, start, statistics.delta);
    WRITE_ONE(&space, VARIANCE, start, statistics.variance);
    WRITE_ONE(&space, SCALE, start, statistics.scale);
}
