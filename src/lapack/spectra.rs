//! Eigenvalues and singular values, in memory of their own.

use super::factors::beside;
use super::{Status, gesvd, gesvd_values, heev, heev_values};
use crate::{Batch, Field, Queue, Result, Uplo, View};

/// A = Z·diag(values)·Zᴴ, from [`eigh`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Eigh<T: Field> {
    /// A column for each matrix, ascending.
    pub values: Batch<T::Part>,
    /// Z, with a column for each value.
    pub vectors: Batch<T>,
    /// Which matrices were not finite.
    pub status: Status,
}

/// A = U·diag(values)·Vᴴ, from [`svd`]. For A of m×n, there are min(m, n) values.
#[derive(Debug)]
#[non_exhaustive]
pub struct Svd<T: Field> {
    /// A column for each matrix, descending.
    pub values: Batch<T::Part>,
    /// U, with m rows and a column for each value.
    pub u: Batch<T>,
    /// V, with n rows and a column for each value.
    pub v: Batch<T>,
    /// Which matrices were not finite.
    pub status: Status,
}

fn values_of<T: Field>(queue: &Queue, a: View<'_, T>) -> Result<Batch<T::Part>> {
    beside(queue, a, a.dtype().real(), [a.rows().min(a.cols()), 1])
}

/// The eigenvalues and vectors of Hermitian matrices, from the triangle `uplo`: see [`heev`].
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
    let (mut values, mut vectors) =
        (values_of(queue, a)?, beside(queue, a, a.dtype(), a.matrix_shape())?);
    let status = heev(queue, uplo, a, &mut values, &mut vectors)?;
    Ok(Eigh { values, vectors, status })
}

/// The values of [`eigh`] alone.
pub fn eigenvalues<'a, T: Field>(
    queue: &Queue,
    uplo: Uplo,
    a: impl Into<View<'a, T>>,
) -> Result<(Batch<T::Part>, Status)> {
    let a = a.into();
    let mut values = values_of(queue, a)?;
    heev_values(queue, uplo, a, &mut values).map(|status| (values, status))
}

/// The thin singular value decomposition: see [`gesvd`].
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
    let vectors = |rows| beside(queue, a, a.dtype(), [rows, values.rows()]);
    let (mut u, mut v) = (vectors(a.rows())?, vectors(a.cols())?);
    let status = gesvd(queue, a, &mut values, &mut u, &mut v)?;
    Ok(Svd { values, u, v, status })
}

/// The values of [`svd`] alone.
pub fn singular_values<'a, T: Field>(
    queue: &Queue,
    a: impl Into<View<'a, T>>,
) -> Result<(Batch<T::Part>, Status)> {
    let a = a.into();
    let mut values = values_of(queue, a)?;
    gesvd_values(queue, a, &mut values).map(|status| (values, status))
}
