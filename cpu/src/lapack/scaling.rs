//! Exact scaling by a power of two for each item, which keeps intermediate values from overflowing or underflowing.

use crate::dispatch::for_each_group;
use crate::simd::{Number, Real, Truth};
use crate::view::View;
use crate::{Matrix, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Target {
    /// The largest element is brought near one.
    One,
    /// A matrix with a huge element is scaled down far enough for any reflection of it to be finite. Others stay as
    /// they are. Infinities and NaN count as huge.
    BelowOverflow,
}

pub(super) struct Scaling<'a> {
    /// The largest real or imaginary part of each item before the scaling, or NaN if it has one.
    pub(super) largest: Matrix<'a>,
    /// The factor that undoes the scaling.
    pub(super) inverse: Matrix<'a>,
    /// Whether any item was changed.
    pub(super) is_used: bool,
}

impl<'a> Scaling<'a> {
    /// Scales `a` in place.
    pub(super) fn apply(a: Matrix<'a>, target: Target) -> Result<Self> {
        let [largest, inverse] = a.block().real_matrix([2, 1])?.split_rows(1);
        let (a, mut is_used) = (a.along_memory(), false);
        for_each_group!(N, [a, largest, inverse] => is_used |= kernel::<N>(a, target, largest, inverse));
        Ok(Self { largest, inverse, is_used })
    }

    /// Scales a `result` back.
    pub(super) fn undo(&self, result: Matrix<'_>) {
        if self.is_used {
            let (result, inverse) = (result.along_memory(), self.inverse);
            for_each_group!(N, [result, inverse] => multiply_by::<N>(result, inverse.get(0, 0)));
        }
    }
}

#[inline(always)]
fn kernel<N: Number>(
    a: View<'_, N>,
    target: Target,
    largest: View<'_, N::Real>,
    inverse: View<'_, N::Real>,
) -> bool {
    let (size, one, epsilon) = (a.largest(), N::Real::constant(1.0), N::Real::epsilon());
    let scale = match target {
        Target::One => size.unit_scale(),
        Target::BelowOverflow => {
            Real::blend(size.less(epsilon / Real::min_positive()), one, epsilon)
        }
    };
    largest.set(0, 0, size);
    inverse.set(0, 0, scale.reciprocal_of_power());
    let is_used = (!scale.equals(one)).any();
    if is_used {
        multiply_by(a, scale);
    }
    is_used
}

#[inline(always)]
fn multiply_by<N: Number>(a: View<'_, N>, factor: N::Real) {
    for col in 0..a.cols() {
        a.col(col).scale(factor);
    }
}
