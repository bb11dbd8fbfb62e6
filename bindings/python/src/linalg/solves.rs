//! Linear systems, inverses and least squares.

use manymat::lapack::{self, Op};
use manymat::{DType, Queue};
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
    pub(super) fn right_hand_sides(&self, b: &'a Argument<'a>) -> Result<(Operand<'a>, Shape)> {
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
    // On a GPU, `solve_into` factors a single matrix only once.
    let factors_first =
        is_shared && (count(problem.batch) != 1 || call.is_on_host() || x.shape().contains(&0));
    let rhs = if factors_first { rhs } else { call.evenly_spaced(rhs, &batch)? };
    let mut solve_into = |queue: &Queue| {
        Ok(lapack::solve_into(queue, a.batch_view()?, rhs.batch_view()?, x.batch_view_mut()?)?)
    };
    let report = if factors_first {
        let ([factors, pivots], report) = problem.lu(check)?;
        call.run(|queue| {
            x.copy_from(queue, &rhs)?;
            x.write_from([&factors, &pivots], |[factors, pivots], x| {
                lapack::getrs(queue, Op::Plain, factors, pivots.typed()?, x)
            })
        })?;
        report
    } else if is_shared && !check {
        // `info` is for the matrix, whereas the status of a solve is for each solution.
        let _ = call.run(&mut solve_into)?;
        problem.lu(check)?.1
    } else {
        call.solve(&batch, check, solve_into)?
    };
    let method = if factors_first { Method::SharedLu } else { Method::Lu };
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
    let problem = Problem::new(py, &a, Some(&b))?;
    let (rhs, batch) = problem.right_hand_sides(&b)?;
    let Problem { ref call, dtype, shape: [_, n], .. } = problem;
    let mut x =
        call.matrices(dtype, &batch, &[&[n], &rhs.shape()[rhs.geometry.rank() - 1..]].concat())?;
    let (rhs, mut ranks) =
        (call.evenly_spaced(rhs, &batch)?, call.matrices(DType::I32, &batch, &[])?);
    let is_broadcast = ![1, count(&batch)].contains(&count(problem.batch));
    let spread = is_broadcast.then(|| call.copy_of(&problem.a, &batch)).transpose()?;
    let a = spread.as_ref().map_or_else(|| problem.a.batch_view(), Operand::batch_view)?;
    let report = call.solve(&batch, check, |queue| {
        let ranks = ranks.batch_view_mut()?.typed()?;
        Ok(lapack::gelsd_into(queue, rcond, a, rhs.batch_view()?, x.batch_view_mut()?, ranks)?)
    })?;
    problem.finish(
        Solution { x, batch: &batch, rhs: Some(&rhs), method: Method::LeastSquares },
        report,
    )
}
