//! The routines with LAPACK's names, each with its description.

use super::checked::Checked;
use super::declare::routine;
use super::{Op, Plan, Status};
use crate::problem::lapack::{B, C, LIST, Solver};
use crate::{Diag, Field, Queue, Result, Side, Uplo, View, ViewMut, c64};

routine! {
    /// A = L·Lᴴ or Uᴴ·U, in the one triangle of a Hermitian, positive definite A.
    ///
    /// Where it fails at j, the leading block of order j − 1 is factored, element (j, j) is not positive or not
    /// finite, and the rest of the triangle is unspecified.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::RowMajor, Uplo, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let mut a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[9., 3., 3., 5.])?;
    /// lapack::potrf(&queue, Uplo::Lower, &mut a)?.check(&queue)?;
    /// assert_eq!(a.to_vec(&queue, RowMajor)?, [3., 3., 1., 2.]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    Potrf: potrf(uplo: Uplo) is Solver::Potrf(uplo);
    (a: ViewMut<T>) as [] -> status
}

routine! {
    /// B = A⁻¹·B, from the `factor` that [`potrf`] left.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::RowMajor, Uplo, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let l = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[3., 0., 1., 2.])?;
    /// let mut b = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[12., 8.])?;
    /// lapack::potrs(&queue, Uplo::Lower, &l, &mut b)?;
    /// assert_eq!(b.to_vec(&queue, RowMajor)?, [1., 1.]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    Potrs: potrs(uplo: Uplo) is Solver::Potrs(uplo);
    (factor: View<T>, b: ViewMut<T>) as [B: b]
}

routine! {
    /// [`potrf`] and [`potrs`] together, as one kernel for small sizes.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::RowMajor, Uplo, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let mut a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[9., 3., 3., 5.])?;
    /// let mut b = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[12., 8.])?;
    /// lapack::posv(&queue, Uplo::Upper, &mut a, &mut b)?.check(&queue)?;
    /// assert_eq!(b.to_vec(&queue, RowMajor)?, [1., 1.]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    Posv: posv(uplo: Uplo) is Solver::Posv(uplo);
    (a: ViewMut<T>, b: ViewMut<T>) as [B: b] -> status
}

routine! {
    /// P·A = L·U with partial pivoting, for A of m×n and `pivots` of min(m, n)×1.
    ///
    /// L has a unit diagonal and is stored below U. Row k was swapped with row `pivots[k]`, both counting from
    /// one. A singular matrix is still factored to the end.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::RowMajor, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let mut a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 2., 4.])?;
    /// let mut pivots = Batch::<i32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// lapack::getrf(&queue, &mut a, &mut pivots)?.check(&queue)?;
    /// assert_eq!(a.to_vec(&queue, RowMajor)?, [2., 4., 0.5, -1.]);
    /// assert_eq!(pivots.to_vec(&queue, RowMajor)?, [2, 2]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    Getrf: getrf() is Solver::Getrf;
    (a: ViewMut<T>, pivots: ViewMut<i32>) as [LIST: pivots] -> status
}

routine! {
    /// A = L·U without pivoting, for square matrices.
    ///
    /// That is stable only for some matrices, such as diagonally dominant ones. A matrix that fails has unspecified
    /// factors. To solve with the factors, give [`getrs`] the pivots 1, 2, … n.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::RowMajor, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let mut a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 2., 4.])?;
    /// lapack::getrf_unpivoted(&queue, &mut a)?.check(&queue)?;
    /// assert_eq!(a.to_vec(&queue, RowMajor)?, [1., 1., 2., 2.]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    GetrfUnpivoted: getrf_unpivoted() is Solver::GetrfUnpivoted;
    (a: ViewMut<T>) as [] -> status
}

routine! {
    /// B = op(A)⁻¹·B, from the `factors` and `pivots` that [`getrf`] left.
    ///
    /// An item with a pivot that names no row gets NaN.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::RowMajor, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let mut factors = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 2., 4.])?;
    /// let mut pivots = Batch::<i32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// lapack::getrf(&queue, &mut factors, &mut pivots)?.check(&queue)?;
    /// let mut b = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[3., 5.])?;
    /// lapack::getrs(&queue, lapack::Op::Transpose, &factors, &pivots, &mut b)?;
    /// assert_eq!(b.to_vec(&queue, RowMajor)?, [1., 1.]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    Getrs: getrs(op: Op) is Solver::Getrs(op);
    (factors: View<T>, pivots: View<i32>, b: ViewMut<T>) as [B: b, LIST: pivots]
}

routine! {
    /// [`getrf`] and [`getrs`] together, as one kernel for small sizes.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::RowMajor, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let mut a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 2., 4.])?;
    /// let mut pivots = Batch::<i32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// let mut b = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[2., 6.])?;
    /// lapack::gesv(&queue, &mut a, &mut pivots, &mut b)?.check(&queue)?;
    /// assert_eq!(b.to_vec(&queue, RowMajor)?, [1., 1.]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    Gesv: gesv() is Solver::Gesv;
    (a: ViewMut<T>, pivots: ViewMut<i32>, b: ViewMut<T>) as [B: b, LIST: pivots] -> status
}

routine! {
    /// A = A⁻¹, with partial pivoting. A matrix that is singular or not finite becomes NaN.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::RowMajor, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let mut a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 2., 4.])?;
    /// lapack::invert(&queue, &mut a)?.check(&queue)?;
    /// assert_eq!(a.to_vec(&queue, RowMajor)?, [2., -0.5, -1., 0.5]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    Invert: invert() is Solver::Invert;
    (a: ViewMut<T>) as [] -> status
}

routine! {
    /// A⁻¹, from the `factors` and `pivots` that [`getrf`] left.
    ///
    /// An item with a pivot that is zero, is not finite or names no row fails, and gets NaN.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::RowMajor, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let mut factors = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 2., 4.])?;
    /// let mut pivots = Batch::<i32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// let mut inverse = Batch::<f32>::zeros(&queue, [1, 2, 2], RowMajor)?;
    /// lapack::getrf(&queue, &mut factors, &mut pivots)?.check(&queue)?;
    /// lapack::getri(&queue, &factors, &pivots, &mut inverse)?.check(&queue)?;
    /// assert_eq!(inverse.to_vec(&queue, RowMajor)?, [2., -0.5, -1., 0.5]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    Getri: getri() is Solver::Getri;
    (factors: View<T>, pivots: View<i32>, inverse: ViewMut<T>) as [B: inverse, LIST: pivots] -> status
}

routine! {
    /// Overwrites a triangular matrix with its inverse. The other triangle is left as it is.
    ///
    /// With [`Diag::Unit`], the diagonal is taken to be ones and is also left as it is. An item with a diagonal
    /// element that is zero or not finite fails, and its triangle is filled with NaN.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Diag, Order::RowMajor, Uplo, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let mut a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[2., 9., 4., 1.])?;
    /// lapack::trtri(&queue, Uplo::Lower, Diag::NonUnit, &mut a)?.check(&queue)?;
    /// assert_eq!(a.to_vec(&queue, RowMajor)?, [0.5, 9., -2., 1.]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    Trtri: trtri(uplo: Uplo, diag: Diag) is Solver::Trtri(uplo, diag);
    (a: ViewMut<T>) as [] -> status
}

routine! {
    /// The determinant, as a 1×1 matrix, from the `factors` and `pivots` that [`getrf`] left.
    ///
    /// It overflows or vanishes only if the result does.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::RowMajor, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let mut factors = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 2., 4.])?;
    /// let mut pivots = Batch::<i32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// lapack::getrf(&queue, &mut factors, &mut pivots)?.check(&queue)?;
    /// let mut det = Batch::<f32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// lapack::det(&queue, &factors, &pivots, &mut det)?;
    /// assert_eq!(det.to_vec(&queue, RowMajor)?, [2.]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    Det: det() is Solver::Det;
    (factors: View<T>, pivots: View<i32>, det: ViewMut<T>) as [B: det, LIST: pivots]
}

routine! {
    /// [`det`] as `sign`·exp(`log_modulus`). The sign has modulus one, or for a singular matrix is zero beside a
    /// logarithm of −∞.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::RowMajor, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let mut factors = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 2., 4.])?;
    /// let mut pivots = Batch::<i32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// lapack::getrf(&queue, &mut factors, &mut pivots)?.check(&queue)?;
    /// let mut sign = Batch::<f32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// let mut log = Batch::<f32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// lapack::log_det(&queue, &factors, &pivots, &mut sign, &mut log)?;
    /// assert_eq!(sign.to_vec(&queue, RowMajor)?, [1.]);
    /// let found = log.to_vec(&queue, RowMajor)?;
    /// assert!(found.iter().zip([2f32.ln()]).all(|(x, y)| (x - y).abs() < 1e-5));
    /// # Ok::<(), manymat::Error>(())
    /// ```
    LogDet: log_det() is Solver::LogDet;
    (factors: View<T>, pivots: View<i32>, sign: ViewMut<T>, log_modulus: ViewMut<T::Part>)
        as [B: sign, C: log_modulus, LIST: pivots]
}

routine! {
    /// A = Q·R by Householder's reflections, for A of m×n and `tau` of min(m, n)×1.
    ///
    /// R is on the diagonal and above it. Q is the product of the I − tau·v·vᴴ, where each v is a one on the
    /// diagonal followed by the column below it.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::RowMajor, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let mut a = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[3., 4.])?;
    /// let mut tau = Batch::<f32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// lapack::geqrf(&queue, &mut a, &mut tau)?.check(&queue)?;
    /// let found = a.to_vec(&queue, RowMajor)?;
    /// assert!(found.iter().zip([-5., 0.5]).all(|(x, y)| (x - y).abs() < 1e-5));
    /// # Ok::<(), manymat::Error>(())
    /// ```
    Geqrf: geqrf() is Solver::Geqrf;
    (a: ViewMut<T>, tau: ViewMut<T>) as [LIST: tau] -> status
}

routine! {
    /// The first columns of the Q that [`geqrf`] left in `factors` and `tau`: as many as `q` has, up to all m.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::RowMajor, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let mut factors = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[3., 4.])?;
    /// let mut tau = Batch::<f32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// lapack::geqrf(&queue, &mut factors, &mut tau)?.check(&queue)?;
    /// let mut q = Batch::<f32>::zeros(&queue, [1, 2, 2], RowMajor)?;
    /// lapack::orgqr(&queue, &factors, &tau, &mut q)?;
    /// let found = q.to_vec(&queue, RowMajor)?;
    /// assert!(found.iter().zip([-0.6, -0.8, -0.8, 0.6]).all(|(x, y)| (x - y).abs() < 1e-5));
    /// # Ok::<(), manymat::Error>(())
    /// ```
    #[doc(alias = "ungqr")]
    Orgqr: orgqr() is Solver::Orgqr;
    (factors: View<T>, tau: View<T>, q: ViewMut<T>) as [B: q, LIST: tau]
}

routine! {
    /// C = op(Q)·C or C·op(Q), for the m×m Q that [`geqrf`] left in `factors` and `tau`.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::RowMajor, Side, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let mut factors = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[3., 4.])?;
    /// let mut tau = Batch::<f32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// lapack::geqrf(&queue, &mut factors, &mut tau)?.check(&queue)?;
    /// let mut c = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[3., 4.])?;
    /// lapack::ormqr(&queue, Side::Left, lapack::Op::Adjoint, &factors, &tau, &mut c)?;
    /// let found = c.to_vec(&queue, RowMajor)?;
    /// assert!(found.iter().zip([-5., 0.]).all(|(x, y)| (x - y).abs() < 1e-5));
    /// # Ok::<(), manymat::Error>(())
    /// ```
    #[doc(alias = "unmqr")]
    Ormqr: ormqr(side: Side, op: Op) is Solver::Ormqr(side, op);
    (factors: View<T>, tau: View<T>, c: ViewMut<T>) as [B: c, LIST: tau]
}

routine! {
    /// The X with the least ‖A·X − B‖, and if A is wide the least ‖X‖, for an A of m×n with full rank.
    ///
    /// `b` has max(m, n) rows. B is in the first m, and X comes in the first n. Any later rows have the norm of
    /// the residual. A is overwritten.
    ///
    /// A matrix fails, and gets NaN, if a diagonal element of R is negligible beside the rest of its column. That finds
    /// columns which repeat or combine earlier ones. [`gelsd`](super::gelsd) solves for a matrix of any rank.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::RowMajor, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let mut a = Batch::<f32>::from_slice(&queue, [1, 3, 2], RowMajor, &[1., 0., 1., 1., 1., 2.])?;
    /// let mut b = Batch::<f32>::from_slice(&queue, [1, 3, 1], RowMajor, &[0., 2., 1.])?;
    /// lapack::gels(&queue, &mut a, &mut b)?.check(&queue)?;
    /// let found = b.to_vec(&queue, RowMajor)?;
    /// assert!(found.iter().zip([0.5, 0.5]).all(|(x, y)| (x - y).abs() < 1e-5));
    /// # Ok::<(), manymat::Error>(())
    /// ```
    Gels: gels() is Solver::Gels;
    (a: ViewMut<T>, b: ViewMut<T>) as [B: b] -> status
}

routine! {
    /// A = Z·diag(values)·Zᴴ, from one triangle of a Hermitian A. The values ascend, and the `vectors` are Z.
    ///
    /// Errors are small beside the largest value. A matrix that fails gets NaN.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::RowMajor, Uplo, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[2., 9., 1., 2.])?;
    /// let mut values = Batch::<f32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// let mut z = Batch::<f32>::zeros(&queue, [1, 2, 2], RowMajor)?;
    /// lapack::heev(&queue, Uplo::Lower, &a, &mut values, &mut z)?.check(&queue)?;
    /// let found = values.to_vec(&queue, RowMajor)?;
    /// assert!(found.iter().zip([1., 3.]).all(|(x, y)| (x - y).abs() < 1e-5));
    /// # Ok::<(), manymat::Error>(())
    /// ```
    #[doc(alias = "syev")]
    Heev: heev(uplo: Uplo) is Solver::Heev(uplo);
    (a: View<T>, values: ViewMut<T::Part>, vectors: ViewMut<T>) as [B: vectors, LIST: values] -> status
}

routine! {
    /// [`heev`] without the vectors.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::RowMajor, Uplo, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[2., 1., 9., 2.])?;
    /// let mut values = Batch::<f32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// lapack::heev_values(&queue, Uplo::Upper, &a, &mut values)?.check(&queue)?;
    /// let found = values.to_vec(&queue, RowMajor)?;
    /// assert!(found.iter().zip([1., 3.]).all(|(x, y)| (x - y).abs() < 1e-5));
    /// # Ok::<(), manymat::Error>(())
    /// ```
    HeevValues: heev_values(uplo: Uplo) is Solver::HeevValues(uplo);
    (a: View<T>, values: ViewMut<T::Part>) as [LIST: values] -> status
}

routine! {
    /// A = U·diag(values)·Vᴴ, for A of m×n. With k = min(m, n), the k values descend, U is m×k and V is n×k.
    ///
    /// Errors are small beside the largest value. A matrix that fails gets NaN.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::RowMajor, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[3., 4.])?;
    /// let mut values = Batch::<f32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// let mut u = Batch::<f32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// let mut v = Batch::<f32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// lapack::gesvd(&queue, &a, &mut values, &mut u, &mut v)?.check(&queue)?;
    /// let found = values.to_vec(&queue, RowMajor)?;
    /// assert!(found.iter().zip([5.]).all(|(x, y)| (x - y).abs() < 1e-5));
    /// # Ok::<(), manymat::Error>(())
    /// ```
    Gesvd: gesvd() is Solver::Gesvd;
    (a: View<T>, values: ViewMut<T::Part>, u: ViewMut<T>, v: ViewMut<T>) as [B: u, C: v, LIST: values] -> status
}

routine! {
    /// [`gesvd`] without the vectors.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::RowMajor, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[0., -2., 3., 0.])?;
    /// let mut values = Batch::<f32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// lapack::gesvd_values(&queue, &a, &mut values)?.check(&queue)?;
    /// let found = values.to_vec(&queue, RowMajor)?;
    /// assert!(found.iter().zip([3., 2.]).all(|(x, y)| (x - y).abs() < 1e-5));
    /// # Ok::<(), manymat::Error>(())
    /// ```
    GesvdValues: gesvd_values() is Solver::GesvdValues;
    (a: View<T>, values: ViewMut<T::Part>) as [LIST: values] -> status
}

routine! {
    /// B = the triangle `uplo` of A, with zeros in the other.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::RowMajor, Uplo, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 3], RowMajor, &[1., 2., 3., 4., 5., 6.])?;
    /// let mut b = Batch::<f32>::zeros(&queue, [1, 2, 3], RowMajor)?;
    /// lapack::copy_triangle(&queue, Uplo::Upper, &a, &mut b)?;
    /// assert_eq!(b.to_vec(&queue, RowMajor)?, [1., 2., 3., 0., 5., 6.]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    CopyTriangle: copy_triangle(uplo: Uplo) is Solver::CopyTriangle(uplo, Diag::NonUnit);
    (a: View<T>, b: ViewMut<T>) as [B: b]
}
