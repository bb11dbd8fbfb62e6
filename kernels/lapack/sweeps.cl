// Implicit QR with Wilkinson's shift on a real tridiagonal (steqr) or bidiagonal (bdsqr) matrix from band.cl. The list
// holds the main diagonal and is overwritten with the values, and A holds the band. B and C, if present, get the left
// and right vectors of that matrix, padded below with zeros. The scratch has a column of recorded rotations for each of
// them.
//
// Everything stays in global memory. That keeps occupancy high, so that other matrices hide the latency of the one
// work-item that chases each bulge.
#include "lapack/band.h"
#include "lapack/memory/eigen.h"
#include "lapack/memory/svd.h"
#include "lapack/task.h"
#include "lapack/wavefront.h"

INLINE bool is_row_major(Matrix m) { return MAX(m.row_stride, -m.row_stride) > MAX(m.col_stride, -m.col_stride); }

// Starts the vectors as the identity. They are accumulated in the top square of `m`, which is transposed if `m` is
// row-major so that accesses are coalesced.
INLINE Wavefront start_vectors(const Member* member, Matrix m, Matrix recorded, int side) {
    fill(member, m, ONE, ZERO);
    const Matrix square = sized(m, m.cols, m.cols);
    const Wavefront wavefront = {is_row_major(m) ? transposed(square) : square,
                                 GLOBAL_ELEMENT(real, recorded, 0, side)};
    return wavefront;
}

// Undoes any such transposition, or fills the vectors with NaN if the iteration failed.
INLINE void finish_vectors(const Member* member, Matrix m, int info) {
    if (info == 0 && is_row_major(m)) {
        EACH_COL(j, 0, m.cols) EACH_ROW(i, j + 1, m.cols) {
            const number moved = get(m, i, j);
            set(m, i, j, get(m, j, i));
            set(m, j, i, moved);
        }
    }
    fill_nan_if(member, info, m);
}

SUBGROUP_KERNEL lapack_sweeps(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch bands = BATCH(A, a, number), us = BATCH(B, b, number), vs = BATCH(C, c, number);
    const StagedBatch diagonals = BATCH(LIST, list, real), scratch = BATCH(SCRATCH, scratch, real);
    const Matrix band = matrix_of(member, bands), d = matrix_of(member, diagonals), e = trailing(band, 0, OFF_DIAGONAL);
    const Matrix u = matrix_of(member, us), v = matrix_of(member, vs), recorded = matrix_of(member, scratch);
    const Matrix indices = trailing(band, 0, INDICES);
    const Wavefront lefts = start_vectors(member, u, recorded, 0);
    const Wavefront rights = start_vectors(member, v, recorded, KIND == BIDIAGONAL);

    Iteration state = first_iteration(d.rows);
    for (bool is_running = true; is_running;) {
        if (MAY_HAVE(B)) clear_wavefront(member, lefts);
        if (MAY_HAVE(C)) clear_wavefront(member, rights);
        team_barrier();
        // The range of columns that this pass's sweeps cover. No sweep ends further right than the first.
        Iteration covered = state;
        int sweep = 0, first, last;
        for (; member->lane == 0 && sweep < SWEEPS && find_sweep(&state, d, e); ++sweep) {
            if (KIND == TRIDIAGONAL) sweep_tridiagonal(state, d, e, rotations_of(lefts, sweep));
            else sweep_bidiagonal(state, d, e, rotations_of(lefts, sweep), rotations_of(rights, sweep));
            if (sweep == 0) covered = state;
            covered.first = min(covered.first, state.first);
        }
        is_running = broadcast_sweep(member, sweep > 0, covered, indices, &first, &last);
        if (MAY_HAVE(B)) apply_wavefront(member, lefts, first, last);
        if (MAY_HAVE(C)) apply_wavefront(member, rights, first, last);
        team_barrier();
    }

    if (KIND == BIDIAGONAL) make_positive(member, d, rights.z);
    const int info =
        sort_spectrum(member, state, UNSCALE_OF(band), KIND == TRIDIAGONAL ? 1 : -1, d, indices, lefts.z, rights.z);
    finish_vectors(member, u, info);
    finish_vectors(member, v, info);
    WRITE_STATUS(info);
}
