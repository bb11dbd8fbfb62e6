// Reduces each row to one element, with one team for each row. With a FACTOR operand, the sum is a dot product. That is
// the GEMV by which a matmul with few rows reads its weights once, at full memory bandwidth.
//
// Given: REDUCTION, one of the codes in common/reduce.h.
#include "ops/row.h"

#define X 0
#define FACTOR 1
#define OUT 2

SUBGROUP_KERNEL reduce_rows(ITER_SPACE_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(scratch);
    const IterSpace space = ITER_SPACE;
    const Row row = row_of(&space, first_group, scratch);

    KahanSum totals[ROWS];
    FOR_ROWS(r) totals[r].sum = identity_of(REDUCTION), totals[r].error = 0;
    FOR_CHUNKS(chunk, row) {
        LOAD_CHUNK(xs, &space, X, row, chunk)
        LOAD_CHUNK(factors, &space, FACTOR, row, chunk)
        Reals partial;
        FOR_ELEMENTS(e) partial.at[e] = identity_of(REDUCTION);
        FOR_LANE_VECS(v) {
            const Vec vec = lane_vec(&space, row, chunk, v);
            const Reals x = reals_of(TYPE(X), xs[v]), factor = reals_of(TYPE(FACTOR), factors[v]);
            FOR_ELEMENTS(e) {
                const real term = HAS(FACTOR) ? x.at[e] * factor.at[e] : x.at[e];
                // A vector that is entirely out of bounds loads as zeros, which a sum may include.
                const bool is_included = (REDUCTION == SUM && !PREDICATED) || in_bounds(vec, e);
                if (is_included) partial.at[e] = combine(REDUCTION, partial.at[e], term);
            }
        }
        FOR_ELEMENTS(e) if (e >= ROWS) partial.at[0] = combine(REDUCTION, partial.at[0], partial.at[e]);
        FOR_ROWS(r) {
            if (REDUCTION == SUM) add_chunk(&totals[r], partial.at[r]);
            if (REDUCTION != SUM) totals[r].sum = combine(REDUCTION, totals[r].sum, partial.at[r]);
        }
    }
    FOR_ROWS(r) {
        const real result = team_reduce(row.team, REDUCTION, totals[r].sum);
        const Point point = start_of(&space, row, r);
        if (is_leader(row)) WRITE_ONE(&space, OUT, point, post_one(&space, point, result));
    }
}
