//! The routines with LAPACK's names, each with its description.

use super::checked::{Checked, slots};
use super::declare::routine;
use super::{Op, Plan};
use crate::problem::lapack::{B, C, LIST, Solver};
use crate::{Diag, Field, Queue, Result, Side, Uplo, View, ViewMut};

routine! {
    /// The Cholesky factorisation A = L·Lᴴ or Uᴴ·U, in place in the `uplo` triangle of a Hermitian positive definite A.
    ///
    /// If it fails with status j, the leading block of order j − 1 is factored, element (j, j) is not positive or not
    /// finite, and the rest of the triangle is unspecified.
    Potrf: potrf(uplo: Uplo) is Solver::Potrf(uplo);
    (a: ViewMut<T>) -> status;
    example:
    /// let mut a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[9., 3., 3., 5.])?;
    /// lapack::potrf(&queue, Uplo::Lower, &mut a)?.check(&queue)?;
    /// assert_eq!(a.to_vec(&queue, RowMajor)?, [3., 3., 1., 2.]);
}

routine! {
    /// Solves B = A⁻¹·B with the `factor` from [`potrf`].
    Potrs: potrs(uplo: Uplo) is Solver::Potrs(uplo);
    (factor: View<T>, b: ViewMut<T> as B);
    example:
    /// let l = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[3., 0., 1., 2.])?;
    /// let mut b = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[12., 8.])?;
    /// lapack::potrs(&queue, Uplo::Lower, &l, &mut b)?;
    /// assert_eq!(b.to_vec(&queue, RowMajor)?, [1., 1.]);
}

routine! {
    /// [`potrf`] and [`potrs`] together, as one kernel for small sizes.
    Posv: posv(uplo: Uplo) is Solver::Posv(uplo);
    (a: ViewMut<T>, b: ViewMut<T> as B) -> status;
    example:
    /// let mut a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[9., 3., 3., 5.])?;
    /// let mut b = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[12., 8.])?;
    /// lapack::posv(&queue, Uplo::Upper, &mut a, &mut b)?.check(&queue)?;
    /// assert_eq!(b.to_vec(&queue, RowMajor)?, [1., 1.]);
}

routine! {
    /// The LU factorisation P·A = L·U with partial pivoting, in place. A is m×n, and `pivots` is min(m, n)×1.
    ///
    /// L has a unit diagonal and is stored below U. Row k was swapped with row `pivots[k]`, both counting from
    /// one. A singular matrix is still factored completely.
    Getrf: getrf() is Solver::Getrf;
    (a: ViewMut<T>, pivots: ViewMut<i32> as LIST) -> status;
    example:
    /// let mut a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 2., 4.])?;
    /// let mut pivots = Batch::<i32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// lapack::getrf(&queue, &mut a, &mut pivots)?.check(&queue)?;
    /// assert_eq!(a.to_vec(&queue, RowMajor)?, [2., 4., 0.5, -1.]);
    /// assert_eq!(pivots.to_vec(&queue, RowMajor)?, [2, 2]);
}

routine! {
    /// The LU factorisation A = L·U of a square matrix without pivoting, in place.
    ///
    /// That is stable only for some matrices, such as diagonally dominant ones. A matrix that fails has unspecified
    /// factors. To solve with the factors, give [`getrs`] the pivots 1, 2, … n.
    GetrfUnpivoted: getrf_unpivoted() is Solver::GetrfUnpivoted;
    (a: ViewMut<T>) -> status;
    example:
    /// let mut a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 2., 4.])?;
    /// lapack::getrf_unpivoted(&queue, &mut a)?.check(&queue)?;
    /// assert_eq!(a.to_vec(&queue, RowMajor)?, [1., 1., 2., 2.]);
}

routine! {
    /// Solves B = op(A)⁻¹·B with the `factors` and `pivots` from [`getrf`].
    ///
    /// If a pivot index is out of range, that item's B is filled with NaN.
    Getrs: getrs(op: Op) is Solver::Getrs(op);
    (factors: View<T>, pivots: View<i32> as LIST, b: ViewMut<T> as B);
    example:
    /// let mut factors = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 2., 4.])?;
    /// let mut pivots = Batch::<i32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// lapack::getrf(&queue, &mut factors, &mut pivots)?.check(&queue)?;
    /// let mut b = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[3., 5.])?;
    /// lapack::getrs(&queue, lapack::Op::Transpose, &factors, &pivots, &mut b)?;
    /// assert_eq!(b.to_vec(&queue, RowMajor)?, [1., 1.]);
}

routine! {
    /// [`getrf`] and [`getrs`] together, as one kernel for small sizes.
    Gesv: gesv() is Solver::Gesv;
    (a: ViewMut<T>, pivots: ViewMut<i32> as LIST, b: ViewMut<T> as B) -> status;
    example:
    /// let mut a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 2., 4.])?;
    /// let mut pivots = Batch::<i32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// let mut b = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[2., 6.])?;
    /// lapack::gesv(&queue, &mut a, &mut pivots, &mut b)?.check(&queue)?;
    /// assert_eq!(b.to_vec(&queue, RowMajor)?, [1., 1.]);
}

routine! {
    /// Overwrites A with its inverse, using partial pivoting. A matrix that is singular or not finite becomes NaN.
    Invert: invert() is Solver::Invert;
    (a: ViewMut<T>) -> status;
    example:
    /// let mut a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 2., 4.])?;
    /// lapack::invert(&queue, &mut a)?.check(&queue)?;
    /// assert_eq!(a.to_vec(&queue, RowMajor)?, [2., -0.5, -1., 0.5]);
}

routine! {
    /// Computes A⁻¹ from the `factors` and `pivots` of [`getrf`].
    ///
    /// An item fails, and its inverse is NaN, if a pivot is zero or not finite, or a pivot index is out of range.
    Getri: getri() is Solver::Getri;
    (factors: View<T>, pivots: View<i32> as LIST, inverse: ViewMut<T> as B) -> status;
    example:
    /// let mut factors = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 2., 4.])?;
    /// let mut pivots = Batch::<i32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// let mut inverse = Batch::<f32>::zeros(&queue, [1, 2, 2], RowMajor)?;
    /// lapack::getrf(&queue, &mut factors, &mut pivots)?.check(&queue)?;
    /// lapack::getri(&queue, &factors, &pivots, &mut inverse)?.check(&queue)?;
    /// assert_eq!(inverse.to_vec(&queue, RowMajor)?, [2., -0.5, -1., 0.5]);
}

routine! {
    /// Overwrites a triangular matrix with its inverse. The other triangle is left as it is.
    ///
    /// With [`Diag::Unit`], the diagonal is taken to be ones and is also left as it is. An item with a diagonal
    /// element that is zero or not finite fails, and its triangle is filled with NaN.
    Trtri: trtri(uplo: Uplo, diag: Diag) is Solver::Trtri(uplo, diag);
    (a: ViewMut<T>) -> status;
    example:
    /// let mut a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[2., 9., 4., 1.])?;
    /// lapack::trtri(&queue, Uplo::Lower, Diag::NonUnit, &mut a)?.check(&queue)?;
    /// assert_eq!(a.to_vec(&queue, RowMajor)?, [0.5, 9., -2., 1.]);
}

routine! {
    /// Computes the determinant, as a 1×1 matrix, from the `factors` and `pivots` of [`getrf`].
    ///
    /// Intermediate products are scaled, so it overflows or underflows only if the result does.
    Det: det() is Solver::Det;
    (factors: View<T>, pivots: View<i32> as LIST, det: ViewMut<T> as B);
    example:
    /// let mut factors = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 2., 4.])?;
    /// let mut pivots = Batch::<i32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// lapack::getrf(&queue, &mut factors, &mut pivots)?.check(&queue)?;
    /// let mut det = Batch::<f32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// lapack::det(&queue, &factors, &pivots, &mut det)?;
    /// assert_eq!(det.to_vec(&queue, RowMajor)?, [2.]);
}

routine! {
    /// [`det`] as `sign`·exp(`log_modulus`). The sign has modulus one, except that a singular matrix has a sign of
    /// zero and a logarithm of −∞.
    LogDet: log_det() is Solver::LogDet;
    (factors: View<T>, pivots: View<i32> as LIST, sign: ViewMut<T> as B, log_modulus: ViewMut<T::Part> as C);
    example:
    /// let mut factors = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 2., 4.])?;
    /// let mut pivots = Batch::<i32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// lapack::getrf(&queue, &mut factors, &mut pivots)?.check(&queue)?;
    /// let mut sign = Batch::<f32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// let mut log = Batch::<f32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// lapack::log_det(&queue, &factors, &pivots, &mut sign, &mut log)?;
    /// assert_eq!(sign.to_vec(&queue, RowMajor)?, [1.]);
    /// let found = log.to_vec(&queue, RowMajor)?;
    /// assert!(found.iter().zip([2f32.ln()]).all(|(x, y)| (x - y).abs() < 1e-5));
}

routine! {
    /// The Householder QR factorisation A = Q·R, in place. A is m×n, and `tau` is min(m, n)×1.
    ///
    /// R is stored on and above the diagonal. Q is the product of the reflectors I − tau·v·vᴴ, where each v consists of
    /// an implicit one on the diagonal and the part of the column below it.
    Geqrf: geqrf() is Solver::Geqrf;
    (a: ViewMut<T>, tau: ViewMut<T> as LIST) -> status;
    example:
    /// let mut a = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[3., 4.])?;
    /// let mut tau = Batch::<f32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// lapack::geqrf(&queue, &mut a, &mut tau)?.check(&queue)?;
    /// let found = a.to_vec(&queue, RowMajor)?;
    /// assert!(found.iter().zip([-5., 0.5]).all(|(x, y)| (x - y).abs() < 1e-5));
}

routine! {
    /// [`geqrf`] with column pivoting, A·P = Q·R. The moduli on R's diagonal do not increase, so they reveal the rank.
    ///
    /// `permutation` is n×1, and has the column of A that each column of A·P was, counted from one. Unlike LAPACK's
    /// `jpvt`, it is only an output. [`orgqr`] and [`ormqr`] take the factors.
    Geqp3: geqp3() is Solver::Geqp3;
    (a: ViewMut<T>, permutation: ViewMut<i32> as B, tau: ViewMut<T> as LIST) -> status;
    example:
    /// let mut a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 3., 0., 4.])?;
    /// let mut permutation = Batch::<i32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// let mut tau = Batch::<f32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// lapack::geqp3(&queue, &mut a, &mut permutation, &mut tau)?.check(&queue)?;
    /// assert_eq!(permutation.to_vec(&queue, RowMajor)?, [2, 1]);
}

routine! {
    /// Forms the leading columns of Q from the `factors` and `tau` of [`geqrf`]. `q` may have up to m columns.
    #[doc(alias = "ungqr")]
    Orgqr: orgqr() is Solver::Orgqr;
    (factors: View<T>, tau: View<T> as LIST, q: ViewMut<T> as B);
    example:
    /// let mut factors = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[3., 4.])?;
    /// let mut tau = Batch::<f32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// lapack::geqrf(&queue, &mut factors, &mut tau)?.check(&queue)?;
    /// let mut q = Batch::<f32>::zeros(&queue, [1, 2, 2], RowMajor)?;
    /// lapack::orgqr(&queue, &factors, &tau, &mut q)?;
    /// let found = q.to_vec(&queue, RowMajor)?;
    /// assert!(found.iter().zip([-0.6, -0.8, -0.8, 0.6]).all(|(x, y)| (x - y).abs() < 1e-5));
}

routine! {
    /// C = op(Q)·C or C·op(Q), for the m×m Q that is given by the `factors` and `tau` of [`geqrf`].
    #[doc(alias = "unmqr")]
    Ormqr: ormqr(side: Side, op: Op) is Solver::Ormqr(side, op);
    (factors: View<T>, tau: View<T> as LIST, c: ViewMut<T> as B);
    example:
    /// let mut factors = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[3., 4.])?;
    /// let mut tau = Batch::<f32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// lapack::geqrf(&queue, &mut factors, &mut tau)?.check(&queue)?;
    /// let mut c = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[3., 4.])?;
    /// lapack::ormqr(&queue, Side::Left, lapack::Op::Adjoint, &factors, &tau, &mut c)?;
    /// let found = c.to_vec(&queue, RowMajor)?;
    /// assert!(found.iter().zip([-5., 0.]).all(|(x, y)| (x - y).abs() < 1e-5));
}

routine! {
    /// Finds the X that minimises ‖A·X − B‖, for an m×n matrix A of full rank. If A is wide, X has minimum norm.
    ///
    /// `b` has max(m, n) rows. On entry the first m hold B, and on exit the first n hold X. Each column of the
    /// remaining rows has the same norm as its residual. A is overwritten.
    ///
    /// An item fails, and its X is NaN, if a diagonal element of R is negligible compared with its column. That detects
    /// columns that are linear combinations of earlier ones. [`gelsd`](super::gelsd) accepts matrices of any rank.
    Gels: gels() is Solver::Gels;
    (a: ViewMut<T>, b: ViewMut<T> as B) -> status;
    example:
    /// let mut a = Batch::<f32>::from_slice(&queue, [1, 3, 2], RowMajor, &[1., 0., 1., 1., 1., 2.])?;
    /// let mut b = Batch::<f32>::from_slice(&queue, [1, 3, 1], RowMajor, &[0., 2., 1.])?;
    /// lapack::gels(&queue, &mut a, &mut b)?.check(&queue)?;
    /// let found = b.to_vec(&queue, RowMajor)?;
    /// assert!(found.iter().zip([0.5, 0.5]).all(|(x, y)| (x - y).abs() < 1e-5));
}

routine! {
    /// The eigendecomposition A = Z·diag(values)·Zᴴ, from the `uplo` triangle of a Hermitian A. The `values` are in
    /// ascending order, and `vectors` receives Z.
    ///
    /// Errors are small relative to the largest value. The results of an item that fails are NaN.
    #[doc(alias = "syev")]
    Heev: heev(uplo: Uplo) is Solver::Heev(uplo);
    (a: View<T>, values: ViewMut<T::Part> as LIST, vectors: ViewMut<T> as B) -> status;
    example:
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[2., 9., 1., 2.])?;
    /// let mut values = Batch::<f32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// let mut z = Batch::<f32>::zeros(&queue, [1, 2, 2], RowMajor)?;
    /// lapack::heev(&queue, Uplo::Lower, &a, &mut values, &mut z)?.check(&queue)?;
    /// let found = values.to_vec(&queue, RowMajor)?;
    /// assert!(found.iter().zip([1., 3.]).all(|(x, y)| (x - y).abs() < 1e-5));
}

routine! {
    /// [`heev`] without the vectors.
    HeevValues: heev_values(uplo: Uplo) is Solver::HeevValues(uplo);
    (a: View<T>, values: ViewMut<T::Part> as LIST) -> status;
    example:
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[2., 1., 9., 2.])?;
    /// let mut values = Batch::<f32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// lapack::heev_values(&queue, Uplo::Upper, &a, &mut values)?.check(&queue)?;
    /// let found = values.to_vec(&queue, RowMajor)?;
    /// assert!(found.iter().zip([1., 3.]).all(|(x, y)| (x - y).abs() < 1e-5));
}

routine! {
    /// The thin singular value decomposition A = U·diag(values)·Vᴴ of an m×n matrix. There are k = min(m, n) `values`,
    /// in descending order. U is m×k, and V is n×k.
    ///
    /// Errors are small relative to the largest value. The results of an item that fails are NaN.
    Gesvd: gesvd() is Solver::Gesvd;
    (a: View<T>, values: ViewMut<T::Part> as LIST, u: ViewMut<T> as B, v: ViewMut<T> as C) -> status;
    example:
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[3., 4.])?;
    /// let mut values = Batch::<f32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// let mut u = Batch::<f32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// let mut v = Batch::<f32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// lapack::gesvd(&queue, &a, &mut values, &mut u, &mut v)?.check(&queue)?;
    /// let found = values.to_vec(&queue, RowMajor)?;
    /// assert!(found.iter().zip([5.]).all(|(x, y)| (x - y).abs() < 1e-5));
}

routine! {
    /// [`gesvd`] without the vectors.
    GesvdValues: gesvd_values() is Solver::GesvdValues;
    (a: View<T>, values: ViewMut<T::Part> as LIST) -> status;
    example:
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[0., -2., 3., 0.])?;
    /// let mut values = Batch::<f32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// lapack::gesvd_values(&queue, &a, &mut values)?.check(&queue)?;
    /// let found = values.to_vec(&queue, RowMajor)?;
    /// assert!(found.iter().zip([3., 2.]).all(|(x, y)| (x - y).abs() < 1e-5));
}

routine! {
    /// Copies the `uplo` triangle of A to B, and fills the other triangle of B with zeros.
    CopyTriangle: copy_triangle(uplo: Uplo) is Solver::CopyTriangle(uplo, Diag::NonUnit);
    (a: View<T>, b: ViewMut<T> as B);
    example:
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 3], RowMajor, &[1., 2., 3., 4., 5., 6.])?;
    /// let mut b = Batch::<f32>::zeros(&queue, [1, 2, 3], RowMajor)?;
    /// lapack::copy_triangle(&queue, Uplo::Upper, &a, &mut b)?;
    /// assert_eq!(b.to_vec(&queue, RowMajor)?, [1., 2., 3., 0., 5., 6.]);
}
