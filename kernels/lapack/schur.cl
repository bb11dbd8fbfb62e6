// The Schur decomposition A = Z T Z^H (gees), by balancing, Hessenberg reduction and Francis's QR iteration. C gets T,
// B gets Z, and the list gets the eigenvalues, which are always complex. When they are staged, A and C share their
// local memory.
//
// Given: a KIND of the following.
#include "lapack/memory/spectrum.h"
#include "lapack/schur/francis.h"
#include "lapack/task.h"

#define VALUES_ONLY 0  // There is no B, and C is scratch.
#define SCHUR_FORM 1  // A is balanced only by a permutation, so that Z is unitary.
#define FOR_EIGENVECTORS 2  // Z includes the scales of the balancing, and T is left scaled to about one.

SUBGROUP_KERNEL lapack_schur(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch as = BATCH(A, a, number), zs = BATCH(B, b, number), ts = BATCH(C, c, number);
    const StagedBatch values = BATCH(LIST, list, Complex), scratch = BATCH(SCRATCH, scratch, number);
    stage_in(as, WHOLE);
    staging_barrier();

    const Matrix a = matrix_of(member, as), t = matrix_of(member, ts);
    const Matrix z = sized(matrix_of(member, zs), KIND == VALUES_ONLY ? 0 : a.rows, a.cols);
    EACH_COL(j, 0, a.cols) EACH_ROW(i, 0, a.rows) set(t, i, j, get(a, i, j));
    fill(member, z, ONE, ZERO);
    team_barrier();
    const Window window = isolate_eigenvalues(member, t, z);
    if (KIND != SCHUR_FORM) equilibrate(member, t, window, z, matrix_of(member, scratch));
    const real unscale = scale_to_unit(member, t, false, t);
    reduce_to_hessenberg(member, t, z);
    bool is_good = iterate_francis(member, t, z);
    standardize_blocks(member, t, z);

    EACH(j, 0, t.cols) {
        is_good &= fabs(unscale * imaginary_part_of_eigenvalue(t, j)) < INF;
        STEPS(i, t.rows) is_good &= (KIND != SCHUR_FORM && i != j) || is_finite(times(unscale, get(t, i, j)));
    }
    const int info = team_status(member, is_good ? NO_INDEX : (int)t.rows);
    const real factor = info == 0 ? unscale : QUIET_NAN;
    EACH(k, 0, t.rows) {
        const real re = real_part(get(t, k, k)), im = imaginary_part_of_eigenvalue(t, k);
        set_complex(matrix_of(member, values), k, 0, factor * re, factor * im);
    }
    team_barrier();
    if (KIND == SCHUR_FORM || info != 0) scale_matrix(member, t, factor);
    fill_nan_if(member, info, z);
    WRITE_STATUS(info);

    staging_barrier();
    stage_out(values, WHOLE);
    if (KIND != VALUES_ONLY) stage_out(zs, WHOLE), stage_out(ts, WHOLE);
}
