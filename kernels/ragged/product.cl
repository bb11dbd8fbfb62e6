// Variable-size batched level-3 BLAS, like MAGMA's gemm_vbatched. Each team takes one job from a table: a block of one
// C, and the list of products X Y that are summed into it.
//
// If IS_STAGED, each work-item owns one micro-tile, and the factors pass through local memory one block at a time.
// Teams that share barriers are given the same number of iterations. Otherwise the factors are read directly from
// global memory, and there is no barrier.
//
// Given: BLOCK, the side of a block; MICRO_TILE_ROWS and MICRO_TILE_COLS; TILE_PITCH, the leading dimension of a staged
// block; TEAM_PITCH, the number of elements in each team's part of local memory.
#include "team/product.h"
#include "team/stage.h"
#include "ragged/place.h"

typedef struct {
    Place c;
    i64 row, col, first_term, terms, iterations;
} Job;

typedef struct {
    Place x, y;
} Term;

typedef struct {
    i64 structure, is_lower, conjugate;
} Form;

// If `is_sum` is set, each term is just its X, and Y is not read.
typedef struct {
    Form x, y;
    i64 region, has_real_diagonal, is_sum;
} Task;

INLINE Structured factor_of(GLOBAL const number* memory, Place place, Form form) {
    return structured(conjugated_if(form.conjugate != 0, MATRIX_AT(memory, place)), form.structure, form.is_lower);
}

#if IS_STAGED
// Starts to copy the block at (`row`, `col`) to the team's `nth` shared tile. A structured matrix is expanded on the
// way.
INLINE Structured stage_block(const Member* member, int nth, Structured from, i64 row, i64 col) {
    LOCAL number* const team_storage = LOCAL_AT(number, member->storage, 0) + member->team * TEAM_PITCH;
    const Matrix tile = local_matrix(team_storage + nth * BLOCK * TILE_PITCH, BLOCK, BLOCK, TILE_PITCH);
    const Matrix rest = trailing(from.stored, row, col);
    if (from.structure == GENERAL) start_staging(member, rest, tile);
    else NO_UNROLL for (u32 element = member->lane; element < BLOCK * BLOCK; element += TEAM_SIZE) {
        const int i = element % BLOCK, j = element / BLOCK;
        if (i < rest.rows && j < rest.cols) set(tile, i, j, element_of(from, row + i, col + j));
    }
    return general(conjugated_if(from.structure == GENERAL && rest.is_conjugated, tile));
}
#endif

KERNEL ragged_product(Task task, number alpha, number beta, GLOBAL const Job* jobs, GLOBAL const Term* all_terms,
                      GLOBAL const number* xs, GLOBAL const number* ys, GLOBAL number* cs, i64 first_group) {
    LOCAL_STORAGE(storage);
    const Member this_member = join_team(storage), *const member = &this_member;
    const Job job = jobs[(first_group + group_id()) * TEAMS + member->team];
    GLOBAL const Term* const terms = all_terms + job.first_term;
    const i64 count = is_zero(alpha) ? 0 : job.terms;
    const Matrix c = MATRIX_AT(cs, job.c);
    // As in BLAS, no terms and beta = 1 leave C unchanged, even the imaginary parts of a Hermitian diagonal.
    const bool is_unchanged = count == 0 && real_part(beta) == 1 && imaginary_part(beta) == 0;
    const i64 rows = is_unchanged ? 0 : MIN(c.rows - job.row, BLOCK), cols = MIN(c.cols - job.col, BLOCK);
    const Epilogue epilogue = {count > 0 ? alpha : ZERO, beta, c, c, (int)task.region, task.has_real_diagonal != 0};

#if IS_STAGED
    MicroTile tile = micro_tile_at(member->lane, 0, 0, BLOCK, BLOCK, MICRO_TILE_ROWS, MICRO_TILE_COLS);
    ZERO_ACCUMULATORS(acc);
    for (i64 iteration = 0, nth = 0, k = 0; iteration < job.iterations; ++iteration) {
        Term term = {{0, 0, 0, 0, 0}, {0, 0, 0, 0, 0}};
        if (nth < count) term = terms[nth];
        const Structured x = stage_block(member, 0, factor_of(xs, term.x, task.x), job.row, k);
        const Structured y = stage_block(member, 1, factor_of(ys, term.y, task.y), k, job.col);
        await_staging();
        accumulate(acc, tile, x, y, MIN(term.x.cols - k, BLOCK));
        team_barrier();
        k += BLOCK;
        if (k >= term.x.cols) k = 0, ++nth;
    }
    tile.row += job.row, tile.last_row = job.row + rows - 1;
    tile.col += job.col, tile.last_col = job.col + cols - 1;
    // Most jobs write the whole block. Passing that as a constant removes a test from each element's store.
    const Epilogue whole_epilogue = {epilogue.alpha, beta, c, c, WHOLE, false};
    if (task.region == WHOLE) store_accumulators(acc, tile, whole_epilogue);
    else store_accumulators(acc, tile, epilogue);
#else
    const ThreadMap threads = team_thread_map(member);
    EACH_ASSIGNED(index, micro_tiles_in(rows, cols, MICRO_TILE_ROWS, MICRO_TILE_COLS)) {
        const MicroTile tile = micro_tile_at(index, job.row, job.col, rows, cols, MICRO_TILE_ROWS, MICRO_TILE_COLS);
        ZERO_ACCUMULATORS(acc);
        for (i64 nth = 0; nth < count; ++nth) {
            const Structured x = factor_of(xs, terms[nth].x, task.x), y = factor_of(ys, terms[nth].y, task.y);
            if (task.is_sum) accumulate_elements(acc, tile, x.stored);
            else accumulate(acc, tile, x, y, x.stored.cols);
        }
        store_accumulators(acc, tile, epilogue);
    }
#endif
}
