//! Linear systems, inverses and least squares.

use manymat::lapack::{self, Op};
use manymat::{DType, blas};
use pyo3::prelude::*;

use super::failures::Solved;
use super::{Problem, Results};
use crate::argument::Argument;
use crate::error::{Error, Result};
use crate::geometry::{Shape, broadcast, count};
use crate::operand::Operand;

impl<'a, 'py> Problem<'a, 'py> {
    /// The right-hand sides as matrices, and the leading axes of the solution. As in NumPy, only one axis is a vector.
    fn sides(&self, b: &'a Argument<'a>) -> Result<(Operand<'a>, Shape)> {
        let (batch, rows) = match b.shape() {
            &[rows] => (&[][..], rows),
            _ => b.matrices(Error::of_value).map(|(batch, [rows, _])| (batch, rows))?,
        };
        if rows != self.shape[0] {
            let (shape, [m, n]) = (b.shape(), self.shape);
            let message = format!("`b` has shape {shape:?}, but needs {m} rows for `a` of {m}×{n}");
            return Err(Error::of_value(message));
        }
        let (batch, sides) = (broadcast([self.batch, batch])?, self.call.input(b, self.dtype)?);
        Ok((if b.shape().len() == 1 { sides.into_columns() } else { sides }, batch))
    }
}

#[pyfunction]
pub fn solve<'py>(a: &Bound<'py, PyAny>, b: &Bound<'py, PyAny>, check: bool) -> Results<'py> {
    let (py, a, b) = (a.py(), Argument::new("a", a)?, Argument::new("b", b)?);
    let problem @ Problem { call, a, .. } = &Problem::square(py, &a, Some(&b))?;
    let (sides, batch) = problem.sides(&b)?;
    let mut x =
        call.matrices(problem.dtype, &batch, &sides.shape()[sides.geometry.rank() - 2..])?;
    let is_shared = count(&batch) != count(problem.batch);
    let sides = if is_shared { sides } else { call.evenly_spaced(sides, &batch)? };
    let report = if !is_shared {
        call.solve(problem.batch, check, |queue| {
            Ok(lapack::solve_into(queue, a.stack()?, sides.stack()?, x.stack_mut()?)?)
        })?
    } else {
        // A matrix that serves many items is factored once.
        let ([factors, pivots], report) = problem.lu(check)?;
        call.run(|queue| {
            x.copy_from(queue, &sides)?;
            x.write_from([&factors, &pivots], |[factors, pivots], x| {
                lapack::getrs(queue, Op::Plain, factors, pivots.typed()?, x)
            })
        })?;
        report
    };
    let sides = Some(&sides);
    problem.conclude(Solved { x, batch: &batch, sides, is_shared, spreads_nan: true }, report)
}

#[pyfunction]
pub fn inv<'py>(a: &Bound<'py, PyAny>, check: bool) -> Results<'py> {
    let (py, a) = (a.py(), Argument::new("a", a)?);
    let problem @ Problem { call, a, .. } = &Problem::square(py, &a, None)?;
    let mut inverse = problem.each(problem.dtype, &problem.shape)?;
    let report = call.solve(problem.batch, check, |queue| {
        Ok(lapack::invert_into(queue, a.stack()?, inverse.stack_mut()?)?)
    })?;
    let (x, batch) = (inverse, problem.batch);
    problem.conclude(Solved { x, batch, sides: None, is_shared: false, spreads_nan: true }, report)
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
    let (sides, batch) = problem.sides(&b)?;
    let columns = &sides.shape()[sides.geometry.rank() - 1..];
    let with_rows = |rows| call.matrices(dtype, &batch, &[&[rows], columns].concat());
    let (mut factors, mut both, mut x) =
        (call.copy_of(&problem.a, &batch)?, with_rows(m.max(n))?, with_rows(n)?);
    let mut ranks = call.matrices(DType::I32, &batch, &[])?;
    let report = call.solve(&batch, check, |queue| {
        both.write_from([&sides], |[b], both| blas::copy(queue, b, both.submatrix(..m, ..)?))?;
        let ranks = ranks.stack_mut()?.typed()?;
        let status = lapack::gelsd(queue, rcond, factors.stack_mut()?, both.stack_mut()?, ranks)?;
        blas::copy(queue, both.stack()?.submatrix(..n, ..)?, x.stack_mut()?)?;
        Ok(status)
    })?;
    let sides = Some(&sides);
    problem
        .conclude(Solved { x, batch: &batch, sides, is_shared: false, spreads_nan: false }, report)
}
