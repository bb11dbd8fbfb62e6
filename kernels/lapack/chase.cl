// Implicit QR on a real tridiagonal (steqr) or bidiagonal (bdsqr) matrix from condense.cl, with one work-item for each
// matrix, so that no lane waits for another's bulge chase. The list holds the main diagonal and is overwritten with the
// sorted values, and A holds the band. B and C, if present, get the logs for the left and right vectors.
//
// If a log fills up, the iteration stops there, and resume.cl finishes it. A band whose iteration has finished is
// marked by a zero in place of its scale.
#include "lapack/band.h"
#include "lapack/givens.h"
#include "lapack/log_writer.h"
#include "lapack/task.h"

typedef LogWriter* Rotations;

INLINE void record_rotation(LogWriter* writer, int k, Givens rotation) {
    if (MAY_HAVE(B)) append(writer, rotation.sine * approximate_reciprocal(1 + rotation.cosine));
}

// Few lanes may be resident, so it is the neighbouring rotations that must fill the stalls of a rotation.
#define UNROLL_ROTATIONS _Pragma("unroll 4")

#include "lapack/qr_iteration.h"
#include "lapack/sorting.h"

// Appends an entry to the left log, and another to the right log if there is one.
INLINE void append_to_each(LogWriter* lefts, LogWriter* rights, real left, real right) {
    if (MAY_HAVE(B)) append(lefts, left);
    if (MAY_HAVE(C)) append(rights, right);
}

INLINE void drain_each(LogWriter* lefts, LogWriter* rights, int least) {
    if (MAY_HAVE(B)) drain(lefts, least);
    if (MAY_HAVE(C)) drain(rights, least);
}

// Whether a log can take the longest sweep, and after that all that ends a log.
INLINE bool has_room(const LogWriter* writer, int n) {
    return !MAY_HAVE(B) || writer->written + 3 * (n + BURST_REALS) <= B_ROWS;
}

// Returns the status.
INLINE int chase(const Member* member, Matrix d, Matrix e, LogWriter* lefts, LogWriter* rights) {
    const int n = d.rows;
    Iteration state = first_iteration(n);
    while (has_room(lefts, n) && find_sweep(&state, d, e)) {
        const real header = state.last * HEADER_BASE + state.first;
        append_to_each(lefts, rights, header, header);
        if (KIND == TRIDIAGONAL) sweep_tridiagonal(state, d, e, lefts);
        else sweep_bidiagonal(state, d, e, lefts, rights);
        drain_each(lefts, rights, BURST_REALS);
    }
    const bool is_finished = has_room(lefts, n);
    append_to_each(lefts, rights, 0, 0);

    const real unscale = UNSCALE_OF(e);
    const int info = is_finished ? count_unconverged(member, state.last, unscale, d) : 0;
    const real factor = info == 0 ? 1 : QUIET_NAN;
    const bool makes_positive = KIND == BIDIAGONAL && is_finished;
    for (int k = 0; k < n; ++k) {
        append_to_each(lefts, rights, factor, makes_positive ? copysign(factor, REAL_AT(d, k)) : factor);
        if (makes_positive) REAL_AT(d, k) = fabs(REAL_AT(d, k));
    }
    drain_each(lefts, rights, BURST_REALS);

    for (int k = 0; k < n; ++k) {
        const real other = is_finished ? select_value(d, k, KIND == TRIDIAGONAL ? 1 : -1, factor * unscale) : k;
        append_to_each(lefts, rights, other, other);
    }
    // One more entry moves the last swap into the ring.
    append_to_each(lefts, rights, 0, 0);
    drain_each(lefts, rights, 1);
    if (is_finished) UNSCALE_OF(e) = 0;
    return info;
}

SUBGROUP_KERNEL lapack_chase(TASK_PARAMETERS) {
    BEGIN_TASK();
    const StagedBatch bands = BATCH(A, a, real), diagonals = BATCH(LIST, list, real);
    const StagedBatch left_logs = BATCH(B, b, real), right_logs = BATCH(C, c, real);
    stage_in(bands, WHOLE);
    stage_in(diagonals, WHOLE);
    staging_barrier();

    if (member->team < (int)range.items) {
        LogWriter lefts = start_log(member, left_logs, 0), rights = start_log(member, right_logs, 1);
        const int info = chase(member, matrix_of(member, diagonals), matrix_of(member, bands), &lefts, &rights);
        WRITE_STATUS(info);
    }

    staging_barrier();
    stage_out(diagonals, WHOLE);
    if (MAY_HAVE(B)) stage_out(bands, WHOLE);
}
