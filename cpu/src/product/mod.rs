//! Matrix products. Small ones run in a register-tiled micro-kernel, and large ones in faer's.

mod large;
pub(crate) mod micro_kernel;
#[cfg(target_arch = "x86_64")]
mod tiny;

use num_complex::Complex64;

use crate::elementwise::{copy, scale};
use crate::{Matrix, Result, Triangle};

/// With a row in each lane, the micro-kernel takes a product if its X fits in the L1 cache, since it does not pack X.
const MAX_UNPACKED_BYTES: usize = 40 << 10;
/// It also takes a product with sums this short or with this few columns, for which packing does not pay.
const MAX_UNPACKED_LEN: usize = 16;
/// The most elements of C for which the micro-kernel takes a product in either way.
const MAX_UNPACKED_RESULTS: usize = 1 << 15;
/// It adds the terms of a sum one after another. faer adds longer sums in parts, which makes smaller rounding errors.
const MAX_SEQUENTIAL_TERMS: usize = 1024;

/// C = α·X·Y + β·C, as in BLAS's `gemm`: C is not read if β is zero, nor X and Y if α is.
pub fn multiply(
    c: Matrix<'_>,
    alpha: impl Into<Complex64>,
    x: Matrix<'_>,
    y: Matrix<'_>,
    beta: impl Into<Complex64>,
) -> Result {
    product(c, x, y, [alpha.into(), beta.into()])
}

fn product(
    c: Matrix<'_>,
    x: Matrix<'_>,
    y: Matrix<'_>,
    scalars @ [alpha, beta]: [Complex64; 2],
) -> Result {
    let (block, [rows, cols], depth) = (c.block(), c.shape(), x.cols());
    assert!(x.rows() == rows && y.shape() == [depth, cols]);
    if c.is_empty() || depth == 0 || alpha == Complex64::ZERO {
        scale(c, beta);
        return Ok(());
    }
    if block.has_matrix_per_lane() {
        micro_kernel::multiply(c, x, y, scalars);
        return Ok(());
    }
    #[cfg(target_arch = "x86_64")]
    if tiny::try_multiply([c, x, y], scalars) {
        return Ok(());
    }
    if c.is_row_major() {
        return product(c.t(), y.t(), x.t(), scalars);
    }
    let x_bytes = (rows * depth).saturating_mul(block.element_bytes(c.is_complex()));
    let is_small = (x_bytes <= MAX_UNPACKED_BYTES || depth.min(cols) <= MAX_UNPACKED_LEN)
        && rows * cols <= MAX_UNPACKED_RESULTS
        && depth <= MAX_SEQUENTIAL_TERMS;
    // A row-major X needs a copy, which faer makes in pieces if X is large, and avoids if Y is a vector.
    let is_better_packed =
        !x.has_contiguous_columns() && (cols == 1 || x_bytes > MAX_UNPACKED_BYTES);
    if !is_small || !c.has_contiguous_columns() || is_better_packed {
        return large::multiply(c, x, y, scalars);
    }
    let _scope = block.scope();
    let mut packed = x;
    if !x.has_contiguous_columns() {
        packed = x.similar(x.shape())?;
        copy(packed, x);
    }
    micro_kernel::multiply(c, packed, y, scalars);
    Ok(())
}

/// The same for the lower triangle of a square C. Some elements above the diagonal are overwritten too.
pub fn multiply_lower(
    c: Matrix<'_>,
    alpha: Complex64,
    x: Matrix<'_>,
    y: Matrix<'_>,
    beta: Complex64,
) -> Result {
    let tile =
        if c.block().has_matrix_per_lane() { 4 } else { 2 * c.block().format.vector_lanes() };
    if c.rows() <= tile {
        return multiply(c, alpha, x, y, beta);
    }
    let half = (c.rows() / 2).next_multiple_of(tile);
    let [[first, _], [below, second]] = c.quadrants(half);
    let ([top, bottom], [left, right]) = (x.split_rows(half), y.split_cols(half));
    multiply_lower(first, alpha, top, left, beta)?;
    multiply(below, alpha, bottom, left, beta)?;
    multiply_lower(second, alpha, bottom, right, beta)
}

/// The same for an X that has zeros outside one triangle. Most of those are skipped.
pub fn multiply_triangular(
    c: Matrix<'_>,
    alpha: Complex64,
    (x, triangle): (Matrix<'_>, Triangle),
    y: Matrix<'_>,
    beta: Complex64,
) -> Result {
    const MAX_UNDIVIDED_ORDER: usize = 64;
    if x.rows() <= MAX_UNDIVIDED_ORDER {
        return multiply(c, alpha, x, y, beta);
    }
    let half = (x.rows() / 2).next_multiple_of(MAX_UNDIVIDED_ORDER / 2);
    let ([[first, above], [below, second]], [top, bottom], [of_first, of_second]) =
        (x.quadrants(half), c.split_rows(half), y.split_rows(half));
    multiply_triangular(top, alpha, (first, triangle), of_first, beta)?;
    multiply_triangular(bottom, alpha, (second, triangle), of_second, beta)?;
    match triangle {
        Triangle::Lower => multiply(bottom, alpha, below, of_first, 1.0),
        Triangle::Upper => multiply(top, alpha, above, of_second, 1.0),
    }
}
