//! Least squares for matrices of any rank.

use super::Plan;
use super::checked::{Checked, slots};
use super::declare::routine;
use crate::problem::lapack::{B, C, LIST, Solver, rank_tolerance};
use crate::{Any, DType, Error, Field, Queue, Result, View, ViewMut, c64};

routine! {
    /// Finds the X of minimum norm among those that minimise ‖A·X − B‖, for an m×n matrix A of any rank.
    ///
    /// `b` has max(m, n) rows. On entry the first m hold B, and on exit the first n hold X. If the rank is n, each
    /// column of the remaining rows has the same norm as its residual. A is overwritten.
    ///
    /// Singular values up to `rcond` times the largest are treated as zero. `rank` is 1×1, and receives the number of
    /// the others. The default `rcond` is max(m, n) times the machine epsilon, but in single precision at most 1,024
    /// times it. As in LAPACK, a value that is not between zero and one means half the machine epsilon.
    ///
    /// A matrix whose rank is provably full takes about as long as in [`gels`](super::gels). Only the others need an
    /// SVD, so unlike LAPACK's routine, this one does not return the singular values.
    #[doc(alias = "lstsq")]
    Gelsd: gelsd() is Solver::Gelsd;
    with rcond: Option<f64> => cutoff(rcond, a)?;
    (a: ViewMut<T>, b: ViewMut<T> as B, rank: ViewMut<i32> as LIST) -> status;
    example:
    /// let mut a = Batch::<f32>::from_slice(&queue, [1, 3, 2], RowMajor, &[1., 1., 2., 2., 3., 3.])?;
    /// let mut b = Batch::<f32>::from_slice(&queue, [1, 3, 1], RowMajor, &[1., 2., 4.])?;
    /// let mut rank = Batch::<i32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// lapack::gelsd(&queue, None, &mut a, &mut b, &mut rank)?.check(&queue)?;
    /// assert!(b.to_vec(&queue, RowMajor)?[..2].iter().all(|x| (x - 17. / 28.).abs() < 1e-5));
    /// assert_eq!(rank.to_vec(&queue, RowMajor)?, [1]);
}

routine! {
    /// [`gelsd`] out of place. `b` has m rows and `x` has n, and neither A nor B is modified.
    GelsdInto: gelsd_into() is Solver::GelsdInto;
    with rcond: Option<f64> => cutoff(rcond, a)?;
    (a: View<T>, b: View<T> as B, x: ViewMut<T> as C, rank: ViewMut<i32> as LIST) -> status;
    example:
    /// let a = Batch::<f32>::from_slice(&queue, [1, 3, 1], RowMajor, &[1., 1., 1.])?;
    /// let b = Batch::<f32>::from_slice(&queue, [1, 3, 1], RowMajor, &[1., 2., 6.])?;
    /// let mut x = Batch::<f32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// let mut rank = Batch::<i32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// lapack::gelsd_into(&queue, None, &a, &b, &mut x, &mut rank)?.check(&queue)?;
    /// assert!((x.to_vec(&queue, RowMajor)?[0] - 3.).abs() < 1e-5);
}

/// The `rcond` that the kernels get as their α. It is large enough not to round to zero in A's type.
fn cutoff(rcond: Option<f64>, a: View<'_, Any>) -> Result<c64> {
    let (dtype, epsilon) = (a.dtype(), a.dtype().epsilon());
    let tiniest =
        if dtype.real() == DType::F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
    Ok(c64::from(match rcond {
        None => rank_tolerance(dtype, a.rows().max(a.cols()).max(1)) as f64 * epsilon,
        Some(rcond) if rcond.is_nan() => return Err(Error::argument("rcond", "it is NaN")),
        Some(rcond) if rcond > 0.0 && rcond < 1.0 => rcond.max(tiniest),
        Some(_) => epsilon / 2.0,
    }))
}
