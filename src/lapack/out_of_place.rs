//! Routines that leave their inputs as they are. Small matrices are still read once and written once.

use super::checked::Checked;
use super::declare::routine;
use super::{Plan, Status};
use crate::problem::lapack::{B, C, LIST, Solver};
use crate::{Field, Queue, Result, Uplo, View, ViewMut, c64};

routine! {
    /// [`potrf`](super::potrf) into `factor`, whose other triangle gets zeros.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::RowMajor, Uplo, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[9., 3., 3., 5.])?;
    /// let mut l = Batch::<f32>::zeros(&queue, [1, 2, 2], RowMajor)?;
    /// lapack::potrf_into(&queue, Uplo::Lower, &a, &mut l)?.check(&queue)?;
    /// assert_eq!(l.to_vec(&queue, RowMajor)?, [3., 0., 1., 2.]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    PotrfInto: potrf_into(uplo: Uplo) is Solver::PotrfInto(uplo);
    (a: View<T>, factor: ViewMut<T>) as [C: factor] -> status
}

routine! {
    /// [`getrf`](super::getrf) into `factors`.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::RowMajor, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 2., 4.])?;
    /// let mut factors = Batch::<f32>::zeros(&queue, [1, 2, 2], RowMajor)?;
    /// let mut pivots = Batch::<i32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// lapack::getrf_into(&queue, &a, &mut factors, &mut pivots)?.check(&queue)?;
    /// assert_eq!(factors.to_vec(&queue, RowMajor)?, [2., 4., 0.5, -1.]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    GetrfInto: getrf_into() is Solver::GetrfInto;
    (a: View<T>, factors: ViewMut<T>, pivots: ViewMut<i32>) as [C: factors, LIST: pivots] -> status
}

routine! {
    /// [`geqrf`](super::geqrf) into `factors`.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::RowMajor, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[3., 4.])?;
    /// let mut factors = Batch::<f32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// let mut tau = Batch::<f32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// lapack::geqrf_into(&queue, &a, &mut factors, &mut tau)?.check(&queue)?;
    /// let found = factors.to_vec(&queue, RowMajor)?;
    /// assert!(found.iter().zip([-5., 0.5]).all(|(x, y)| (x - y).abs() < 1e-5));
    /// # Ok::<(), manymat::Error>(())
    /// ```
    GeqrfInto: geqrf_into() is Solver::GeqrfInto;
    (a: View<T>, factors: ViewMut<T>, tau: ViewMut<T>) as [C: factors, LIST: tau] -> status
}

routine! {
    /// [`invert`](super::invert) into `inverse`.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::RowMajor, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 2., 4.])?;
    /// let mut inverse = Batch::<f32>::zeros(&queue, [1, 2, 2], RowMajor)?;
    /// lapack::invert_into(&queue, &a, &mut inverse)?.check(&queue)?;
    /// assert_eq!(inverse.to_vec(&queue, RowMajor)?, [2., -0.5, -1., 0.5]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    InvertInto: invert_into() is Solver::InvertInto;
    (a: View<T>, inverse: ViewMut<T>) as [C: inverse] -> status
}

routine! {
    /// X = A⁻¹·B as by [`gesv`](super::gesv), without keeping the factors.
    ///
    /// An A that is broadcast is factored for each item anew. [`getrs`](super::getrs) avoids that.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order::RowMajor, lapack};
    /// # let queue = Device::best()?.queue()?;
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 2., 4.])?;
    /// let b = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[2., 6.])?;
    /// let mut x = Batch::<f32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// lapack::solve_into(&queue, &a, &b, &mut x)?.check(&queue)?;
    /// assert_eq!(x.to_vec(&queue, RowMajor)?, [1., 1.]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    SolveInto: solve_into() is Solver::SolveInto;
    (a: View<T>, b: View<T>, x: ViewMut<T>) as [B: b, C: x] -> status
}
