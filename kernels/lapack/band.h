// What a reduction to two real diagonals hands to the sweeps, when each is a kernel of its own.
#pragma once
#include "lapack/eigen.h"
#include "lapack/svd.h"

// The KIND of both kernels.
#define TRIDIAGONAL 0
#define BIDIAGONAL 1

// The columns of a band, which has a row for each value.
#define BESIDE 0  // the reals beside the diagonal, and after them what `bring_near_one` gave
#define LEFT_TAU 1
#define RIGHT_TAU 2
#define INDICES 3  // only room

#define UNSCALE_OF(band) REAL_AT(corner(band, 0, BESIDE), (band).rows - 1)
