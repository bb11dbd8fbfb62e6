// Applies the Givens rotations of a QR sweep to vectors in memory. The team's first member records the rotations as it
// chases the bulge, and all members then apply them to their own rows.
#pragma once
#include "lapack/givens.h"
#include "lapack/memory/columns.h"

// The rotations of one sweep, to be applied to the vectors in `z`. Rotation k acts on columns k and k + 1.
typedef struct {
    Matrix z, cosines, sines;
} Rotations;

// Records rotation k for `apply_rotations`. A team of one applies it immediately instead.
INLINE void record_rotation(Rotations rotations, int k, Givens rotation) {
    if (TEAM_SIZE > 1) {
        REAL_AT(rotations.cosines, k) = rotation.cosine;
        REAL_AT(rotations.sines, k) = rotation.sine;
        return;
    }
    for (extent i = 0; i < rotations.z.rows; ++i) {
        number left = get(rotations.z, i, k);
        set(rotations.z, i, k, rotate_pair(rotation.cosine, rotation.sine, &left, get(rotations.z, i, k + 1)));
        set(rotations.z, i, k + 1, left);
    }
}

// The number of rows and columns that a work-item loads before it stores any. A kernel that finds only values has no B.
// Fused programs and users' kernels have matrices of several sizes, and no B.
#ifdef B_ROWS
#define ROWS_AHEAD (IS_EXACT && B_ROWS > 0 ? MIN(CEIL_DIV(B_ROWS, TEAM_SIZE), LOADS_AHEAD) : 1)
#define COLS_AHEAD (!IS_STAGED ? 8 : B_COLS > 32 ? LOADS_AHEAD / ROWS_AHEAD : 1)
#else
#define ROWS_AHEAD 1
#define COLS_AHEAD 1
#endif

// lasr: applies the recorded rotations from `first` up to `last` from the right. Each member updates whole rows.
INLINE void apply_rotations(const Member* member, Rotations rotations, int first, int last) {
    const Matrix z = rotations.z;
    for (extent top = member->lane; TEAM_SIZE > 1 && top < z.rows && first < last; top += ROWS_AHEAD * TEAM_SIZE) {
        // A row beyond the end of the matrix repeats this member's first row.
        extent rows[ROWS_AHEAD];
        number left[ROWS_AHEAD];
        UNROLLED(r, ROWS_AHEAD) rows[r] = top + r * TEAM_SIZE < z.rows ? top + r * TEAM_SIZE : top;
        UNROLLED(r, ROWS_AHEAD) left[r] = get(z, rows[r], first);
        for (int k = first; k < last; k += COLS_AHEAD) {
            real cosines[COLS_AHEAD], sines[COLS_AHEAD];
            number right[COLS_AHEAD][ROWS_AHEAD];
            UNROLLED(c, COLS_AHEAD) {
                const int own = c == 0 ? k : MIN(k + c, last - 1);
                cosines[c] = REAL_AT(rotations.cosines, own);
                sines[c] = REAL_AT(rotations.sines, own);
                UNROLLED(r, ROWS_AHEAD) right[c][r] = get(z, rows[r], own + 1);
            }
            UNROLLED(c, COLS_AHEAD) UNROLLED(r, ROWS_AHEAD) {
                if (k + c < last) set(z, rows[r], k + c, rotate_pair(cosines[c], sines[c], &left[r], right[c][r]));
            }
        }
        UNROLLED(r, ROWS_AHEAD) set(z, rows[r], last, left[r]);
    }
}
