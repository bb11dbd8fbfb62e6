//! Runs a fused program on Python's arrays.

use manymat::fused::{Kind, Operands};
use manymat::{Any, DType, c64};
use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyFloat, PyInt, PyTuple};

use super::{Indices, Output, Program, name_of_kind};
use crate::argument::Argument;
use crate::call::Call;
use crate::dtypes::{check_field, name_of};
use crate::error::{Error, Result};
use crate::geometry::{Shape, broadcast, joined};
use crate::operand::Operand;

type Object<'py> = Bound<'py, PyAny>;

/// One argument of a call.
struct Given<'a, 'py> {
    name: &'a str,
    /// The number of axes of one item, which the signature gives.
    declared_rank: Option<usize>,
    value: Value<'a, 'py>,
}

#[allow(clippy::large_enum_variant, reason = "most arguments are arrays")]
enum Value<'a, 'py> {
    Number(c64, Kind),
    /// The position of the output that is this same array, if there is one.
    Array {
        argument: Argument<'a>,
        is_boolean: bool,
        output: Option<usize>,
    },
    Indices(&'a Bound<'py, Indices>),
}

impl<'a, 'py> Given<'a, 'py> {
    fn new(
        (name, object, declared_rank): &'a (String, Object<'py>, Option<usize>),
        output: Option<usize>,
    ) -> Result<Self> {
        let value = if object.is_instance_of::<PyFloat>() || object.is_instance_of::<PyInt>() {
            Value::Number(object.extract()?, Kind::Real)
        } else if object.is_instance_of::<PyComplex>() {
            Value::Number(object.extract()?, Kind::Complex)
        } else if let Ok(indices) = object.cast() {
            Value::Indices(indices)
        } else {
            let argument = Argument::new(name, object)?;
            // The library has only one type for bytes and for truth values.
            let is_boolean = argument.dtype() == DType::U8
                && declared_rank.is_some()
                && object.getattr("dtype")?.to_string().ends_with("bool");
            Value::Array { argument, is_boolean, output }
        };
        Ok(Self { name, declared_rank: *declared_rank, value })
    }

    fn argument(&self) -> Option<&Argument<'a>> {
        if let Value::Array { argument, .. } = &self.value { Some(argument) } else { None }
    }

    /// Its batch axes and those of one item. A number without a signature is a 1×1 matrix.
    fn axes(&self) -> Result<(&[usize], &[usize])> {
        let (name, rank) = (self.name, self.declared_rank.unwrap_or(2));
        let shape: &[usize] = match &self.value {
            Value::Number(..) if self.declared_rank.is_none() => &[1, 1],
            Value::Number(..) => &[],
            Value::Array { argument, .. } => argument.shape(),
            Value::Indices(indices) => &indices.get().shape,
        };
        let too_few = || {
            Error::of_value(format!("`{name}` has shape {shape:?}, but needs at least {rank} axes"))
        };
        Ok(shape.split_at(shape.len().checked_sub(rank).ok_or_else(too_few)?))
    }

    /// Without a signature, everything has the program's own kind.
    fn kind(&self, dtype: DType) -> Kind {
        let is_complex = match &self.value {
            Value::Array { is_boolean: true, .. } => return Kind::Boolean,
            Value::Array { argument, .. } => argument.dtype().is_complex(),
            Value::Number(_, kind) => *kind == Kind::Complex,
            Value::Indices(_) => false,
        };
        if dtype.is_complex() && (is_complex || self.declared_rank.is_none()) {
            Kind::Complex
        } else {
            Kind::Real
        }
    }

    /// What [`Trace::declare`](super::Trace) takes.
    fn declared(&self, py: Python<'py>, dtype: DType) -> Result<Bound<'py, PyTuple>> {
        let (batch, item) = self.axes()?;
        let (role, size) = match self.value {
            Value::Number(..) => ("scalar", 0),
            Value::Indices(indices) => ("indices", indices.get().size),
            Value::Array { output: Some(_), .. } => ("state", 0),
            Value::Array { .. } => (if batch.is_empty() { "shared" } else { "input" }, 0),
        };
        Ok((self.name, role, name_of_kind(self.kind(dtype)), PyTuple::new(py, item)?, size)
            .into_pyobject(py)?)
    }
}

/// Where one result goes.
struct Target<'a> {
    /// What the program writes.
    written: Operand<'a>,
    /// The caller's array, if the program cannot write to it directly.
    uneven: Option<Operand<'a>>,
}

impl<'a> Target<'a> {
    fn new(
        call: &Call<'a, '_>,
        output: &Output,
        out: Option<&'a Argument<'a>>,
        dtype: DType,
        batch: &[usize],
    ) -> Result<Self> {
        let (batch, item) = (if output.is_per_item { batch } else { &[] }, &output.shape);
        let Some(out) = out else {
            return Ok(Self {
                written: call.matrices(output.kind.dtype(dtype), batch, item)?,
                uneven: None,
            });
        };
        if *out.shape() != *joined(batch, item) {
            let (found, wanted) = (out.shape(), joined(batch, item));
            return Err(Error::of_value(format!(
                "`out` has shape {found:?}, but its result has {wanted:?}"
            )));
        }
        let own = call.in_place(out)?.with_items_of(item.len());
        Ok(match own.geometry.as_single_batch(own.item_rank) {
            Some(_) => Self { written: own, uneven: None },
            None => Self { written: call.copy_of(&own, batch)?, uneven: Some(own) },
        })
    }
}

fn batch_of(given: &[Given<'_, '_>]) -> Result<Shape> {
    let batches = given.iter().map(|it| Ok(it.axes()?.0)).collect::<Result<Vec<_>>>()?;
    let batch = broadcast(batches.iter().copied())?;
    match given
        .iter()
        .zip(batches)
        .find(|(it, own)| matches!(it.value, Value::Indices(_)) && **own != *batch)
    {
        Some((it, own)) => Err(Error::of_value(format!(
            "`{}` has the batch axes {own:?}, but needs {batch:?}",
            it.name
        ))),
        None => Ok(batch),
    }
}

/// Runs a fused program. It returns how the results nest, the results, and unless `check` is set, the status.
///
/// `specialize` returns the traced program. It is called with the element type, the declaration of each argument, and
/// for each of `out` the name of the argument that is the same array.
#[pyfunction]
pub fn run_program<'py>(
    specialize: &Object<'py>,
    arguments: Vec<(String, Object<'py>, Option<usize>)>,
    out: Vec<Object<'py>>,
    check: bool,
) -> Result<(Py<PyAny>, Vec<Object<'py>>, Option<Object<'py>>)> {
    let py = specialize.py();
    let states = Vec::from_iter(out.iter().map(|out| arguments.iter().position(|it| it.1.is(out))));
    let given = arguments
        .iter()
        .enumerate()
        .map(|(index, it)| Given::new(it, states.iter().position(|&state| state == Some(index))));
    let given = given.collect::<Result<Vec<_>>>()?;
    let outs = out.iter().map(|out| Argument::output("out", out)).collect::<Result<Vec<_>>>()?;
    Argument::check_disjoint(&outs)?;
    let call = Call::new(py, given.iter().filter_map(Given::argument).chain(&outs))?;
    let numbers =
        given.iter().filter(|it| it.kind(DType::F32) != Kind::Boolean).filter_map(Given::argument);
    let (dtype, batch) =
        (check_field(call.promoted(numbers.map(Argument::dtype))?)?, batch_of(&given)?);

    let declared = given.iter().map(|it| it.declared(py, dtype)).collect::<Result<Vec<_>>>()?;
    let state_names = states.iter().map(|state| state.map(|index| given[index].name));
    let program = specialize.call1((
        name_of(dtype),
        PyTuple::new(py, declared)?,
        PyTuple::new(py, state_names)?,
    ))?;
    let Program { program, outputs, structure } = program.cast().map_err(PyErr::from)?.get();
    call.set_steps(program.most_steps());

    let (mut scalars, mut inputs, mut indices) = (Vec::new(), Vec::new(), Vec::new());
    for it in &given {
        let rank = it.axes()?.1.len();
        match &it.value {
            Value::Number(value, _) => scalars.push((it.name, *value)),
            Value::Indices(own) => indices.push((it.name, own.get().on(py, call.context(), rank)?)),
            Value::Array { argument, output: None, .. } => {
                let written = outs.iter().find(|out| argument.may_overlap(out));
                let input = call.input_unaliased(argument, it.kind(dtype).dtype(dtype), written)?;
                inputs.push((it.name, call.evenly_spaced(input.with_items_of(rank), &batch)?));
            }
            Value::Array { .. } => {}
        }
    }
    let targets = outputs
        .iter()
        .enumerate()
        .map(|(index, output)| Target::new(&call, output, outs.get(index), dtype, &batch));
    let mut targets = targets.collect::<Result<Vec<_>>>()?;
    let report = call.solve(&batch, check, |queue| {
        let mut operands = scalars
            .iter()
            .fold(Operands::<Any>::new(), |all, &(name, value)| all.scalar(name, value));
        operands = indices.iter().fold(operands, |all, (name, indices)| all.indices(name, indices));
        for (name, input) in &inputs {
            operands = operands.input(name, input.batch_view()?);
        }
        for (output, target) in outputs.iter().zip(&mut targets) {
            operands = operands.output(&output.name, target.written.batch_view_mut()?);
        }
        let status = program.run(queue, &mut operands)?;
        for Target { written, uneven } in &mut targets {
            uneven.iter_mut().try_for_each(|own| own.copy_from(queue, written))?;
        }
        Ok(status)
    })?;

    for (out, target) in outs.iter().zip(&targets) {
        call.write_back(out, target.uneven.as_ref().unwrap_or(&target.written))?;
    }
    let allocated = targets.into_iter().skip(outs.len()).map(|target| target.written);
    let mut results = if check && !program.can_fail() {
        call.results(allocated)?
    } else {
        call.finish(allocated, report)?
    };
    let info = if check { None } else { results.pop() };
    Ok((structure.clone_ref(py), [out, results].concat(), info))
}
