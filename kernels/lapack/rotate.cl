// Applies the log C from chase.cl to eigenvectors or singular vectors (lasr). B is their transpose, so the rotations
// act on pairs of its rows, and its columns are independent.
//
// A team's grid has one row. Each member keeps the first TILE_ROWS elements of its columns in registers, and any others
// in local memory. Sweeps end earlier as values converge, so those last rows are rotated least often.
#include "lapack/registers/tile.h"
#include "lapack/rotation_log.h"
#include "lapack/task.h"

#define ORDER B_ROWS
// A sweep tests whether it has ended once for this many rotations.
#define ROTATIONS_PER_TEST (ORDER > 32 ? 8 : 4)
// Loops over this member's share of a list of `len` entries, which are those with the indices COL_OF(nth).
#define EACH_OWN(nth, len) UNROLL for (int nth = 0; nth < CEIL_DIV(len, TEAM_SIZE); ++nth)

// A sweep, with this member's share of its tangents, and the header of the sweep after it. A rotation that is not part
// of the sweep has a tangent of zero. The header that ends the log is followed by itself.
typedef struct {
    int last;
    real tangents[CEIL_DIV(ORDER - 1, TEAM_SIZE)];
    GLOBAL const real* next;
    real next_header;
} Sweep;

// Replaces a sweep with the next. Nothing here waits for the loads.
INLINE void load_next(const Member* member, Sweep* sweep) {
    const u32 header = (u32)sweep->next_header;
    const int first = header % HEADER_BASE, last = header / HEADER_BASE;
    GLOBAL const real* const own = sweep->next + (1 - first + member->col);
    EACH_OWN(nth, ORDER - 1) {
        sweep->tangents[nth] = COL_OF(nth) >= first && COL_OF(nth) < last ? own[nth * TEAM_SIZE] : 0;
    }
    sweep->last = last;
    sweep->next += last > 0 ? 1 + last - first : 0;
    sweep->next_header = *sweep->next;
}

INLINE number element_at(const Member* member, const Tile* tile, Matrix z, int k, int c) {
    return k < TILE_ROWS ? tile->at[k][c] : HAS_COL(c, z.cols) ? get(z, k, COL_OF(c)) : ZERO;
}

INLINE void set_element(const Member* member, Tile* tile, Matrix z, int k, int c, number value) {
    if (k < TILE_ROWS) tile->at[k][c] = value;
    else if (HAS_COL(c, z.cols)) set(z, k, COL_OF(c), value);
}

INLINE number add_multiple(number z, real factor, number other) {
    return from_parts(real_part(z) + factor * real_part(other), imaginary_part(z) + factor * imaginary_part(other));
}

// Applies rotations 0 to `last` - 1, and perhaps a few identities after them. `shears` has the tangent and the sine of
// each. As a product of three shears, a rotation takes three multiply-adds instead of four.
INLINE void apply_sweep(const Member* member, Tile* tile, Matrix z, LOCAL const real* shears, int last) {
    real own[2 * ROTATIONS_PER_TEST];
    UNROLL for (int k = 0; k < ORDER - 1; ++k) {
        const int nth = k % ROTATIONS_PER_TEST;
        if (nth == 0) {
            if (k >= last) break;
            // These loads come first, because the compiler cannot move them above the stores to `z`.
            UNROLL for (int i = 0; i < 2 * ROTATIONS_PER_TEST; ++i) own[i] = k + i / 2 < ORDER ? shears[2 * k + i] : 0;
        }
        const real tangent = own[2 * nth], sine = own[2 * nth + 1];
        TILE_COL(c) {
            const number below = element_at(member, tile, z, k + 1, c);
            const number sheared = add_multiple(element_at(member, tile, z, k, c), tangent, below);
            const number lower = add_multiple(below, -sine, sheared);
            set_element(member, tile, z, k, c, add_multiple(sheared, tangent, lower));
            set_element(member, tile, z, k + 1, c, lower);
        }
    }
}

// Applies all sweeps of a log, and returns the position of the header that ends it.
INLINE GLOBAL const real* apply_sweeps(Member* member, Tile* tile, Matrix z, GLOBAL const real* log) {
    Sweep sweep;
    sweep.next = log;
    sweep.next_header = *log;
    load_next(member, &sweep);
    while (any_team_in_scope(member, sweep.last > 0)) {
        EXCHANGE_BUFFER(buffer);
        LOCAL real* const shears = (LOCAL real*)buffer;
        EACH_OWN(nth, ORDER - 1) {
            if (!HAS_COL(nth, ORDER)) continue;
            const real tangent = sweep.tangents[nth];
            shears[2 * COL_OF(nth)] = tangent;
            shears[2 * COL_OF(nth) + 1] = 2 * tangent * approximate_reciprocal(1 + tangent * tangent);
        }
        const int last = sweep.last;
        load_next(member, &sweep);
        team_barrier();
        apply_sweep(member, tile, z, shears, last);
    }
    return sweep.next;
}

SUBGROUP_KERNEL lapack_rotate(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch vectors = BATCH(B, b, number), logs = BATCH(C, c, real);
    stage_in(vectors, WHOLE);
    staging_barrier();

    const Matrix z = matrix_of(member, vectors);
    Tile tile;
    load_tile(member, &tile, z, false);
    // A team past the end of the batch reads the last item's log.
    const int item = min(member->team, (int)range.items - 1);
    GLOBAL const real* const end = apply_sweeps(member, &tile, z, log_of(logs, item));

    EXCHANGE_BUFFER(buffer);
    LOCAL real* const factors = (LOCAL real*)buffer;
    LOCAL int* const swaps = (LOCAL int*)(factors + ORDER);
    EACH_OWN(nth, ORDER) {
        const int k = COL_OF(nth);
        if (HAS_COL(nth, ORDER)) factors[k] = end[1 + k], swaps[k] = (int)end[1 + ORDER + k];
    }
    team_barrier();
    UNROLL for (int k = 0; k < ORDER; ++k) TILE_COL(c) {
        if (HAS_COL(c, z.cols)) set(z, k, COL_OF(c), times(factors[k], element_at(member, &tile, z, k, c)));
    }
    swap_rows(member, z, local_matrix(swaps, ORDER, 1, ORDER), 0, false);

    staging_barrier();
    stage_out(vectors, WHOLE);
}
