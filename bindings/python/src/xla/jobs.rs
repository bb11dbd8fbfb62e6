//! What a call from XLA can run. `manymat.jax` has given each array the shape that its job takes.

use manymat::fused::Operands;
use manymat::interop::bindings::reporting_to;
use manymat::ops::{self, Causal};
use manymat::{Any, Buffer, Queue, TensorMut, TensorView, Uplo, View, ViewMut, blas, c64, lapack};
use pyo3::Py;

use super::Result;
use crate::fused::Program;
use crate::geometry::Geometry;

pub(super) enum Job {
    /// A program, and the names of its inputs. The last result of the call is the status.
    Program(Py<Program>, Vec<String>),
    /// A routine that a fused program cannot replace, and its options.
    Routine(String, Vec<f64>),
}

pub(super) struct Array {
    pub(super) buffer: Buffer<Any>,
    pub(super) geometry: Geometry,
}

impl Array {
    fn view(&self) -> manymat::Result<View<'_, Any>> {
        View::from_parts(&self.buffer, 0, &self.geometry.shape, &self.geometry.strides)
    }

    fn view_mut(&mut self) -> manymat::Result<ViewMut<'_, Any>> {
        ViewMut::from_parts(&mut self.buffer, 0, &self.geometry.shape, &self.geometry.strides)
    }

    fn tensor(&self) -> manymat::Result<TensorView<'_, Any>> {
        TensorView::from_parts(&self.buffer, 0, &self.geometry.shape, &self.geometry.strides)
    }

    fn tensor_mut(&mut self) -> manymat::Result<TensorMut<'_, Any>> {
        TensorMut::from_parts(&mut self.buffer, 0, &self.geometry.shape, &self.geometry.strides)
    }
}

const MISMATCH: &str = "the call does not have the arrays that its job takes";

impl Job {
    pub(super) fn run(&self, queue: &Queue, inputs: &[Array], outputs: &mut [Array]) -> Result<()> {
        match self {
            Self::Program(program, names) => {
                run_program(queue, program.get(), names, inputs, outputs)
            }
            Self::Routine(name, options) => run_routine(queue, name, options, inputs, outputs),
        }
    }
}

fn run_program(
    queue: &Queue,
    program: &Program,
    names: &[String],
    inputs: &[Array],
    outputs: &mut [Array],
) -> Result<()> {
    let (info, outputs) = outputs.split_last_mut().ok_or(MISMATCH)?;
    let mut operands = Operands::<Any>::new();
    for (name, input) in names.iter().zip(inputs) {
        operands = operands.input(name, input.view()?);
    }
    for (declared, output) in program.outputs.iter().zip(outputs) {
        operands = operands.output(&declared.name, output.view_mut()?);
    }
    // SAFETY: no result overlaps another array.
    let _ = program.program.run(&unsafe { reporting_to(queue, &info.buffer) }?, &mut operands)?;
    Ok(())
}

/// The results of a matrix that fails are NaN, so statuses are ignored.
fn run_routine(
    queue: &Queue,
    name: &str,
    options: &[f64],
    inputs: &[Array],
    outputs: &mut [Array],
) -> Result<()> {
    match (name, options, inputs, outputs) {
        ("gemm", &[alpha], [a, b], [c]) => {
            blas::gemm(queue, c64::from(alpha), a.view()?, b.view()?, c64::ZERO, c.view_mut()?)
        }
        ("geev", [], [a], [values]) => {
            lapack::geev_values(queue, a.view()?, values.view_mut()?).map(drop)
        }
        ("geev", [], [a], [values, vectors]) => {
            lapack::geev(queue, a.view()?, values.view_mut()?, vectors.view_mut()?).map(drop)
        }
        ("complete_qr", [], [a], [q, r, reflectors, tau]) => {
            let _ = lapack::geqrf_into(queue, a.view()?, reflectors.view_mut()?, tau.view_mut()?)?;
            lapack::orgqr(queue, reflectors.view()?, tau.view()?, q.view_mut()?)?;
            lapack::copy_triangle(queue, Uplo::Upper, reflectors.view()?, r.view_mut()?)
        }
        ("softmax", &[axis, log], [x], [y]) => {
            let operator = if log == 0.0 { ops::softmax } else { ops::log_softmax };
            operator(x.tensor()?, axis as isize).run_into(queue, y.tensor_mut()?)
        }
        ("softmax_backward", &[axis, log], [_, y, dy], [dx]) => {
            let operator =
                if log == 0.0 { ops::softmax_backward } else { ops::log_softmax_backward };
            operator(y.tensor()?, dy.tensor()?, axis as isize).run_into(queue, dx.tensor_mut()?)
        }
        ("layer_norm", &[epsilon], [x, weight, bias], [y]) => ops::layer_norm(x.tensor()?, -1)
            .epsilon(epsilon)
            .weight(weight.tensor()?)
            .bias(bias.tensor()?)
            .run_into(queue, y.tensor_mut()?),
        ("layer_norm_backward", &[epsilon], [x, weight, _, dy], [dx, dweight, dbias]) => {
            let norm = ops::layer_norm(x.tensor()?, -1).epsilon(epsilon).weight(weight.tensor()?);
            let gradients = (dx.tensor_mut()?, dweight.tensor_mut()?, dbias.tensor_mut()?);
            norm.backward(dy.tensor()?).run_into(queue, gradients)
        }
        ("attention", _, _, [out]) => {
            attention(options, inputs)?.run_into(queue, out.tensor_mut()?)
        }
        ("attention_backward", _, [inputs @ .., d_out], [dq, dk, dv]) => {
            let gradients = (dq.tensor_mut()?, dk.tensor_mut()?, dv.tensor_mut()?);
            attention(options, inputs)?.backward(d_out.tensor()?).run_into(queue, gradients)
        }
        _ => return Err(MISMATCH.into()),
    }?;
    Ok(())
}

fn attention<'a>(
    options: &[f64],
    inputs: &'a [Array],
) -> Result<ops::Operator<'a, ops::kind::Attention, manymat::Tensor<Any>>> {
    let (&[scale, is_causal], [q, k, v, mask @ ..]) = (options, inputs) else {
        return Err(MISMATCH.into());
    };
    let mut operator = ops::mha_dense(q.tensor()?, k.tensor()?, v.tensor()?).scale(scale);
    if let [mask] = mask {
        operator = operator.mask(mask.tensor()?);
    }
    Ok(if is_causal == 0.0 { operator } else { operator.causal(Causal::TopLeft) })
}
