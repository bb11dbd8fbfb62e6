//! Cholesky, LU with the determinant, and QR.

use manymat::{DType, Uplo, lapack};
use pyo3::prelude::*;

use super::{Problem, Results};
use crate::argument::Argument;
use crate::blas::choice;
use crate::call::Report;
use crate::error::Result;
use crate::operand::Operand;

#[pyfunction]
pub fn cholesky<'py>(a: &Bound<'py, PyAny>, upper: bool, check: bool) -> Results<'py> {
    let (py, a) = (a.py(), Argument::new("a", a)?);
    let problem @ Problem { call, a, .. } = &Problem::square(py, &a, None)?;
    let uplo = if upper { Uplo::Upper } else { Uplo::Lower };
    let mut factor = problem.each(problem.dtype, &problem.shape)?;
    let report = call.solve(problem.batch, check, |queue| {
        Ok(lapack::potrf_into(queue, uplo, a.stack()?, factor.stack_mut()?)?)
    })?;
    call.conclude([factor], report)
}

impl Problem<'_, '_> {
    /// The packed factors and the pivots.
    pub(super) fn lu(&self, check: bool) -> Result<([Operand<'static>; 2], Report)> {
        let (a, mut factors) = (self.a.stack()?, self.each(self.dtype, &self.shape)?);
        let mut pivots = self.each(DType::I32, &[self.order()])?;
        let report = self.call.solve(self.batch, check, |queue| {
            Ok(lapack::getrf_into(queue, a, factors.stack_mut()?, pivots.stack_mut()?.typed()?)?)
        })?;
        Ok(([factors, pivots], report))
    }

    /// The signs of the determinants, and the logarithms of their moduli.
    fn log_det(&self) -> Result<[Operand<'static>; 2]> {
        let ([factors, pivots], _) = self.lu(false)?;
        let (mut sign, mut log) = (self.each(self.dtype, &[])?, self.each(self.dtype.real(), &[])?);
        self.call.run(|queue| {
            let (factors, pivots) = (factors.stack()?, pivots.stack()?.typed()?);
            Ok(lapack::log_det(queue, factors, pivots, sign.stack_mut()?, log.stack_mut()?)?)
        })?;
        Ok([sign, log])
    }
}

#[pyfunction]
pub fn lu_factor<'py>(a: &Bound<'py, PyAny>, check: bool) -> Results<'py> {
    let (py, a) = (a.py(), Argument::new("a", a)?);
    let problem = Problem::new(py, &a, None)?;
    let (results, report) = problem.lu(check)?;
    problem.call.conclude(results, report)
}

#[pyfunction]
pub fn det<'py>(a: &Bound<'py, PyAny>, log: bool) -> Results<'py> {
    let (py, a) = (a.py(), Argument::new("a", a)?);
    let problem @ Problem { call, .. } = &Problem::square(py, &a, None)?;
    if log {
        return call.results(problem.log_det()?);
    }
    let (([factors, pivots], _), mut det) = (problem.lu(false)?, problem.each(problem.dtype, &[])?);
    call.run(|queue| {
        Ok(lapack::det(queue, factors.stack()?, pivots.stack()?.typed()?, det.stack_mut()?)?)
    })?;
    call.results([det])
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
    let mut tau = problem.each(dtype, &[problem.order()])?;
    // NumPy does not raise for a matrix that is not finite, which is all that the status tells.
    if mode == Raw {
        let mut transposed = problem.each(dtype, &[n, m])?;
        let _ = call.run(|queue| {
            Ok(lapack::geqrf_into(
                queue,
                a.stack()?,
                transposed.stack_mut()?.t(),
                tau.stack_mut()?,
            )?)
        })?;
        return call.results([transposed, tau]);
    }
    let inner = if mode == Complete { m } else { problem.order() };
    let (mut factors, mut r) = (problem.each(dtype, &[m, n])?, problem.each(dtype, &[inner, n])?);
    let mut q = (mode != R).then(|| problem.each(dtype, &[m, inner])).transpose()?;
    call.run(|queue| {
        let _ = lapack::geqrf_into(queue, a.stack()?, factors.stack_mut()?, tau.stack_mut()?)?;
        if let Some(q) = &mut q {
            lapack::orgqr(queue, factors.stack()?, tau.stack()?, q.stack_mut()?)?;
        }
        let top = factors.stack()?.submatrix(..inner, ..)?;
        Ok(lapack::copy_triangle(queue, Uplo::Upper, top, r.stack_mut()?)?)
    })?;
    call.results(q.into_iter().chain([r]))
}
