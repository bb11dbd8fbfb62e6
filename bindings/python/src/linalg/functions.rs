//! Matrix functions, and what follows from the singular values.

use manymat::lapack::{self, Norm, Status, Tolerance};
use manymat::{Any, DType, Queue, Side, View, ViewMut};
use pyo3::prelude::*;

use super::{Problem, Results};
use crate::argument::Argument;
use crate::blas::choice;

impl<'py> Problem<'_, 'py> {
    /// Runs a `routine` that has one result of this type and `shape` for each matrix.
    fn mapped(
        &self,
        (dtype, shape): (DType, &[usize]),
        check: bool,
        routine: impl FnOnce(&Queue, View<'_, Any>, ViewMut<'_, Any>) -> manymat::Result<Status> + Send,
    ) -> Results<'py> {
        let (a, mut result) = (self.a.batch_view()?, self.per_matrix(dtype, shape)?);
        let report = self
            .call
            .solve(self.batch, check, |queue| Ok(routine(queue, a, result.batch_view_mut()?)?))?;
        self.call.finish([result], report)
    }
}

#[pyfunction]
pub fn expm<'py>(a: &Bound<'py, PyAny>, check: bool) -> Results<'py> {
    let (py, a) = (a.py(), Argument::new("a", a)?);
    let problem = Problem::square(py, &a, None)?;
    problem
        .mapped((problem.dtype, &problem.shape), check, |queue, a, to| lapack::expm(queue, a, to))
}

#[pyfunction]
pub fn sqrtm<'py>(a: &Bound<'py, PyAny>, is_complex: bool, check: bool) -> Results<'py> {
    let (py, a) = (a.py(), Argument::new("a", a)?);
    let problem = Problem::square(py, &a, None)?.complex_if(is_complex)?;
    problem
        .mapped((problem.dtype, &problem.shape), check, |queue, a, to| lapack::sqrtm(queue, a, to))
}

#[pyfunction]
pub fn matrix_power<'py>(a: &Bound<'py, PyAny>, exponent: i32, check: bool) -> Results<'py> {
    let (py, a) = (a.py(), Argument::new("a", a)?);
    let problem = Problem::square(py, &a, None)?;
    problem.mapped((problem.dtype, &problem.shape), check, |queue, a, to| {
        lapack::matrix_power(queue, exponent, a, to)
    })
}

#[pyfunction]
pub fn pinv<'py>(
    a: &Bound<'py, PyAny>,
    rcond: Option<f64>,
    hermitian: bool,
    check: bool,
) -> Results<'py> {
    let (py, a) = (a.py(), Argument::new("a", a)?);
    let problem @ Problem { dtype, shape: [m, n], .. } =
        Problem::maybe_hermitian(py, &a, hermitian)?;
    problem.mapped((dtype, &[n, m]), check, |queue, a, to| lapack::pinv(queue, rcond, a, to))
}

#[pyfunction]
pub fn matrix_rank<'py>(
    a: &Bound<'py, PyAny>,
    tol: Option<f64>,
    rtol: Option<f64>,
    hermitian: bool,
    check: bool,
) -> Results<'py> {
    let (py, a) = (a.py(), Argument::new("A", a)?);
    let tolerance =
        tol.map(Tolerance::Absolute).or(rtol.map(Tolerance::Relative)).unwrap_or_default();
    Problem::maybe_hermitian(py, &a, hermitian)?.mapped((DType::I32, &[]), check, |queue, a, to| {
        lapack::matrix_rank(queue, tolerance, a, to.typed()?)
    })
}

/// The norm with NumPy's `order`, as Python writes that.
pub fn norm_of(order: &str) -> crate::error::Result<Norm> {
    use Norm::*;
    let orders = ["1", "2", "inf", "fro", "-1", "-2", "-inf"];
    let norms = [One, Two, Infinity, Frobenius, MinusOne, MinusTwo, MinusInfinity];
    choice("p", order, &Vec::from_iter(orders.into_iter().zip(norms)))
}

#[pyfunction]
pub fn cond<'py>(a: &Bound<'py, PyAny>, order: &str, check: bool) -> Results<'py> {
    let (py, norm, a) = (a.py(), norm_of(order)?, Argument::new("x", a)?);
    let problem = match norm {
        Norm::Two | Norm::MinusTwo => Problem::new(py, &a, None)?,
        _ => Problem::square(py, &a, None)?,
    };
    problem
        .mapped((problem.dtype.real(), &[]), check, |queue, a, to| lapack::cond(queue, norm, a, to))
}

#[pyfunction]
pub fn polar<'py>(a: &Bound<'py, PyAny>, side: &str, check: bool) -> Results<'py> {
    let side = choice("side", side, &[("right", Side::Right), ("left", Side::Left)])?;
    let (py, a) = (a.py(), Argument::new("a", a)?);
    let problem @ &Problem { ref call, ref a, dtype, batch, shape } = &Problem::new(py, &a, None)?;
    let order = shape[usize::from(side == Side::Right)];
    let (mut u, mut p) =
        (problem.per_matrix(dtype, &shape)?, problem.per_matrix(dtype, &[order; 2])?);
    let report = call.solve(batch, check, |queue| {
        Ok(lapack::polar(queue, side, a.batch_view()?, u.batch_view_mut()?, p.batch_view_mut()?)?)
    })?;
    call.finish([u, p], report)
}
