//! Sums, extremes and norms along axes.

use itertools::Itertools;

use super::Array;
use crate::problem::fused::{Kind, Operation, Reduction, Shape};
use crate::{DType, Error, Result};

macro_rules! reductions {
    ($($name:ident, $along:ident, $what:literal: |$x:ident, $shape:ident| $kept:expr;)*) => {$(
        #[doc = concat!("The ", $what, " of all elements.")]
        #[track_caller]
        pub fn $name(self) -> Self {
            self.$along(Vec::from_iter(0..self.rank as isize))
        }

        #[doc = concat!("The ", $what, " along `axes`, which the result does not have.")]
        #[track_caller]
        pub fn $along(self, axes: impl AsRef<[isize]>) -> Self {
            self.trace.record(&[self], || self.along(axes.as_ref(), |$x, $shape| $kept))
        }
    )*};
}

impl Array<'_> {
    /// Reduces the axes that have length one in `shape`, and keeps them.
    pub(in crate::fused) fn reduced(self, how: Reduction, shape: Shape) -> Self {
        let own =
            if how == Reduction::Sum { self.of_kind(self.arithmetic_kind()) } else { self.re() };
        if shape == self.dims() {
            return own;
        }
        self.trace.add(Operation::Reduce(how, own.term), shape).like(own)
    }

    /// Gives `reduce` the shape in which `axes` have length one, and removes them from its result.
    fn along(self, axes: &[isize], reduce: impl FnOnce(Self, Shape) -> Self) -> Result<Self> {
        let reduced: Vec<_> = axes.iter().map(|&axis| self.axis(axis)).try_collect()?;
        if !reduced.iter().all_unique() {
            return Err(Error::argument("axes", format!("{axes:?} has an axis twice")));
        }
        let mut kept = self.own_axes();
        kept.retain(|axis| axis.is_some_and(|axis| !reduced.contains(&axis)));
        let shape = reduced.iter().fold(self.dims(), |shape, &axis| shape.with(axis, 1));
        Ok(reduce(self, shape).rearranged(&kept))
    }

    /// As in Blue's algorithm, very large and very small elements are scaled by a power of two before they are squared.
    fn euclidean_norm(self, shape: Shape) -> Self {
        let [limit, factor] =
            if self.trace.dtype.real() == DType::F64 { [400, 600] } else { [40, 90] };
        let (moduli, power) = (self.abs(), |exponent: i32| 2f64.powi(exponent));
        let largest = moduli.reduced(Reduction::Maximum, shape);
        let if_small = largest.less(power(-limit)).select(power(factor), 1.0);
        let scale = largest.greater(power(limit)).select(power(-factor), if_small);
        let scaled = scale * if self.kind == Kind::Complex { moduli } else { self };
        let squares = (scaled * scaled).reduced(Reduction::Sum, shape);
        // The selection makes the derivative at zero zero, rather than NaN.
        squares.equal(0.0).select(0.0, squares.sqrt() / scale)
    }

    reductions! {
        sum, sum_along, "sum": |x, shape| x.reduced(Reduction::Sum, shape);
        min, min_along, "least real part": |x, shape| x.reduced(Reduction::Minimum, shape);
        max, max_along, "greatest real part": |x, shape| x.reduced(Reduction::Maximum, shape);
        norm, norm_along, "Euclidean norm": |x, shape| x.euclidean_norm(shape);
    }

    /// The sum of the diagonal of each matrix in its last two axes.
    #[track_caller]
    pub fn trace(self) -> Self {
        self.diagonal(0).sum_along([-1])
    }
}
