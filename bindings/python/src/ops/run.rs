//! Runs any operator on Python's arrays.

use manymat::interop::bindings::OutputForm;
use manymat::{Any, DType, TensorView, ops};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::{Object, table};
use crate::argument::Argument;
use crate::call::Call;
use crate::dtypes::named;
use crate::error::{Error, Result};
use crate::library::real_scalar;
use crate::operand::Operand;

/// The arguments of an operator or of a post-op, by name.
pub(super) struct Given<'a, 'py> {
    arrays: Vec<(&'a str, Operand<'a>)>,
    options: &'a Bound<'py, PyDict>,
}

impl<'py> Given<'_, 'py> {
    pub(super) fn optional(&self, name: &str) -> Result<Option<TensorView<'_, Any>>> {
        self.arrays.iter().find(|it| it.0 == name).map(|it| it.1.tensor()).transpose()
    }

    pub(super) fn tensor(&self, name: &str) -> Result<TensorView<'_, Any>> {
        self.optional(name)?.ok_or_else(|| Error::of_type(format!("`{name}` must be an array")))
    }

    /// The option `name`, unless it is `None`.
    pub(super) fn object(&self, name: &str) -> Result<Option<Object<'py>>> {
        Ok(self.options.get_item(name)?.filter(|it| !it.is_none()))
    }

    pub(super) fn get<T: FromPyObjectOwned<'py>>(&self, name: &str) -> Result<T> {
        let object = self.object(name)?;
        object.as_ref().and_then(|it| it.extract().ok()).ok_or_else(|| {
            let found = object.map_or("None".into(), |it| format!("{it:?}"));
            Error::of_type(format!("`{name}` cannot be {found}"))
        })
    }

    pub(super) fn number(&self, name: &str) -> Result<Option<f64>> {
        Ok(self.object(name)?.as_ref().map(real_scalar).transpose()?)
    }
}

/// An operator's name, its arrays, and its other arguments. An array that is `None` is left out.
type Step<'py> = (String, Vec<(String, Option<Object<'py>>)>, Bound<'py, PyDict>);

fn arguments_of<'a>((_, arrays, _): &'a Step<'_>) -> Result<Vec<Argument<'a>>> {
    let given = arrays.iter().filter_map(|(name, it)| Some(Argument::new(name, it.as_ref()?)));
    given.collect()
}

/// The softmax and the norms take integers as NumPy's functions do. Nothing else is converted.
fn type_of(call: &Call<'_, '_>, name: &str, own: &[Argument<'_>], nth: usize) -> Result<DType> {
    let dtype = own[nth].dtype();
    let converts = dtype.is_integer() && (name.ends_with("softmax") || name.ends_with("norm"));
    match own[nth].name {
        "x" if converts => call.promoted([dtype]),
        "weight" | "bias" if converts => Ok(call.promoted([own[0].dtype()])?.scalar()),
        _ => Ok(dtype),
    }
}

/// Runs the first of `steps`, with the others as its post-ops, and returns `count` outputs.
///
/// The first outputs are written to `out`, and the rest are new. A new first one has the type `dtype`, if that is
/// given. An array called `like` only says where to run.
#[pyfunction]
pub fn operator<'py>(
    py: Python<'py>,
    steps: Vec<Step<'py>>,
    count: usize,
    out: Vec<Object<'py>>,
    dtype: Option<&str>,
) -> Result<Vec<Object<'py>>> {
    let arguments = steps.iter().map(arguments_of).collect::<Result<Vec<_>>>()?;
    let outs = out.iter().map(|out| Argument::output("out", out)).collect::<Result<Vec<_>>>()?;
    Argument::check_disjoint(&outs)?;
    let call = Call::new(py, arguments.iter().flatten().chain(&outs))?;

    let mut given = Vec::new();
    for ((name, _, options), own) in steps.iter().zip(&arguments) {
        let mut arrays = Vec::new();
        for (nth, argument) in own.iter().enumerate().filter(|(_, it)| it.name != "like") {
            let written = outs.iter().find(|out| argument.may_overlap(out));
            let dtype = type_of(&call, name, own, nth)?;
            arrays.push((argument.name, call.input_unaliased(argument, dtype, written)?));
        }
        given.push((name.as_str(), Given { arrays, options }));
    }
    let ((name, first), posts) =
        given.split_first().ok_or_else(|| Error::of_value("there is no operator"))?;
    let posts = posts.iter().map(|(name, it)| table::post(name, it)).collect::<Result<_>>()?;
    let prepared = table::Prepared::of(first)?;
    let operator = table::operator(name, first, &prepared, posts)?;

    let mut outputs = outs.iter().map(|out| call.in_place(out)).collect::<Result<Vec<_>>>()?;
    if outs.len() < count {
        let mut forms = operator.outputs(count)?;
        forms[0].dtype = dtype.map_or(Ok(forms[0].dtype), named)?;
        for form in &forms[outs.len()..] {
            outputs.push(allocated(&call, form)?);
        }
    }
    call.run(|queue| {
        let views = outputs.iter_mut().map(Operand::tensor_mut).collect::<Result<_>>()?;
        Ok(operator.run_into(queue, views)?)
    })?;
    let result = |(nth, output)| match outs.get(nth) {
        Some(out) => call.write_back(out, &output),
        None => call.result(output),
    };
    outputs.into_iter().enumerate().map(result).collect()
}

fn allocated(call: &Call<'_, '_>, form: &OutputForm) -> Result<Operand<'static>> {
    let mut output = call.tensor(form.dtype, &form.shape)?;
    if form.is_updated {
        let len = form.shape.iter().product();
        let zeros = ops::iota(form.dtype, len, 0, 0);
        call.run(|queue| Ok(zeros.run_into(queue, output.tensor_mut()?.reshape([len])?)?))?;
    }
    Ok(output)
}
