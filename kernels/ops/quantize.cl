// dynamic_quant, a team to each row.
#include "ops/row.h"

#define X 0
#define OUT 1
#define SCALES 2

// Within these, neither a scale's inverse nor a quotient's remainder leaves the normal range.
#define IS_MODERATE(scale) ((scale) > 0x1p-90f && (scale) < 0x1p90f)

INLINE void load_values(const Frame* frame, Row row, position chunk, Reals* values) {
    LOAD_CHUNK(xs, frame, X, row, chunk)
    FOR_HELD(h) values[h] = reals_of(TYPE(X), xs[h]);
}

// x / scale, correctly rounded by Markstein's step, in a third of a division's instructions.
INLINE real quotient_of(real x, real scale, real inverse) {
    const real estimate = x * inverse;
    return fma(fma(-estimate, scale, x), inverse, estimate);
}

// Adding this leaves a small number's nearest integer, ties to even, in the low bits.
#define ROUNDER (IS_DOUBLE ? 0x1.8p52f : 0x1.8p23f)

SUBGROUP_KERNEL quantize(FRAME_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(scratch);
    const Frame frame = FRAME;
    const Row row = row_of(&frame, first_group, scratch);

    Reals values[HELD];
    real largest = 0;
    FOR_CHUNKS(chunk, row) {
        // What is outside the row loads as zero, or repeats what is inside.
        load_values(&frame, row, chunk, values);
        FOR_HELD(h) FOR_ELEMENTS(e) largest = combine(MAXIMUM, largest, fabs(values[h].at[e]));
    }
    const real scale = team_reduce(row.team, MAXIMUM, largest) / 127, inverse = 1 / scale;
    if (leads(row)) WRITE_ONE(&frame, SCALES, row.start, scale);

    FOR_CHUNKS_BACKWARDS(chunk, row) {
        if (chunk < row.chunks - 1) load_values(&frame, row, chunk, values);
        Packet levels[HELD];
        FOR_HELD(h) levels[h] = zero_packet();
        if (IS_MODERATE(scale)) {
            FOR_HELD(h) FOR_ELEMENTS(e) {
                const real quotient = quotient_of(values[h].at[e], scale, inverse);
                set_bits(&levels[h], e, 1, real_to_bits(REAL_TYPE, quotient + ROUNDER));
            }
        } else if (scale > 0 && scale < INF) {
            // A subnormal scale has lost digits, so a quotient may pass 127.
            FOR_HELD(h) FOR_ELEMENTS(e) {
                set_bits(&levels[h], e, 1, real_to_bits(I8, fmax(rint(values[h].at[e] / scale), (real)-127)));
            }
        }
        STORE_CHUNK(levels, &frame, OUT, row, chunk)
    }
}
