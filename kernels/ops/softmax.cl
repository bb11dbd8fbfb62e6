// softmax and log_softmax, a team to each row. In a row that does not fit, each lane keeps a running
// maximum and rescales its sum as that grows, so the row is read twice and not three times.
//
// Given: IS_LOG.
#include "group/row.h"
#include "group/softmax.h"

#define X 0
#define MASK 1
#define OUT 2
#define LOG_SUM_EXP 3

#define SCALE 0

INLINE void load_scores(const Frame* frame, Row row, position chunk, Reals* scores) {
    LOAD_CHUNK(xs, frame, X, row, chunk)
    LOAD_CHUNK(masks, frame, MASK, row, chunk)
    FOR_HELD(h) {
        const Run run = held_run(frame, row, chunk, h);
        const Reals x = reals_of(TYPE(X), xs[h]), mask = reals_of(TYPE(MASK), masks[h]);
        FOR_ELEMENTS(e) {
            const real score = masked(TYPE(MASK), x.at[e] * real_scalar(frame, SCALE), mask.at[e]);
            scores[h].at[e] = holds(run, e) ? score : -INF;
        }
    }
}

SUBGROUP_KERNEL softmax(FRAME_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(scratch);
    const Frame frame = FRAME;
    const Row row = row_of(&frame, first_group, scratch);

    Reals values[HELD];
    real top = -INF;
    Total total = {0};
    FOR_CHUNKS(chunk, row) {
        load_scores(&frame, row, chunk, values);
        const real old_top = top;
        FOR_HELD(h) FOR_ELEMENTS(e) top = fmax(top, values[h].at[e]);
        if (FITS) top = team_reduce(row.team, GREATEST_NUMBER, top);
        real chunk_sum = 0;
        FOR_HELD(h) FOR_ELEMENTS(e) {
            const real power = exp(values[h].at[e] - shift_for(top));
            chunk_sum += power;
            if (FITS && !IS_LOG) values[h].at[e] = power;
        }
        const real fade = exp(old_top - shift_for(top));
        total.sum *= fade;
        total.lost *= fade;
        add_chunk(&total, chunk_sum);
    }
    const real shift = shift_for(FITS ? top : team_reduce(row.team, GREATEST_NUMBER, top));
    const real sum = team_reduce(row.team, SUM, FITS ? total.sum : total.sum * exp(top - shift));
    if (HAS(LOG_SUM_EXP) && leads(row)) WRITE_ONE(&frame, LOG_SUM_EXP, row.start, shift + log(sum));

    const real inverse = inverse_of_sum(sum), log_sum = IS_LOG && sum != 0 ? log(sum) : 0;
    FOR_CHUNKS_BACKWARDS(chunk, row) {
        if (chunk < row.chunks - 1) load_scores(&frame, row, chunk, values);
        Packet results[HELD];
        FOR_HELD(h) {
            FOR_ELEMENTS(e) {
                const real value = values[h].at[e];
                values[h].at[e] = IS_LOG ? value - shift - log_sum : (FITS ? value : exp(value - shift)) * inverse;
            }
            results[h] = FINISHED(&frame, OUT, held_run(&frame, row, chunk, h), values[h]);
        }
        STORE_CHUNK(results, &frame, OUT, row, chunk)
    }
}
