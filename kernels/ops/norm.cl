// layer_norm, rms_norm and group_norm, a team to each row. They differ only in CENTERS, and in which
// axes make a row.
//
// Statistics may be given. A launch without OUT writes them instead, for ops/pool.cl.
#include "ops/remeasure.h"

#define WEIGHT 2
#define BIAS 3
#define MEAN 4
#define EXCESS 5  // of the mean over MEAN
#define VARIANCE 6
#define SCALE 7
#define PLAIN_OUT 8  // before the post-ops
#define OUT 9

#define IS_GIVEN (HAS(MEAN) && HAS(OUT))

// Only a mean of at least this size can make a difference from it overflow.
#define LARGE_MEAN 0x1p100f

INLINE Statistics given_statistics(const Frame* frame, Spot spot) {
    const real mean = READ_ONE(frame, MEAN, spot), variance = READ_ONE(frame, VARIANCE, spot);
    const real scale = fabs(mean) < LARGE_MEAN ? 1 : (real)0.5f;
    const Statistics of_caller = {scale, mean * scale, 0, variance * scale * scale};
    const Statistics pooled = {READ_ONE(frame, SCALE, spot), mean, READ_ONE(frame, EXCESS, spot), variance};
    return HAS(SCALE) ? pooled : of_caller;
}

INLINE void write_statistics(const Frame* frame, Spot spot, Statistics statistics) {
    WRITE_ONE(frame, MEAN, spot, statistics.shift);
    WRITE_ONE(frame, EXCESS, spot, statistics.excess);
    WRITE_ONE(frame, VARIANCE, spot, statistics.variance);
    WRITE_ONE(frame, SCALE, spot, statistics.scale);
}

// The results before the post-ops. `inverses` has each row's inverse deviation.
INLINE Reals result_of(const Frame* frame, Run run, const Statistics* statistics, const real* inverses, Reals values) {
    const Reals weight = READ(frame, WEIGHT, run), bias = READ(frame, BIAS, run);
    FOR_ELEMENTS(e) {
        const real unit = normalized(statistics[e % ROWS], inverses[e % ROWS], values.at[e]);
        const real weighted = HAS(WEIGHT) ? unit * weight.at[e] : unit;
        values.at[e] = HAS(BIAS) ? weighted + bias.at[e] : weighted;
    }
    return values;
}

INLINE void store_chunk(const Frame* frame, Row row, position chunk, const Statistics* statistics,
                        const real* inverses, const Reals* values) {
    Packet results[HELD], plain[HELD];
    FOR_HELD(h) {
        const Run run = held_run(frame, row, chunk, h);
        const Reals result = result_of(frame, run, statistics, inverses, values[h]);
        if (HAS(PLAIN_OUT)) plain[h] = packet_of(TYPE(PLAIN_OUT), result);
        results[h] = FINISHED(frame, OUT, run, result);
    }
    if (HAS(PLAIN_OUT)) STORE_CHUNK(plain, frame, PLAIN_OUT, row, chunk)
    STORE_CHUNK(results, frame, OUT, row, chunk)
}

// Rows that have a scale are stored here, one run at a time, so that the usual path needs no registers for scales.
INLINE void store_scaled(const Frame* frame, Row row, const Statistics* statistics) {
    real inverses[ROWS];
    FOR_ROWS(r) inverses[r] = inverse_deviation(frame, statistics[r]);
    FOR_OWN_RUNS(index, row) {
        const Run run = own_run(frame, row, index);
        const Reals result = result_of(frame, run, statistics, inverses, read_inputs(frame, run));
        const Packet finished = FINISHED(frame, OUT, run, result);
        if (HAS(PLAIN_OUT)) WRITE(frame, PLAIN_OUT, run, result);
        STORE(frame, OUT, run, finished);
    }
}

// `values` holds the last chunk. The statistics' scales must be one.
INLINE void store_unscaled(const Frame* frame, Row row, const Statistics* given, Reals* values) {
    Statistics statistics[ROWS];
    real inverses[ROWS];
    FOR_ROWS(r) {
        statistics[r] = given[r];
        statistics[r].scale = 1;
        inverses[r] = inverse_deviation(frame, statistics[r]);
    }
    FOR_CHUNKS_BACKWARDS(chunk, row) {
        // Without branches between them, the loads of x, the weight and the bias are in flight together.
        if (is_inner(row, chunk)) {
            load_inputs(frame, as_whole(row), chunk, values);
            store_chunk(frame, as_whole(row), chunk, statistics, inverses, values);
        } else {
            if (chunk < row.chunks - 1) load_inputs(frame, row, chunk, values);
            store_chunk(frame, row, chunk, statistics, inverses, values);
        }
    }
}

SUBGROUP_KERNEL norm_rows(FRAME_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(scratch);
    const Frame frame = FRAME;
    const Row row = row_of(&frame, first_group, scratch);

    Reals values[HELD];
    Statistics statistics[ROWS];
    bool is_scaled = false;
    if (IS_GIVEN) {
        if (!row.exists) return;
        load_inputs(&frame, row, row.chunks - 1, values);
        FOR_ROWS(r) statistics[r] = given_statistics(&frame, start_of(&frame, row, r));
        FOR_ROWS(r) is_scaled |= statistics[r].scale != 1;
    } else {
        begin_vote(row.team);
        load_inputs(&frame, row, 0, values);
        measure(&frame, row, values, statistics);
        is_scaled = is_out_of_range(&frame, row, statistics);
    }

    // The rare case comes last, so that no branch or barrier separates the usual path's loads from its stores. It
    // overwrites what that path stored. Those stores are skipped if a post-op may read the output's old values, and
    // with given statistics, where skipping them was measured to be faster.
    Row unscaled = row;
    if (IS_GIVEN || POST_TENSORS != 0) unscaled.exists = row.exists && !is_scaled;
    if (HAS(OUT)) store_unscaled(&frame, unscaled, statistics, values);
    if (!IS_GIVEN && any_team(row.team, is_scaled)) {
        const Row again = row_again(&frame, first_group, scratch);
        // With one row to a team, the first statistics are of no more use, and need not stay in registers.
        if (HAS(OUT) && ROWS == 1) {
            statistics[0] = measure_scaled(&frame, again, 0);
        } else {
            remeasure(&frame, again, statistics);
        }
        if (HAS(OUT) && is_scaled) store_scaled(&frame, again, statistics);
    }
    if (IS_GIVEN && is_scaled) store_scaled(&frame, row, statistics);
    if (!HAS(OUT) && leads(row)) FOR_ROWS(r) write_statistics(&frame, start_of(&frame, row, r), statistics[r]);
}
