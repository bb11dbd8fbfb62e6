// The backward pass of softmax and log_softmax, with one team for each row:
//
//     softmax:      dx = scale * y * (dy - sum(y * dy))
//     log_softmax:  dx = scale * (dy - exp(y) * sum(dy))
//
// Given: IS_LOG.
#include "ops/row.h"

#define Y 0
#define DY 1
#define DX 2

#define SCALE 0

SUBGROUP_KERNEL softmax_backward(ITER_SPACE_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(scratch);
    const IterSpace space = ITER_SPACE;
    const Row row = row_of(&space, first_group, scratch);

    KahanSum total = {0};
    FOR_CHUNKS(chunk, row) {
        real chunk_sum = 0;
        LOAD_CHUNK(ys, &space, Y, row, chunk)
        LOAD_CHUNK(dys, &space, DY, row, chunk)
        FOR_LANE_VECS(v) {
            const Vec vec = lane_vec(&space, row, chunk, v);
            const Reals y = reals_of(TYPE(Y), ys[v]), dy = reals_of(TYPE(DY), dys[v]);
            FOR_ELEMENTS(e) chunk_sum += in_bounds(vec, e) ? (IS_LOG ? 1 : y.at[e]) * dy.at[e] : 0;
        }
        add_chunk(&total, chunk_sum);
    }
    const real sum = team_reduce(row.team, SUM, total.sum);

    FOR_CHUNKS_BACKWARDS(chunk, row) {
        LOAD_CHUNK(ys, &space, Y, row, chunk)
        LOAD_CHUNK(gradients, &space, DY, row, chunk)
        FOR_LANE_VECS(v) {
            const Reals y = reals_of(TYPE(Y), ys[v]), dy = reals_of(TYPE(DY), gradients[v]);
            Reals dx;
            FOR_ELEMENTS(e) {
                const real unscaled = IS_LOG ? dy.at[e] - exp(y.at[e]) * sum : y.at[e] * (dy.at[e] - sum);
                dx.at[e] = unscaled * real_scalar(&space, SCALE);
            }
            gradients[v] = packet_of(TYPE(DX), dx);
        }
        STORE_CHUNK(gradients, &space, DX, row, chunk)
    }
}
