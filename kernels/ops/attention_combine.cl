// The combine step of split-KV attention (Flash-Decoding), with one team for each row. It computes the weight of each
// split in the row's output. ops/reduce.cl then forms the weighted sum of the splits' partial outputs.
//
// Each split supplies its maximum score and its encoded sum of exponentials (see ops/softmax.h). The two are not merged
// into a log-sum-exp first, because a score of large magnitude, as in a masked row, would absorb the logarithm.
#include "ops/row.h"
#include "ops/softmax.h"

#define MAXIMA 0
#define SUMS 1
#define WEIGHTS 2
#define LOG_SUM_EXP 3

// The encoded sums of the splits, rescaled to the row's maximum.
INLINE Reals terms_of(const IterSpace* space, Vec vec, real row_max) {
    const Reals maxima = READ(space, MAXIMA, vec);
    Reals terms = READ(space, SUMS, vec);
    FOR_ELEMENTS(e) terms.at[e] = rescale_encoded(terms.at[e], maxima.at[e], row_max);
    return terms;
}

SUBGROUP_KERNEL attention_combine(ITER_SPACE_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(scratch);
    const IterSpace space = ITER_SPACE;
    const Row row = row_of(&space, first_group, scratch);

    real row_max = -INF;
    FOR_CHUNKS(chunk, row) FOR_LANE_VECS(v) {
        const Vec vec = lane_vec(&space, row, chunk, v);
        const Reals maxima = READ(&space, MAXIMA, vec);
        FOR_ELEMENTS(e) row_max = in_bounds(vec, e) ? fmax(row_max, maxima.at[e]) : row_max;
    }
    row_max = team_reduce(row.team, MAXIMUM_NUMBER, row_max);

    real encoded = 0;
    FOR_CHUNKS(chunk, row) FOR_LANE_VECS(v) {
        const Vec vec = lane_vec(&space, row, chunk, v);
        const Reals terms = terms_of(&space, vec, row_max);
        FOR_ELEMENTS(e) encoded = in_bounds(vec, e) ? combine(ENCODED_SUM, encoded, terms.at[e]) : encoded;
    }
    encoded = team_reduce(row.team, ENCODED_SUM, encoded);
    if (HAS(LOG_SUM_EXP) && is_leader(row)) {
        WRITE_ONE(&space, LOG_SUM_EXP, row.start, safe_max(row_max) + log_of_sum(encoded));
    }

    FOR_CHUNKS(chunk, row) FOR_LANE_VECS(v) {
        const Vec vec = lane_vec(&space, row, chunk, v);
        Reals weights = terms_of(&space, vec, row_max);
        FOR_ELEMENTS(e) weights.at[e] = decode_sum(weights.at[e]) * inverse_of_sum(decode_sum(encoded));
        WRITE(&space, WEIGHTS, vec, weights);
    }
}
