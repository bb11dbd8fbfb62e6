//! Eigenvalues of general matrices, the Schur form and Sylvester's equation.

use manymat::lapack::{self, Op, Sign};
use manymat::{blas, c64};
use pyo3::prelude::*;

use super::{Problem, Results};
use crate::argument::Argument;
use crate::call::Call;
use crate::error::{Error, Result};
use crate::operand::Operand;

#[pyfunction]
pub fn eig<'py>(a: &Bound<'py, PyAny>, vectors: bool, check: bool) -> Results<'py> {
    let (py, a) = (a.py(), Argument::new("a", a)?);
    let problem @ Problem { call, a, .. } = &Problem::square(py, &a, None)?;
    let complex = problem.dtype.complex();
    let mut values = problem.per_matrix(complex, &[problem.order()])?;
    let mut vectors = vectors.then(|| problem.per_matrix(complex, &problem.shape)).transpose()?;
    let report = call.solve(problem.batch, check, |queue| {
        let (a, values) = (a.batch_view()?, values.batch_view_mut()?);
        Ok(match &mut vectors {
            Some(vectors) => lapack::geev(queue, a, values, vectors.batch_view_mut()?),
            None => lapack::geev_values(queue, a, values),
        }?)
    })?;
    call.finish([values].into_iter().chain(vectors), report)
}

/// Space for T, Z and the eigenvalues of each matrix of `a`.
fn schur_outputs(call: &Call<'_, '_>, a: &Operand<'_>) -> Result<[Operand<'static>; 3]> {
    let ((batch, item), dtype) =
        (a.shape().split_at(a.shape().len() - 2), a.memory.buffer().dtype());
    Ok([
        call.matrices(dtype, batch, item)?,
        call.matrices(dtype, batch, item)?,
        call.matrices(dtype.complex(), batch, &item[..1])?,
    ])
}

fn gees(
    queue: &manymat::Queue,
    a: &Operand<'_>,
    [t, z, values]: &mut [Operand<'_>; 3],
) -> Result<lapack::Status> {
    Ok(lapack::gees(
        queue,
        a.batch_view()?,
        values.batch_view_mut()?,
        t.batch_view_mut()?,
        z.batch_view_mut()?,
    )?)
}

#[pyfunction]
pub fn schur<'py>(a: &Bound<'py, PyAny>, is_complex: bool, check: bool) -> Results<'py> {
    let (py, a) = (a.py(), Argument::new("a", a)?);
    let Problem { call, a, batch, .. } = &Problem::square(py, &a, None)?.complex_if(is_complex)?;
    let mut outputs = schur_outputs(call, a)?;
    let report = call.solve(batch, check, |queue| gees(queue, a, &mut outputs))?;
    call.finish(outputs.into_iter().take(2), report)
}

/// Bartels and Stewart's method. A Schur form that has failed is NaN, so the status of `trsyl` covers it too.
#[pyfunction]
pub fn solve_sylvester<'py>(
    a: &Bound<'py, PyAny>,
    b: &Bound<'py, PyAny>,
    q: &Bound<'py, PyAny>,
    check: bool,
) -> Results<'py> {
    let (py, arguments) =
        (a.py(), [Argument::new("a", a)?, Argument::new("b", b)?, Argument::new("q", q)?]);
    let (call, dtype, batch) = super::call_on(py, arguments.each_ref(), [2; 3])?;
    let [a, b, q] = arguments.each_ref().map(|it| it.matrices(Error::of_value));
    let [(_, of_a), (_, of_b), (_, shape @ [m, n])] = [a?, b?, q?];
    if [of_a, of_b] != [[m; 2], [n; 2]] {
        let message = format!("`q` is {m}×{n}, so `a` must be {m}×{m} and `b` must be {n}×{n}");
        return Err(Error::of_value(message));
    }
    let decomposed = |argument| {
        let a = call.evenly_spaced(call.input(argument, dtype)?, &batch)?;
        let mut outputs = schur_outputs(&call, &a)?;
        call.run(|queue| gees(queue, &a, &mut outputs)).map(|_| outputs)
    };
    let ([r, u, _], [s, v, _]) = (decomposed(&arguments[0])?, decomposed(&arguments[1])?);
    let q = call.evenly_spaced(call.input(&arguments[2], dtype)?, &batch)?;
    let (mut half, mut x) =
        (call.matrices(dtype, &batch, &shape)?, call.matrices(dtype, &batch, &shape)?);
    let report = call.solve(&batch, check, |queue| {
        let (u, v, one, zero) = (u.batch_view()?, v.batch_view()?, c64::ONE, c64::ZERO);
        blas::gemm(queue, one, u.adjoint(), q.batch_view()?, zero, half.batch_view_mut()?)?;
        blas::gemm(queue, one, half.batch_view()?, v, zero, x.batch_view_mut()?)?;
        let (r, s) = (r.batch_view()?, s.batch_view()?);
        let status =
            lapack::trsyl(queue, Op::Plain, Op::Plain, Sign::Plus, r, s, x.batch_view_mut()?)?;
        blas::gemm(queue, one, u, x.batch_view()?, zero, half.batch_view_mut()?)?;
        blas::gemm(queue, one, half.batch_view()?, v.adjoint(), zero, x.batch_view_mut()?)?;
        Ok(status)
    })?;
    call.finish([x], report)
}
