// The gradient of a norm's input, a team to each row. With n the normalised x and g = dy * weight,
//
//     dx = (g - mean of g - n * mean of g * n) / deviation,      without the mean of g unless it CENTERS.
//
// The weight's gradient is the sum over the rows of TERMS, which are dy * n.
#include "ops/remeasure.h"

#define WEIGHT 2
#define DY 3
#define DX 4
#define TERMS 5

INLINE Reals weighted(const Frame* frame, Run run, Reals dy) {
    const Reals weight = READ(frame, WEIGHT, run);
    FOR_ELEMENTS(e) dy.at[e] *= HAS(WEIGHT) ? weight.at[e] : 1;
    return dy;
}

SUBGROUP_KERNEL norm_backward(FRAME_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(scratch);
    const Frame frame = FRAME;
    const Row row = row_of(&frame, first_group, scratch);
    Reals xs[HELD];
    begin_vote(row.team);
    load_inputs(&frame, row, 0, xs);
    Statistics statistics;
    measure(&frame, row, xs, &statistics);
    if (any_team(row.team, is_out_of_range(&frame, row, &statistics))) remeasure(&frame, row, &statistics);
    const real inverse = inverse_deviation(&frame, statistics);

    Total sums = {0}, moments = {0};
    FOR_CHUNKS_BACKWARDS(chunk, row) {
        real sum = 0, moment = 0;
        if (chunk < row.chunks - 1) load_inputs(&frame, row, chunk, xs);
        FOR_HELD(h) {
            const Run run = held_run(&frame, row, chunk, h);
            const Reals g = weighted(&frame, run, READ(&frame, DY, run));
            FOR_ELEMENTS(e) {
                sum += holds(run, e) ? g.at[e] : 0;
                moment += holds(run, e) ? g.at[e] * normalized(statistics, inverse, xs[h].at[e]) : 0;
            }
        }
        add_chunk(&sums, sum);
        add_chunk(&moments, moment);
    }
    const real mean = CENTERS ? team_reduce(row.team, SUM, sums.sum) / (real)row.len : 0;
    const real mean_moment = team_reduce(row.team, SUM, moments.sum) / (real)row.len;

    FOR_CHUNKS(chunk, row) {
        if (chunk > 0) load_inputs(&frame, row, chunk, xs);
        FOR_HELD(h) {
            const Run run = held_run(&frame, row, chunk, h);
            Reals terms = READ(&frame, DY, run), dx = weighted(&frame, run, terms);
            FOR_ELEMENTS(e) {
                const real n = normalized(statistics, inverse, xs[h].at[e]);
                dx.at[e] = (dx.at[e] - mean - n * mean_moment) * inverse * statistics.scale;
                terms.at[e] *= n;
            }
            WRITE(&frame, DX, run, dx);
            if (HAS(TERMS)) WRITE(&frame, TERMS, run, terms);
        }
    }
}
