// Prepares attention over sequences that are packed end to end, with offsets like FlashAttention's cu_seqlens. It finds
// the range of keys that each query may attend to. The attention kernels then treat the tokens as one long sequence.
//
// Given: CHECKS. If that is set, a single group checks the offsets. Otherwise each work-item finds one query's range,
// which is empty if the check has failed.
#include "common/reduce.h"
#include "ops/attention_band.h"

#define OFFSET_AXIS 0
#define QUERY_AXIS 1
#define KEY_AXIS 2

#define QUERY_OFFSETS 0
#define KEY_OFFSETS 1
#define IS_INVALID 2
#define FLAG 3
#define RANGES 4

#define WINDOW_BEFORE 0
#define WINDOW_AFTER 1

INLINE i64 offset_at(const IterSpace* space, int operand, index_t index) {
    return READ_INTEGER(space, operand, advance(space, origin(), OFFSET_AXIS, index));
}

INLINE bool is_in_order(const IterSpace* space, int operand, int axis, index_t index) {
    const i64 offset = offset_at(space, operand, index);
    return offset >= (index > 0 ? offset_at(space, operand, index - 1) : 0) && offset <= len_of(space, axis);
}

INLINE void check_offsets(const IterSpace* space, Team team) {
    real faults = 0;
    for (index_t index = local_id(); index < len_of(space, OFFSET_AXIS); index += GROUP_SIZE) {
        if (!is_in_order(space, QUERY_OFFSETS, QUERY_AXIS, index)) faults = 1;
        if (!is_in_order(space, KEY_OFFSETS, KEY_AXIS, index)) faults = 1;
    }
    const bool is_invalid = team_reduce(team, SUM, faults) > 0;
    if (local_id() == 0) STORE_ONE(space, IS_INVALID, origin(), is_invalid);
    if (local_id() == 0 && is_invalid) RAISE_FLAG(space, FLAG);
}

// A query that is in no sequence gets an empty range, at the place that keeps the ranges in order.
INLINE Range range_of_query(const IterSpace* space, index_t query) {
    const index_t count = len_of(space, OFFSET_AXIS);
    index_t passed = 0;
    for (index_t above = count; passed < above;) {
        const index_t middle = passed + (above - passed) / 2;
        if (offset_at(space, QUERY_OFFSETS, middle) <= query) passed = middle + 1;
        else above = middle;
    }
    const index_t first_key = (index_t)offset_at(space, KEY_OFFSETS, MAX(passed - 1, 0));
    if (passed == 0 || passed == count) return range_from(first_key, first_key);
    const index_t first_query = (index_t)offset_at(space, QUERY_OFFSETS, passed - 1);
    const index_t queries = (index_t)offset_at(space, QUERY_OFFSETS, passed) - first_query;
    const index_t keys = (index_t)offset_at(space, KEY_OFFSETS, passed) - first_key;
    const Range band = band_of(query - first_query, queries, keys, (index_t)integer_scalar(space, WINDOW_BEFORE),
                               (index_t)integer_scalar(space, WINDOW_AFTER));
    return range_from(first_key + MIN(band.begin, keys), first_key + MAX(band.end, 0));
}

SUBGROUP_KERNEL attention_offsets(ITER_SPACE_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(scratch);
    const IterSpace space = ITER_SPACE;
#if CHECKS
    const Team team = {GROUP_SIZE, 1, LOCAL_AT(real, scratch, 0)};
    check_offsets(&space, team);
#else
    (void)scratch;
    const index_t query = (index_t)(first_group + group_id()) * GROUP_SIZE + local_id();
    if (query >= len_of(&space, QUERY_AXIS)) return;
    const Range range = READ_INTEGER(&space, IS_INVALID, origin()) ? range_from(0, 0) : range_of_query(&space, query);
    Point point = advance(&space, origin(), QUERY_AXIS, query);
    STORE_ONE(&space, RANGES, point, range.begin);
    point.at[RANGES] += 1;
    STORE_ONE(&space, RANGES, point, range.end);
#endif
}
