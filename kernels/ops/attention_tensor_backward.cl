// The backward pass of attention on NVIDIA's tensor cores. ops/attention_gradient.h describes the algorithm, and the
// pipeline is that of ops/attention_tensor.cl. Each warp has one block of the tile's lines.
//
// If the accumulators of dK and dV do not fit in registers together, each has a launch of its own.
//
// Given: STAGES, at most two; and the layout of local memory in bytes, as OWNED_AT, SECOND_OWNED_AT, STATISTICS_AT,
// STAGE_BYTES and TILE_BYTES.
#include "ops/attention_gradient.h"
#include "ops/attention_masking.h"
#include "ops/attention_products.h"

#define OWNED_BLOCKS LINE_BLOCKS(D_OWNED)
#define VALUE_BLOCKS LINE_BLOCKS(D_VALUES)

// f16 has so little range that P and dS are scaled before they are rounded to it. P is at most one. Each line of dS has
// a power of two of its own, which falls whenever an element would otherwise exceed F16_LIMIT.
#define IS_SCALED (FACTOR_TYPE == F16)
#define F16_LIMIT 0x1p15f
#define WEIGHT_SCALE (IS_SCALED ? 0x1p14f : 1)
#define FIRST_D_SCORE_SCALE (IS_SCALED ? 0x1p60f : 1)

typedef struct {
    // Only a tile that owns rows has these.
    RowStatistics statistics[2];
    // The sums of the weights of a row, or of dS for a key.
    real sum[2];
    real d_score_scale[2];
    FRAGMENTS(d_owned, OWNED_BLOCKS);
    FRAGMENTS(d_values, VALUE_BLOCKS);
} Accumulators;

// Stages the first step from `first` on that is not hidden, as one cp.async group, and returns where that starts.
INLINE index_t prefetch_step(const IterSpace* space, Sequence sequence, Tile tile, index_t first, LOCAL u8* staged) {
    first = next_step(space, sequence, tile, first);
    stage_step(space, sequence, tile, first, staged);
    if (OWNS_KEYS) UNROLL for (int pass = 0; pass < CEIL_DIV(STEP_LEN, STAGING_ITEMS); ++pass) {
        const u32 line = pass * STAGING_ITEMS + staging_id(), bytes = sizeof(RowStatistics);
        if (line >= STEP_LEN) break;
        const index_t row = first + (index_t)line;
        cp_async_zfill(staged + STATISTICS_AT + line * bytes, statistics_at(space, sequence, row), bytes,
                       row < tile.span.end ? bytes : 0);
    }
    cp_async_commit();
    return first;
}

INLINE RowStatistics statistics_of(const Accumulators* acc, LOCAL const RowStatistics* staged, int r, int c) {
    return OWNS_KEYS ? staged[own_column(c)] : acc->statistics[r];
}

INLINE bool has_huge_offset(const Accumulators* acc, LOCAL const RowStatistics* staged) {
    bool is_any = false;
    if (OWNS_KEYS) UNROLL for (int line = 0; line < STEP_LEN; line += WARP_SIZE) {
        is_any |= is_huge(staged[(line + lane_id()) % STEP_LEN].offset);
    }
    if (!OWNS_KEYS) FOR_ROWS(r) is_any |= is_huge(acc->statistics[r].offset);
    return any_lane(is_any);
}

// Replaces the dot products with P after dropout, and dP with the gradients of the scaled dot products. A step that
// `is_plain` has no mask, edge or cap, and ordinary offsets.
INLINE void differentiate(const IterSpace* space, Sequence sequence, Step step, bool is_plain, Accumulators* acc,
                          LOCAL const RowStatistics* staged, real* dots, real* d_weights) {
    FRAGMENTS(slopes, STEP_BLOCKS);
    if (is_plain) {
        const real slope = real_scalar(space, SCALE) * LOG2_E;
        FOR_SCORES(r, c) SCORE(dots, r, c) = fma(slope, SCORE(dots, r, c), statistics_of(acc, staged, r, c).offset);
    } else {
        scale_scores(space, sequence, step, dots);
        FOR_SCORES(r, c) SCORE(slopes, r, c) = cap_slope(space, SCORE(dots, r, c));
        mask_scores(space, sequence, step, dots);
        FOR_SCORES(r, c) SCORE(dots, r, c) = log2_of_weight(SCORE(dots, r, c), statistics_of(acc, staged, r, c));
    }
    // Usually only a step that is not plain needs to look for hidden keys, which it can do afterwards.
    const bool selects_at_once = HAS(SEEDS) || HAS(D_MASK) || HAS_SOFT_CAP;
    FRAGMENTS(kept, STEP_BLOCKS);
    FOR_SCORES(r, c) SCORE(kept, r, c) = 1;
    FOR_BLOCKS(k, STEP_BLOCKS) {
        drop_block(space, sequence, step, k, kept);
        UNROLL for (int c = 4 * k; c < 4 * k + 4; ++c) FOR_ROWS(r) {
            const real weight = fast_exp2(SCORE(dots, r, c)), factor = SCORE(kept, r, c) * keep_scale(space);
            const real d_score = weight * (factor * SCORE(d_weights, r, c) - statistics_of(acc, staged, r, c).delta);
            const real d_dot = HAS_SOFT_CAP ? d_score * SCORE(slopes, r, c) : d_score;
            record_d_score(space, sequence, row_at(step, r, c), key_at(step, r, c), unless_hidden(weight, d_score),
                           &acc->sum[r]);
            if (!OWNS_KEYS) acc->sum[r] += weight;
            SCORE(dots, r, c) = weight * SCORE(kept, r, c) * WEIGHT_SCALE;
            SCORE(d_weights, r, c) = selects_at_once ? unless_hidden(weight, d_dot) : d_dot;
        }
    }
    if (!selects_at_once && !is_plain) FOR_SCORES(r, c) {
        SCORE(d_weights, r, c) = unless_hidden(SCORE(dots, r, c), SCORE(d_weights, r, c));
    }
}

INLINE void scale_d_scores(Accumulators* acc, real* d_scores) {
    real largest[2] = {0, 0};
    FOR_SCORES(r, c) largest[r] = fmax(largest[r], fabs(SCORE(d_scores, r, c)));
    if (any_lane(fmax(largest[0] * acc->d_score_scale[0], largest[1] * acc->d_score_scale[1]) > F16_LIMIT)) FOR_ROWS(r) {
        const real size = team_reduce(quad(), MAXIMUM_NUMBER, largest[r]), before = acc->d_score_scale[r];
        // The new scale leaves room to grow by a factor of 16 or more.
        const real power = float_from_bits(float_bits(F16_LIMIT / 16 / size) & 0x7f800000);
        if (size * before > F16_LIMIT && size < INF) acc->d_score_scale[r] = power;
        scale_row(acc->d_owned, OWNED_BLOCKS, r, acc->d_score_scale[r] / before);
    }
    FOR_ROWS(r) scale_row(d_scores, STEP_BLOCKS, r, acc->d_score_scale[r]);
}

// A hidden query or key has dS = 0, which must not be multiplied by its NaN. So once all warps have their scores, this
// replaces each staged element that is not finite with zero.
INLINE void zero_infinities(int operand, LOCAL u8* staged) {
    const u32 exponents = FACTOR_TYPE == F16 ? 0x7c007c00 : 0x7f807f80, ones = FACTOR_TYPE == F16 ? 0x04000400 : 0x00800080;
    const u32 packets = LINE_BLOCKS(operand) * BLOCK_BYTES / 16;
    tile_barrier();
    _Pragma("unroll 2") for (u32 index = staging_id(); index < STEP_LEN * packets; index += STAGING_ITEMS) {
        LOCAL u8* at = staged + staged_offset(operand, index / packets, index % packets * 16);
        Packet packet = load_local_packet(at, 16);
        // Adding one to an exponent of all ones carries into the sign bit.
        UNROLL for (int w = 0; w < 4; ++w) {
            packet.word[w] &= ~((((packet.word[w] & exponents) + ones) >> 15 & 0x10001) * 0xffff);
        }
        store_local_packet(at, packet, 16);
    }
    publish_stores();
}

INLINE void start_all_sums(real* sums, const real* weights, int operand, LOCAL const u8* staged) {
    u32 words[STEP_BLOCKS][ROW_BLOCKS][4];
    FOR_BLOCKS(k, STEP_BLOCKS) {
        round_block(weights, k, words[k]);
        fence_fragment(words[k][0]);
    }
    begin_sums();
    FOR_BLOCKS(k, STEP_BLOCKS) start_sums(sums, words[k], operand, staged, k);
}

INLINE void accumulate(Accumulators* acc, const real* weights, const real* d_scores, LOCAL const u8* staged) {
    if (HAS(D_OWNED)) fence_fragments(acc->d_owned, OWNED_BLOCKS);
    if (HAS(D_VALUES)) fence_fragments(acc->d_values, VALUE_BLOCKS);
    if (HAS(D_VALUES)) start_all_sums(acc->d_values, weights, D_OUT, staged + SECOND_AT);
    if (HAS(D_OWNED)) start_all_sums(acc->d_owned, d_scores, STREAMED_OF_SCORES, staged);
    commit_products();
    await_products(0);
    if (HAS(D_OWNED)) fence_fragments(acc->d_owned, OWNED_BLOCKS);
    if (HAS(D_VALUES)) fence_fragments(acc->d_values, VALUE_BLOCKS);
}

INLINE void store_gradients(const IterSpace* space, Sequence sequence, index_t first, const Accumulators* acc,
                            LOCAL u8* scratch) {
    real of_owned[2], of_values[2];
    FOR_ROWS(r) {
        const index_t line = first + own_row(r);
#if OWNS_KEYS
        finish_d_mask(space, sequence, line, quad(), lane_in_quad(), acc->sum[r]);
        of_owned[r] = real_scalar(space, SCALE);
#else
        of_owned[r] = finish_row(space, sequence, line, quad(), lane_in_quad(), acc->statistics[r], acc->sum[r]);
#endif
        of_owned[r] /= acc->d_score_scale[r];
        of_values[r] = keep_scale(space) / WEIGHT_SCALE;
    }
    if (HAS(D_OWNED)) store_block(space, D_OWNED, sequence, first, acc->d_owned, of_owned, scratch);
    if (HAS(D_VALUES)) store_block(space, D_VALUES, sequence, first, acc->d_values, of_values, scratch);
}

KERNEL attention_tensor_backward(ITER_SPACE_PARAMETERS, i64 first_group) {
    LOCAL_STORAGE(all_storage);
    const IterSpace space = ITER_SPACE;
    const u32 tiles = GROUP_SIZE / STAGING_ITEMS, index = warp_id() / WARPS % tiles;
    LOCAL u8* storage = LOCAL_AT(u8, all_storage, index * TILE_BYTES);
    const Sequence sequence = sequence_of(&space, swizzle_task(&space, (first_group + group_id()) * tiles + index));
    if (sequence.rows == 0) return;
    const Tile tile = tile_of(&space, sequence, TILE_LINES, STEP_LEN);
    stage(&space, OWNED_OF_SCORES, sequence, tile.first_line, storage + OWNED_AT);
    if (HAS(D_OWNED)) stage(&space, OWNED_OF_D_WEIGHTS, sequence, tile.first_line, storage + SECOND_OWNED_AT);
    index_t first = prefetch_step(&space, sequence, tile, tile.span.begin, storage);

    const u32 rank = warp_id() % WARPS, offset = warpgroup_line();
    const index_t first_line = tile.first_line + rank * BLOCK;
    const Range interior = visible_lines(&space, sequence, tile.first_line, TILE_LINES, true);
    LOCAL const u8* of_scores = storage + OWNED_AT + staged_offset(OWNED_OF_SCORES, offset, 0);
    LOCAL const u8* of_d_weights = storage + SECOND_OWNED_AT + staged_offset(OWNED_OF_D_WEIGHTS, offset, 0);
    Accumulators acc;
    FOR_ROWS(r) {
        if (!OWNS_KEYS) acc.statistics[r] = begin_row(&space, sequence, first_line + own_row(r), quad(), lane_in_quad());
        acc.sum[r] = 0;
        acc.d_score_scale[r] = FIRST_D_SCORE_SCALE;
    }
    clear_fragments(acc.d_owned, OWNED_BLOCKS);
    clear_fragments(acc.d_values, VALUE_BLOCKS);
    await_stages(0);

    NO_UNROLL for (u32 current = 0; first < tile.span.end; current = STAGE_BYTES - current) {
        LOCAL u8* staged = storage + current;
        const Step step = step_of(&space, sequence, tile, rank * BLOCK, interior, first, staged);
        FRAGMENTS(weights, STEP_BLOCKS);
        FRAGMENTS(d_scores, STEP_BLOCKS);
        start_dots(weights, OWNED_OF_SCORES, of_scores, 0, STREAMED_OF_SCORES, staged);
        if (HAS(D_OWNED)) {
            start_dots(d_scores, OWNED_OF_D_WEIGHTS, of_d_weights, 0, STREAMED_OF_D_WEIGHTS, staged + SECOND_AT);
        }
        else clear_fragments(d_scores, STEP_BLOCKS);
        commit_products();
        if (STAGES > 1) first = prefetch_step(&space, sequence, tile, first + STEP_LEN, storage + STAGE_BYTES - current);
        LOCAL const RowStatistics* statistics = (LOCAL const RowStatistics*)(staged + STATISTICS_AT);
        const bool is_plain = !HAS_SOFT_CAP && !step.is_edge && !step.is_masked && !has_huge_offset(&acc, statistics);
        await_products(0);
        fence_fragments(weights, STEP_BLOCKS);
        if (HAS(D_OWNED)) fence_fragments(d_scores, STEP_BLOCKS);

        differentiate(&space, sequence, step, is_plain, &acc, statistics, weights, d_scores);
        if (IS_SCALED && HAS(D_OWNED)) scale_d_scores(&acc, d_scores);
        // Without a band or offsets, the only lines past an edge are the zeros beyond the end of the sequence.
        const bool has_band = CAUSAL != NOT_CAUSAL || HAS_WINDOW || HAS_OFFSETS || (OWNS_KEYS && HAS(KEY_LIMITS));
        const bool hides = (has_band && step.is_edge) || (TYPE(MASK) == U8 && step.is_masked);
        if (HAS(D_OWNED) && hides) zero_infinities(STREAMED_OF_SCORES, staged);
        accumulate(&acc, weights, d_scores, staged);
        await_stages(0);
        if (STAGES == 1) break;
    }
    store_gradients(&space, sequence, first_line, &acc, storage + rank * BLOCK * OUT_PITCH);
}
