// Sums of products of any sizes. A team has a job: one block of a C, and all the terms that are added into it.
//
// If IS_STAGED, each work-item has one patch, and the terms pass through local memory a block at a time. Teams that
// share barriers take the same number of rounds. Otherwise the terms are read where they are, with no barrier.
//
// Given: BLOCK, the side of a block; MICRO_TILE_ROWS and MICRO_TILE_COLS; ROOM_PITCH and TEAM_PITCH, which count numbers.
#include "team/product.h"
#include "team/stage.h"
#include "ragged/place.h"

typedef struct {
    Place c;
    i64 row, col, first_term, terms, rounds;
} Job;

typedef struct {
    Place x, y;
} Term;

typedef struct {
    i64 structure, is_lower, conjugate;
} Form;

// If it `is_sum`, a term is its X alone.
typedef struct {
    Form x, y;
    i64 region, has_real_diagonal, is_sum;
} Task;

INLINE Structured factor_of(GLOBAL const number* memory, Place place, Form form) {
    return structured(conjugated_if(form.conjugate != 0, MATRIX_AT(memory, place)), form.structure, form.is_lower);
}

#if IS_STAGED
// Starts to bring the block at (`row`, `col`) to the team's `nth` room.
INLINE Structured stage_block(const Seat* seat, int nth, Structured from, i64 row, i64 col) {
    LOCAL number* const rooms = LOCAL_AT(number, seat->storage, 0) + seat->team * TEAM_PITCH;
    const Matrix room = local_matrix(rooms + nth * BLOCK * ROOM_PITCH, BLOCK, BLOCK, ROOM_PITCH);
    const Matrix rest = corner(from.stored, row, col);
    if (from.structure == GENERAL) start_staging(seat, rest, room);
    else NO_UNROLL for (u32 element = seat->lane; element < BLOCK * BLOCK; element += TEAM_SIZE) {
        const int i = element % BLOCK, j = element / BLOCK;
        if (i < rest.rows && j < rest.cols) set(room, i, j, element_of(from, row + i, col + j));
    }
    return general(conjugated_if(from.structure == GENERAL && rest.is_conjugated, room));
}
#endif

KERNEL ragged_product(Task task, number alpha, number beta, GLOBAL const Job* jobs, GLOBAL const Term* all_terms,
                      GLOBAL const number* xs, GLOBAL const number* ys, GLOBAL number* cs, i64 first_group) {
    LOCAL_STORAGE(storage);
    const Seat own_seat = take_seat(storage), *const seat = &own_seat;
    const Job job = jobs[(first_group + group_id()) * TEAMS + seat->team];
    GLOBAL const Term* const terms = all_terms + job.first_term;
    const i64 count = is_zero(alpha) ? 0 : job.terms;
    const Matrix whole = MATRIX_AT(cs, job.c);
    const i64 rows = MIN(whole.rows - job.row, BLOCK), cols = MIN(whole.cols - job.col, BLOCK);
    const Update update = {count > 0 ? alpha : ZERO, beta, whole, whole, (int)task.region, task.has_real_diagonal != 0};

#if IS_STAGED
    Patch patch = patch_at(seat->lane, 0, 0, BLOCK, BLOCK, MICRO_TILE_ROWS, MICRO_TILE_COLS);
    ZERO_SUMS(sums);
    for (i64 round = 0, nth = 0, done = 0; round < job.rounds; ++round) {
        Term term = {{0}};
        if (nth < count) term = terms[nth];
        const Structured x = stage_block(seat, 0, factor_of(xs, term.x, task.x), job.row, done);
        const Structured y = stage_block(seat, 1, factor_of(ys, term.y, task.y), done, job.col);
        await_staging();
        accumulate(sums, patch, x, y, MIN(term.x.cols - done, BLOCK));
        team_barrier();
        done += BLOCK;
        if (done >= term.x.cols) done = 0, ++nth;
    }
    patch.row += job.row, patch.last_row = job.row + rows - 1;
    patch.col += job.col, patch.last_col = job.col + cols - 1;
    // Constants spare the usual job a test for each element.
    const Update plain = {update.alpha, beta, whole, whole, WHOLE, false};
    if (task.region == WHOLE) put_sums(sums, patch, plain);
    else put_sums(sums, patch, update);
#else
    const Deal deal = deal_within(seat);
    EACH_DEALT(piece, patches_in(rows, cols, MICRO_TILE_ROWS, MICRO_TILE_COLS)) {
        const Patch patch = patch_at(piece, job.row, job.col, rows, cols, MICRO_TILE_ROWS, MICRO_TILE_COLS);
        ZERO_SUMS(sums);
        for (i64 nth = 0; nth < count; ++nth) {
            const Structured x = factor_of(xs, terms[nth].x, task.x), y = factor_of(ys, terms[nth].y, task.y);
            if (task.is_sum) accumulate_elements(sums, patch, x.stored);
            else accumulate(sums, patch, x, y, x.stored.cols);
        }
        put_sums(sums, patch, update);
    }
#endif
}
