// layer_norm, rms_norm and group_norm, a team to each row. They differ only in CENTERS, and in which
// axes make a row.
#include "group/statistics.h"

#define WEIGHT 2
#define BIAS 3
#define MEAN 4
#define VARIANCE 5
#define PLAIN_OUT 6  // before the post-ops
#define OUT 7

INLINE Statistics given_statistics(const Frame* frame, Row row) {
    const real mean = row.exists ? READ_ONE(frame, MEAN, row.start) : 0;
    return statistics_from(frame, mean, 0, row.exists ? READ_ONE(frame, VARIANCE, row.start) : 0);
}

SUBGROUP_KERNEL norm(FRAME_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(scratch);
    const Frame frame = FRAME;
    const Row row = row_of(&frame, first_group, scratch);

    Reals values[HELD];
    load_inputs(&frame, row, HAS(MEAN) ? row.chunks - 1 : 0, values);
    const Statistics statistics = HAS(MEAN) ? given_statistics(&frame, row) : statistics_of(&frame, row, values);

    FOR_CHUNKS_BACKWARDS(chunk, row) {
        if (chunk < row.chunks - 1) load_inputs(&frame, row, chunk, values);
        Packet results[HELD], plain[HELD];
        FOR_HELD(h) {
            const Run run = held_run(&frame, row, chunk, h);
            const Reals weight = READ(&frame, WEIGHT, run), bias = READ(&frame, BIAS, run);
            FOR_ELEMENTS(e) {
                const real weighted = normalized(statistics, values[h].at[e]) * (HAS(WEIGHT) ? weight.at[e] : 1);
                values[h].at[e] = HAS(BIAS) ? weighted + bias.at[e] : weighted;
            }
            if (HAS(PLAIN_OUT)) plain[h] = packet_of(TYPE(PLAIN_OUT), values[h]);
            results[h] = FINISHED(&frame, OUT, run, values[h]);
        }
        if (HAS(PLAIN_OUT)) STORE_CHUNK(plain, &frame, PLAIN_OUT, row, chunk)
        STORE_CHUNK(results, &frame, OUT, row, chunk)
    }
}
