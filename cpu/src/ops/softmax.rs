//! The online softmax of attention, with a query in each lane.

use super::Values;
use super::columns::Columns;
use super::map::one_where;
use crate::dispatch::with_vector;
use crate::elementwise::fill;
use crate::simd::Real;
use crate::simd::math;
use crate::{Block, Matrix, Result};

// The columns of the state.
/// The largest score so far that is not NaN.
const MAX: usize = 0;
/// What is subtracted from the scores. It is the maximum, or zero while that is −∞.
const SHIFT: usize = 1;
/// The number of weights that are exactly one. Counting them separately keeps them from absorbing small weights.
const ONES: usize = 2;
/// The sum of all other weights.
const REST: usize = 3;
/// The factor by which the last step has changed the earlier weights.
const CORRECTION: usize = 4;

/// The running maximum and sum of the weights of each of some queries, after Milakov and Gimelshein.
pub struct OnlineSoftmax<'a> {
    state: Matrix<'a>,
}

impl<'a> OnlineSoftmax<'a> {
    /// The state before any key.
    pub fn new(block: &'a Block, queries: usize) -> Result<Self> {
        let softmax = Self { state: block.padded_matrix([queries, CORRECTION + 1])? };
        fill(softmax.state, 0.0);
        fill(softmax.column(MAX), f64::NEG_INFINITY);
        Ok(softmax)
    }

    fn column(&self, index: usize) -> Matrix<'a> {
        self.state.part(.., index..=index)
    }

    /// Takes in the `scores` of more keys, with a row for each query, and replaces them with their weights before
    /// normalisation. It returns the column by which to multiply the earlier weights.
    pub fn add_keys(&self, scores: Matrix<'a>) -> Matrix<'a> {
        let block = self.state.block();
        assert!(std::ptr::eq(scores.block(), block) && scores.rows() == self.state.rows());
        let (state, shape, scores) = (Columns::of(self.state), scores.shape(), Columns::of(scores));
        with_vector!(block.format, V => V::vectorize(
            #[inline(always)]
            // SAFETY: the scores have this shape, the state has as many rows, and `V` is the vector of their block.
            || unsafe { add_keys::<V>(state, scores, shape) },
        ));
        self.column(CORRECTION)
    }

    /// The sum of each query's weights, as a column. It is zero if all of its keys are masked out.
    pub fn totals(&self) -> Result<Matrix<'a>> {
        Ok(Values::of(self.column(ONES)).plus(self.column(REST))?.matrix())
    }

    /// What is subtracted from each query's scores before the exponential, as a column.
    pub fn shifts(&self) -> Matrix<'a> {
        self.column(SHIFT)
    }

    /// The log-sum-exp of each query's scores.
    pub fn log_sum_exp(&self) -> Result<Vec<f64>> {
        let [max, ones, rest] =
            [MAX, ONES, REST].map(|index| Values::of(self.column(index).t()).sums());
        let sums = ones?.into_iter().zip(rest?).map(|(ones, rest)| ((ones - 1.0) + rest).ln_1p());
        Ok(max?.into_iter().zip(sums).map(|(max, log_sum)| max + log_sum).collect())
    }
}

/// # Safety
/// `scores` must have this shape, and `state` as many rows. Their type must be that of `V`'s lanes.
#[inline(always)]
unsafe fn add_keys<V: Real>(state: Columns, scores: Columns, [queries, keys]: [usize; 2]) {
    let mut row = 0;
    while row < queries {
        let len = V::LANES.min(queries - row);
        // SAFETY: the caller gives these elements.
        unsafe {
            let before: V = state.load(row, MAX, len);
            let mut max = before;
            for key in 0..keys {
                let score = scores.load(row, key, len);
                max = V::blend(max.less(score), score, max);
            }
            let shift = V::blend(max.equals(V::constant(f64::NEG_INFINITY)), V::zeroed(), max);
            let (mut ones, mut rest) = (V::zeroed(), V::zeroed());
            for key in 0..keys {
                let exponent = scores.load::<V>(row, key, len) - shift;
                let (weight, is_one) = (math::exp(exponent), exponent.equals(V::zeroed()));
                ones = ones + one_where(is_one);
                rest = rest + V::blend(is_one, V::zeroed(), weight);
                scores.store(row, key, len, weight);
            }
            let (correction, has_risen) = (math::exp(before - shift), before.less(max));
            let (old_ones, old_rest): (V, V) =
                (state.load(row, ONES, len), state.load(row, REST, len));
            let old_rest = V::blend(has_risen, (old_ones + old_rest) * correction, old_rest);
            state.store(row, MAX, len, max);
            state.store(row, SHIFT, len, shift);
            state.store(row, ONES, len, V::blend(has_risen, V::zeroed(), old_ones) + ones);
            state.store(row, REST, len, old_rest + rest);
            state.store(row, CORRECTION, len, correction);
        }
        row += V::LANES;
    }
}
