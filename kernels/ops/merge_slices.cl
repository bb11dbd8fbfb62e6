// Each slice's share of a row of attention whose keys were cut into slices, a team to each row.
//
// A slice gives its greatest score and its split sum of exponentials (ops/softmax.h). They are not combined into a
// log-sum-exp first, because a large score, such as that of a masked row, would absorb the logarithm of the sum.
#include "ops/row.h"
#include "ops/softmax.h"

#define TOPS 0
#define SUMS 1
#define SHARES 2
#define LOG_SUM_EXP 3

// The slices' split sums, relative to the row's greatest score.
INLINE Reals terms_of(const Frame* frame, Run run, real top) {
    const Reals tops = READ(frame, TOPS, run);
    Reals terms = READ(frame, SUMS, run);
    FOR_ELEMENTS(e) terms.at[e] = split_below(terms.at[e], tops.at[e], top);
    return terms;
}

SUBGROUP_KERNEL merge_slices(FRAME_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(scratch);
    const Frame frame = FRAME;
    const Row row = row_of(&frame, first_group, scratch);

    real top = -INF;
    FOR_CHUNKS(chunk, row) FOR_HELD(h) {
        const Run run = held_run(&frame, row, chunk, h);
        const Reals tops = READ(&frame, TOPS, run);
        FOR_ELEMENTS(e) top = holds(run, e) ? fmax(top, tops.at[e]) : top;
    }
    top = team_reduce(row.team, MAXIMUM_NUMBER, top);

    real split = 0;
    FOR_CHUNKS(chunk, row) FOR_HELD(h) {
        const Run run = held_run(&frame, row, chunk, h);
        const Reals terms = terms_of(&frame, run, top);
        FOR_ELEMENTS(e) split = holds(run, e) ? combine(SPLIT_SUM, split, terms.at[e]) : split;
    }
    split = team_reduce(row.team, SPLIT_SUM, split);
    if (HAS(LOG_SUM_EXP) && leads(row)) WRITE_ONE(&frame, LOG_SUM_EXP, row.start, shift_for(top) + log_of_sum(split));

    FOR_CHUNKS(chunk, row) FOR_HELD(h) {
        const Run run = held_run(&frame, row, chunk, h);
        Reals shares = terms_of(&frame, run, top);
        FOR_ELEMENTS(e) shares.at[e] = whole_sum(shares.at[e]) * inverse_of_sum(whole_sum(split));
        WRITE(&frame, SHARES, run, shares);
    }
}
