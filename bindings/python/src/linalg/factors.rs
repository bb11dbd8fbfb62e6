//! Cholesky, LU with the determinant, and QR.

use manymat::{DType, Queue, Uplo, lapack, ops};
use pyo3::prelude::*;

use super::{Problem, Results, call_on};
use crate::argument::Argument;
use crate::blas::choice;
use crate::call::Report;
use crate::error::{Error, Result};
use crate::operand::Operand;

#[pyfunction]
pub fn cholesky<'py>(a: &Bound<'py, PyAny>, upper: bool, check: bool) -> Results<'py> {
    let (py, a) = (a.py(), Argument::new("a", a)?);
    let problem @ Problem { call, a, .. } = &Problem::square(py, &a, None)?;
    let uplo = if upper { Uplo::Upper } else { Uplo::Lower };
    let mut factor = problem.per_matrix(problem.dtype, &problem.shape)?;
    let report = call.solve(problem.batch, check, |queue| {
        Ok(lapack::potrf_into(queue, uplo, a.batch_view()?, factor.batch_view_mut()?)?)
    })?;
    call.finish([factor], report)
}

impl Problem<'_, '_> {
    /// The packed factors and the pivots.
    pub(super) fn lu(&self, check: bool) -> Result<([Operand<'static>; 2], Report)> {
        let (a, mut factors) = (self.a.batch_view()?, self.per_matrix(self.dtype, &self.shape)?);
        let mut pivots = self.per_matrix(DType::I32, &[self.order()])?;
        let report = self.call.solve(self.batch, check, |queue| {
            Ok(lapack::getrf_into(
                queue,
                a,
                factors.batch_view_mut()?,
                pivots.batch_view_mut()?.typed()?,
            )?)
        })?;
        Ok(([factors, pivots], report))
    }
}

#[pyfunction]
pub fn lu_factor<'py>(a: &Bound<'py, PyAny>, check: bool) -> Results<'py> {
    let (py, a) = (a.py(), Argument::new("a", a)?);
    let problem = Problem::new(py, &a, None)?;
    let (results, report) = problem.lu(check)?;
    problem.call.finish(results, report)
}

#[pyfunction]
pub fn det<'py>(a: &Bound<'py, PyAny>, log: bool) -> Results<'py> {
    let (py, a) = (a.py(), Argument::new("a", a)?);
    let problem @ Problem { call, a, .. } = &Problem::square(py, &a, None)?;
    let mut det = problem.per_matrix(problem.dtype, &[])?;
    let mut logarithm = log.then(|| problem.per_matrix(problem.dtype.real(), &[])).transpose()?;
    call.run(|queue| {
        let (a, det) = (a.batch_view()?, det.batch_view_mut()?);
        Ok(match &mut logarithm {
            Some(logarithm) => lapack::log_determinant(queue, a, det, logarithm.batch_view_mut()?),
            None => lapack::determinant(queue, a, det),
        }?)
    })?;
    call.results([det].into_iter().chain(logarithm))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Reduced,
    Complete,
    R,
    Raw,
}

#[pyfunction]
pub fn qr<'py>(a: &Bound<'py, PyAny>, mode: &str) -> Results<'py> {
    use Mode::*;
    let modes = [("reduced", Reduced), ("complete", Complete), ("r", R), ("raw", Raw)];
    let (py, mode, a) = (a.py(), choice("mode", mode, &modes)?, Argument::new("a", a)?);
    let problem @ &Problem { ref call, ref a, dtype, shape: [m, n], .. } =
        &Problem::new(py, &a, None)?;
    // The status is ignored. It only reports matrices that are not finite, for which NumPy does not raise.
    if mode == Raw {
        let mut transposed = problem.per_matrix(dtype, &[n, m])?;
        let mut tau = problem.per_matrix(dtype, &[problem.order()])?;
        let _ = call.run(|queue| {
            Ok(lapack::geqrf_into(
                queue,
                a.batch_view()?,
                transposed.batch_view_mut()?.t(),
                tau.batch_view_mut()?,
            )?)
        })?;
        return call.results([transposed, tau]);
    }
    let inner = if mode == Complete { m } else { problem.order() };
    let mut r = problem.per_matrix(dtype, &[inner, n])?;
    let mut q = (mode != R).then(|| problem.per_matrix(dtype, &[m, inner])).transpose()?;
    if let Some(q) = q.as_mut().filter(|_| inner == problem.order()) {
        let _ = call.run(|queue| {
            Ok(lapack::qr_into(queue, a.batch_view()?, q.batch_view_mut()?, r.batch_view_mut()?)?)
        })?;
    } else {
        let mut factors = problem.per_matrix(dtype, &[m, n])?;
        let mut tau = problem.per_matrix(dtype, &[problem.order()])?;
        call.run(|queue| {
            let _ = lapack::geqrf_into(
                queue,
                a.batch_view()?,
                factors.batch_view_mut()?,
                tau.batch_view_mut()?,
            )?;
            unpack_qr(queue, [&factors, &tau], q.as_mut(), &mut r)
        })?;
    }
    call.results(q.into_iter().chain([r]))
}

/// The Q of as many reflectors as `tau` has elements. It has the shape of `reflectors`.
#[pyfunction]
pub fn householder_product<'py>(
    reflectors: &Bound<'py, PyAny>,
    tau: &Bound<'py, PyAny>,
) -> Results<'py> {
    let (py, a, tau) = (tau.py(), Argument::new("A", reflectors)?, Argument::new("tau", tau)?);
    let (call, dtype, batch) = call_on(py, [&a, &tau], [2, 1])?;
    let ((_, shape), count) = (a.matrices(Error::of_value)?, tau.shape()[tau.shape().len() - 1]);
    let a = call.evenly_spaced(call.input(&a, dtype)?, &batch)?;
    let tau = call.evenly_spaced(call.input(&tau, dtype)?.into_columns(), &batch)?;
    let mut q = call.matrices(dtype, &batch, &shape)?;
    call.run(|queue| {
        let reflectors = a.batch_view()?.submatrix(.., ..count)?;
        Ok(lapack::orgqr(queue, reflectors, tau.batch_view()?, q.batch_view_mut()?)?)
    })?;
    call.results([q])
}

fn unpack_qr(
    queue: &Queue,
    [factors, tau]: [&Operand<'_>; 2],
    q: Option<&mut Operand<'_>>,
    r: &mut Operand<'_>,
) -> Result<()> {
    let (factors, r) = (factors.batch_view()?, r.batch_view_mut()?);
    if let Some(q) = q {
        lapack::orgqr(queue, factors, tau.batch_view()?, q.batch_view_mut()?)?;
    }
    Ok(lapack::copy_triangle(queue, Uplo::Upper, factors.submatrix(..r.view().rows(), ..)?, r)?)
}

/// The permutation counts from zero, as in SciPy.
#[pyfunction]
pub fn pivoted_qr<'py>(a: &Bound<'py, PyAny>, mode: &str) -> Results<'py> {
    use Mode::*;
    let mode = choice("mode", mode, &[("reduced", Reduced), ("complete", Complete), ("r", R)])?;
    let (py, a) = (a.py(), Argument::new("a", a)?);
    let problem @ &Problem { ref call, ref a, dtype, batch, shape: [m, n] } =
        &Problem::new(py, &a, None)?;
    let inner = if mode == Complete { m } else { problem.order() };
    let (mut factors, mut tau) =
        (call.copy_of(a, batch)?, problem.per_matrix(dtype, &[problem.order()])?);
    let mut q = (mode != R).then(|| problem.per_matrix(dtype, &[m, inner])).transpose()?;
    let (mut r, mut numbers) =
        (problem.per_matrix(dtype, &[inner, n])?, problem.per_matrix(DType::I32, &[n])?);
    let mut permutation = problem.per_matrix(DType::I32, &[n])?;
    call.run(|queue| {
        let _ = lapack::geqp3(
            queue,
            factors.batch_view_mut()?,
            numbers.batch_view_mut()?.typed()?,
            tau.batch_view_mut()?,
        )?;
        let one = ops::iota(DType::I32, 1, 1, 0).run(queue)?;
        let from_zero = ops::sub(numbers.batch_view()?.tensor()?, &one);
        from_zero.run_into(queue, permutation.batch_view_mut()?.tensor()?)?;
        unpack_qr(queue, [&factors, &tau], q.as_mut(), &mut r)
    })?;
    call.results(q.into_iter().chain([r, permutation]))
}
