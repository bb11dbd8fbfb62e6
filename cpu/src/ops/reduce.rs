//! Reducing each column of a matrix to a number, in an order that depends only on the column's length.

use super::Input;
use super::columns::Columns;
use crate::dispatch::with_vector;
use crate::simd::{Primitive, Real};
use crate::{Matrix, Result};

/// Each lane combines so many terms at a time, and then so many of those results, before the rest is done in `f64`. That
/// keeps rounding errors small, and lets the processor overlap several chains of dependent instructions.
const CHAIN: usize = 16;

/// A reduction of elements a, which may have a second argument b. Every one but `Find` propagates NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    /// The sum of a·b.
    Dot,
    /// The product of a.
    Product,
    /// The maximum of a, or of −a if b is negative. It is −∞ for no elements.
    Max,
    /// The maximum of |a|.
    MaxMagnitude,
    /// The first row in which a is NaN or equals b, or infinity if there is none. There may be up to 2²⁴ rows.
    Find,
}

impl Reduction {
    /// Combines the results of two parts of a column. Those of `Find` must count from the same row.
    pub fn combine(self, first: f64, second: f64) -> f64 {
        match self {
            Self::Dot => first + second,
            Self::Product => first * second,
            Self::Max | Self::MaxMagnitude if second > first || second.is_nan() => second,
            Self::Max | Self::MaxMagnitude => first,
            Self::Find => first.min(second),
        }
    }

    fn identity(self) -> f64 {
        match self {
            Self::Dot | Self::MaxMagnitude => 0.0,
            Self::Product => 1.0,
            Self::Max => f64::NEG_INFINITY,
            Self::Find => f64::INFINITY,
        }
    }
}

pub(super) fn reduce(reduction: Reduction, a: Matrix<'_>, b: Input<'_>) -> Result<Vec<f64>> {
    let mut results = vec![reduction.identity(); a.cols()];
    if !a.is_empty() {
        let _scope = a.block().scope();
        let first = Columns::of_input(Input::Own, a)?;
        let second = if matches!(b, Input::Own) { first } else { Columns::of_input(b, a)? };
        let operands = Operands { rows: a.rows(), arguments: [first, second] };
        with_vector!(a.block().format, V => operands.apply::<V>(reduction, &mut results));
    }
    Ok(results)
}

#[derive(Clone, Copy)]
struct Operands {
    rows: usize,
    arguments: [Columns; 2],
}

/// A reduction on vectors.
trait Fold<V: Real> {
    /// The identity of `combine`.
    const IDENTITY: f64 = 0.0;

    /// `rows` has the row of each lane.
    fn term(a: V, b: V, rows: V) -> V;
    fn combine(first: V, second: V) -> V;
    fn result(lanes: V) -> f64;
}

struct Dot;
struct Product;
struct Max;
struct MaxMagnitude;
struct Find;

impl<V: Real> Fold<V> for Dot {
    #[inline(always)]
    fn term(a: V, b: V, _: V) -> V {
        a * b
    }

    #[inline(always)]
    fn combine(first: V, second: V) -> V {
        first + second
    }

    #[inline(always)]
    fn result(lanes: V) -> f64 {
        lanes.sum_of_lanes().widened()
    }
}

impl<V: Real> Fold<V> for Product {
    const IDENTITY: f64 = 1.0;

    #[inline(always)]
    fn term(a: V, _: V, _: V) -> V {
        a
    }

    #[inline(always)]
    fn combine(first: V, second: V) -> V {
        first * second
    }

    #[inline(always)]
    fn result(lanes: V) -> f64 {
        lanes.lanes().iter().map(|lane| lane.widened()).product()
    }
}

/// The lane whose bits are the largest as an unsigned integer.
#[inline(always)]
fn largest_bits<V: Real>(lanes: V) -> u64 {
    let mut largest = 0;
    for lane in lanes.lanes() {
        largest = largest.max(lane.bits());
    }
    largest
}

/// Its terms are integers that have the order of the numbers, with NaN above all others.
impl<V: Real> Fold<V> for Max {
    #[inline(always)]
    fn term(a: V, b: V, _: V) -> V {
        let (x, sign, ones) =
            (a.times_sign_of(b), V::constant(-0.0), V::splat(Primitive::with_bits(!0)));
        let key = x.xor_bits(V::blend(x.and_bits(sign).same_bits(sign), ones, sign));
        V::blend(x.equals(x), key, ones)
    }

    #[inline(always)]
    fn combine(first: V, second: V) -> V {
        first.max_bits(second)
    }

    #[inline(always)]
    fn result(lanes: V) -> f64 {
        let (key, sign) = (largest_bits(lanes), V::Primitive::of(-0.0).bits());
        V::Primitive::with_bits(if key & sign == 0 { !key } else { key ^ sign }).widened()
    }
}

impl<V: Real> Fold<V> for MaxMagnitude {
    #[inline(always)]
    fn term(a: V, _: V, _: V) -> V {
        a.abs()
    }

    #[inline(always)]
    fn combine(first: V, second: V) -> V {
        first.max_bits(second)
    }

    #[inline(always)]
    fn result(lanes: V) -> f64 {
        V::Primitive::with_bits(largest_bits(lanes)).widened()
    }
}

impl<V: Real> Fold<V> for Find {
    const IDENTITY: f64 = f64::INFINITY;

    #[inline(always)]
    fn term(a: V, b: V, rows: V) -> V {
        V::blend(a.equals(b) | !a.equals(a), rows, V::constant(f64::INFINITY))
    }

    #[inline(always)]
    fn combine(first: V, second: V) -> V {
        V::blend(second.less(first), second, first)
    }

    #[inline(always)]
    fn result(lanes: V) -> f64 {
        lanes.lanes().iter().map(|lane| lane.widened()).fold(f64::INFINITY, f64::min)
    }
}

impl Operands {
    fn apply<V: Real>(&self, reduction: Reduction, results: &mut [f64]) {
        match reduction {
            Reduction::Dot => self.fold::<V, Dot>(reduction, results),
            Reduction::Product => self.fold::<V, Product>(reduction, results),
            Reduction::Max => self.fold::<V, Max>(reduction, results),
            Reduction::MaxMagnitude => self.fold::<V, MaxMagnitude>(reduction, results),
            Reduction::Find => self.fold::<V, Find>(reduction, results),
        }
    }

    fn fold<V: Real, F: Fold<V>>(&self, reduction: Reduction, results: &mut [f64]) {
        V::vectorize(
            #[inline(always)]
            || {
                let (operands, mut lanes) = (*self, V::zeroed());
                for (index, lane) in lanes.lanes_mut().iter_mut().enumerate() {
                    *lane = Primitive::of(index as f64);
                }
                for (col, result) in results.iter_mut().enumerate() {
                    let mut row = 0;
                    while row < operands.rows {
                        let end = operands.rows.min(row + CHAIN * CHAIN * V::LANES);
                        let mut total = V::constant(F::IDENTITY);
                        while row < end {
                            total = F::combine(total, operands.chain::<V, F>(row, col, lanes));
                            row += CHAIN * V::LANES;
                        }
                        *result = reduction.combine(*result, F::result(total));
                    }
                }
            },
        );
    }

    /// Combines up to [`CHAIN`] vectors of a column, from `row` on. `lanes` has the index of each lane.
    #[inline(always)]
    fn chain<V: Real, F: Fold<V>>(self, mut row: usize, col: usize, lanes: V) -> V {
        let identity = V::constant(F::IDENTITY);
        let (mut partial, end) = (identity, self.rows.min(row + CHAIN * V::LANES));
        // Two vectors at a time have less overhead, and half as many dependent instructions.
        while row + 2 * V::LANES <= end {
            let next = row + V::LANES;
            // SAFETY: both operands have these rows.
            let pair = unsafe {
                [
                    self.term::<V, F>(row, col, V::LANES, lanes),
                    self.term::<V, F>(next, col, V::LANES, lanes),
                ]
            };
            (partial, row) = (F::combine(partial, F::combine(pair[0], pair[1])), next + V::LANES);
        }
        while row < end {
            let len = V::LANES.min(end - row);
            // SAFETY: both operands have these rows.
            let term = unsafe { self.term::<V, F>(row, col, len, lanes) };
            partial =
                F::combine(partial, V::blend(lanes.less(V::constant(len as f64)), term, identity));
            row += V::LANES;
        }
        partial
    }

    /// # Safety
    /// Both operands must have these `len` elements, and `V` must be the vector of their block.
    #[inline(always)]
    unsafe fn term<V: Real, F: Fold<V>>(self, row: usize, col: usize, len: usize, lanes: V) -> V {
        let [a, b] = self.arguments;
        // SAFETY: the caller gives these elements.
        let (a, b) = unsafe { (a.stream(row, col, len), b.stream(row, col, len)) };
        F::term(a, b, lanes + V::constant(row as f64))
    }
}
