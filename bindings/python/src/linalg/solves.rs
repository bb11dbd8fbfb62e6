//! Linear systems, inverses and least squares.

use manymat::lapack::{self, Op};
use manymat::{DType, blas};
use pyo3::prelude::*;

use super::failures::{Method, Solution};
use super::{Problem, Results};
use crate::argument::Argument;
use crate::error::{Error, Result};
use crate::geometry::{Shape, broadcast, count};
use crate::operand::Operand;

impl<'a, 'py> Problem<'a, 'py> {
    /// Returns the right-hand sides as matrices, and the batch axes of the solution. As in NumPy, `b` is a vector
    /// only if it has exactly one axis.
    fn right_hand_sides(&self, b: &'a Argument<'a>) -> Result<(Operand<'a>, Shape)> {
        let (batch, rows) = match b.shape() {
            &[rows] => (&[][..], rows),
            _ => b.matrices(Error::of_value).map(|(batch, [rows, _])| (batch, rows))?,
        };
        if rows != self.shape[0] {
            let (shape, [m, n]) = (b.shape(), self.shape);
            let message =
                format!("`b` has shape {shape:?}, but needs {m} rows, because `a` is {m}×{n}");
            return Err(Error::of_value(message));
        }
        let (batch, rhs) = (broadcast([self.batch, batch])?, self.call.input(b, self.dtype)?);
        Ok((if b.shape().len() == 1 { rhs.into_columns() } else { rhs }, batch))
    }
}

#[pyfunction]
pub fn solve<'py>(a: &Bound<'py, PyAny>, b: &Bound<'py, PyAny>, check: bool) -> Results<'py> {
    let (py, a, b) = (a.py(), Argument::new("a", a)?, Argument::new("b", b)?);
    let problem @ Problem { call, a, .. } = &Problem::square(py, &a, Some(&b))?;
    let (rhs, batch) = problem.right_hand_sides(&b)?;
    let mut x = call.matrices(problem.dtype, &batch, &rhs.shape()[rhs.geometry.rank() - 2..])?;
    let is_shared = count(&batch) != count(problem.batch);
    let rhs = if is_shared { rhs } else { call.evenly_spaced(rhs, &batch)? };
    let report = if !is_shared {
        call.solve(problem.batch, check, |queue| {
            Ok(lapack::solve_into(queue, a.batch_view()?, rhs.batch_view()?, x.batch_view_mut()?)?)
        })?
    } else {
        // Each matrix is broadcast to several right-hand sides, so factor it only once.
        let ([factors, pivots], report) = problem.lu(check)?;
        call.run(|queue| {
            x.copy_from(queue, &rhs)?;
            x.write_from([&factors, &pivots], |[factors, pivots], x| {
                lapack::getrs(queue, Op::Plain, factors, pivots.typed()?, x)
            })
        })?;
        report
    };
    let method = if is_shared { Method::SharedLu } else { Method::Lu };
    problem.finish(Solution { x, batch: &batch, rhs: Some(&rhs), method }, report)
}

#[pyfunction]
pub fn inv<'py>(a: &Bound<'py, PyAny>, check: bool) -> Results<'py> {
    let (py, a) = (a.py(), Argument::new("a", a)?);
    let problem @ Problem { call, a, .. } = &Problem::square(py, &a, None)?;
    let mut inverse = problem.per_matrix(problem.dtype, &problem.shape)?;
    let report = call.solve(problem.batch, check, |queue| {
        Ok(lapack::invert_into(queue, a.batch_view()?, inverse.batch_view_mut()?)?)
    })?;
    let (x, batch) = (inverse, problem.batch);
    problem.finish(Solution { x, batch, rhs: None, method: Method::Lu }, report)
}

#[pyfunction]
pub fn lstsq<'py>(
    a: &Bound<'py, PyAny>,
    b: &Bound<'py, PyAny>,
    rcond: Option<f64>,
    check: bool,
) -> Results<'py> {
    let (py, a, b) = (a.py(), Argument::new("a", a)?, Argument::new("b", b)?);
    let problem @ &Problem { ref call, dtype, shape: [m, n], .. } =
        &Problem::new(py, &a, Some(&b))?;
    let (rhs, batch) = problem.right_hand_sides(&b)?;
    let columns = &rhs.shape()[rhs.geometry.rank() - 1..];
    let with_rows = |rows| call.matrices(dtype, &batch, &[&[rows], columns].concat());
    let (mut factors, mut both, mut x) =
        (call.copy_of(&problem.a, &batch)?, with_rows(m.max(n))?, with_rows(n)?);
    let mut ranks = call.matrices(DType::I32, &batch, &[])?;
    let report = call.solve(&batch, check, |queue| {
        both.write_from([&rhs], |[b], both| blas::copy(queue, b, both.submatrix(..m, ..)?))?;
        let ranks = ranks.batch_view_mut()?.typed()?;
        let status =
            lapack::gelsd(queue, rcond, factors.batch_view_mut()?, both.batch_view_mut()?, ranks)?;
        blas::copy(queue, both.batch_view()?.submatrix(..n, ..)?, x.batch_view_mut()?)?;
        Ok(status)
    })?;
    problem.finish(
        Solution { x, batch: &batch, rhs: Some(&rhs), method: Method::LeastSquares },
        report,
    )
}
