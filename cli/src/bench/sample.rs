//! The contents of a product's operands, and the expected results for a sample of its items.
//!
//! Each buffer repeats a short pattern, so the host knows every input without reading it back, and has to
//! compute only one period of a long sum.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use anyhow::Result;
use manymat::c64;
use manymat::faer::Mat;
use manymat_testkit::{Case, Expected, Placement, Routine, Sample, Values, random, rounded};

/// The length of the pattern. It is a prime, so that matrices differ across the batch.
pub const PERIOD: usize = 65_521;
/// A sample has as many items as take about this many multiply-adds, within the range `ITEMS`.
const WORK: usize = 1 << 21;
const ITEMS: RangeInclusive<usize> = 2..=257;
/// The error bound of a longer sum would be wide enough to hide a missing term. Longer sums therefore have
/// terms of ±1, which add up exactly.
const MAX_ROUNDED_TERMS: usize = 2048;

/// The number of terms in each sum, if it exceeds `MAX_ROUNDED_TERMS`.
fn long_sum(case: &Case) -> Option<usize> {
    let is_general = matches!(case.routine, Routine::Gemm | Routine::Gemv);
    let depth = case.sizes[2];
    ((is_general || case.routine.is_rank_update()) && depth > MAX_ROUNDED_TERMS).then_some(depth)
}

/// One period of the buffer of A, B or C.
pub fn pattern(case: &Case, operand: usize) -> Values {
    static RANDOM: LazyLock<Vec<c64>> = LazyLock::new(|| {
        let mut rng = fastrand::Rng::with_seed(0);
        (0..3 * PERIOD).map(|_| random(&mut rng)).collect()
    });
    let values = RANDOM[operand * PERIOD..][..PERIOD].iter().copied();
    Values(match long_sum(case) {
        Some(_) => values.map(|z| c64::new(z.re.signum(), z.im.signum())).collect(),
        None => values.collect(),
    })
}

/// The sampled items of an operand, spread from the batch's last to near its first.
pub fn window(case: &Case, operand: usize) -> Placement {
    let (count, work) = (case.count(), case.product_sizes().iter().product::<usize>());
    let items = (WORK / work).clamp(*ITEMS.start(), *ITEMS.end()).min(count);
    let mut placement = case.placements()[operand].clone();
    let stride = if placement.shape[0] == 1 { 0 } else { placement.strides[0] };
    placement.offset += (count - 1) * stride as usize;
    placement.shape[0] = items;
    placement.strides[0] = -stride * ((count - 1) / (items - 1).max(1)) as isize;
    placement
}

/// What the window of C must hold after one call.
pub fn expected(case: &Case) -> Result<Expected> {
    let sample = Sample { operands: [0, 1, 2].map(|operand| matrices(case, operand)) };
    Ok(match long_sum(case) {
        Some(_) => sample.expected_of_exact_sums(case)?,
        None => sample.expected(case)?,
    })
}

/// The sampled matrices of an operand. A long sum is cut to one period, and both factors of each term are scaled
/// by the square root of the number of times that the term repeats.
fn matrices(case: &Case, operand: usize) -> Vec<Mat<c64>> {
    let (window, Values(mut pattern)) = (window(case, operand), pattern(case, operand));
    for value in &mut pattern {
        let stored = rounded(case.dtypes()[operand], *value);
        *value = if window.conjugate { stored.conj() } else { stored };
    }
    let (mut shape, mut weights) = (window.matrix(), Vec::new());
    let summed_axis = usize::from(operand == 0 || case.routine.is_rank_update());
    if let Some(depth) = long_sum(case).filter(|_| operand < 2 && !shape.contains(&0)) {
        shape[summed_axis] = depth.min(PERIOD);
        let repeats = |term: usize| (depth - term).div_ceil(PERIOD) as f64;
        weights.extend((0..shape[summed_axis]).map(|term| repeats(term).sqrt()));
    }
    let element = |index: [usize; 3]| {
        let steps = index.iter().zip(&window.strides).map(|(&at, stride)| at as isize * stride);
        let value = pattern[window.offset.wrapping_add_signed(steps.sum()) % PERIOD];
        value * weights.get(index[1 + summed_axis]).unwrap_or(&1.0)
    };
    let matrix = |item| Mat::from_fn(shape[0], shape[1], |row, col| element([item, row, col]));
    (0..window.shape[0]).map(matrix).collect()
}
