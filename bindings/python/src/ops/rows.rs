//! Softmax and layer norm.

use manymat::ops::kind::Norm;
use manymat::ops::{self, Operator};
use manymat::{Any, DType, Tensor};
use pyo3::prelude::*;

use super::Object;
use crate::argument::Argument;
use crate::call::Call;
use crate::error::Result;
use crate::library::real_scalar;
use crate::operand::Operand;

#[pyfunction]
pub fn softmax<'py>(x: &Object<'py>, axis: isize, log: bool) -> Result<Object<'py>> {
    let (py, x) = (x.py(), Argument::new("x", x)?);
    let call = Call::new(py, [&x])?;
    let dtype = call.promoted([x.dtype()])?;
    let (x, mut y) = (call.input(&x, dtype)?, call.tensor(dtype, x.shape())?);
    call.run(|queue| {
        let operator = if log { ops::log_softmax } else { ops::softmax };
        Ok(operator(x.tensor()?, axis).run_into(queue, y.tensor_mut()?)?)
    })?;
    call.result(y)
}

#[pyfunction]
pub fn softmax_backward<'py>(
    y: &Object<'py>,
    dy: &Object<'py>,
    axis: isize,
) -> Result<Object<'py>> {
    let (py, y, dy) = (y.py(), Argument::new("y", y)?, Argument::new("dy", dy)?);
    let call = Call::new(py, [&y, &dy])?;
    let mut dx = call.tensor(y.dtype(), y.shape())?;
    let (y, dy) = (call.input(&y, y.dtype())?, call.input(&dy, dy.dtype())?);
    call.run(|queue| {
        Ok(ops::softmax_backward(y.tensor()?, dy.tensor()?, axis)
            .run_into(queue, dx.tensor_mut()?)?)
    })?;
    call.result(dx)
}

/// A weight or bias as an input. It keeps its own floating-point type, so only integers are converted.
fn parameter<'a>(
    call: &Call<'a, '_>,
    argument: &'a Option<Argument<'static>>,
    of_x: DType,
) -> Result<Option<Operand<'a>>> {
    let dtype = |given: DType| if given.is_integer() { of_x.scalar() } else { given };
    argument.as_ref().map(|argument| call.input(argument, dtype(argument.dtype()))).transpose()
}

fn norm<'a>(
    x: &'a Operand<'_>,
    weight: &'a Option<Operand<'_>>,
    epsilon: f64,
) -> Result<Operator<'a, Norm, Tensor<Any>>> {
    let norm = ops::layer_norm(x.tensor()?, -1).epsilon(epsilon);
    Ok(if let Some(weight) = weight { norm.weight(weight.tensor()?) } else { norm })
}

#[pyfunction]
pub fn layer_norm<'py>(
    x: &Object<'py>,
    weight: Option<&Object<'py>>,
    bias: Option<&Object<'py>>,
    #[pyo3(from_py_with = real_scalar)] eps: f64,
) -> Result<Object<'py>> {
    let (py, x) = (x.py(), Argument::new("x", x)?);
    let (weight, bias) = (Argument::optional("weight", weight)?, Argument::optional("bias", bias)?);
    let call = Call::new(py, [&x].into_iter().chain(&weight).chain(&bias))?;
    let dtype = call.promoted([x.dtype()])?;
    let (weight, bias) = (parameter(&call, &weight, dtype)?, parameter(&call, &bias, dtype)?);
    let (x, mut y) = (call.input(&x, dtype)?, call.tensor(dtype, x.shape())?);
    call.run(|queue| {
        let norm = norm(&x, &weight, eps)?;
        let norm = if let Some(bias) = &bias { norm.bias(bias.tensor()?) } else { norm };
        Ok(norm.run_into(queue, y.tensor_mut()?)?)
    })?;
    call.result(y)
}

/// The gradients of x, the weight and the bias. The last two have at least the precision of f32.
#[pyfunction]
pub fn layer_norm_backward<'py>(
    x: &Object<'py>,
    weight: Option<&Object<'py>>,
    eps: f64,
    dy: &Object<'py>,
) -> Result<Vec<Object<'py>>> {
    let (py, x, dy) = (x.py(), Argument::new("x", x)?, Argument::new("dy", dy)?);
    let (weight, dtype) = (Argument::optional("weight", weight)?, x.dtype());
    let call = Call::new(py, [&x, &dy].into_iter().chain(&weight))?;
    let row = || call.tensor(dtype.scalar(), &x.shape()[x.shape().len().saturating_sub(1)..]);
    let (mut dx, mut dweight, mut dbias) = (call.tensor(dtype, x.shape())?, row()?, row()?);
    let (x, dy) = (call.input(&x, dtype)?, call.input(&dy, dy.dtype())?);
    let weight = parameter(&call, &weight, dtype)?;
    call.run(|queue| {
        let outputs = (dx.tensor_mut()?, dweight.tensor_mut()?, dbias.tensor_mut()?);
        Ok(norm(&x, &weight, eps)?.backward(dy.tensor()?).run_into(queue, outputs)?)
    })?;
    call.results([dx, dweight, dbias])
}
