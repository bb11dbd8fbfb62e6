// The band: what the reduction in band.cl passes to the QR iteration in sweeps.cl, besides the main diagonal.
#pragma once
#include "lapack/eigen.h"
#include "lapack/svd.h"

// The KIND of both kernels.
#define TRIDIAGONAL 0
#define BIDIAGONAL 1

// The band's columns. It has one row for each eigenvalue or singular value.
#define OFF_DIAGONAL 0  // the n - 1 real off-diagonal elements, then the factor that `scale_to_unit` returned
#define LEFT_TAU 1
#define RIGHT_TAU 2
#define INDICES 3  // scratch

#define UNSCALE_OF(band) REAL_AT(trailing(band, 0, OFF_DIAGONAL), (band).rows - 1)
