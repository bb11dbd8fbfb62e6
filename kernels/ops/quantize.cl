// dynamic_quant: symmetric absmax quantisation to i8, with one scale and one team for each row.
#include "ops/row.h"

#define X 0
#define OUT 1
#define SCALES 2

// For a scale in this range, both its reciprocal and the remainder of a quotient are normal numbers.
#define IS_SAFE_SCALE(scale) ((scale) > 0x1p-90f && (scale) < 0x1p90f)

INLINE void load_values(const IterSpace* space, Row row, index_t chunk, Reals* values) {
    LOAD_CHUNK(xs, space, X, row, chunk)
    FOR_LANE_VECS(v) values[v] = reals_of(TYPE(X), xs[v]);
}

// x / scale, correctly rounded by Markstein's correction step. It takes a third of the instructions of a division.
INLINE real quotient_of(real x, real scale, real inverse) {
    const real estimate = x * inverse;
    return fma(fma(-estimate, scale, x), inverse, estimate);
}

// Adding this constant rounds a small number to the nearest integer, ties to even, and leaves it in the low bits.
#define ROUNDING_MAGIC (IS_DOUBLE ? 0x1.8p52f : 0x1.8p23f)

SUBGROUP_KERNEL quantize(ITER_SPACE_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(scratch);
    const IterSpace space = ITER_SPACE;
    const Row row = row_of(&space, first_group, scratch);

    Reals values[LANE_VECS];
    real largest = 0;
    FOR_CHUNKS(chunk, row) {
        // An element that is out of bounds loads as zero or repeats another, so it cannot change the maximum.
        load_values(&space, row, chunk, values);
        FOR_LANE_VECS(v) FOR_ELEMENTS(e) largest = combine(MAXIMUM, largest, fabs(values[v].at[e]));
    }
    const real scale = team_reduce(row.team, MAXIMUM, largest) / 127, inverse = 1 / scale;
    if (is_leader(row)) WRITE_ONE(&space, SCALES, row.start, scale);

    FOR_CHUNKS_BACKWARDS(chunk, row) {
        if (chunk < row.chunks - 1) load_values(&space, row, chunk, values);
        Packet quantized_values[LANE_VECS];
        FOR_LANE_VECS(v) quantized_values[v] = zero_packet();
        if (IS_SAFE_SCALE(scale)) {
            FOR_LANE_VECS(v) FOR_ELEMENTS(e) {
                const real quotient = quotient_of(values[v].at[e], scale, inverse);
                set_bits(&quantized_values[v], e, 1, real_to_bits(REAL_TYPE, quotient + ROUNDING_MAGIC));
            }
        } else if (scale > 0 && scale < INF) {
            // A subnormal scale has lost precision, so a quotient may exceed 127 and must be clamped.
            FOR_LANE_VECS(v) FOR_ELEMENTS(e) {
                set_bits(&quantized_values[v], e, 1, real_to_bits(I8, fmax(rint(values[v].at[e] / scale), (real)-127)));
            }
        }
        STORE_CHUNK(quantized_values, &space, OUT, row, chunk)
    }
}
