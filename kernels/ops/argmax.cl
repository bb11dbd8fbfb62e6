// argmax, with one team for each row. It gives the index of the row's first NaN, or else of its first maximum.
#include "ops/row.h"

#define X 0
#define OUT 1

// `team_reduce` works on reals, so an index is reduced as two digits of this base. An f32 holds each one exactly.
#define BASE (1 << 24)

INLINE i64 min_index(Team team, bool is_candidate, i64 index) {
    const real own_high = (real)(index / BASE), high = team_reduce(team, MINIMUM, is_candidate ? own_high : INF);
    const real low = team_reduce(team, MINIMUM, is_candidate && own_high == high ? (real)(index % BASE) : INF);
    return high < INF ? (i64)high * BASE + (i64)low : 0;
}

SUBGROUP_KERNEL argmax(ITER_SPACE_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(scratch);
    const IterSpace space = ITER_SPACE;
    const Row row = row_of(&space, first_group, scratch);

    real best = -INF;
    index_t best_index = -1;
    FOR_CHUNKS(chunk, row) {
        LOAD_CHUNK(xs, &space, X, row, chunk)
        FOR_LANE_VECS(v) {
            const Vec vec = lane_vec(&space, row, chunk, v);
            const Reals x = reals_of(TYPE(X), xs[v]);
            FOR_ELEMENTS(e) {
                if (!in_bounds(vec, e) || (best_index >= 0 && (x.at[e] <= best || best != best))) continue;
                best = x.at[e];
                best_index = index_of(vec, e);
            }
        }
    }
    const real row_max = team_reduce(row.team, MAXIMUM, best);
    const i64 index = min_index(row.team, best_index >= 0 && (best == row_max || best != best), best_index);
    if (is_leader(row)) STORE_ONE(&space, OUT, row.start, index);
}
