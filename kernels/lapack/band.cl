// Reduces A, which is Hermitian or not wide, to two real diagonals. The main one goes to the list, the reflectors
// to B, and the rest to the band in C. In local memory, A and B share their room.
//
// Given too: CORNER_COLS, the last columns of an unstaged matrix, if any, that are reduced in local memory; and
// CORNER_AT and CORNER_PITCH, which lay out their room.
#include "lapack/band.h"
#include "lapack/task.h"
#include "team/elements.h"

// The reals of a global column, from the `first` on.
INLINE Matrix reals_from(Matrix column, extent first) {
    if (first > 0) column.far = (GLOBAL char*)FAR(real, column, first, 0);
    return column;
}

// So many `steps` on `rest`, which is what is left of the matrix after the `first`.
INLINE void reduce(const Seat* seat, Matrix rest, extent first, extent steps, Matrix diagonal, Matrix band) {
    const Matrix d = reals_from(diagonal, first), e = reals_from(corner(band, 0, BESIDE), first);
    if (KIND == TRIDIAGONAL) tridiagonalize(seat, rest, steps, d, e, corner(band, first, LEFT_TAU));
    else bidiagonalize(seat, rest, steps, d, e, corner(band, first, LEFT_TAU), corner(band, first, RIGHT_TAU));
}

SUBGROUP_KERNEL lapack_band(TASK_PARAMETERS) {
    BEGIN_TASK();
    const Stack as = STACK(A, a, number), bs = STACK(B, b, number), bands = STACK(C, c, number);
    const Stack diagonals = STACK(LIST, list, real);
    fetch(as, KIND == TRIDIAGONAL ? LOWER_TRIANGLE : WHOLE);
    hand_over();

    const Matrix b = matrix_of(seat, bs), band = matrix_of(seat, bands), diagonal = matrix_of(seat, diagonals);
    const real unscale = bring_near_one(seat, matrix_of(seat, as), KIND == TRIDIAGONAL, b);
    const extent before_corner = b.cols - CORNER_COLS;
    reduce(seat, b, 0, before_corner, diagonal, band);
#if CORNER_COLS > 0
    const Matrix far = corner(b, before_corner, before_corner);
    const Matrix near = local_matrix(LOCAL_AT(char, storage, CORNER_AT), far.rows, far.cols, CORNER_PITCH);
    copy_elements(deal_within(seat), far, near);
    team_barrier();
    reduce(seat, near, before_corner, CORNER_COLS, diagonal, band);
    copy_elements(deal_within(seat), near, far);
#endif
    if (seat->lane == 0) UNSCALE_OF(band) = unscale;

    hand_over();
    send(diagonals, WHOLE);
    send(bs, WHOLE);
    send(bands, WHOLE);
}
