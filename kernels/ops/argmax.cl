// The index of each row's first NaN, or else of its first greatest element, a team to each row.
#include "ops/row.h"

#define X 0
#define OUT 1

// Teams reduce reals, so an index goes in two digits of this base, which an f32 holds exactly.
#define BASE (1 << 24)

INLINE i64 least_index(Team team, bool takes_part, i64 index) {
    const real own_high = (real)(index / BASE), high = team_reduce(team, MINIMUM, takes_part ? own_high : INF);
    const real low = team_reduce(team, MINIMUM, takes_part && own_high == high ? (real)(index % BASE) : INF);
    return high < INF ? (i64)high * BASE + (i64)low : 0;
}

SUBGROUP_KERNEL argmax(FRAME_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(scratch);
    const Frame frame = FRAME;
    const Row row = row_of(&frame, first_group, scratch);

    real best = -INF;
    position best_index = -1;
    FOR_CHUNKS(chunk, row) {
        LOAD_CHUNK(xs, &frame, X, row, chunk)
        FOR_HELD(h) {
            const Run run = held_run(&frame, row, chunk, h);
            const Reals x = reals_of(TYPE(X), xs[h]);
            FOR_ELEMENTS(e) {
                if (!holds(run, e) || (best_index >= 0 && (x.at[e] <= best || best != best))) continue;
                best = x.at[e];
                best_index = index_of(run, e);
            }
        }
    }
    const real greatest = team_reduce(row.team, MAXIMUM, best);
    const i64 index = least_index(row.team, best_index >= 0 && (best == greatest || best != best), best_index);
    if (leads(row)) STORE_ONE(&frame, OUT, row.start, index);
}
