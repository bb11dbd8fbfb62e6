//! Solves with a matrix that has a structure, or that has been factored already.

use manymat::lapack::{self, Op};
use manymat::{Any, DType, Diag, Queue, Side, Uplo, View, ViewMut, blas, c64};
use pyo3::prelude::*;

use super::{Problem, Results, call_on};
use crate::argument::Argument;
use crate::blas::{choice, uplo_of};
use crate::error::{Error, Result};
use crate::geometry::Shape;
use crate::operand::Operand;

pub fn op_of(trans: &str) -> Result<Op> {
    choice("trans", trans, &[("N", Op::Plain), ("T", Op::Transpose), ("C", Op::Adjoint)])
}

impl<'a> Problem<'a, '_> {
    /// A copy of the right-hand sides, which has a matrix for each solution, and its batch axes.
    fn solution_for(&self, b: &'a Argument<'a>) -> Result<(Operand<'static>, Shape)> {
        let (rhs, batch) = self.right_hand_sides(b)?;
        let mut x =
            self.call.matrices(self.dtype, &batch, &rhs.shape()[rhs.geometry.rank() - 2..])?;
        self.call.run(|queue| x.copy_from(queue, &rhs)).map(|()| (x, batch))
    }
}

/// Solves with the `factors` and the `pivots` of one of our factorisations.
fn solve_pivoted<'py>(
    [factors, pivots, b]: [&Bound<'py, PyAny>; 3],
    routine: impl Fn(&Queue, View<'_, Any>, View<'_, i32>, ViewMut<'_, Any>) -> manymat::Result<()>
    + Sync,
) -> Results<'py> {
    let py = b.py();
    let [factors, pivots, b] =
        [Argument::new("lu", factors)?, Argument::new("piv", pivots)?, Argument::new("b", b)?];
    let problem @ Problem { call, a, .. } = &Problem::square(py, &factors, Some(&b))?;
    pivots.check_compatible(py, &factors)?;
    if pivots.dtype() != DType::I32
        || pivots.shape() != &factors.shape()[..factors.shape().len() - 1]
    {
        return Err(Error::of_value("`piv` must be the int32 array that came with the factors"));
    }
    let (pivots, (mut x, _)) =
        (call.input(&pivots, DType::I32)?.into_columns(), problem.solution_for(&b)?);
    call.run(|queue| {
        x.write_from([a, &pivots], |[a, pivots], x| routine(queue, a, pivots.typed()?, x))
    })?;
    call.results([x])
}

#[pyfunction]
pub fn lu_solve<'py>(
    factors: &Bound<'py, PyAny>,
    pivots: &Bound<'py, PyAny>,
    b: &Bound<'py, PyAny>,
    trans: &str,
) -> Results<'py> {
    let op = op_of(trans)?;
    solve_pivoted([factors, pivots, b], |queue, a, pivots, x| {
        lapack::getrs(queue, op, a, pivots, x)
    })
}

/// The Bunch–Kaufman factors of the lower triangle, with zeros above them, and the pivots.
#[pyfunction]
pub fn ldl_factor<'py>(a: &Bound<'py, PyAny>, hermitian: bool, check: bool) -> Results<'py> {
    let (py, a) = (a.py(), Argument::new("a", a)?);
    let problem @ Problem { call, a, batch, .. } = &Problem::square(py, &a, None)?;
    let mut factors = problem.per_matrix(problem.dtype, &problem.shape)?;
    let mut pivots = problem.per_matrix(DType::I32, &[problem.order()])?;
    let report = call.solve(batch, check, |queue| {
        lapack::copy_triangle(queue, Uplo::Lower, a.batch_view()?, factors.batch_view_mut()?)?;
        let factor = if hermitian { lapack::hetrf } else { lapack::sytrf };
        Ok(factor(
            queue,
            Uplo::Lower,
            factors.batch_view_mut()?,
            pivots.batch_view_mut()?.typed()?,
        )?)
    })?;
    call.finish([factors, pivots], report)
}

#[pyfunction]
pub fn ldl_solve<'py>(
    factors: &Bound<'py, PyAny>,
    pivots: &Bound<'py, PyAny>,
    b: &Bound<'py, PyAny>,
    hermitian: bool,
) -> Results<'py> {
    solve_pivoted([factors, pivots, b], |queue, a, pivots, x| match hermitian {
        true => lapack::hetrs(queue, Uplo::Lower, a, pivots, x),
        false => lapack::sytrs(queue, Uplo::Lower, a, pivots, x),
    })
}

#[pyfunction]
pub fn cho_solve<'py>(
    factor: &Bound<'py, PyAny>,
    b: &Bound<'py, PyAny>,
    uplo: &str,
) -> Results<'py> {
    let (py, uplo, factor, b) =
        (b.py(), uplo_of(uplo)?, Argument::new("c", factor)?, Argument::new("b", b)?);
    let problem @ Problem { call, a, .. } = &Problem::square(py, &factor, Some(&b))?;
    let (mut x, _) = problem.solution_for(&b)?;
    call.run(|queue| x.write_from([a], |[a], x| lapack::potrs(queue, uplo, a, x)))?;
    call.results([x])
}

/// `trsm` makes no checks. An LU of the diagonal alone, as a band, finds the first element that is zero or not finite.
#[pyfunction]
pub fn solve_triangular<'py>(
    a: &Bound<'py, PyAny>,
    b: &Bound<'py, PyAny>,
    trans: &str,
    uplo: &str,
    is_unit: bool,
    check: bool,
) -> Results<'py> {
    let (py, op, uplo, a, b) =
        (a.py(), op_of(trans)?, uplo_of(uplo)?, Argument::new("a", a)?, Argument::new("b", b)?);
    let problem @ &Problem { ref call, ref a, dtype, batch, shape: [n, _] } =
        &Problem::square(py, &a, Some(&b))?;
    let ((mut x, _), diag) =
        (problem.solution_for(&b)?, if is_unit { Diag::Unit } else { Diag::NonUnit });
    let (mut diagonal, mut pivots) =
        (problem.per_matrix(dtype, &[n])?, problem.per_matrix(DType::I32, &[n])?);
    let report = call.solve(batch, check, |queue| {
        x.write_from([a], |[a], x| {
            let flipped = if uplo == Uplo::Lower { Uplo::Upper } else { Uplo::Lower };
            let (a, uplo) = match op {
                Op::Plain => (a, uplo),
                Op::Transpose => (a.t(), flipped),
                Op::Adjoint => (a.adjoint(), flipped),
            };
            blas::trsm(queue, Side::Left, uplo, diag, c64::ONE, a, x)
        })?;
        match is_unit {
            true => blas::fill(queue, c64::ONE, diagonal.batch_view_mut()?),
            false => blas::copy(queue, a.batch_view()?.diagonal(), diagonal.batch_view_mut()?),
        }?;
        Ok(lapack::gbtrf(
            queue,
            0,
            0,
            diagonal.batch_view_mut()?.t(),
            pivots.batch_view_mut()?.typed()?,
        )?)
    })?;
    call.finish([x], report)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Structure {
    Symmetric,
    Hermitian,
    Definite,
}

/// Factors each matrix of `a` once, from its `uplo` triangle. The status is that of the factorisation.
#[pyfunction]
pub fn solve_structured<'py>(
    a: &Bound<'py, PyAny>,
    b: &Bound<'py, PyAny>,
    assume_a: &str,
    uplo: &str,
    check: bool,
) -> Results<'py> {
    use Structure::*;
    let structure =
        choice("assume_a", assume_a, &[("sym", Symmetric), ("her", Hermitian), ("pos", Definite)])?;
    let (py, uplo, a, b) = (a.py(), uplo_of(uplo)?, Argument::new("a", a)?, Argument::new("b", b)?);
    let problem @ Problem { call, a, batch, .. } = &Problem::square(py, &a, Some(&b))?;
    let (mut x, _) = problem.solution_for(&b)?;
    let (mut factors, mut pivots) =
        (call.copy_of(a, batch)?, problem.per_matrix(DType::I32, &[problem.order()])?);
    let report = call.solve(batch, check, |queue| {
        let (a, list) = (factors.batch_view_mut()?, pivots.batch_view_mut()?.typed()?);
        let status = match structure {
            Symmetric => lapack::sytrf(queue, uplo, a, list),
            Hermitian => lapack::hetrf(queue, uplo, a, list),
            Definite => lapack::potrf(queue, uplo, a),
        }?;
        x.write_from([&factors, &pivots], |[a, list], x| match structure {
            Symmetric => lapack::sytrs(queue, uplo, a, list.typed()?, x),
            Hermitian => lapack::hetrs(queue, uplo, a, list.typed()?, x),
            Definite => lapack::potrs(queue, uplo, a, x),
        })?;
        Ok(status)
    })?;
    call.finish([x], report)
}

/// `ab` is in SciPy's band storage, which has no rows for the fill-in.
#[pyfunction]
pub fn solve_banded<'py>(
    kl: usize,
    ku: usize,
    ab: &Bound<'py, PyAny>,
    b: &Bound<'py, PyAny>,
    check: bool,
) -> Results<'py> {
    let (py, ab, b) = (ab.py(), Argument::new("ab", ab)?, Argument::new("b", b)?);
    let problem @ Problem { shape: [rows, n], dtype, .. } = Problem::new(py, &ab, Some(&b))?;
    if rows.checked_sub(kl).and_then(|rest| rest.checked_sub(ku)) != Some(1) {
        return Err(Error::of_value(format!(
            "`ab` has {rows} rows, but must have l + u + 1 for l = {kl} and u = {ku}"
        )));
    }
    let problem = Problem { shape: [n; 2], ..problem };
    let ((mut x, batch), call) = (problem.solution_for(&b)?, &problem.call);
    let given = call.evenly_spaced(problem.a, &batch)?;
    let given = given.batch_view()?;
    let report = if [kl, ku] == [1, 1] && n > 0 {
        let row = |row: usize, cols| given.submatrix(row..=row, cols).map(View::t);
        call.solve(&batch, check, |queue| {
            Ok(lapack::gtsv(
                queue,
                row(2, 0..n - 1)?,
                row(1, 0..n)?,
                row(0, 1..n)?,
                x.batch_view_mut()?,
            )?)
        })?
    } else {
        let (mut band, mut pivots) = (
            call.matrices(dtype, &batch, &[n, kl + rows])?,
            call.matrices(DType::I32, &batch, &[n])?,
        );
        call.solve(&batch, check, |queue| {
            let mut band = band.batch_view_mut()?.t();
            blas::copy(queue, given, band.view_mut().submatrix(kl.., ..)?)?;
            Ok(lapack::gbsv(
                queue,
                kl,
                ku,
                band,
                pivots.batch_view_mut()?.typed()?,
                x.batch_view_mut()?,
            )?)
        })?
    };
    call.finish([x], report)
}

/// Each diagonal has n elements. The first of `dl` and the last of `du` are not used.
#[pyfunction]
pub fn tridiagonal_solve<'py>(
    dl: &Bound<'py, PyAny>,
    d: &Bound<'py, PyAny>,
    du: &Bound<'py, PyAny>,
    b: &Bound<'py, PyAny>,
    check: bool,
) -> Results<'py> {
    let arguments = [
        Argument::new("dl", dl)?,
        Argument::new("d", d)?,
        Argument::new("du", du)?,
        Argument::new("b", b)?,
    ];
    let (call, dtype, batch) = call_on(b.py(), arguments.each_ref(), [1, 1, 1, 2])?;
    let [diagonals @ .., b] = &arguments;
    let (_, [n, _]) = b.matrices(Error::of_value)?;
    if let Some(other) = diagonals.iter().find(|it| it.shape().last() != Some(&n)) {
        let message =
            format!("`{}` has shape {:?}, but `b` has {n} rows", other.name, other.shape());
        return Err(Error::of_value(message));
    }
    let [dl, d, du] = diagonals
        .each_ref()
        .map(|it| call.evenly_spaced(call.input(it, dtype)?.into_columns(), &batch));
    let ([dl, d, du], mut x) = ([dl?, d?, du?], call.copy_of(&call.input(b, dtype)?, &batch)?);
    let report = call.solve(&batch, check, |queue| {
        let (dl, du) = (
            dl.batch_view()?.submatrix(n.min(1).., ..)?,
            du.batch_view()?.submatrix(..n.saturating_sub(1), ..)?,
        );
        Ok(lapack::gtsv(queue, dl, d.batch_view()?, du, x.batch_view_mut()?)?)
    })?;
    call.finish([x], report)
}
