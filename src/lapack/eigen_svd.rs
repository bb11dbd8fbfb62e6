//! Eigendecompositions and SVDs that allocate their results.

use super::factors::allocate_like;
use super::{Status, gees, geev, gesvd, gesvd_values, heev, heev_values};
use crate::{Batch, Field, Queue, Result, Uplo, View};

/// A = Z·diag(values)·Zᴴ, from [`eigh`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Eigh<T: Field> {
    /// The eigenvalues in ascending order, as one column for each matrix.
    pub values: Batch<T::Part>,
    /// The eigenvectors Z, with a column for each value.
    pub vectors: Batch<T>,
    /// Which matrices were not finite.
    pub status: Status,
}

/// A = U·diag(values)·Vᴴ, from [`svd`]. For an m×n matrix, there are min(m, n) values.
#[derive(Debug)]
#[non_exhaustive]
pub struct Svd<T: Field> {
    /// The singular values in descending order, as one column for each matrix.
    pub values: Batch<T::Part>,
    /// U, with m rows and a column for each value.
    pub u: Batch<T>,
    /// V, with n rows and a column for each value.
    pub v: Batch<T>,
    /// Which matrices were not finite.
    pub status: Status,
}

/// A·V = V·diag(values), from [`eig`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Eig<T: Field> {
    /// The eigenvalues, as one column for each matrix.
    pub values: Batch<T::Complex>,
    /// The right eigenvectors V, with a column for each value.
    pub vectors: Batch<T::Complex>,
    /// Which matrices were not finite.
    pub status: Status,
}

/// A = Z·T·Zᴴ, from [`schur`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Schur<T: Field> {
    /// The eigenvalues in the order of T's diagonal, as one column for each matrix.
    pub values: Batch<T::Complex>,
    /// The Schur form T.
    pub t: Batch<T>,
    /// The Schur vectors Z.
    pub z: Batch<T>,
    /// Which matrices were not finite.
    pub status: Status,
}

fn values_of<T: Field>(queue: &Queue, a: View<'_, T>) -> Result<Batch<T::Part>> {
    allocate_like(queue, a, a.dtype().real(), [a.rows().min(a.cols()), 1])
}

/// The eigenvalues and eigenvectors of Hermitian matrices, from their `uplo` triangle. See [`heev`].
///
/// ```
/// # use manymat::{Batch, Device, Order::RowMajor, Uplo, lapack};
/// # let queue = Device::best()?.queue()?;
/// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[5., 0., 0., 2.])?;
/// let eigh = lapack::eigh(&queue, Uplo::Lower, &a)?;
/// eigh.status.check(&queue)?;
/// assert_eq!(eigh.values.to_vec(&queue, RowMajor)?, [2., 5.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn eigh<'a, T: Field>(queue: &Queue, uplo: Uplo, a: impl Into<View<'a, T>>) -> Result<Eigh<T>> {
    let a = a.into();
    let mut values = values_of(queue, a)?;
    let mut vectors = allocate_like(queue, a, a.dtype(), a.matrix_shape())?;
    let status = heev(queue, uplo, a, &mut values, &mut vectors)?;
    Ok(Eigh { values, vectors, status })
}

/// The eigenvalues of **Hermitian** matrices, which is [`eigh`] without the eigenvectors. Only the `uplo` triangle is
/// read. For any other matrix, use [`eig`] or [`geev_values`](super::geev_values).
pub fn eigenvalues<'a, T: Field>(
    queue: &Queue,
    uplo: Uplo,
    a: impl Into<View<'a, T>>,
) -> Result<(Batch<T::Part>, Status)> {
    let a = a.into();
    let mut values = values_of(queue, a)?;
    heev_values(queue, uplo, a, &mut values).map(|status| (values, status))
}

/// The eigenvalues and right eigenvectors of general matrices. See [`geev`].
///
/// ```
/// # use manymat::{Batch, Device, Order::RowMajor, c32, lapack};
/// # let queue = Device::best()?.queue()?;
/// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[0., -4., 1., 0.])?;
/// let eig = lapack::eig(&queue, &a)?;
/// eig.status.check(&queue)?;
/// assert!((eig.values.to_vec(&queue, RowMajor)?[0] - c32::new(0., 2.)).l1_norm() < 1e-5);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn eig<'a, T: Field>(queue: &Queue, a: impl Into<View<'a, T>>) -> Result<Eig<T>> {
    let a = a.into();
    let mut values = allocate_like(queue, a, a.dtype().complex(), [a.rows(), 1])?;
    let mut vectors = allocate_like(queue, a, a.dtype().complex(), a.matrix_shape())?;
    let status = geev(queue, a, &mut values, &mut vectors)?;
    Ok(Eig { values, vectors, status })
}

/// The Schur decomposition of general matrices. See [`gees`].
pub fn schur<'a, T: Field>(queue: &Queue, a: impl Into<View<'a, T>>) -> Result<Schur<T>> {
    let a = a.into();
    let mut values = allocate_like(queue, a, a.dtype().complex(), [a.rows(), 1])?;
    let square = || allocate_like(queue, a, a.dtype(), a.matrix_shape());
    let (mut t, mut z) = (square()?, square()?);
    let status = gees(queue, a, &mut values, &mut t, &mut z)?;
    Ok(Schur { values, t, z, status })
}

/// The thin singular value decomposition. See [`gesvd`].
///
/// ```
/// # use manymat::{Batch, Device, Order::RowMajor, lapack};
/// # let queue = Device::best()?.queue()?;
/// let a = Batch::<f32>::from_slice(&queue, [1, 2, 3], RowMajor, &[2., 0., 0., 0., -4., 0.])?;
/// let svd = lapack::svd(&queue, &a)?;
/// svd.status.check(&queue)?;
/// assert_eq!(svd.values.to_vec(&queue, RowMajor)?, [4., 2.]);
/// assert_eq!([svd.v.rows(), svd.v.cols()], [3, 2]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn svd<'a, T: Field>(queue: &Queue, a: impl Into<View<'a, T>>) -> Result<Svd<T>> {
    let a = a.into();
    let mut values = values_of(queue, a)?;
    let vectors = |rows| allocate_like(queue, a, a.dtype(), [rows, values.rows()]);
    let (mut u, mut v) = (vectors(a.rows())?, vectors(a.cols())?);
    let status = gesvd(queue, a, &mut values, &mut u, &mut v)?;
    Ok(Svd { values, u, v, status })
}

/// [`svd`] without the singular vectors.
pub fn singular_values<'a, T: Field>(
    queue: &Queue,
    a: impl Into<View<'a, T>>,
) -> Result<(Batch<T::Part>, Status)> {
    let a = a.into();
    let mut values = values_of(queue, a)?;
    gesvd_values(queue, a, &mut values).map(|status| (values, status))
}
