// The Hermitian eigenvalue problem (heev) or the thin SVD (gesvd) of a matrix that fits in one work-item's registers,
// by Householder reduction and implicit QR. The values go to the list. B, if present, gets the eigenvectors or U, and C
// gets V. The scratch holds the band. A and B share their local memory.
#include "lapack/band.h"
#include "lapack/givens.h"
#include "lapack/registers/condense.h"
#include "lapack/task.h"

// Rotations are applied immediately, to the first `rows` rows of a tile.
typedef Tile* Rotations;

INLINE void record_rotation(Tile* z, int k, Givens rotation) {
    TILE_ROW(r) {
        if (r >= z->rows) continue;
        number left = z->at[r][k];
        z->at[r][k] = rotate_pair(rotation.cosine, rotation.sine, &left, z->at[r][k + 1]);
        z->at[r][k + 1] = left;
    }
}

#define BAND_IN_REGISTERS 1
#include "lapack/qr_iteration.h"

// Returns the number of values that did not converge. The loop over the values is unrolled, so that all indices are
// constants.
INLINE int iterate(real* d, real* e, Tile* u, Tile* v) {
    Iteration state = first_iteration(TILE_COLS);
    int unconverged = 0;
    UNROLL for (int last = TILE_COLS - 1; last > 0; --last) {
        state.last = last;
        NO_UNROLL while (!has_converged(&state, d, e)) {
            if (!start_sweep(&state, e)) {
                unconverged = max(unconverged, last + 1);
                break;
            }
            if (KIND == TRIDIAGONAL) sweep_tridiagonal(state, d, e, u);
            else sweep_bidiagonal(state, d, e, u, v);
        }
    }
    return unconverged;
}

// The position of value c among the eigenvalues in ascending order, or the singular values in descending order.
INLINE int sorted_place(const real* d, int c) {
    int place = 0;
    TILE_COL(other) {
        const real early = d[MIN(other, c)], late = d[MAX(other, c)];
        const bool are_in_order = KIND == TRIDIAGONAL ? early <= late : fabs(early) >= fabs(late);
        place += other != c && are_in_order == (other < c);
    }
    return place;
}

SUBGROUP_KERNEL lapack_tiny_spectrum(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), us = BATCH(B, b, number), vs = BATCH(C, c, number);
    const StagedBatch spectra = BATCH(LIST, list, real), bands = BATCH(SCRATCH, scratch, real);
    stage_in(as, KIND == TRIDIAGONAL ? LOWER_TRIANGLE : WHOLE);
    staging_barrier();

    const Matrix a = matrix_of(member, as), u = matrix_of(member, us), v = matrix_of(member, vs);
    const Matrix values = matrix_of(member, spectra), band = matrix_of(member, bands);
    Tile lefts, rights;
    const real unscale = load_scaled(member, &lefts, a, KIND == TRIDIAGONAL);
    if (KIND == TRIDIAGONAL) tridiagonalize(member, &lefts, values, band, u);
    else bidiagonalize(member, &lefts, a.rows, values, band, u);
    if (MAY_HAVE(C)) form_q(member, &rights, right_reflectors(u), v.cols, 1);
    if (MAY_HAVE(B)) form_q(member, &lefts, u, u.cols, KIND == TRIDIAGONAL);
    lefts.rows = u.rows;
    rights.rows = v.rows;

    real d[TILE_COLS], e[TILE_COLS];
    TILE_COL(k) d[k] = REAL_AT(values, k), e[k] = k + 1 < TILE_COLS ? REAL_AT(band, k) : 0;
    int info = iterate(d, e, &lefts, &rights);
    TILE_COL(k) if (!(fabs(unscale * d[k]) < INF)) info = TILE_COLS;
    WRITE_STATUS(info);

    const real factor = info == 0 ? 1 : QUIET_NAN;
    TILE_COL(c) {
        const int place = info == 0 ? sorted_place(d, c) : c;
        const real signed_factor = KIND == BIDIAGONAL ? copysign(factor, d[c]) : factor;
        REAL_AT(values, place) = unscale * (signed_factor * d[c]);
        TILE_ROW(r) if (r < u.rows) set(u, r, place, times(factor, lefts.at[r][c]));
        TILE_ROW(r) if (r < v.rows) set(v, r, place, times(signed_factor, rights.at[r][c]));
    }

    staging_barrier();
    stage_out(spectra, WHOLE);
    stage_out(us, WHOLE);
    stage_out(vs, WHOLE);
}
