//! Batches whose matrices differ in size. `manymat/ragged.py` documents the routines.

use manymat::lapack::{Op, Status};
use manymat::ragged::{self, View, ViewMut};
use manymat::{Any, DType, Diag, Order, Queue, Side, Uplo, c64};
use pyo3::prelude::*;

use crate::argument::Argument;
use crate::blas::{check_real_scalars, choice, uplo_of};
use crate::call::Call;
use crate::dtypes::{check_field, name_of};
use crate::error::{Error, Result};
use crate::library::scalar;
use crate::linalg::op_of;
use crate::operand::Operand;

/// Row-major matrices, one after another.
#[pyclass(frozen, module = "manymat._native")]
pub struct Shapes(ragged::Shapes);

#[pymethods]
impl Shapes {
    #[new]
    fn new(shapes: Vec<[usize; 2]>) -> Result<Self> {
        Ok(Self(ragged::Shapes::packed(shapes, Order::RowMajor)?))
    }
}

#[pyclass(frozen, module = "manymat._native")]
pub struct RaggedIndices(ragged::Indices);

#[pymethods]
impl RaggedIndices {
    #[new]
    fn new(counts: [usize; 3], products: Vec<[usize; 3]>) -> Result<Self> {
        Ok(Self(ragged::Indices::new(counts, products)?))
    }
}

/// A batch's name, its values, their shapes, whether it is transposed and whether it is conjugated.
type Batch<'py> = (String, Bound<'py, PyAny>, Py<Shapes>, bool, bool);

struct Options<'a> {
    side: Side,
    uplo: Uplo,
    diag: Diag,
    op: Op,
    alpha: c64,
    beta: c64,
    indices: Option<&'a ragged::Indices>,
}

/// Runs a routine that reads `inputs` and updates `outputs`. A solver raises if `check` is set, and otherwise returns
/// its status.
#[pyfunction]
pub fn ragged_routine<'py>(
    name: &str,
    batches: [Vec<Batch<'py>>; 2],
    options: (String, String, bool, String),
    scalars: [Bound<'py, PyAny>; 2],
    indices: Option<PyRef<'py, RaggedIndices>>,
    check: bool,
) -> Result<Vec<Bound<'py, PyAny>>> {
    let ([inputs, outputs], (side, uplo, is_unit, trans), [alpha, beta]) =
        (batches, options, scalars);
    let options = Options {
        side: choice("side", &side, &[("left", Side::Left), ("right", Side::Right)])?,
        uplo: uplo_of(&uplo)?,
        diag: if is_unit { Diag::Unit } else { Diag::NonUnit },
        op: op_of(&trans)?,
        alpha: scalar(&alpha)?,
        beta: scalar(&beta)?,
        indices: indices.as_ref().map(|it| &it.0),
    };
    check_real_scalars(name, options.alpha, options.beta)?;
    let read = inputs.iter().map(|it| Argument::new(&it.0, &it.1)).collect::<Result<Vec<_>>>()?;
    let written = outputs.iter().map(|it| Argument::output(&it.0, &it.1));
    let written = written.collect::<Result<Vec<_>>>()?;
    Argument::check_disjoint(&written)?;
    let call = Call::new(alpha.py(), written.iter().chain(&read))?;
    let (first, count) = (written.first().ok_or_else(mismatch)?, outputs[0].2.get().0.count());
    if check_field(first.dtype())?.is_integer() {
        let (name, dtype) = (&first.name, name_of(first.dtype()));
        return Err(Error::of_type(format!("`{name}` is {dtype}, but must be real or complex")));
    }

    let mut sources = Vec::new();
    for argument in &read {
        let overlapped = written.iter().find(|out| argument.may_overlap(out));
        let own = call.input_unaliased(argument, argument.dtype(), overlapped)?;
        sources.push(packed(&call, &own)?.unwrap_or(own));
    }
    let mut targets = Vec::new();
    for argument in &written {
        let own = call.in_place(argument)?;
        targets.push((packed(&call, &own)?, own));
    }
    let [inputs, outputs] = [&inputs, &outputs]
        .map(|all| Vec::from_iter(all.iter().map(|it| (&it.2.get().0, it.3, it.4))));
    let mut work = |queue: &Queue| {
        let mut views = Vec::new();
        for (source, &(shapes, is_transposed, is_conjugated)) in sources.iter().zip(&inputs) {
            let view = View::from_parts(source.memory.buffer(), shapes)?;
            let view = if is_transposed { view.t() } else { view };
            views.push(if is_conjugated { view.conj() } else { view });
        }
        let mut views_mut = Vec::new();
        for ((copy, own), &(shapes, is_transposed, _)) in targets.iter_mut().zip(&outputs) {
            let buffer = copy.as_mut().unwrap_or(own).memory.buffer_mut()?;
            let view = ViewMut::from_parts(buffer, shapes)?;
            views_mut.push(if is_transposed { view.t() } else { view });
        }
        let status = run(queue, name, &options, &views, views_mut)?;
        for (copy, own) in &mut targets {
            copy.iter().try_for_each(|copy| copy_vector(queue, copy, own))?;
        }
        Ok(status)
    };
    let report = match ["potrf", "getrf", "invert"].contains(&name) {
        true => Some(call.solve(&[count], check, |queue| work(queue)?.ok_or_else(mismatch))?),
        false => call.run(work).map(|_| None)?,
    };
    for (argument, (_, own)) in written.iter().zip(&targets) {
        call.write_back(argument, own)?;
    }
    report.map_or(Ok(Vec::new()), |report| call.finish([], report))
}

fn mismatch() -> Error {
    Error::of_value("the routine does not take these batches")
}

/// A copy of the vector `values`, unless it starts its buffer and has no gaps, as shapes require.
fn packed(call: &Call<'_, '_>, values: &Operand<'_>) -> Result<Option<Operand<'static>>> {
    if values.offset == 0 && values.geometry.is_row_major() && !values.is_conjugated {
        return Ok(None);
    }
    let mut copy = call.tensor(values.memory.buffer().dtype(), values.shape())?;
    call.run(|queue| copy_vector(queue, values, &mut copy))?;
    Ok(Some(copy))
}

fn copy_vector(queue: &Queue, from: &Operand<'_>, to: &mut Operand<'_>) -> Result<()> {
    if from.memory.buffer().dtype() == DType::I32 {
        return Ok(manymat::ops::eltwise(from.tensor()?).run_into(queue, to.tensor_mut()?)?);
    }
    let view = from.tensor()?.unflatten(0, [from.shape()[0], 1])?.matrices()?;
    let view = if from.is_conjugated { view.conj() } else { view };
    Ok(manymat::blas::copy(queue, view, to.tensor_mut()?.reshape([view.rows(), 1])?.matrices()?)?)
}

fn run(
    queue: &Queue,
    name: &str,
    &Options { side, uplo, diag, op, alpha, beta, indices }: &Options<'_>,
    inputs: &[View<'_, Any>],
    outputs: Vec<ViewMut<'_, Any>>,
) -> Result<Option<Status>> {
    let mut outputs = outputs.into_iter();
    let c = outputs.next().ok_or_else(mismatch)?;
    match (name, inputs, indices) {
        ("potrf", [], _) => return Ok(Some(ragged::potrf(queue, uplo, c)?)),
        ("invert", [], _) => return Ok(Some(ragged::invert(queue, c)?)),
        ("getrf", [], _) => {
            let pivots = outputs.next().ok_or_else(mismatch)?.typed()?;
            return Ok(Some(ragged::getrf(queue, c, pivots)?));
        }
        ("gemm", &[a, b], None) => ragged::gemm(queue, alpha, a, b, beta, c),
        ("gemm", &[a, b], Some(list)) => ragged::gemm_indexed(queue, list, alpha, a, b, beta, c),
        ("symm", &[a, b], _) => ragged::symm(queue, side, uplo, alpha, a, b, beta, c),
        ("hemm", &[a, b], _) => ragged::hemm(queue, side, uplo, alpha, a, b, beta, c),
        ("syrk", &[a], _) => ragged::syrk(queue, uplo, alpha, a, beta, c),
        ("herk", &[a], _) => ragged::herk(queue, uplo, alpha.re, a, beta.re, c),
        ("syr2k", &[a, b], _) => ragged::syr2k(queue, uplo, alpha, a, b, beta, c),
        ("her2k", &[a, b], _) => ragged::her2k(queue, uplo, alpha, a, b, beta.re, c),
        ("trmm", &[a], _) => ragged::trmm(queue, side, uplo, diag, alpha, a, c),
        ("trsm", &[a], _) => ragged::trsm(queue, side, uplo, diag, alpha, a, c),
        ("potrs", &[factor], _) => ragged::potrs(queue, uplo, factor, c),
        ("getrs", &[factors, pivots], _) => ragged::getrs(queue, op, factors, pivots.typed()?, c),
        _ => return Err(mismatch()),
    }?;
    Ok(None)
}
