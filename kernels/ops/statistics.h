// The mean and variance of a row of x + residual, by the shifted-data algorithm (Chan, Golub and LeVeque, 1983).
//
// The shift is the mean of the first chunk. The mean of the deviations from it, `delta`, corrects both statistics. This
// is accurate even when the mean is far larger than the spread, and it reads a long row only once. For a row of one
// chunk it is the corrected two-pass algorithm. If the squares overflow or underflow, ops/scaled_statistics.h
// recomputes the row.
//
// Given: SUBTRACTS_MEAN, which is zero for rms_norm. This file numbers the operands X and RESIDUAL and the scalar
// EPSILON.
#pragma once
#include "ops/rescale.h"
#include "ops/row.h"

#define X 0
#define RESIDUAL 1

#define EPSILON 0

// If the first chunk is not representative, the error of the variance grows by a factor of up to the number of chunks.
// A row with more chunks than this therefore gets a separate pass for its mean.
#define MAX_CHUNKS_TO_SAMPLE 32

// x + residual, with zeros for the elements that are out of bounds.
INLINE Reals inputs_of(Vec vec, Packet xs, Packet residuals) {
    const Reals residual = reals_of(TYPE(RESIDUAL), residuals);
    Reals x = reals_of(TYPE(X), xs);
    FOR_ELEMENTS(e) {
        const real sum = HAS(RESIDUAL) ? x.at[e] + residual.at[e] : x.at[e];
        x.at[e] = !PREDICATED || in_bounds(vec, e) ? sum : 0;
    }
    return x;
}

INLINE void load_inputs(const IterSpace* space, Row row, index_t chunk, Reals* inputs) {
    LOAD_CHUNK(xs, space, X, row, chunk)
    LOAD_CHUNK(residuals, space, RESIDUAL, row, chunk)
    FOR_LANE_VECS(v) inputs[v] = inputs_of(lane_vec(space, row, chunk, v), xs[v], residuals[v]);
}

// Computes each row's shift. `inputs` holds the first chunk, both on entry and on return.
INLINE void estimate_means(const IterSpace* space, Row row, Reals* inputs, real* means) {
    const bool reads_all = row.chunks > MAX_CHUNKS_TO_SAMPLE;
    KahanSum totals[ROWS] = {{0}};
    NO_UNROLL for (index_t chunk = reads_all ? row.chunks - 1 : 0; chunk >= 0; --chunk) {
        if (reads_all) load_inputs(space, row, chunk, inputs);
        real sums[ROWS] = {0};
        FOR_LANE_VECS(v) FOR_ELEMENTS(e) sums[e % ROWS] += inputs[v].at[e];
        FOR_ROWS(r) add_chunk(&totals[r], sums[r]);
    }
    const index_t count = ROW_FITS || reads_all ? row.len : MIN(row.len, CHUNK_LEN - misalignment(space, row.start));
    FOR_ROWS(r) means[r] = team_reduce(row.team, SUM, totals[r].sum) * (1 / (real)count);
}

INLINE void add_deviations(const IterSpace* space, Row row, index_t chunk, const Reals* inputs, const real* shift,
                           KahanSum* sum, KahanSum* squares) {
    real chunk_sum[ROWS] = {0}, chunk_squares[ROWS] = {0};
    FOR_LANE_VECS(v) {
        const Vec vec = lane_vec(space, row, chunk, v);
        FOR_ELEMENTS(e) {
            const real deviation = !SUBTRACTS_MEAN || in_bounds(vec, e) ? inputs[v].at[e] - shift[e % ROWS] : 0;
            chunk_sum[e % ROWS] += deviation;
            chunk_squares[e % ROWS] += deviation * deviation;
        }
    }
    FOR_ROWS(r) {
        add_chunk(&sum[r], chunk_sum[r]);
        add_chunk(&squares[r], chunk_squares[r]);
    }
}

// `delta` is the mean of the deviations from `shift`, and `mean_square` is the mean of their squares.
INLINE Statistics statistics_from(real scale, real shift, real delta, real mean_square) {
    const real variance = mean_square - delta * delta;
    const Statistics statistics = {scale, shift, delta, SUBTRACTS_MEAN && variance < 0 ? 0 : variance};
    return statistics;
}

// Computes the statistics of each of the team's rows. `inputs` holds the first chunk on entry, and the last on return.
INLINE void compute_statistics(const IterSpace* space, Row row, Reals* inputs, Statistics* statistics) {
    const real per_element = 1 / (real)row.len;
    real shift[ROWS] = {0};
    if (SUBTRACTS_MEAN) estimate_means(space, row, inputs, shift);
    KahanSum sum[ROWS] = {{0}}, squares[ROWS] = {{0}};
    add_deviations(space, row, 0, inputs, shift, sum, squares);
    NO_UNROLL for (index_t chunk = 1; chunk < row.chunks; ++chunk) {
        if (is_interior(row, chunk)) {
            load_inputs(space, unpredicated(row), chunk, inputs);
            add_deviations(space, unpredicated(row), chunk, inputs, shift, sum, squares);
        } else {
            load_inputs(space, row, chunk, inputs);
            add_deviations(space, row, chunk, inputs, shift, sum, squares);
        }
    }
    FOR_ROWS(r) {
        const real delta = SUBTRACTS_MEAN ? team_reduce(row.team, SUM, sum[r].sum) * per_element : 0;
        statistics[r] = statistics_from(1, shift[r], delta, team_reduce(row.team, SUM, squares[r].sum) * per_element);
    }
}

// The reciprocal standard deviation of the scaled row.
INLINE real rstd_of(const IterSpace* space, Statistics statistics) {
    return rsqrt(statistics.variance + real_scalar(space, EPSILON) * statistics.scale * statistics.scale);
}

// A row in registers is limited by arithmetic, so one multiply-add applies both `rstd` and `delta`. A longer row has no
// register to spare for their product.
INLINE real normalized(Statistics statistics, real rstd, real x) {
    const real deviation = x * statistics.scale - statistics.shift, offset = -statistics.delta * rstd;
    return SUBTRACTS_MEAN && ROW_FITS ? deviation * rstd + offset : (deviation - statistics.delta) * rstd;
}
