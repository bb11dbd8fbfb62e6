// The mean and variance of a row of x + residual.
//
// Squares are taken about the mean of the first chunk, and then corrected by what remains of the mean.
// That keeps their accuracy when the mean is far larger than the spread, in one pass over a long row.
//
// Given: CENTERS, unless the mean is taken as zero. The operands X and RESIDUAL and the scalar EPSILON
// are numbered here.
#pragma once
#include "group/row.h"

#define X 0
#define RESIDUAL 1

#define EPSILON 0

// The mean is `shift` + `excess`, which together hold more digits than one real.
typedef struct {
    real shift, excess, inverse_deviation;
} Statistics;

// Elements outside the row are zero.
INLINE void load_inputs(const Frame* frame, Row row, position chunk, Reals* inputs) {
    LOAD_CHUNK(xs, frame, X, row, chunk)
    LOAD_CHUNK(residuals, frame, RESIDUAL, row, chunk)
    FOR_HELD(h) {
        const Run run = held_run(frame, row, chunk, h);
        const Reals x = reals_of(TYPE(X), xs[h]), residual = reals_of(TYPE(RESIDUAL), residuals[h]);
        FOR_ELEMENTS(e) {
            const real sum = HAS(RESIDUAL) ? x.at[e] + residual.at[e] : x.at[e];
            inputs[h].at[e] = !RAGGED || holds(run, e) ? sum : 0;
        }
    }
}

INLINE Statistics statistics_from(const Frame* frame, real shift, real excess, real variance) {
    const Statistics statistics = {shift, excess, rsqrt(variance + real_scalar(frame, EPSILON))};
    return statistics;
}

// `inputs` holds the first chunk, and is left with the last.
INLINE Statistics statistics_of(const Frame* frame, Row row, Reals* inputs) {
    const real per_element = 1 / (real)row.len;
    real shift = 0, sum = 0, squares = 0;
    if (CENTERS) {
        FOR_HELD(h) FOR_ELEMENTS(e) shift += inputs[h].at[e];
        const real share = FITS ? per_element : 1 / (real)MIN(row.len, CHUNK_LEN - skew_at(frame, row.start));
        shift = team_reduce(row.team, SUM, shift) * share;
    }
    FOR_CHUNKS(chunk, row) {
        if (chunk > 0) load_inputs(frame, row, chunk, inputs);
        real chunk_sum = 0, chunk_squares = 0;
        FOR_HELD(h) {
            const Run run = held_run(frame, row, chunk, h);
            FOR_ELEMENTS(e) {
                const real deviation = !CENTERS || holds(run, e) ? inputs[h].at[e] - shift : 0;
                chunk_sum += deviation;
                chunk_squares += deviation * deviation;
            }
        }
        sum += chunk_sum;
        squares += chunk_squares;
    }
    const real excess = CENTERS ? team_reduce(row.team, SUM, sum) * per_element : 0;
    const real variance = team_reduce(row.team, SUM, squares) * per_element - excess * excess;
    return statistics_from(frame, shift, excess, variance < 0 ? 0 : variance);
}

INLINE real normalized(Statistics statistics, real x) {
    return (x - statistics.shift - statistics.excess) * statistics.inverse_deviation;
}
