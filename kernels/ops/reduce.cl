// Each row to one element, a team to each row. With a FACTOR the sum is a dot product, which is how a
// product with few rows reads its weights once, at the memory's rate.
//
// Given: REDUCTION, a code of common/reduce.h.
#include "ops/row.h"

#define X 0
#define FACTOR 1
#define OUT 2

SUBGROUP_KERNEL reduce_rows(FRAME_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(scratch);
    const Frame frame = FRAME;
    const Row row = row_of(&frame, first_group, scratch);

    Total totals[ROWS];
    FOR_ROWS(r) totals[r].sum = identity_of(REDUCTION), totals[r].lost = 0;
    FOR_CHUNKS(chunk, row) {
        LOAD_CHUNK(xs, &frame, X, row, chunk)
        LOAD_CHUNK(factors, &frame, FACTOR, row, chunk)
        Reals parts;
        FOR_ELEMENTS(e) parts.at[e] = identity_of(REDUCTION);
        FOR_HELD(h) {
            const Run run = held_run(&frame, row, chunk, h);
            const Reals x = reals_of(TYPE(X), xs[h]), factor = reals_of(TYPE(FACTOR), factors[h]);
            FOR_ELEMENTS(e) {
                const real term = HAS(FACTOR) ? x.at[e] * factor.at[e] : x.at[e];
                // A whole run that is outside the row loads as zeros.
                const bool counts = (REDUCTION == SUM && !RAGGED) || holds(run, e);
                if (counts) parts.at[e] = combine(REDUCTION, parts.at[e], term);
            }
        }
        FOR_ELEMENTS(e) if (e >= ROWS) parts.at[0] = combine(REDUCTION, parts.at[0], parts.at[e]);
        FOR_ROWS(r) {
            if (REDUCTION == SUM) add_chunk(&totals[r], parts.at[r]);
            if (REDUCTION != SUM) totals[r].sum = combine(REDUCTION, totals[r].sum, parts.at[r]);
        }
    }
    FOR_ROWS(r) {
        const real result = team_reduce(row.team, REDUCTION, totals[r].sum);
        const Spot spot = start_of(&frame, row, r);
        if (leads(row)) WRITE_ONE(&frame, OUT, spot, post_one(&frame, spot, result));
    }
}
