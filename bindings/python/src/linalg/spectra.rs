//! Eigenvalues and singular values.

use manymat::lapack::{self, Op};
use manymat::{Any, Side, Uplo, ViewMut, blas, c64};
use pyo3::prelude::*;

use super::{Problem, Results, call_on};
use crate::argument::Argument;
use crate::blas::uplo_of;
use crate::error::{Error, Result};

#[pyfunction]
pub fn eigh<'py>(a: &Bound<'py, PyAny>, uplo: &str, vectors: bool, check: bool) -> Results<'py> {
    let (py, uplo, a) = (a.py(), uplo_of(uplo)?, Argument::new("a", a)?);
    let problem @ Problem { call, a, .. } = &Problem::square(py, &a, None)?;
    let mut values = problem.per_matrix(problem.dtype.real(), &[problem.order()])?;
    let mut vectors =
        vectors.then(|| problem.per_matrix(problem.dtype, &problem.shape)).transpose()?;
    let report = call.solve(problem.batch, check, |queue| {
        let (a, values) = (a.batch_view()?, values.batch_view_mut()?);
        Ok(match &mut vectors {
            Some(vectors) => lapack::heev(queue, uplo, a, values, vectors.batch_view_mut()?),
            None => lapack::heev_values(queue, uplo, a, values),
        }?)
    })?;
    call.finish([values].into_iter().chain(vectors), report)
}

#[pyfunction]
pub fn generalized_eigh<'py>(
    a: &Bound<'py, PyAny>,
    b: &Bound<'py, PyAny>,
    uplo: &str,
    check: bool,
) -> Results<'py> {
    let (py, uplo, a, b) = (a.py(), uplo_of(uplo)?, Argument::new("a", a)?, Argument::new("b", b)?);
    let ((call, dtype, batch), (_, [n, _])) =
        (call_on(py, [&a, &b], [2; 2])?, a.matrices(Error::of_linalg)?);
    let [a, b] = [&a, &b].map(|it| call.evenly_spaced(call.input(it, dtype)?, &batch));
    let (a, b) = (a?, b?);
    let (mut values, mut vectors) =
        (call.matrices(dtype.real(), &batch, &[n])?, call.matrices(dtype, &batch, &[n; 2])?);
    let report = call.solve(&batch, check, |queue| {
        let (values, vectors) = (values.batch_view_mut()?, vectors.batch_view_mut()?);
        Ok(lapack::hegv(queue, uplo, a.batch_view()?, b.batch_view()?, values, vectors)?)
    })?;
    call.finish([values, vectors], report)
}

impl<'a, 'py> Problem<'a, 'py> {
    /// If `a` is `hermitian`, only its lower triangle is read.
    pub(super) fn maybe_hermitian(
        py: Python<'py>,
        a: &'a Argument<'a>,
        hermitian: bool,
    ) -> Result<Self> {
        if hermitian {
            Self::square(py, a, None)?.expand_hermitian()
        } else {
            Self::new(py, a, None)
        }
    }

    /// The same problem, with the lower triangles of `a` expanded to full Hermitian matrices.
    fn expand_hermitian(self) -> Result<Self> {
        let mut whole = self.per_matrix(self.dtype, &self.shape)?;
        let (a, mut identity) =
            (self.a.batch_view()?, self.call.matrices(self.dtype, &[], &self.shape)?);
        // A product with the identity is exact, and takes little time compared with the decomposition.
        self.call.run(|queue| {
            blas::set_identity(queue, identity.batch_view_mut()?)?;
            let (identity, whole) = (identity.batch_view()?, whole.batch_view_mut()?);
            Ok(blas::hemm(queue, Side::Left, Uplo::Lower, c64::ONE, a, identity, c64::ZERO, whole)?)
        })?;
        Ok(Self { a: whole, ..self })
    }

    /// Extends the first min(m, n) columns of `basis` to a complete orthonormal basis.
    fn complete_basis(&self, basis: ViewMut<'_, Any>) -> Result<()> {
        let (rows, known) = (basis.view().rows(), self.order());
        if basis.view().cols() == known {
            return Ok(());
        }
        let (mut factors, mut tau) =
            (self.per_matrix(self.dtype, &[rows, known])?, self.per_matrix(self.dtype, &[known])?);
        // The missing columns are the trailing columns of Q in a QR factorisation of the known ones.
        self.call.run(|queue| {
            let (first, mut rest) = basis.split_at_col(known)?;
            blas::copy(queue, first.view(), factors.batch_view_mut()?)?;
            let _ = lapack::geqrf(queue, factors.batch_view_mut()?, tau.batch_view_mut()?)?;
            let (top, bottom) = rest.view_mut().split_at_row(known)?;
            blas::fill(queue, c64::ZERO, top)?;
            blas::set_identity(queue, bottom)?;
            Ok(lapack::ormqr(
                queue,
                Side::Left,
                Op::Plain,
                factors.batch_view()?,
                tau.batch_view()?,
                rest,
            )?)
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
    let problem = Problem::maybe_hermitian(py, &a, hermitian)?;
    let problem @ &Problem { ref call, ref a, dtype, batch, shape: [m, n] } = &problem;
    let k = problem.order();
    let mut values = problem.per_matrix(dtype.real(), &[k])?;
    if !compute_uv {
        let report = call.solve(batch, check, |queue| {
            Ok(lapack::gesvd_values(queue, a.batch_view()?, values.batch_view_mut()?)?)
        })?;
        return call.finish([values], report);
    }

    let [left, right] = if full_matrices { [m, n] } else { [k, k] };
    let (mut u, mut vh) =
        (problem.per_matrix(dtype, &[m, left])?, problem.per_matrix(dtype, &[right, n])?);
    // `gesvd` returns V. A transposed view turns that into Vᴴ for real types, but an output view cannot
    // conjugate, so complex types need a copy.
    let mut complex_v =
        dtype.is_complex().then(|| problem.per_matrix(dtype, &[n, right])).transpose()?;
    let mut v = match &mut complex_v {
        Some(v) => v.batch_view_mut()?,
        None => vh.batch_view_mut()?.t(),
    };
    let report = call.solve(batch, check, |queue| {
        let (u, v) = (u.batch_view_mut()?.submatrix(.., ..k)?, v.view_mut().submatrix(.., ..k)?);
        Ok(lapack::gesvd(queue, a.batch_view()?, values.batch_view_mut()?, u, v)?)
    })?;
    problem.complete_basis(u.batch_view_mut()?)?;
    problem.complete_basis(v)?;
    if let Some(v) = &complex_v {
        call.run(|queue| Ok(blas::copy(queue, v.batch_view()?.adjoint(), vh.batch_view_mut()?)?))?;
    }
    call.finish([u, values, vh], report)
}
