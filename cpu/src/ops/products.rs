//! Dense and sparse products of tiles. Each result is summed in the order of its terms, so its bits do not depend on
//! its position or on the size of its tile.

use super::columns::Columns;
use crate::dispatch::with_vector;
use crate::elementwise::copy;
use crate::product::micro_kernel;
use crate::simd::Real;
use crate::{Matrix, Result};

/// C = α·X·Y + β·C, where C has contiguous columns and is not read if β is zero.
pub fn multiply_in_order(
    c: Matrix<'_>,
    alpha: f64,
    x: Matrix<'_>,
    y: Matrix<'_>,
    beta: f64,
) -> Result {
    let (block, scalars) = (c.block(), [alpha.into(), beta.into()]);
    let (_scope, lanes) = (block.scope(), block.format.vector_lanes());
    if 4 * c.rows() > lanes || c.cols() < lanes || x.is_empty() {
        micro_kernel::multiply(c, x.contiguous()?, y, scalars);
        return Ok(());
    }
    // So few rows would leave most lanes idle. The transposed product has the same terms.
    let transposed = c.t().packed()?;
    micro_kernel::multiply(transposed, y.t().contiguous()?, x.t(), scalars);
    copy(c, transposed.t());
    Ok(())
}

/// Some rows of blocks of a matrix in the block compressed sparse row (BSR) format.
pub struct SparseBlocks<'a> {
    /// The output channels of a block, and its input channels.
    pub shape: [usize; 2],
    /// Where each row of blocks starts and the last one ends. The first entry stands for the start of `columns`.
    pub starts: &'a [i64],
    /// The position of each block along the input channels, in blocks.
    pub columns: &'a [i64],
    /// The blocks as one contiguous column, each with its output channels adjacent.
    pub values: Matrix<'a>,
}

/// C = X·Wᵀ, where C and X have a row for each token and contiguous columns.
pub fn multiply_sparse(c: Matrix<'_>, x: Matrix<'_>, weights: &SparseBlocks<'_>) {
    let SparseBlocks { shape: [outputs, inputs], starts, columns, values } = *weights;
    assert!([x, values].iter().all(|it| std::ptr::eq(it.block(), c.block())));
    assert!(c.shape() == [x.rows(), (starts.len() - 1) * outputs]);
    assert!(
        values.shape() == [columns.len() * outputs * inputs, 1] && values.has_contiguous_columns()
    );
    assert!(columns.iter().all(|&column| (0..(x.cols() / inputs) as i64).contains(&column)));
    with_vector!(c.block().format, V => match outputs % 4 {
        0 => sparse_kernel::<V, 4>(c, x, weights),
        _ => sparse_kernel::<V, 1>(c, x, weights),
    });
}

/// It keeps two vectors of tokens in accumulators for each of so many `CHANNELS`.
fn sparse_kernel<V: Real, const CHANNELS: usize>(
    c: Matrix<'_>,
    x: Matrix<'_>,
    weights: &SparseBlocks<'_>,
) {
    V::vectorize(
        #[inline(always)]
        || {
            let SparseBlocks { shape: [outputs, inputs], starts, columns, values } = *weights;
            let ([tokens, channels], values) = (c.shape(), values.data.cast::<V::Primitive>());
            let (c, x) = (Columns::of(c), Columns::of(x));
            for row in (0..tokens).step_by(2 * V::LANES) {
                // Without enough tokens for a second vector, the first is computed twice.
                let second = if row + V::LANES < tokens { row + V::LANES } else { row };
                let vectors =
                    [(row, V::LANES.min(tokens - row)), (second, V::LANES.min(tokens - second))];
                for channel in (0..channels).step_by(CHANNELS) {
                    let (block_row, within) = (channel / outputs, channel % outputs);
                    let [first, end] = [starts[block_row], starts[block_row + 1]]
                        .map(|at| (at - starts[0]) as usize);
                    let mut accumulators = [[V::zeroed(); 2]; CHANNELS];
                    let mut weights = values.wrapping_add(first * inputs * outputs + within);
                    for &column in &columns[first..end] {
                        for input in column as usize * inputs..(column as usize + 1) * inputs {
                            for (half, &(row, len)) in vectors.iter().enumerate() {
                                // SAFETY: `multiply_sparse` has checked that X has this column.
                                let x: V = unsafe { x.load(row, input, len) };
                                for (output, sums) in accumulators.iter_mut().enumerate() {
                                    // SAFETY: there is a block of values for each of `columns`.
                                    let weight = V::splat(unsafe { weights.add(output).read() });
                                    sums[half] = x.fma(weight, sums[half]);
                                }
                            }
                            weights = weights.wrapping_add(outputs);
                        }
                    }
                    for (output, sums) in accumulators.iter().enumerate() {
                        for (&(row, len), &sum) in vectors.iter().zip(sums) {
                            // SAFETY: the number of C's columns is a multiple of `CHANNELS`.
                            unsafe { c.store(row, channel + output, len, sum) };
                        }
                    }
                }
            }
        },
    );
}

/// Adds each column of `terms` in turn to the column of `sums` that `targets` names. Both have contiguous columns.
pub fn add_to_columns(sums: Matrix<'_>, terms: Matrix<'_>, targets: &[usize]) {
    assert!(
        std::ptr::eq(sums.block(), terms.block()) && terms.shape() == [sums.rows(), targets.len()]
    );
    assert!(targets.iter().all(|&target| target < sums.cols()));
    let (format, rows) = (sums.block().format, sums.rows());
    let (sums, terms) = (Columns::of(sums), Columns::of(terms));
    with_vector!(format, V => V::vectorize(
        #[inline(always)]
        || {
            for (col, &target) in targets.iter().enumerate() {
                for row in (0..rows).step_by(V::LANES) {
                    let len = V::LANES.min(rows - row);
                    // SAFETY: both matrices have these elements, and `V` is the vector of their block.
                    unsafe { sums.store(row, target, len, sums.load::<V>(row, target, len) + terms.load(row, col, len)) };
                }
            }
        },
    ));
}
