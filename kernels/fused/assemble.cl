// Sums what the items of a fused program have left in the workspace, in a fixed order and without atomic operations.
// Those `values` have `rows` rows of `width` elements. Each work-item computes one element of one row of the result.
//
// Given: IS_SCATTER. If it is set, each row of the result has a list of the rows of values that it sums, in the
// layout of `fused::Indices`. Otherwise it sums every so-manyth row, as many apart as the result has rows.
#include "fused/functions.h"

#define AXES 4
// The terms of a list that are loaded together. Most nodes of a mesh belong to no more elements than this.
#define TERMS_IN_FLIGHT 4

// The values' first row has the number `first_row` in the lists. An element of the result is at `row_stride` times its
// row, plus the `strides` of its index into the `lens` whose product is `width`. If the sum `continues`, an earlier chunk
// of items has begun it.
typedef struct {
    i64 values_at, first_row, rows, width, result_at, result_rows, row_stride, continues, lens[AXES], strides[AXES];
} Assembly;

KERNEL fused_assemble(Assembly job, GLOBAL const number* values, GLOBAL number* result, GLOBAL const u32* lists,
                      i64 first_group) {
    const i64 nth = (first_group + group_id()) * GROUP_SIZE + local_id(), row = job.width == 1 ? nth : nth / job.width;
    if (row >= job.result_rows) return;
    u32 rest = (u32)(nth - row * job.width);
    values += job.values_at + rest;
    result += job.result_at + row * job.row_stride;
    ALWAYS_UNROLL for (int axis = AXES - 1; axis >= 0; --axis) {
        if (job.lens[axis] == 1) continue;
        result += rest % (u32)job.lens[axis] * job.strides[axis];
        rest /= (u32)job.lens[axis];
    }

    number chunk = ZERO, total = job.continues ? *result : ZERO;
#if IS_SCATTER
    const u32 begin = lists[row], end = lists[row + 1];
    for (u32 entry = begin; entry < end; entry += TERMS_IN_FLIGHT) {
        number terms[TERMS_IN_FLIGHT];
        ALWAYS_UNROLL for (u32 k = 0; k < TERMS_IN_FLIGHT; ++k) {
            const i64 source = entry + k < end ? lists[entry + k] - job.first_row : -1;
            terms[k] = source >= 0 && source < job.rows ? values[source * job.width] : ZERO;
        }
        ALWAYS_UNROLL for (u32 k = 0; k < TERMS_IN_FLIGHT; ++k) chunk = add(chunk, terms[k]);
        END_TERM(entry - begin + TERMS_IN_FLIGHT - 1, chunk, total);
    }
#else
    for (i64 source = row; source < job.rows; source += job.result_rows) chunk = add(chunk, values[source * job.width]);
#endif
    *result = add(total, chunk);
}
