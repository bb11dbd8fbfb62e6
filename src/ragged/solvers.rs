//! The factorisations and solves on ragged batches of square matrices.

use super::call::solve;
use super::{View, ViewMut};
use crate::error::failure::Failure;
use crate::lapack::status::Meaning;
use crate::lapack::{Op, Status};
use crate::problem::lapack::Solver;
use crate::{Any, Diag, Field, Float, Queue, Result, Side, Uplo, c64};

fn factor(
    queue: &Queue,
    solver: Solver,
    a: View<'_, Any>,
    pivots: View<'_, Any>,
) -> Result<Status> {
    let failure =
        if solver == Solver::Invert { Failure::SingularOrOverflow } else { solver.failure() };
    let status = Status::allocate(queue, Meaning::of_list(failure, a.shapes.count()))?;
    solve(queue, solver, c64::ONE, [a, a, pivots], Some(&status))?;
    Ok(status)
}

/// [`blas::trsm`](crate::blas::trsm).
pub fn trsm<'a, T: Field>(
    queue: &Queue,
    side: Side,
    uplo: Uplo,
    diag: Diag,
    alpha: T::Scalar,
    a: impl Into<View<'a, T>>,
    b: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    let (a, b) = (a.into().erase(), b.into().0.erase());
    solve(queue, Solver::Trsm(side, uplo, diag), alpha.to_c64(), [a, b, a], None)
}

/// [`lapack::potrf`](crate::lapack::potrf).
pub fn potrf<'a, T: Field>(
    queue: &Queue,
    uplo: Uplo,
    a: impl Into<ViewMut<'a, T>>,
) -> Result<Status> {
    let a = a.into().0.erase();
    factor(queue, Solver::Potrf(uplo), a, a)
}

/// [`lapack::potrs`](crate::lapack::potrs).
pub fn potrs<'a, T: Field>(
    queue: &Queue,
    uplo: Uplo,
    factor: impl Into<View<'a, T>>,
    b: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    let (factor, b) = (factor.into().erase(), b.into().0.erase());
    solve(queue, Solver::Potrs(uplo), c64::ONE, [factor, b, factor], None)
}

/// [`lapack::getrf`](crate::lapack::getrf), with a column of pivots for each matrix.
pub fn getrf<'a, T: Field>(
    queue: &Queue,
    a: impl Into<ViewMut<'a, T>>,
    pivots: impl Into<ViewMut<'a, i32>>,
) -> Result<Status> {
    factor(queue, Solver::Getrf, a.into().0.erase(), pivots.into().0.erase())
}

/// [`lapack::getrs`](crate::lapack::getrs).
pub fn getrs<'a, T: Field>(
    queue: &Queue,
    op: Op,
    factors: impl Into<View<'a, T>>,
    pivots: impl Into<View<'a, i32>>,
    b: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    let views = [factors.into().erase(), b.into().0.erase(), pivots.into().erase()];
    solve(queue, Solver::Getrs(op), c64::ONE, views, None)
}

/// [`lapack::invert`](crate::lapack::invert).
pub fn invert<'a, T: Field>(queue: &Queue, a: impl Into<ViewMut<'a, T>>) -> Result<Status> {
    let a = a.into().0.erase();
    factor(queue, Solver::Invert, a, a)
}
