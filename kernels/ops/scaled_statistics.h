// The slow path of the norms: recomputes the statistics of rows whose squares overflow or underflow, after scaling them
// as ops/rescale.h describes.
//
// Such rows are rare, so this takes three passes and holds one vector at a time. It then needs no more registers than
// the fast path, and does not lower the kernel's occupancy.
#pragma once
#include "ops/statistics.h"
#include "ops/vote.h"

#define FOR_OWN_VECS(index, row) NO_UNROLL for (index_t index = 0; index < (row).chunks * LANE_VECS; ++index)

INLINE Vec own_vec(const IterSpace* space, Row row, index_t index) {
    int v = (int)(ROW_FITS ? index : index % LANE_VECS);
    // If NVIDIA's compiler can follow this index through the loops, it gives the whole kernel more registers.
    OPAQUE(v);
    return lane_vec(space, row, ROW_FITS ? 0 : index / LANE_VECS, v);
}

INLINE Reals read_inputs(const IterSpace* space, Vec vec) {
    return inputs_of(vec, LOAD(space, X, vec), LOAD(space, RESIDUAL, vec));
}

// Whether any of the team's rows needs the slow path.
INLINE bool is_out_of_range(const IterSpace* space, Row row, const Statistics* statistics) {
    bool is_any = false;
    FOR_ROWS(r) is_any |= needs_rescaling(statistics[r], real_scalar(space, EPSILON));
    return row.exists && is_any;
}

// The scaled statistics of the team's row `r`, which need not be a constant.
INLINE Statistics scaled_statistics(const IterSpace* space, Row row, int r) {
    real largest = 0;
    FOR_OWN_VECS(index, row) {
        const Reals x = read_inputs(space, own_vec(space, row, index));
        FOR_ELEMENTS(e) if (e % ROWS == r) largest = fmax(largest, fabs(x.at[e]));
    }
    const real scale = scale_for(team_reduce(row.team, MAXIMUM_NUMBER, largest), real_scalar(space, EPSILON));

    KahanSum total = {0};
    if (SUBTRACTS_MEAN) FOR_OWN_VECS(index, row) {
        const Reals x = read_inputs(space, own_vec(space, row, index));
        FOR_ELEMENTS(e) if (e % ROWS == r) add_compensated(&total, x.at[e] * scale);
    }
    const real len = (real)row.len;
    const real shift = SUBTRACTS_MEAN ? team_reduce(row.team, SUM, total.sum) / len : 0;

    KahanSum sum = {0}, squares = {0};
    FOR_OWN_VECS(index, row) {
        const Vec vec = own_vec(space, row, index);
        const Reals x = read_inputs(space, vec);
        FOR_ELEMENTS(e) if (e % ROWS == r) {
            const real deviation = in_bounds(vec, e) ? x.at[e] * scale - shift : 0;
            add_compensated(&sum, deviation);
            add_compensated(&squares, deviation * deviation);
        }
    }
    const real delta = SUBTRACTS_MEAN ? mean_of(team_reduce(row.team, SUM, sum.sum), len) : 0;
    const real mean_square = mean_of(team_reduce(row.team, SUM, squares.sum), len);
    return simplified_if_constant(statistics_from(scale, shift, delta, mean_square));
}

// Replaces the statistics that are out of range. The others keep their bits, so a row's result does not depend on its
// neighbours. This contains team reductions, so the branch around the call must be decided by `any_team`.
INLINE void recompute_statistics(const IterSpace* space, Row row, Statistics* statistics) {
    NO_UNROLL for (int current = 0; current < ROWS; ++current) {
        const Statistics scaled = scaled_statistics(space, row, current);
        FOR_ROWS(r) {
            if (r == current && needs_rescaling(statistics[r], real_scalar(space, EPSILON))) statistics[r] = scaled;
        }
    }
}
