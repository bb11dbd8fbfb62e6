//! Large products, through faer.
//!
//! C is divided into tiles, which idle threads share. The tiles depend only on the shapes, so the result does not
//! depend on the number of threads.

use faer::traits::ComplexField;
use faer::{Accum, Conj, MatMut, MatRef, Par};
use num_complex::{Complex32, Complex64};

use crate::elementwise::scale;
use crate::{Matrix, Result, check_interrupt, in_parallel};

/// The most rows and columns of a tile. faer packs X once for each tile, so tiles are wide. The rows are a multiple of
/// those of all of its micro-kernels.
const MAX_TILE: [usize; 2] = [192, 768];
const ROW_MULTIPLE: usize = 96;
/// Longer sums are computed in parts of this length, so that they can be interrupted.
const MAX_DEPTH: usize = 1 << 13;

pub(super) fn multiply(
    c: Matrix<'_>,
    x: Matrix<'_>,
    y: Matrix<'_>,
    [alpha, beta]: [Complex64; 2],
) -> Result {
    let accumulation = if beta == Complex64::ZERO { Accum::Replace } else { Accum::Add };
    if accumulation == Accum::Add {
        scale(c, beta);
    }
    match (c.block().format.is_double, c.is_complex()) {
        (false, false) => multiply_as(c, x, y, alpha.re as f32, accumulation),
        (true, false) => multiply_as(c, x, y, alpha.re, accumulation),
        (false, true) => {
            multiply_as(c, x, y, Complex32::new(alpha.re as f32, alpha.im as f32), accumulation)
        }
        (true, true) => multiply_as(c, x, y, alpha, accumulation),
    }
}

fn in_faer<'a, T>(matrix: Matrix<'a>, group: usize) -> (MatRef<'a, T>, Conj) {
    let block = matrix.block();
    assert!(
        !block.has_matrix_per_lane() && block.element_bytes(matrix.is_complex()) == size_of::<T>()
    );
    let data = matrix.data.wrapping_offset(group as isize * matrix.group_stride);
    let [down, across] = matrix.strides.map(|stride| stride / size_of::<T>() as isize);
    // SAFETY: these are the elements of one item, which have the size of `T`.
    let view =
        unsafe { MatRef::from_raw_parts(data.cast(), matrix.rows(), matrix.cols(), down, across) };
    (view, if matrix.is_conjugated { Conj::Yes } else { Conj::No })
}

fn multiply_as<T: ComplexField + Copy>(
    c: Matrix<'_>,
    x: Matrix<'_>,
    y: Matrix<'_>,
    alpha: T,
    accumulation: Accum,
) -> Result {
    let (block, [rows, cols], depth) = (c.block(), c.shape(), x.cols());
    let [down, across] = [rows.div_ceil(MAX_TILE[0]), cols.div_ceil(MAX_TILE[1])];
    let (height, width) =
        (rows.div_ceil(down).next_multiple_of(ROW_MULTIPLE), cols.div_ceil(across));
    let down = rows.div_ceil(height);
    for group in 0..block.groups {
        let [(c, _), (x, x_conjugation), (y, y_conjugation)] =
            [c, x, y].map(|it| in_faer::<T>(it, group));
        let tile = |index: usize| {
            let (row, col) = (index % down * height, index / down * width);
            let (rows, cols) = (row..rows.min(row + height), col..cols.min(col + width));
            for start in (0..depth).step_by(MAX_DEPTH) {
                check_interrupt()?;
                let terms = start..depth.min(start + MAX_DEPTH);
                // SAFETY: C may be written, and no other task has this tile.
                let c: MatMut<'_, T> = unsafe { c.get(rows.clone(), cols.clone()).const_cast() };
                let (x, y) = (x.get(rows.clone(), terms.clone()), y.get(terms, cols.clone()));
                let accumulation = if start == 0 { accumulation } else { Accum::Add };
                faer::linalg::matmul::matmul_with_conj(
                    c,
                    accumulation,
                    x,
                    x_conjugation,
                    y,
                    y_conjugation,
                    alpha,
                    Par::Seq,
                );
            }
            Ok(())
        };
        if down * across > 1 && block.has_idle_threads()? {
            let cycles = (height * width).saturating_mul(depth) / (2 * block.format.vector_lanes());
            in_parallel(down * across, cycles, &tile)?;
        } else {
            (0..down * across).try_for_each(tile)?;
        }
    }
    Ok(())
}
