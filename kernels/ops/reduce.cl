// Each row to one element, a team to each row. With a FACTOR the sum is a dot product, which is how a
// product with few rows reads its weights once, at the memory's rate.
//
// Given: REDUCTION, a code of group/reduce.h.
#include "group/row.h"

#define X 0
#define FACTOR 1
#define OUT 2

SUBGROUP_KERNEL reduce_rows(FRAME_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(scratch);
    const Frame frame = FRAME;
    const Row row = row_of(&frame, first_group, scratch);

    Reals partial;
    FOR_ELEMENTS(e) partial.at[e] = identity_of(REDUCTION);
    FOR_CHUNKS(chunk, row) {
        LOAD_CHUNK(xs, &frame, X, row, chunk)
        LOAD_CHUNK(factors, &frame, FACTOR, row, chunk)
        FOR_HELD(h) {
            const Run run = held_run(&frame, row, chunk, h);
            const Reals x = reals_of(TYPE(X), xs[h]), factor = reals_of(TYPE(FACTOR), factors[h]);
            FOR_ELEMENTS(e) {
                const real term = HAS(FACTOR) ? x.at[e] * factor.at[e] : x.at[e];
                // A whole run that is outside the row loads as zeros.
                if ((REDUCTION == SUM && !RAGGED) || holds(run, e)) partial.at[e] = combine(REDUCTION, partial.at[e], term);
            }
        }
    }
    FOR_ELEMENTS(e) if (e >= ROWS) partial.at[0] = combine(REDUCTION, partial.at[0], partial.at[e]);
    FOR_ROWS(r) {
        const real result = team_reduce(row.team, REDUCTION, partial.at[r]);
        const Spot spot = start_of(&frame, row, r);
        if (leads(row)) WRITE_ONE(&frame, OUT, spot, post_one(&frame, spot, result));
    }
}
