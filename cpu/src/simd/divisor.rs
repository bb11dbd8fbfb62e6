//! Division by multiplication, for divisors that are used many times.

use super::{Number, Real, Truth};

/// A divisor that is prepared for many divisions.
#[derive(Clone, Copy)]
pub(crate) struct Divisor<N: Number> {
    /// The power of two that brings a complex divisor near one, so that its square neither overflows nor underflows.
    scale: N::Real,
    scaled: N,
    reciprocal: N,
}

impl<N: Number> Divisor<N> {
    #[inline(always)]
    pub(crate) fn new(divisor: N) -> Self {
        let scale =
            if N::IS_COMPLEX { divisor.largest_part().unit_scale() } else { Real::constant(1.0) };
        let scaled = if N::IS_COMPLEX { divisor.scale(scale) } else { divisor };
        Self { scale, scaled, reciprocal: scaled.reciprocal() }
    }

    /// Multiplies by the reciprocal, and corrects the result by its residual. A number that is divided by itself then
    /// gives exactly one, so that eliminating a row with a copy of itself gives exact zeros.
    #[inline(always)]
    pub(crate) fn divide(self, dividend: N) -> N {
        if !N::IS_COMPLEX && N::Real::LANES == 1 {
            return N::from_real(dividend.re() / self.scaled.re());
        }
        let dividend = if N::IS_COMPLEX { dividend.scale(self.scale) } else { dividend };
        let estimate = dividend * self.reciprocal;
        let corrected =
            dividend.sub_product(estimate, self.scaled).mul_add(self.reciprocal, estimate);
        // The correction gives NaN if the quotient is infinite, or if a subnormal divisor has no reciprocal.
        let is_number = corrected.re().equals(corrected.re());
        match N::IS_COMPLEX {
            true => N::select(is_number, corrected, estimate),
            false if (!is_number).any() => {
                N::select(is_number, corrected, N::from_real(dividend.re() / self.scaled.re()))
            }
            false => corrected,
        }
    }
}
