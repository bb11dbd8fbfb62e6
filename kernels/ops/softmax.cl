// softmax and log_softmax, with one team for each row. A row that fits in registers is read once. A longer row uses the
// online softmax of Milakov and Gimelshein (2018): each lane keeps a running maximum and rescales its sum when that
// grows, so the row is read twice rather than three times.
//
// Given: IS_LOG.
#include "ops/row.h"
#include "ops/softmax.h"

#define X 0
#define MASK 1
#define OUT 2
#define LOG_SUM_EXP 3

#define SCALE 0

#define NEEDS_LOG (IS_LOG || HAS(LOG_SUM_EXP))

INLINE void load_scores(const IterSpace* space, Row row, index_t chunk, Reals* scores) {
    LOAD_CHUNK(xs, space, X, row, chunk)
    LOAD_CHUNK(masks, space, MASK, row, chunk)
    FOR_LANE_VECS(v) {
        const Vec vec = lane_vec(space, row, chunk, v);
        const Reals x = reals_of(TYPE(X), xs[v]), mask = reals_of(TYPE(MASK), masks[v]);
        // A vector that is out of bounds loads as zeros, so the multiply-add that scales it can also mask it.
        const real padding = vec.mask != 0 ? 0 : -INF, scale = real_scalar(space, SCALE);
        FOR_ELEMENTS(e) {
            const real score = masked(TYPE(MASK), x.at[e] * scale, mask.at[e]);
            scores[v].at[e] = !PREDICATED && !HAS(MASK) ? x.at[e] * scale + padding : in_bounds(vec, e) ? score : -INF;
        }
    }
}

// The tail of a chunk's sum (see ops/softmax.h). It must be summed separately only if `sum` is slightly above one.
// Otherwise either no term equals one, or the sum is so large that the tail is not used. `values` holds scores, except
// when the row fits: it then holds shifted scores for log_softmax, and their exponentials for softmax.
INLINE real tail_of_chunk(const Reals* values, real max_score, real sum) {
    if (!(sum >= 1 && sum < 1.5f)) return sum;
    real tail = 0;
    FOR_LANE_VECS(v) FOR_ELEMENTS(e) {
        const real value = values[v].at[e];
        const real exponent = ROW_FITS ? value : value - max_score;
        tail += ROW_FITS && !IS_LOG ? tail_term(value) : fast_exp(exponent == 0 ? -INF : exponent);
    }
    return tail;
}

SUBGROUP_KERNEL softmax(ITER_SPACE_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(scratch);
    const IterSpace space = ITER_SPACE;
    const Row row = row_of(&space, first_group, scratch);

    Reals values[LANE_VECS];
    real max_score = -INF;
    KahanSum total = {0};
    real tail = 0;
    FOR_CHUNKS(chunk, row) {
        load_scores(&space, row, chunk, values);
        const real old_max = max_score;
        FOR_LANE_VECS(v) FOR_ELEMENTS(e) max_score = fmax(max_score, values[v].at[e]);
        if (ROW_FITS) max_score = team_reduce(row.team, MAXIMUM_NUMBER, max_score);
        real chunk_sum = 0;
        FOR_LANE_VECS(v) FOR_ELEMENTS(e) {
            const real exponent = values[v].at[e] - safe_max(max_score);
            const real term = IS_LOG ? fast_exp(exponent) : exp(exponent);
            chunk_sum += term;
            if (ROW_FITS) values[v].at[e] = IS_LOG ? exponent : term;
        }
        const real chunk_tail = NEEDS_LOG ? tail_of_chunk(values, max_score, chunk_sum) : 0;
        const real correction = exp(old_max - safe_max(max_score));
        total.sum *= correction;
        total.error *= correction;
        // When the maximum grows, all earlier terms become part of the tail.
        tail = (max_score > old_max ? total.sum : tail) + chunk_tail;
        add_chunk(&total, chunk_sum);
    }
    const real team_max = ROW_FITS ? max_score : team_reduce(row.team, MAXIMUM_NUMBER, max_score);
    const real shift = safe_max(team_max);
    const real lane_encoded = encode_sum(total.sum, tail);
    const real own_encoded = ROW_FITS ? lane_encoded : rescale_encoded(lane_encoded, max_score, team_max);
    const real encoded = NEEDS_LOG ? team_reduce(row.team, ENCODED_SUM, own_encoded) : 0;
    const real own_sum = ROW_FITS ? total.sum : total.sum * exp(max_score - shift);
    const real sum = NEEDS_LOG ? decode_sum(encoded) : team_reduce(row.team, SUM, own_sum);
    if (HAS(LOG_SUM_EXP) && is_leader(row)) WRITE_ONE(&space, LOG_SUM_EXP, row.start, shift + log_of_sum(encoded));

    const real inverse = inverse_of_sum(sum), log_sum = IS_LOG && sum != 0 ? log_of_sum(encoded) : 0;
    FOR_CHUNKS_BACKWARDS(chunk, row) {
        if (chunk < row.chunks - 1) load_scores(&space, row, chunk, values);
        Packet results[LANE_VECS];
        FOR_LANE_VECS(v) {
            FOR_ELEMENTS(e) {
                const real value = ROW_FITS ? values[v].at[e] : values[v].at[e] - shift;
                values[v].at[e] = IS_LOG ? value - log_sum : (ROW_FITS ? value : exp(value)) * inverse;
            }
            results[v] = EPILOGUE(&space, OUT, lane_vec(&space, row, chunk, v), values[v]);
        }
        STORE_CHUNK(results, &space, OUT, row, chunk)
    }
}
