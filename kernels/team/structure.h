// A view of a general, symmetric, Hermitian or triangular matrix. Only one triangle of a structured matrix is read.
#pragma once
#include "team/matrix.h"

#define GENERAL 0
#define SYMMETRIC 1
#define HERMITIAN 2
#define TRIANGULAR 3
#define UNIT_TRIANGULAR 4

typedef struct {
    Matrix stored;
    int structure;
    bool is_lower;
} Structured;

INLINE Structured structured(Matrix stored, int structure, bool is_lower) {
    const Structured m = {stored, structure, is_lower};
    return m;
}
INLINE Structured general(Matrix stored) { return structured(stored, GENERAL, false); }

INLINE number element_of(Structured m, extent i, extent j) {
    if (m.structure == GENERAL) return get(m.stored, i, j);
    const bool is_stored = m.is_lower ? i >= j : i <= j;
    if (m.structure == UNIT_TRIANGULAR && i == j) return ONE;
    if (m.structure >= TRIANGULAR && !is_stored) return ZERO;
    const number z = get(m.stored, is_stored ? i : j, is_stored ? j : i);
    if (m.structure != HERMITIAN) return z;
    return i == j ? from_real(real_part(z)) : conjugate_if(!is_stored, z);
}
