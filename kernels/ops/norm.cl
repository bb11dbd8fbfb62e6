// layer_norm, rms_norm and group_norm, a team to each row. They differ only in CENTERS, and in which
// axes make a row.
//
// Statistics may be given. A launch without OUT writes them instead, for ops/pool.cl.
#include "group/statistics.h"

#define WEIGHT 2
#define BIAS 3
#define MEAN 4
#define EXCESS 5  // of the mean over MEAN
#define VARIANCE 6
#define PLAIN_OUT 7  // before the post-ops
#define OUT 8

INLINE Statistics given_statistics(const Frame* frame, Spot spot) {
    const real excess = HAS(EXCESS) ? READ_ONE(frame, EXCESS, spot) : 0;
    return statistics_from(frame, READ_ONE(frame, MEAN, spot), excess, READ_ONE(frame, VARIANCE, spot));
}

INLINE void store_chunk(const Frame* frame, Row row, position chunk, const Statistics* statistics, Reals* values) {
    Packet results[HELD], plain[HELD];
    FOR_HELD(h) {
        const Run run = held_run(frame, row, chunk, h);
        const Reals weight = READ(frame, WEIGHT, run), bias = READ(frame, BIAS, run);
        FOR_ELEMENTS(e) {
            const real unit = normalized(statistics[e % ROWS], values[h].at[e]);
            const real weighted = HAS(WEIGHT) ? unit * weight.at[e] : unit;
            values[h].at[e] = HAS(BIAS) ? weighted + bias.at[e] : weighted;
        }
        if (HAS(PLAIN_OUT)) plain[h] = packet_of(TYPE(PLAIN_OUT), values[h]);
        results[h] = FINISHED(frame, OUT, run, values[h]);
    }
    if (HAS(PLAIN_OUT)) STORE_CHUNK(plain, frame, PLAIN_OUT, row, chunk)
    STORE_CHUNK(results, frame, OUT, row, chunk)
}

SUBGROUP_KERNEL norm_rows(FRAME_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(scratch);
    const Frame frame = FRAME;
    const Row row = row_of(&frame, first_group, scratch);

    Reals values[HELD];
    Statistics statistics[ROWS];
    if (HAS(MEAN) && HAS(OUT)) {
        if (!row.exists) return;
        load_inputs(&frame, row, row.chunks - 1, values);
        FOR_ROWS(r) statistics[r] = given_statistics(&frame, start_of(&frame, row, r));
    } else {
        load_inputs(&frame, row, 0, values);
        measure(&frame, row, values, statistics);
    }
    if (!HAS(OUT)) {
        if (leads(row)) FOR_ROWS(r) {
            WRITE_ONE(&frame, MEAN, start_of(&frame, row, r), statistics[r].shift);
            WRITE_ONE(&frame, EXCESS, start_of(&frame, row, r), statistics[r].excess);
            WRITE_ONE(&frame, VARIANCE, start_of(&frame, row, r), statistics[r].variance);
        }
        return;
    }

    FOR_CHUNKS_BACKWARDS(chunk, row) {
        // Without branches between them, the loads of x, the weight and the bias are in flight together.
        if (is_inner(row, chunk)) {
            load_inputs(&frame, as_whole(row), chunk, values);
            store_chunk(&frame, as_whole(row), chunk, statistics, values);
        } else {
            if (chunk < row.chunks - 1) load_inputs(&frame, row, chunk, values);
            store_chunk(&frame, row, chunk, statistics, values);
        }
    }
}
