// A round of sweeps, for real vectors in global memory. These are read and written once for all of them.
//
// A row streams through the sweeps, each of which holds one element back. So sweep s makes its rotation k at
// step k + s + 1. A round's notes are in the order of the steps, with the identity where a sweep has no rotation.
//
// Given: SWEEPS, the most of a round; STRETCH, the steps whose notes and elements are fetched together; and
// LINES_AT, the room for those notes. A team is a whole group or one work-item, which needs no notes.
#pragma once
#include "lapack/rotate.h"

// Each sweep's cosine and sine.
#define STEP_REALS (2 * SWEEPS)
#define PACKET_REALS (16 / (int)sizeof(real))

typedef struct {
    Matrix z;
    GLOBAL real* notes;
} Round;

INLINE GLOBAL real* notes_of(Round round, extent step) { return round.notes + step * STEP_REALS; }

INLINE void begin_round(const Seat* seat, Round round) {
    if (TEAM_SIZE > 1) EACH(i, 0, (round.z.cols + SWEEPS + STRETCH) * STEP_REALS) round.notes[i] = i % 2 == 0 ? 1 : 0;
}

INLINE Rotations rotations_of(Round round, int sweep) {
    GLOBAL real* const first = notes_of(round, sweep + 1) + 2 * sweep;
    const Rotations rotations = {round.z, global_matrix(first, round.z.cols, 1, STEP_REALS, 0),
                                 global_matrix(first + 1, round.z.cols, 1, STEP_REALS, 0)};
    return rotations;
}

// Passes `element` through one step of every sweep, and gives what comes out.
INLINE real stream(LOCAL const real* notes, real* held, real element) {
    AHEAD(sweep, SWEEPS) {
        const real cosine = notes[2 * sweep], sine = notes[2 * sweep + 1], left = held[sweep];
        held[sweep] = cosine * element - sine * left;
        element = cosine * left + sine * element;
    }
    return element;
}

// No sweep of the round went beyond columns `first` and `last`.
INLINE void apply_round(const Seat* seat, Round round, int first, int last) {
    LOCAL real* const notes = LOCAL_AT(real, seat->storage, LINES_AT);
    NO_UNROLL for (extent top = 0; TEAM_SIZE > 1 && top < round.z.rows && first < last; top += TEAM_SIZE) {
        const extent i = top + seat->lane;
        // The columns that this work-item has, which are none if its row is beyond the end.
        const int end = i < round.z.rows ? last + 1 : first;
        real held[SWEEPS], elements[STRETCH];
        AHEAD(sweep, SWEEPS) held[sweep] = 0;
        NO_UNROLL for (int step = first; step <= last + SWEEPS; step += STRETCH) {
            EACH(packet, 0, STRETCH * STEP_REALS / PACKET_REALS) {
                start_copy(notes + packet * PACKET_REALS, notes_of(round, step) + packet * PACKET_REALS, 16);
            }
            AHEAD(c, STRETCH) elements[c] = step + c < end ? real_part(get(round.z, i, step + c)) : 0;
            await_copies();
            team_barrier();
            AHEAD(c, STRETCH) {
                const real done = stream(notes + c * STEP_REALS, held, elements[c]);
                const int col = step + c - SWEEPS;
                if (col >= first && col < end) set(round.z, i, col, from_real(done));
            }
            team_barrier();
        }
    }
}
