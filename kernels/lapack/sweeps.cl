// From a diagonal in the list and the band in A, to the values in the list. B and C, if they are there, get the
// band's left and right vectors, with zeros below. The scratch has a column of notes for each. All stay in global
// memory, so that many matrices are resident while one work-item of each chases its bulge.
#include "lapack/band.h"
#include "lapack/round.h"
#include "lapack/task.h"

INLINE bool is_by_rows(Matrix m) { return MAX(m.row_stride, -m.row_stride) > MAX(m.col_stride, -m.col_stride); }

// The vectors are made in the square at the top of `m`, turned so that neighbouring work-items have neighbouring
// elements.
INLINE Round start_vectors(const Seat* seat, Matrix m, Matrix notes, int side) {
    fill(seat, m, ONE, ZERO);
    const Matrix square = sized(m, m.cols, m.cols);
    const Round round = {is_by_rows(m) ? transposed(square) : square, FAR(real, notes, 0, side)};
    return round;
}

INLINE void finish_vectors(const Seat* seat, Matrix m, int info) {
    if (info == 0 && is_by_rows(m)) {
        EACH_COL(j, 0, m.cols) EACH_ROW(i, j + 1, m.cols) {
            const number moved = get(m, i, j);
            set(m, i, j, get(m, j, i));
            set(m, j, i, moved);
        }
    }
    spoil_if(seat, info, m);
}

SUBGROUP_KERNEL lapack_sweeps(TASK_PARAMETERS) {
    BEGIN_TASK();
    const Stack bands = STACK(A, a, number), us = STACK(B, b, number), vs = STACK(C, c, number);
    const Stack diagonals = STACK(LIST, list, real), scratch = STACK(SCRATCH, scratch, real);
    const Matrix band = matrix_of(seat, bands), d = matrix_of(seat, diagonals), e = corner(band, 0, BESIDE);
    const Matrix u = matrix_of(seat, us), v = matrix_of(seat, vs), notes = matrix_of(seat, scratch);
    const Matrix indices = corner(band, 0, INDICES);
    const Round lefts = start_vectors(seat, u, notes, 0), rights = start_vectors(seat, v, notes, KIND == BIDIAGONAL);

    Progress at = no_progress(d.rows);
    for (bool goes_on = true; goes_on;) {
        if (MAY_HAVE(B)) begin_round(seat, lefts);
        if (MAY_HAVE(C)) begin_round(seat, rights);
        team_barrier();
        // The columns of all the round's sweeps. Later ones end no farther than the first.
        Progress all = at;
        int sweep = 0, first, last;
        for (; seat->lane == 0 && sweep < SWEEPS && find_sweep(&at, d, e); ++sweep) {
            if (KIND == TRIDIAGONAL) sweep_tridiagonal(at, d, e, rotations_of(lefts, sweep));
            else sweep_bidiagonal(at, d, e, rotations_of(lefts, sweep), rotations_of(rights, sweep));
            if (sweep == 0) all = at;
            all.first = min(all.first, at.first);
        }
        goes_on = share_sweep(seat, sweep > 0, all, indices, &first, &last);
        if (MAY_HAVE(B)) apply_round(seat, lefts, first, last);
        if (MAY_HAVE(C)) apply_round(seat, rights, first, last);
        team_barrier();
    }

    if (KIND == BIDIAGONAL) make_positive(seat, d, rights.z);
    const int info =
        put_in_order(seat, at, UNSCALE_OF(band), KIND == TRIDIAGONAL ? 1 : -1, d, indices, lefts.z, rights.z);
    finish_vectors(seat, u, info);
    finish_vectors(seat, v, info);
    REPORT(info);
}
