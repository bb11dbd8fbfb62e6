// The forward pass of layer_norm, rms_norm and group_norm, with one team for each row. The three differ only in
// SUBTRACTS_MEAN, and in which axes form a row.
//
// If both MEAN and OUT are present, the statistics are read rather than computed. A launch without OUT only computes
// and writes them, for ops/merge_statistics.cl.
#include "ops/scaled_statistics.h"

#define WEIGHT 2
#define BIAS 3
#define MEAN 4
#define DELTA 5   // the exact mean minus MEAN
#define VARIANCE 6
#define SCALE 7
#define PLAIN_OUT 8  // before the post-ops
#define OUT 9

#define IS_GIVEN (HAS(MEAN) && HAS(OUT))

// x - mean can overflow only if the mean is at least this large.
#define LARGE_MEAN 0x1p100f

INLINE Statistics given_statistics(const IterSpace* space, Point point) {
    const real mean = READ_ONE(space, MEAN, point), variance = READ_ONE(space, VARIANCE, point);
    const real scale = fabs(mean) < LARGE_MEAN ? 1 : (real)0.5f;
    const Statistics from_caller = {scale, mean * scale, 0, variance * scale * scale};
    const Statistics merged = {READ_ONE(space, SCALE, point), mean, READ_ONE(space, DELTA, point), variance};
    return HAS(SCALE) ? merged : from_caller;
}

INLINE void write_statistics(const IterSpace* space, Point point, Statistics statistics) {
    WRITE_ONE(space, MEAN, point, statistics.shift);
    WRITE_ONE(space, DELTA, point, statistics.delta);
    WRITE_ONE(space, VARIANCE, point, statistics.variance);
    WRITE_ONE(space, SCALE, point, statistics.scale);
}

// Normalises a vector and applies the weight and bias. `rstds` holds each row's reciprocal standard deviation.
INLINE Reals result_of(const IterSpace* space, Vec vec, const Statistics* statistics, const real* rstds, Reals values) {
    const Reals weight = READ(space, WEIGHT, vec), bias = READ(space, BIAS, vec);
    FOR_ELEMENTS(e) {
        const real unit = normalized(statistics[e % ROWS], rstds[e % ROWS], values.at[e]);
        const real weighted = HAS(WEIGHT) ? unit * weight.at[e] : unit;
        values.at[e] = HAS(BIAS) ? weighted + bias.at[e] : weighted;
    }
    return values;
}

INLINE void store_chunk(const IterSpace* space, Row row, index_t chunk, const Statistics* statistics,
                        const real* rstds, const Reals* values) {
    Packet results[LANE_VECS], plain[LANE_VECS];
    FOR_LANE_VECS(v) {
        const Vec vec = lane_vec(space, row, chunk, v);
        const Reals result = result_of(space, vec, statistics, rstds, values[v]);
        if (HAS(PLAIN_OUT)) plain[v] = packet_of(TYPE(PLAIN_OUT), result);
        results[v] = EPILOGUE(space, OUT, vec, result);
    }
    if (HAS(PLAIN_OUT)) STORE_CHUNK(plain, space, PLAIN_OUT, row, chunk)
    STORE_CHUNK(results, space, OUT, row, chunk)
}

// The slow path, for rows whose scale is not one. It holds one vector at a time, and spares the fast path from keeping
// scales in registers.
INLINE void store_scaled(const IterSpace* space, Row row, const Statistics* statistics) {
    real rstds[ROWS];
    FOR_ROWS(r) rstds[r] = rstd_of(space, statistics[r]);
    FOR_OWN_VECS(index, row) {
        const Vec vec = own_vec(space, row, index);
        const Reals result = result_of(space, vec, statistics, rstds, read_inputs(space, vec));
        const Packet finished = EPILOGUE(space, OUT, vec, result);
        if (HAS(PLAIN_OUT)) WRITE(space, PLAIN_OUT, vec, result);
        STORE(space, OUT, vec, finished);
    }
}

// The fast path, for rows whose scale is one. On entry, `values` holds the last chunk.
INLINE void store_unscaled(const IterSpace* space, Row row, const Statistics* given, Reals* values) {
    Statistics statistics[ROWS];
    real rstds[ROWS];
    FOR_ROWS(r) {
        statistics[r] = given[r];
        statistics[r].scale = 1;
        rstds[r] = rstd_of(space, statistics[r]);
    }
    FOR_CHUNKS_BACKWARDS(chunk, row) {
        // An interior chunk needs no predicates, so the loads of x, the weight and the bias are in flight together.
        if (is_interior(row, chunk)) {
            load_inputs(space, unpredicated(row), chunk, values);
            store_chunk(space, unpredicated(row), chunk, statistics, rstds, values);
        } else {
            if (chunk < row.chunks - 1) load_inputs(space, row, chunk, values);
            store_chunk(space, row, chunk, statistics, rstds, values);
        }
    }
}

SUBGROUP_KERNEL norm_rows(ITER_SPACE_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(scratch);
    const IterSpace space = ITER_SPACE;
    const Row row = row_of(&space, first_group, scratch);

    Reals values[LANE_VECS];
    Statistics statistics[ROWS];
    bool is_scaled = false;
    if (IS_GIVEN) {
        if (!row.exists) return;
        load_inputs(&space, row, row.chunks - 1, values);
        FOR_ROWS(r) statistics[r] = given_statistics(&space, start_of(&space, row, r));
        FOR_ROWS(r) is_scaled |= statistics[r].scale != 1;
    } else {
        begin_vote(row.team);
        load_inputs(&space, row, 0, values);
        compute_statistics(&space, row, values, statistics);
        is_scaled = is_out_of_range(&space, row, statistics);
    }

    // The slow path comes last, so that no branch or barrier separates the fast path's loads from its stores. It
    // overwrites what the fast path stored. Those first stores are skipped if a post-op may read the output's old
    // values, and also with given statistics, where skipping them was measured to be faster.
    Row unscaled = row;
    if (IS_GIVEN || POST_TENSORS != 0) unscaled.exists = row.exists && !is_scaled;
    if (HAS(OUT)) store_unscaled(&space, unscaled, statistics, values);
    if (!IS_GIVEN && any_team(row.team, is_scaled)) {
        const Row same_row = recompute_row(&space, first_group, scratch);
        // With one row per team, the first statistics are no longer needed, and need not stay in registers.
        if (HAS(OUT) && ROWS == 1) {
            statistics[0] = scaled_statistics(&space, same_row, 0);
        } else {
            recompute_statistics(&space, same_row, statistics);
        }
        if (HAS(OUT) && is_scaled) store_scaled(&space, same_row, statistics);
    }
    if (IS_GIVEN && is_scaled) store_scaled(&space, row, statistics);
    if (!HAS(OUT) && is_leader(row)) FOR_ROWS(r) write_statistics(&space, start_of(&space, row, r), statistics[r]);
}
