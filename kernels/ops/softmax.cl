// softmax and log_softmax, a team to each row. In a row that does not fit, each lane keeps a running
// maximum and rescales its sum as that grows, so the row is read twice and not three times.
//
// Given: IS_LOG.
#include "ops/row.h"
#include "ops/softmax.h"

#define X 0
#define MASK 1
#define OUT 2
#define LOG_SUM_EXP 3

#define SCALE 0

#define TAKES_LOG (IS_LOG || HAS(LOG_SUM_EXP))

INLINE void load_scores(const Frame* frame, Row row, position chunk, Reals* scores) {
    LOAD_CHUNK(xs, frame, X, row, chunk)
    LOAD_CHUNK(masks, frame, MASK, row, chunk)
    FOR_HELD(h) {
        const Run run = held_run(frame, row, chunk, h);
        const Reals x = reals_of(TYPE(X), xs[h]), mask = reals_of(TYPE(MASK), masks[h]);
        // A whole run outside the row loads as zeros, so the multiply-add that scales it can also hide it.
        const real hiding = run.mask != 0 ? 0 : -INF, scale = real_scalar(frame, SCALE);
        FOR_ELEMENTS(e) {
            const real score = masked(TYPE(MASK), x.at[e] * scale, mask.at[e]);
            scores[h].at[e] = !RAGGED && !HAS(MASK) ? x.at[e] * scale + hiding : holds(run, e) ? score : -INF;
        }
    }
}

// Only a chunk whose sum is one plus a little has to be added up again. Any other has no term of one, or is too large
// for the rest to be used. `values` are scores, but for a row that fits they are its exponents or its powers.
INLINE real rest_of_chunk(const Reals* values, real top, real sum) {
    if (!(sum >= 1 && sum < 1.5f)) return sum;
    real rest = 0;
    FOR_HELD(h) FOR_ELEMENTS(e) {
        const real value = values[h].at[e];
        const real exponent = FITS ? value : value - top;
        rest += FITS && !IS_LOG ? rest_of(value) : decay(exponent == 0 ? -INF : exponent);
    }
    return rest;
}

SUBGROUP_KERNEL softmax(FRAME_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(scratch);
    const Frame frame = FRAME;
    const Row row = row_of(&frame, first_group, scratch);

    Reals values[HELD];
    real top = -INF;
    Total total = {0};
    real rest = 0;
    FOR_CHUNKS(chunk, row) {
        load_scores(&frame, row, chunk, values);
        const real old_top = top;
        FOR_HELD(h) FOR_ELEMENTS(e) top = fmax(top, values[h].at[e]);
        if (FITS) top = team_reduce(row.team, MAXIMUM_NUMBER, top);
        real chunk_sum = 0;
        FOR_HELD(h) FOR_ELEMENTS(e) {
            const real exponent = values[h].at[e] - shift_for(top), power = IS_LOG ? decay(exponent) : exp(exponent);
            chunk_sum += power;
            if (FITS) values[h].at[e] = IS_LOG ? exponent : power;
        }
        const real chunk_rest = TAKES_LOG ? rest_of_chunk(values, top, chunk_sum) : 0;
        const real fade = exp(old_top - shift_for(top));
        total.sum *= fade;
        total.lost *= fade;
        // Below a new maximum, all earlier terms belong to the rest.
        rest = (top > old_top ? total.sum : rest) + chunk_rest;
        add_chunk(&total, chunk_sum);
    }
    const real greatest = FITS ? top : team_reduce(row.team, MAXIMUM_NUMBER, top), shift = shift_for(greatest);
    const real lane_split = split_sum(total.sum, rest);
    const real own_split = FITS ? lane_split : split_below(lane_split, top, greatest);
    const real split = TAKES_LOG ? team_reduce(row.team, SPLIT_SUM, own_split) : 0;
    const real own_sum = FITS ? total.sum : total.sum * exp(top - shift);
    const real sum = TAKES_LOG ? whole_sum(split) : team_reduce(row.team, SUM, own_sum);
    if (HAS(LOG_SUM_EXP) && leads(row)) WRITE_ONE(&frame, LOG_SUM_EXP, row.start, shift + log_of_sum(split));

    const real inverse = inverse_of_sum(sum), log_sum = IS_LOG && sum != 0 ? log_of_sum(split) : 0;
    FOR_CHUNKS_BACKWARDS(chunk, row) {
        if (chunk < row.chunks - 1) load_scores(&frame, row, chunk, values);
        Packet results[HELD];
        FOR_HELD(h) {
            FOR_ELEMENTS(e) {
                const real value = FITS ? values[h].at[e] : values[h].at[e] - shift;
                values[h].at[e] = IS_LOG ? value - log_sum : (FITS ? value : exp(value)) * inverse;
            }
            results[h] = FINISHED(&frame, OUT, held_run(&frame, row, chunk, h), values[h]);
        }
        STORE_CHUNK(results, &frame, OUT, row, chunk)
    }
}
