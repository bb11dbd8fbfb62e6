// Applies the Givens rotations of several QR sweeps to real vectors in global memory in one pass, so that each element
// is read and written once for all of them. This is the wavefront ordering of Van Zee, van de Geijn and Quintana-Orti.
//
// Each row streams through a pipeline of sweeps, each of which carries one element to the next step. Sweep s therefore
// applies its rotation k at step k + s + 1. Rotations are recorded in the order of the steps, with the identity
// wherever a sweep has none.
//
// Given: SWEEPS, the most sweeps in one pass; STEPS_PER_LOAD, the number of steps whose rotations and elements are
// loaded together; EXCHANGE_AT, where those rotations are staged in local memory. A team is either a whole group or a
// single work-item, which applies each rotation immediately and records nothing.
#pragma once
#include "lapack/memory/rotations.h"

// A step records one cosine and one sine for each sweep.
#define STEP_REALS (2 * SWEEPS)

typedef struct {
    Matrix z;
    GLOBAL real* recorded;
} Wavefront;

INLINE GLOBAL real* recorded_at(Wavefront wavefront, extent step) { return wavefront.recorded + step * STEP_REALS; }

// Sets every recorded rotation to the identity.
INLINE void clear_wavefront(const Member* member, Wavefront wavefront) {
    if (TEAM_SIZE == 1) return;
    EACH(i, 0, (wavefront.z.cols + SWEEPS + STEPS_PER_LOAD) * STEP_REALS) wavefront.recorded[i] = i % 2 == 0 ? 1 : 0;
}

INLINE Rotations rotations_of(Wavefront wavefront, int sweep) {
    GLOBAL real* const first = recorded_at(wavefront, sweep + 1) + 2 * sweep;
    const Rotations rotations = {wavefront.z, global_matrix(first, wavefront.z.cols, 1, STEP_REALS, 0),
                                 global_matrix(first + 1, wavefront.z.cols, 1, STEP_REALS, 0)};
    return rotations;
}

// Passes `element` through one step of every sweep, and returns the finished element that leaves the last sweep.
INLINE real rotate_step(LOCAL const real* recorded, real* carried, real element) {
    UNROLLED(sweep, SWEEPS) {
        const real cosine = recorded[2 * sweep], sine = recorded[2 * sweep + 1], left = carried[sweep];
        carried[sweep] = cosine * element - sine * left;
        element = cosine * left + sine * element;
    }
    return element;
}

// All recorded rotations must act within columns `first` to `last`.
INLINE void apply_wavefront(const Member* member, Wavefront wavefront, int first, int last) {
    LOCAL real* const recorded = LOCAL_AT(real, member->storage, EXCHANGE_AT);
    NO_UNROLL for (extent top = 0; TEAM_SIZE > 1 && top < wavefront.z.rows && first < last; top += TEAM_SIZE) {
        const extent i = top + member->lane;
        // The end of this member's columns. It has none if its row is beyond the matrix.
        const int end = i < wavefront.z.rows ? last + 1 : first;
        real carried[SWEEPS], elements[STEPS_PER_LOAD];
        UNROLLED(sweep, SWEEPS) carried[sweep] = 0;
        NO_UNROLL for (int step = first; step <= last + SWEEPS; step += STEPS_PER_LOAD) {
            EACH(packet, 0, STEPS_PER_LOAD * STEP_REALS / PACKET_REALS) {
                cp_async(recorded + packet * PACKET_REALS, recorded_at(wavefront, step) + packet * PACKET_REALS, 16);
            }
            UNROLLED(c, STEPS_PER_LOAD) elements[c] = step + c < end ? real_part(get(wavefront.z, i, step + c)) : 0;
            cp_async_wait_all();
            team_barrier();
            UNROLLED(c, STEPS_PER_LOAD) {
                const real result = rotate_step(recorded + c * STEP_REALS, carried, elements[c]);
                const int col = step + c - SWEEPS;
                if (col >= first && col < end) set(wavefront.z, i, col, from_real(result));
            }
            team_barrier();
        }
    }
}
