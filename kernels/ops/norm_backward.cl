// The backward pass of layer_norm and rms_norm. It recomputes the statistics. With n the normalised x, g = dy * weight,
// and rstd the reciprocal standard deviation,
//
//     dx = (g - mean(g) - n * mean(g * n)) * rstd
//
// where mean(g) is left out unless SUBTRACTS_MEAN. The gradients of the weight and the bias are the sums of dy * n and
// of dy over all rows. For those, each team takes many rows in turn and writes its sums to a line of PARTIAL_SUMS, which
// a later reduction adds up. A row that fits in registers is read only once.
//
// Given: SUMS, the number of those gradients that are wanted; HOLDS_SUMS, if a team's sums stay on the chip; and
// LOCAL_SUMS_AT, the byte of local memory at which they then start, or zero if they are in registers.
#include "ops/scaled_statistics.h"

#define WEIGHT 2
#define DY 3
#define DX 4
#define PARTIAL_SUMS 5

#define GROUPS 1
#define TURNS 2

typedef struct {
    // The team's line, if it has a row.
    GLOBAL real* line;
    Reals held[2][LANE_VECS];
    LOCAL real* in_local_memory;
} Sums;

#if LOCAL_SUMS_AT
#define HELD(sums, nth, v, e) (sums)->in_local_memory[(((nth) * LANE_VECS + (v)) * VEC_LEN + (e)) * GROUP_SIZE]
#else
#define HELD(sums, nth, v, e) (sums)->held[nth][v].at[e]
#endif

// The sums leave room for few rows on a multiprocessor, too few to hide the latency of memory without this.
INLINE void prefetch_row(const IterSpace* space, Row row) {
    FOR_LANE_VECS(v) {
        const Vec vec = lane_vec(space, row, 0, v);
        if (vec.mask == 0) continue;
        prefetch_to_l2(ADDRESS(space, 0, vec.point));
        prefetch_to_l2(ADDRESS(space, DY, vec.point));
    }
}

INLINE Reals weighted(const IterSpace* space, Vec vec, Reals dy) {
    const Reals weight = READ(space, WEIGHT, vec);
    FOR_ELEMENTS(e) dy.at[e] *= HAS(WEIGHT) ? weight.at[e] : 1;
    return dy;
}

// Adds `terms` to a vector of partial sums in memory, or with `is_first`, stores them there.
INLINE void add_in_memory(GLOBAL real* sums, Reals terms, bool is_first) {
    const int piece = MIN(VEC_LEN, 16 / (int)sizeof(real)), bytes = piece * sizeof(real);
    UNROLL for (int first = 0; first < VEC_LEN; first += piece) {
        Packet packet = zero_packet();
        if (!is_first) packet = load_packet(sums + first, bytes);
        UNROLL for (int e = 0; e < piece; ++e) {
            const real before = real_from_bits(REAL_TYPE, bits_at(packet, e, sizeof(real)));
            set_bits(&packet, e, sizeof(real), real_to_bits(REAL_TYPE, before + terms.at[first + e]));
        }
        store_packet(sums + first, packet, bytes);
    }
}

INLINE void add_terms(Sums* sums, Row row, Vec vec, int v, const Reals* terms, bool is_first) {
    UNROLL for (int nth = 0; nth < SUMS; ++nth) {
        if (HOLDS_SUMS) FOR_ELEMENTS(e) HELD(sums, nth, v, e) += vec.mask != 0 ? terms[nth].at[e] : 0;
        if (!HOLDS_SUMS && vec.mask != 0) add_in_memory(sums->line + (i64)nth * row.len + vec.col, terms[nth], is_first);
    }
}

INLINE void differentiate_row(const IterSpace* space, Row row, Row next, Sums* sums, bool is_first) {
    Reals xs[LANE_VECS];
    begin_vote(row.team);
    load_inputs(space, row, 0, xs);
    LOAD_CHUNK(dys, space, DY, row, 0)
    if (SUMS > 0) prefetch_row(space, next);
    Statistics statistics;
    compute_statistics(space, row, xs, &statistics);
    if (any_team(row.team, is_out_of_range(space, row, &statistics))) recompute_statistics(space, row, &statistics);
    const real rstd = rstd_of(space, statistics);

    KahanSum totals = {0}, moments = {0};
    FOR_CHUNKS_BACKWARDS(chunk, row) {
        real total = 0, moment = 0;
        if (chunk < row.chunks - 1) load_inputs(space, row, chunk, xs);
        FOR_LANE_VECS(v) {
            const Vec vec = lane_vec(space, row, chunk, v);
            if (!ROW_FITS) dys[v] = LOAD(space, DY, vec);
            const Reals g = weighted(space, vec, reals_of(TYPE(DY), dys[v]));
            FOR_ELEMENTS(e) {
                xs[v].at[e] = normalized(statistics, rstd, xs[v].at[e]);
                total += in_bounds(vec, e) ? g.at[e] : 0;
                moment += in_bounds(vec, e) ? g.at[e] * xs[v].at[e] : 0;
            }
        }
        add_chunk(&totals, total);
        add_chunk(&moments, moment);
    }
    const real mean = SUBTRACTS_MEAN ? team_reduce(row.team, SUM, totals.sum) / (real)row.len : 0;
    const real mean_moment = team_reduce(row.team, SUM, moments.sum) / (real)row.len;

    // The first chunk is still in registers, and is already normalised.
    FOR_CHUNKS(chunk, row) {
        if (chunk > 0) load_inputs(space, row, chunk, xs);
        FOR_LANE_VECS(v) {
            const Vec vec = lane_vec(space, row, chunk, v);
            if (chunk > 0) dys[v] = LOAD(space, DY, vec);
            const Reals dy = reals_of(TYPE(DY), dys[v]);
            Reals dx = weighted(space, vec, dy), terms[2] = {dy, dy};
            FOR_ELEMENTS(e) {
                const real n = chunk > 0 ? normalized(statistics, rstd, xs[v].at[e]) : xs[v].at[e];
                dx.at[e] = (dx.at[e] - mean - n * mean_moment) * rstd * statistics.scale;
                terms[0].at[e] *= n;
            }
            WRITE(space, DX, vec, dx);
            add_terms(sums, row, vec, v, terms, is_first);
        }
    }
}

SUBGROUP_KERNEL norm_backward(ITER_SPACE_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(scratch);
    const IterSpace space = ITER_SPACE;
    const Row first = row_of(&space, first_group, scratch);
    Sums sums = {(GLOBAL real*)ADDRESS(&space, PARTIAL_SUMS, origin()) + (i64)first.index * SUMS * first.len, {{{{0}}}},
                 LOCAL_AT(real, scratch, LOCAL_SUMS_AT) + local_id()};
    if (LOCAL_SUMS_AT) UNROLL for (int nth = 0; nth < SUMS; ++nth) FOR_LANE_VECS(v) FOR_ELEMENTS(e) HELD(&sums, nth, v, e) = 0;
    NO_UNROLL for (int turn = 0; turn < (SUMS > 0 ? (int)integer_scalar(&space, TURNS) : 1); ++turn) {
        const Row row = row_of(&space, first_group + turn * (i64)integer_scalar(&space, GROUPS), scratch);
        const Row next = row_of(&space, first_group + (turn + 1) * (i64)integer_scalar(&space, GROUPS), scratch);
        differentiate_row(&space, row, next, &sums, turn == 0);
        end_vote(row.team);
    }
    if (HOLDS_SUMS) UNROLL for (int nth = 0; nth < SUMS; ++nth) FOR_LANE_VECS(v) {
        const Vec vec = lane_vec(&space, first, 0, v);
        Reals totals;
        FOR_ELEMENTS(e) totals.at[e] = HELD(&sums, nth, v, e);
        if (vec.mask != 0) add_in_memory(sums.line + (i64)nth * first.len + vec.col, totals, true);
    }
}
