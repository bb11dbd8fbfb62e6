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

// If the first chunk is unlike the rest, the variance's error grows by up to the number of chunks. So
// beyond this many, the mean takes a pass of its own.
#define MOST_CHUNKS_TO_SAMPLE 32

// The mean is `shift` + `excess`, which together hold more digits than one real.
typedef struct {
    real shift, excess, variance, inverse_deviation;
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
    const Statistics statistics = {shift, excess, variance, rsqrt(variance + real_scalar(frame, EPSILON))};
    return statistics;
}

// `inputs` holds the first chunk, before and after.
INLINE void estimate_means(const Frame* frame, Row row, Reals* inputs, real* means) {
    const bool takes_all = row.chunks > MOST_CHUNKS_TO_SAMPLE;
    Total totals[ROWS] = {{0}};
    NO_UNROLL for (position chunk = takes_all ? row.chunks - 1 : 0; chunk >= 0; --chunk) {
        if (takes_all) load_inputs(frame, row, chunk, inputs);
        real sums[ROWS] = {0};
        FOR_HELD(h) FOR_ELEMENTS(e) sums[e % ROWS] += inputs[h].at[e];
        FOR_ROWS(r) add_chunk(&totals[r], sums[r]);
    }
    const position taken = FITS || takes_all ? row.len : MIN(row.len, CHUNK_LEN - skew_at(frame, row.start));
    FOR_ROWS(r) means[r] = team_reduce(row.team, SUM, totals[r].sum) * (1 / (real)taken);
}

INLINE void add_deviations(const Frame* frame, Row row, position chunk, const Reals* inputs, const real* shift,
                           Total* sum, Total* squares) {
    real chunk_sum[ROWS] = {0}, chunk_squares[ROWS] = {0};
    FOR_HELD(h) {
        const Run run = held_run(frame, row, chunk, h);
        FOR_ELEMENTS(e) {
            const real deviation = !CENTERS || holds(run, e) ? inputs[h].at[e] - shift[e % ROWS] : 0;
            chunk_sum[e % ROWS] += deviation;
            chunk_squares[e % ROWS] += deviation * deviation;
        }
    }
    FOR_ROWS(r) {
        add_chunk(&sum[r], chunk_sum[r]);
        add_chunk(&squares[r], chunk_squares[r]);
    }
}

// Of each of the team's rows. `inputs` holds the first chunk, and is left with the last.
INLINE void measure(const Frame* frame, Row row, Reals* inputs, Statistics* statistics) {
    const real per_element = 1 / (real)row.len;
    real shift[ROWS] = {0};
    if (CENTERS) estimate_means(frame, row, inputs, shift);
    Total sum[ROWS] = {{0}}, squares[ROWS] = {{0}};
    add_deviations(frame, row, 0, inputs, shift, sum, squares);
    NO_UNROLL for (position chunk = 1; chunk < row.chunks; ++chunk) {
        if (is_inner(row, chunk)) {
            load_inputs(frame, as_whole(row), chunk, inputs);
            add_deviations(frame, as_whole(row), chunk, inputs, shift, sum, squares);
        } else {
            load_inputs(frame, row, chunk, inputs);
            add_deviations(frame, row, chunk, inputs, shift, sum, squares);
        }
    }
    FOR_ROWS(r) {
        const real excess = CENTERS ? team_reduce(row.team, SUM, sum[r].sum) * per_element : 0;
        const real variance = team_reduce(row.team, SUM, squares[r].sum) * per_element - excess * excess;
        statistics[r] = statistics_from(frame, shift[r], excess, variance < 0 ? 0 : variance);
    }
}

INLINE real normalized(Statistics statistics, real x) {
    return (x - statistics.shift - statistics.excess) * statistics.inverse_deviation;
}
