// The mean and variance of a row of x + residual.
//
// Squares are taken about the mean of the first chunk, and then corrected by what remains of the mean.
// That keeps their accuracy when the mean is far larger than the spread, in one pass over a long row.
// If its squares leave the range of reals, ops/remeasure.h measures the row again.
//
// Given: CENTERS, unless the mean is taken as zero. The operands X and RESIDUAL and the scalar EPSILON
// are numbered here.
#pragma once
#include "ops/rescale.h"
#include "ops/row.h"

#define X 0
#define RESIDUAL 1

#define EPSILON 0

// If the first chunk is unlike the rest, the variance's error grows by up to the number of chunks. So
// beyond this many, the mean takes a pass of its own.
#define MAX_CHUNKS_TO_SAMPLE 32

// Elements outside the row are zero.
INLINE Reals inputs_of(Run run, Packet xs, Packet residuals) {
    const Reals residual = reals_of(TYPE(RESIDUAL), residuals);
    Reals x = reals_of(TYPE(X), xs);
    FOR_ELEMENTS(e) {
        const real sum = HAS(RESIDUAL) ? x.at[e] + residual.at[e] : x.at[e];
        x.at[e] = !RAGGED || holds(run, e) ? sum : 0;
    }
    return x;
}

INLINE void load_inputs(const Frame* frame, Row row, position chunk, Reals* inputs) {
    LOAD_CHUNK(xs, frame, X, row, chunk)
    LOAD_CHUNK(residuals, frame, RESIDUAL, row, chunk)
    FOR_HELD(h) inputs[h] = inputs_of(held_run(frame, row, chunk, h), xs[h], residuals[h]);
}

// `inputs` holds the first chunk, before and after.
INLINE void estimate_means(const Frame* frame, Row row, Reals* inputs, real* means) {
    const bool takes_all = row.chunks > MAX_CHUNKS_TO_SAMPLE;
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

// From the means of the deviations from `shift` and of their squares.
INLINE Statistics statistics_from(real scale, real shift, real excess, real mean_square) {
    const real variance = mean_square - excess * excess;
    const Statistics statistics = {scale, shift, excess, CENTERS && variance < 0 ? 0 : variance};
    return statistics;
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
        statistics[r] = statistics_from(1, shift[r], excess, team_reduce(row.team, SUM, squares[r].sum) * per_element);
    }
}

// That of the scaled row.
INLINE real inverse_deviation(const Frame* frame, Statistics statistics) {
    return rsqrt(statistics.variance + real_scalar(frame, EPSILON) * statistics.scale * statistics.scale);
}

// `inverse` is the inverse deviation. For a row in registers, arithmetic is what takes the time, so one multiply-add
// applies both that and the excess. A longer row has no register to spare for their product.
INLINE real normalized(Statistics statistics, real inverse, real x) {
    const real deviation = x * statistics.scale - statistics.shift, offset = -statistics.excess * inverse;
    return CENTERS && FITS ? deviation * inverse + offset : (deviation - statistics.excess) * inverse;
}
