//! Fused programs, which `manymat.fused` traces from a Python function.

mod trace;

use manymat::fused::{self, Operands};
use manymat::{Any, c64};
use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyFloat, PyInt, PyTuple};
pub use trace::Trace;

use crate::argument::Argument;
use crate::call::Call;
use crate::dtypes::{check_field, name_of};
use crate::error::{Error, Result};
use crate::geometry::broadcast;

/// A program that has been traced for one element type and one shape of each matrix.
#[pyclass(frozen, module = "manymat._native")]
pub struct Program {
    program: fused::Program<Any>,
    outputs: Vec<(String, [usize; 2])>,
    /// Whether the function returned a tuple, even one of a single value.
    is_tuple: bool,
    may_fail: bool,
    steps: usize,
}

fn is_number(object: &Bound<'_, PyAny>) -> bool {
    object.is_instance_of::<PyFloat>()
        || object.is_instance_of::<PyInt>()
        || object.is_instance_of::<PyComplex>()
}

/// Runs a fused program, and returns the function's results. Unless `check` is set, it also returns the status.
///
/// `specialize` returns the traced program. It is called with the element type, and with the name, rows and
/// columns of each matrix and whether that is shared.
#[pyfunction]
pub fn run_program<'py>(
    specialize: &Bound<'py, PyAny>,
    arguments: Vec<(String, Bound<'py, PyAny>)>,
    check: bool,
) -> Result<(Bound<'py, PyAny>, Option<Bound<'py, PyAny>>)> {
    let py = specialize.py();
    let (mut scalars, mut matrices) = (Vec::new(), Vec::new());
    for (name, object) in &arguments {
        if is_number(object) {
            scalars.push((name, object.extract::<c64>()?));
        } else {
            matrices.push(Argument::new(name, object)?);
        }
    }
    let call = Call::new(py, &matrices)?;
    let dtype = check_field(call.promoted(matrices.iter().map(Argument::dtype))?)?;
    let shapes = matrices.iter().map(|argument| argument.matrices(Error::of_value));
    let shapes = shapes.collect::<Result<Vec<_>>>()?;
    let batch = broadcast(shapes.iter().map(|&(batch, _)| batch))?;
    let declared = matrices.iter().zip(&shapes);
    let declared = declared.map(|(it, &(own, [rows, cols]))| (it.name, rows, cols, own.is_empty()));
    let program = specialize.call1((name_of(dtype), PyTuple::new(py, declared)?))?;
    let Program { program, outputs, is_tuple, may_fail, steps } =
        program.cast().map_err(PyErr::from)?.get();
    call.set_steps(*steps);

    let inputs = matrices.iter().map(|it| call.evenly_spaced(call.input(it, dtype)?, &batch));
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    let results = outputs.iter().map(|(_, shape)| call.matrices(dtype, &batch, shape));
    let mut results = results.collect::<Result<Vec<_>>>()?;
    let report = call.solve(&batch, check, |queue| {
        let mut operands = Operands::<Any>::new();
        for &(name, value) in &scalars {
            operands = operands.scalar(name, value);
        }
        for (argument, input) in matrices.iter().zip(&inputs) {
            operands = operands.input(argument.name, input.batch_view()?);
        }
        for ((name, _), result) in outputs.iter().zip(&mut results) {
            operands = operands.output(name, result.batch_view_mut()?);
        }
        Ok(program.run(queue, &mut operands)?)
    })?;
    let mut results = match check && !may_fail {
        true => call.results(results)?,
        false => call.finish(results, report)?,
    };
    let info = if check { None } else { results.pop() };
    Ok((if *is_tuple { PyTuple::new(py, results)?.into_any() } else { results.remove(0) }, info))
}
