// The statistics of rows whose squares overflow or underflow, measured at a scale as ops/rescale.h describes.
//
// Such rows are rare, so this takes three passes and holds one run at a time. It then needs no more registers than
// the usual path does, and leaves the kernel's occupancy as it is.
#pragma once
#include "ops/statistics.h"
#include "ops/vote.h"

#define FOR_OWN_RUNS(index, row) NO_UNROLL for (position index = 0; index < (row).chunks * HELD; ++index)

INLINE Run own_run(const Frame* frame, Row row, position index) {
    int h = (int)(FITS ? index : index % HELD);
    // If NVIDIA's compiler can follow this index through the loops, it gives the whole kernel more registers.
    OPAQUE(h);
    return held_run(frame, row, FITS ? 0 : index / HELD, h);
}

INLINE Reals read_inputs(const Frame* frame, Run run) {
    return inputs_of(run, LOAD(frame, X, run), LOAD(frame, RESIDUAL, run));
}

// Whether any of the team's rows must be measured again.
INLINE bool is_out_of_range(const Frame* frame, Row row, const Statistics* statistics) {
    bool is_any = false;
    FOR_ROWS(r) is_any |= needs_rescaling(statistics[r], real_scalar(frame, EPSILON));
    return row.exists && is_any;
}

// Measures row `r` of the team's rows, which is a variable here.
INLINE Statistics measure_scaled(const Frame* frame, Row row, int r) {
    real largest = 0;
    FOR_OWN_RUNS(index, row) {
        const Reals x = read_inputs(frame, own_run(frame, row, index));
        FOR_ELEMENTS(e) if (e % ROWS == r) largest = fmax(largest, fabs(x.at[e]));
    }
    const real scale = scale_for(team_reduce(row.team, MAXIMUM_NUMBER, largest), real_scalar(frame, EPSILON));

    Total total = {0};
    if (CENTERS) FOR_OWN_RUNS(index, row) {
        const Reals x = read_inputs(frame, own_run(frame, row, index));
        FOR_ELEMENTS(e) if (e % ROWS == r) add_compensated(&total, x.at[e] * scale);
    }
    const real len = (real)row.len;
    const real shift = CENTERS ? team_reduce(row.team, SUM, total.sum) / len : 0;

    Total sum = {0}, squares = {0};
    FOR_OWN_RUNS(index, row) {
        const Run run = own_run(frame, row, index);
        const Reals x = read_inputs(frame, run);
        FOR_ELEMENTS(e) if (e % ROWS == r) {
            const real deviation = holds(run, e) ? x.at[e] * scale - shift : 0;
            add_compensated(&sum, deviation);
            add_compensated(&squares, deviation * deviation);
        }
    }
    const real excess = CENTERS ? mean_of(team_reduce(row.team, SUM, sum.sum), len) : 0;
    const real mean_square = mean_of(team_reduce(row.team, SUM, squares.sum), len);
    return simplified_if_constant(statistics_from(scale, shift, excess, mean_square));
}

// Replaces the statistics that are out of range. The others keep their bits, which so depend on no neighbouring row.
// It reduces over the team, so the call must be decided by `any_team`.
INLINE void remeasure(const Frame* frame, Row row, Statistics* statistics) {
    NO_UNROLL for (int measured = 0; measured < ROWS; ++measured) {
        const Statistics scaled = measure_scaled(frame, row, measured);
        FOR_ROWS(r) {
            if (r == measured && needs_rescaling(statistics[r], real_scalar(frame, EPSILON))) statistics[r] = scaled;
        }
    }
}
