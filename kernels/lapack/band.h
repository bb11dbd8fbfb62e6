// The band: what a reduction to tridiagonal or bidiagonal form passes to the QR iteration, besides the main diagonal.
#pragma once
#include "lapack/lists.h"

// The KIND of the kernels that share a band.
#define TRIDIAGONAL 0
#define BIDIAGONAL 1

// The band's columns. It has one row for each eigenvalue or singular value. Only band.cl and sweeps.cl use more than
// the first column.
#define OFF_DIAGONAL 0  // the n - 1 real off-diagonal elements, then the factor that undoes the scaling of the matrix
#define LEFT_TAU 1
#define RIGHT_TAU 2
#define INDICES 3  // scratch

#define UNSCALE_OF(band) REAL_AT(trailing(band, 0, OFF_DIAGONAL), (band).rows - 1)
