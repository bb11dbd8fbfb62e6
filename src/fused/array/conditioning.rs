//! The rank, the pseudo-inverse and the condition number of a matrix.

use super::{Array, Svd};
use crate::problem::formula::Norm;
use crate::problem::fused::{MatrixFunction, Tag};
use crate::problem::lapack::checked_rcond;
use crate::{DType, Diag, Result, Uplo};

impl Array<'_> {
    /// The fraction of this matrix's largest singular value up to which the others count as zero.
    pub(super) fn cutoff(self, rcond: Option<f64>) -> Result<f64> {
        checked_rcond(rcond, self.trace.dtype, self.matrix_shape("a")?)
    }

    /// The Moore–Penrose pseudo-inverse, by the SVD. `rcond` is as for [`lstsq`](Self::lstsq).
    #[track_caller]
    pub fn pinv(self, rcond: Option<f64>) -> Self {
        self.trace.record(&[self], || Ok(self.pseudo_inverse(self.constant(self.cutoff(rcond)?))))
    }

    /// [`pinv`](Self::pinv) with an `rcond` for each item.
    #[doc(hidden)]
    #[track_caller]
    pub fn pseudo_inverse(self, rcond: Self) -> Self {
        let Svd { u, values, vh } = self.svd();
        let divided = values.less_equal(rcond * values.at(0)).select(0.0, u / values);
        let inverse = vh.adjoint().matmul(divided.adjoint());
        inverse.tagged(Tag::Function(MatrixFunction::PseudoInverse, self.term))
    }

    /// The number of singular values that exceed `rcond` times the largest. `rcond` is as for [`lstsq`](Self::lstsq).
    #[track_caller]
    pub fn matrix_rank(self, rcond: Option<f64>) -> Self {
        self.trace.record(&[self], || {
            let (rcond, values) = (self.cutoff(rcond)?, self.svd().values);
            Ok(values.greater(rcond * values.at(0)).sum())
        })
    }

    fn matrix_norm(self, norm: Norm) -> Self {
        match norm {
            Norm::One => self.one_norm(),
            Norm::Infinity => self.t().one_norm(),
            Norm::MinusOne => self.abs().sum_along([0]).min(),
            Norm::MinusInfinity => self.abs().sum_along([1]).min(),
            Norm::Two => self.svd().values.at(0),
            Norm::MinusTwo => self.svd().values.at(-1),
            Norm::Frobenius => self.norm(),
        }
    }

    /// A power of two that keeps this matrix's norm, and that of a well-conditioned inverse, far from overflow.
    fn moderating_scale(self) -> Self {
        let far = 2f64.powi(if self.trace.dtype.real() == DType::F64 { 512 } else { 64 });
        let largest = self.abs().max();
        largest
            .greater(far.sqrt())
            .select(1.0 / far, largest.less(1.0 / far.sqrt()).select(far, 1.0))
    }

    /// The condition number ‖A‖·‖A⁻¹‖. That of a singular item is infinite, and is no failure. Only the norms
    /// [`Two`](Norm::Two) and [`MinusTwo`](Norm::MinusTwo) take a matrix that is not square.
    #[track_caller]
    pub fn cond(self, norm: Norm) -> Self {
        self.trace.record(&[self], || {
            self.matrix_shape("a")?;
            let a = self.moderating_scale() * self;
            if let Norm::Two | Norm::MinusTwo = norm {
                let opposite = if norm == Norm::Two { Norm::MinusTwo } else { Norm::Two };
                let is_zero = a.matrix_norm(Norm::Two).equal(0.0);
                return Ok(
                    is_zero.select(f64::INFINITY, a.matrix_norm(norm) / a.matrix_norm(opposite))
                );
            }
            let product = a.matrix_norm(norm) * a.inv().matrix_norm(norm);
            let has_overflowed = product.is_nan() & a.is_finite().min();
            Ok(a.slogdet()
                .0
                .equal(0.0)
                .select(f64::INFINITY, has_overflowed.select(f64::INFINITY, product)))
        })
    }

    /// The reciprocal condition number of a matrix with these LU factors and this `size`. The pivots do not affect it.
    pub(in crate::fused) fn reciprocal_cond(self, norm: Norm, size: Self) -> Self {
        let identity = self.trace.eye(self.dims().matrix());
        let (u, scale) = (self.triu(0), self.triu(0).moderating_scale());
        let of_l = self.solve_triangular(Uplo::Lower, Diag::Unit, identity);
        let product = (scale * size)
            * (scale * u).solve_triangular(Uplo::Upper, Diag::NonUnit, of_l).matrix_norm(norm);
        let is_singular = (scale * u).diagonal(0).equal(0.0).max() | size.equal(0.0);
        is_singular.select(0.0, product.is_nan().select(0.0, 1.0 / product))
    }
}
