//! Eigenvalues and singular values.

use manymat::lapack::{self, Op};
use manymat::{Any, Side, Uplo, ViewMut, blas, c64};
use pyo3::prelude::*;

use super::{Problem, Results};
use crate::argument::Argument;
use crate::blas::uplo_of;
use crate::error::Result;

#[pyfunction]
pub fn eigh<'py>(a: &Bound<'py, PyAny>, uplo: &str, vectors: bool, check: bool) -> Results<'py> {
    let (py, uplo, a) = (a.py(), uplo_of(uplo)?, Argument::new("a", a)?);
    let problem @ Problem { call, a, .. } = &Problem::square(py, &a, None)?;
    let mut values = problem.each(problem.dtype.real(), &[problem.order()])?;
    let mut vectors = vectors.then(|| problem.each(problem.dtype, &problem.shape)).transpose()?;
    let report = call.solve(problem.batch, check, |queue| {
        let (a, values) = (a.stack()?, values.stack_mut()?);
        Ok(match &mut vectors {
            Some(vectors) => lapack::heev(queue, uplo, a, values, vectors.stack_mut()?),
            None => lapack::heev_values(queue, uplo, a, values),
        }?)
    })?;
    call.conclude([values].into_iter().chain(vectors), report)
}

impl Problem<'_, '_> {
    /// The same problem on the Hermitian matrices that the lower triangles of `a` define.
    fn mirrored(self) -> Result<Self> {
        let mut whole = self.each(self.dtype, &self.shape)?;
        let (a, mut identity) =
            (self.a.stack()?, self.call.matrices(self.dtype, &[], &self.shape)?);
        // A product with the identity is exact, and takes little time beside the decomposition.
        self.call.run(|queue| {
            blas::set_identity(queue, identity.stack_mut()?)?;
            let (identity, whole) = (identity.stack()?, whole.stack_mut()?);
            Ok(blas::hemm(queue, Side::Left, Uplo::Lower, c64::ONE, a, identity, c64::ZERO, whole)?)
        })?;
        Ok(Self { a: whole, ..self })
    }

    /// Fills the columns of `basis` after the first min(m, n), so that all are orthonormal.
    fn complete(&self, basis: ViewMut<'_, Any>) -> Result<()> {
        let (rows, known) = (basis.view().rows(), self.order());
        if basis.view().cols() == known {
            return Ok(());
        }
        let (mut factors, mut tau) =
            (self.each(self.dtype, &[rows, known])?, self.each(self.dtype, &[known])?);
        // They are the last columns of the Q of the first ones.
        self.call.run(|queue| {
            let (first, mut rest) = basis.split_at_col(known)?;
            blas::copy(queue, first.view(), factors.stack_mut()?)?;
            let _ = lapack::geqrf(queue, factors.stack_mut()?, tau.stack_mut()?)?;
            let (top, bottom) = rest.view_mut().split_at_row(known)?;
            blas::fill(queue, c64::ZERO, top)?;
            blas::set_identity(queue, bottom)?;
            Ok(lapack::ormqr(queue, Side::Left, Op::Plain, factors.stack()?, tau.stack()?, rest)?)
        })
    }
}

#[pyfunction]
pub fn svd<'py>(
    a: &Bound<'py, PyAny>,
    full_matrices: bool,
    compute_uv: bool,
    hermitian: bool,
    check: bool,
) -> Results<'py> {
    let (py, a) = (a.py(), Argument::new("a", a)?);
    let problem = match hermitian {
        true => Problem::square(py, &a, None)?.mirrored()?,
        false => Problem::new(py, &a, None)?,
    };
    let problem @ &Problem { ref call, ref a, dtype, batch, shape: [m, n] } = &problem;
    let k = problem.order();
    let mut values = problem.each(dtype.real(), &[k])?;
    if !compute_uv {
        let report = call.solve(batch, check, |queue| {
            Ok(lapack::gesvd_values(queue, a.stack()?, values.stack_mut()?)?)
        })?;
        return call.conclude([values], report);
    }

    let [left, right] = if full_matrices { [m, n] } else { [k, k] };
    let (mut u, mut vh) = (problem.each(dtype, &[m, left])?, problem.each(dtype, &[right, n])?);
    // The routine gives V, and no view can conjugate what is written to it.
    let mut complex_v = dtype.is_complex().then(|| problem.each(dtype, &[n, right])).transpose()?;
    let mut v = match &mut complex_v {
        Some(v) => v.stack_mut()?,
        None => vh.stack_mut()?.t(),
    };
    let report = call.solve(batch, check, |queue| {
        let (u, v) = (u.stack_mut()?.submatrix(.., ..k)?, v.view_mut().submatrix(.., ..k)?);
        Ok(lapack::gesvd(queue, a.stack()?, values.stack_mut()?, u, v)?)
    })?;
    problem.complete(u.stack_mut()?)?;
    problem.complete(v)?;
    if let Some(v) = &complex_v {
        call.run(|queue| Ok(blas::copy(queue, v.stack()?.adjoint(), vh.stack_mut()?)?))?;
    }
    call.conclude([u, values, vh], report)
}
