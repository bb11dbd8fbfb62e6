//! Linear systems, inverses and least squares.

use manymat::lapack::{self, Op};
use manymat::{Any, DType, Float, Order, Queue, View, blas, c32, c64};
use pyo3::prelude::*;

use super::{Problem, Results};
use crate::argument::Argument;
use crate::call::Report;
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

    /// Concludes a solve by LU. As in NumPy, a NaN in a matrix spreads to its result. Any other failure raises.
    fn conclude_lu(&self, x: Operand<'_>, report: Report) -> Results<'py> {
        let Report::Unchecked(status) = report else { return self.call.conclude([x], report) };
        let a = self.a.stack()?;
        self.call.transfer(|queue| match status.check(queue) {
            Err(manymat::Error::Matrix { .. }) => {
                let infos = status.infos().to_vec(queue)?;
                match a.dtype() {
                    DType::F32 => raise_unless_nan::<f32>(queue, a, &infos),
                    DType::F64 => raise_unless_nan::<f64>(queue, a, &infos),
                    DType::C32 => raise_unless_nan::<c32>(queue, a, &infos),
                    _ => raise_unless_nan::<c64>(queue, a, &infos),
                }
            }
            outcome => Ok(outcome?),
        })?;
        self.call.results([x])
    }
}

/// Raises for the first matrix of `a` that failed without holding a NaN.
fn raise_unless_nan<T: Float>(queue: &Queue, a: View<'_, Any>, infos: &[i32]) -> Result<()> {
    let values = a.typed::<T>()?.to_vec(queue, Order::RowMajor)?;
    let matrices = values.chunks((a.rows() * a.cols()).max(1)).zip(infos).enumerate();
    for (item, (matrix, info)) in matrices.filter(|(_, (_, info))| **info != 0) {
        let holds = |test: fn(c64) -> bool| matrix.iter().any(|value| test(value.to_c64()));
        if !holds(c64::is_nan) {
            return Err(Error::of_linalg(match holds(c64::is_infinite) {
                true => format!("Matrix number {item} of `a` has an infinite element"),
                false => format!(
                    "Singular matrix: number {item} of `a`, whose pivot {info} is zero or overflows"
                ),
            }));
        }
    }
    Ok(())
}

#[pyfunction]
pub fn solve<'py>(a: &Bound<'py, PyAny>, b: &Bound<'py, PyAny>, check: bool) -> Results<'py> {
    let (py, a, b) = (a.py(), Argument::new("a", a)?, Argument::new("b", b)?);
    let problem @ Problem { call, a, .. } = &Problem::square(py, &a, Some(&b))?;
    let (sides, batch) = problem.sides(&b)?;
    let mut x =
        call.matrices(problem.dtype, &batch, &sides.shape()[sides.geometry.rank() - 2..])?;
    let report = if count(&batch) == count(problem.batch) {
        let sides = call.evenly_spaced(sides, &batch)?;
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
    problem.conclude_lu(x, report)
}

#[pyfunction]
pub fn inv<'py>(a: &Bound<'py, PyAny>, check: bool) -> Results<'py> {
    let (py, a) = (a.py(), Argument::new("a", a)?);
    let problem @ Problem { call, a, .. } = &Problem::square(py, &a, None)?;
    let mut inverse = problem.each(problem.dtype, &problem.shape)?;
    let report = call.solve(problem.batch, check, |queue| {
        Ok(lapack::invert_into(queue, a.stack()?, inverse.stack_mut()?)?)
    })?;
    problem.conclude_lu(inverse, report)
}

#[pyfunction]
pub fn lstsq<'py>(a: &Bound<'py, PyAny>, b: &Bound<'py, PyAny>, check: bool) -> Results<'py> {
    let (py, a, b) = (a.py(), Argument::new("a", a)?, Argument::new("b", b)?);
    let problem @ &Problem { ref call, dtype, shape: [m, n], .. } =
        &Problem::new(py, &a, Some(&b))?;
    let (sides, batch) = problem.sides(&b)?;
    let columns = &sides.shape()[sides.geometry.rank() - 1..];
    let with_rows = |rows| call.matrices(dtype, &batch, &[&[rows], columns].concat());
    let (mut factors, mut both, mut x) =
        (call.copy_of(&problem.a, &batch)?, with_rows(m.max(n))?, with_rows(n)?);
    let report = call.solve(&batch, check, |queue| {
        both.write_from([&sides], |[b], both| blas::copy(queue, b, both.submatrix(..m, ..)?))?;
        let status = lapack::gels(queue, factors.stack_mut()?, both.stack_mut()?)?;
        blas::copy(queue, both.stack()?.submatrix(..n, ..)?, x.stack_mut()?)?;
        Ok(status)
    })?;
    call.conclude([x], report)
}
