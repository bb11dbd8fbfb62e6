// The backward pass of layer_norm and rms_norm, with one team for each row. It recomputes the statistics. With n the
// normalised x, g = dy * weight, and rstd the reciprocal standard deviation,
//
//     dx = (g - mean(g) - n * mean(g * n)) * rstd
//
// where mean(g) is left out unless SUBTRACTS_MEAN. The kernel also writes TERMS = dy * n. A later reduction sums those
// over the rows, which gives the gradient of the weight.
#include "ops/scaled_statistics.h"

#define WEIGHT 2
#define DY 3
#define DX 4
#define TERMS 5

INLINE Reals weighted(const IterSpace* space, Vec vec, Reals dy) {
    const Reals weight = READ(space, WEIGHT, vec);
    FOR_ELEMENTS(e) dy.at[e] *= HAS(WEIGHT) ? weight.at[e] : 1;
    return dy;
}

SUBGROUP_KERNEL norm_backward(ITER_SPACE_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(scratch);
    const IterSpace space = ITER_SPACE;
    const Row row = row_of(&space, first_group, scratch);
    Reals xs[LANE_VECS];
    begin_vote(row.team);
    load_inputs(&space, row, 0, xs);
    Statistics statistics;
    compute_statistics(&space, row, xs, &statistics);
    if (any_team(row.team, is_out_of_range(&space, row, &statistics))) recompute_statistics(&space, row, &statistics);
    const real rstd = rstd_of(&space, statistics);

    KahanSum sums = {0}, moments = {0};
    FOR_CHUNKS_BACKWARDS(chunk, row) {
        real sum = 0, moment = 0;
        if (chunk < row.chunks - 1) load_inputs(&space, row, chunk, xs);
        FOR_LANE_VECS(v) {
            const Vec vec = lane_vec(&space, row, chunk, v);
            const Reals g = weighted(&space, vec, READ(&space, DY, vec));
            FOR_ELEMENTS(e) {
                sum += in_bounds(vec, e) ? g.at[e] : 0;
                moment += in_bounds(vec, e) ? g.at[e] * normalized(statistics, rstd, xs[v].at[e]) : 0;
            }
        }
        add_chunk(&sums, sum);
        add_chunk(&moments, moment);
    }
    const real mean = SUBTRACTS_MEAN ? team_reduce(row.team, SUM, sums.sum) / (real)row.len : 0;
    const real mean_moment = team_reduce(row.team, SUM, moments.sum) / (real)row.len;

    FOR_CHUNKS(chunk, row) {
        if (chunk > 0) load_inputs(&space, row, chunk, xs);
        FOR_LANE_VECS(v) {
            const Vec vec = lane_vec(&space, row, chunk, v);
            Reals terms = READ(&space, DY, vec), dx = weighted(&space, vec, terms);
            FOR_ELEMENTS(e) {
                const real n = normalized(statistics, rstd, xs[v].at[e]);
                dx.at[e] = (dx.at[e] - mean - n * mean_moment) * rstd * statistics.scale;
                terms.at[e] *= n;
            }
            WRITE(&space, DX, vec, dx);
            if (HAS(TERMS)) WRITE(&space, TERMS, vec, terms);
        }
    }
}
