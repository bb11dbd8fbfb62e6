//! The neural-network operators that a call from XLA can run. `manymat/_autodiff` has the order of their options and
//! arrays.

use manymat::interop::bindings::AnyOperator;
use manymat::ops::kind::{Attention, Norm};
use manymat::ops::{self, Causal, Operator, Pairing, Post};
use manymat::{Any, Queue, Tensor, TensorView};

use super::Result;
use super::jobs::{Array, MISMATCH};

type View<'a> = TensorView<'a, Any>;

pub(super) fn run(
    queue: &Queue,
    name: &str,
    options: &[f64],
    inputs: &[Array],
    outputs: &mut [Array],
) -> Result<()> {
    let inputs = inputs.iter().map(Array::tensor).collect::<manymat::Result<Vec<_>>>()?;
    let shape = outputs.first().ok_or(MISMATCH)?.geometry.shape.clone();
    let operator = operator(name, options, &inputs, &shape)?;
    // XLA's memory is not initialised.
    if operator.outputs(outputs.len())?[0].is_updated {
        let (dtype, len) = (inputs[0].dtype(), shape.iter().product());
        ops::iota(dtype, len, 0, 0).run_into(queue, outputs[0].tensor_mut()?.reshape([len])?)?;
    }
    let outputs = outputs.iter_mut().map(Array::tensor_mut).collect::<manymat::Result<_>>()?;
    Ok(operator.run_into(queue, outputs)?)
}

/// `shape` is that of the first output.
fn operator<'a>(
    name: &str,
    options: &[f64],
    inputs: &[View<'a>],
    shape: &[usize],
) -> Result<AnyOperator<'a>> {
    let batch = &shape[..shape.len().saturating_sub(2)];
    let with_batch = |it: View<'a>, rank: usize| {
        it.broadcast_to([batch, &it.shape()[it.shape().len() - rank..]].concat())
    };
    Ok(match (name, options, inputs) {
        ("softmax", &[axis, log], &[x]) => {
            let operator = if log == 0.0 { ops::softmax } else { ops::log_softmax };
            operator(x, axis as isize).into()
        }
        ("softmax_backward", &[axis, log], &[_, y, dy]) => {
            let operator =
                if log == 0.0 { ops::softmax_backward } else { ops::log_softmax_backward };
            operator(y, dy, axis as isize).into()
        }
        ("norm", &[epsilon, rms], &[x, weight, bias]) => {
            norm(x, epsilon, rms).weight(weight).bias(bias).into()
        }
        ("norm_backward", &[epsilon, rms], &[x, weight, _, dy]) => {
            norm(x, epsilon, rms).weight(weight).backward(dy).into()
        }
        ("linear", [], &[x, weight, ref bias @ ..]) => {
            let product = ops::transpose_matmul(x, weight.transpose(-2, -1)?);
            match bias {
                [bias] => product.bias(bias.unflatten(-1, [1, shape[shape.len() - 1]])?).into(),
                _ => product.into(),
            }
        }
        ("activation", &[nth], &[x]) => ops::eltwise(x).then(activation(nth)?).into(),
        ("activation_backward", &[nth], &[x, dy]) => {
            ops::eltwise(x).then(activation(nth)?).backward(dy).into()
        }
        ("rope", &[adjacent, theta, inverse], &[x, positions]) => {
            let pairing = if adjacent == 0.0 { Pairing::Halves } else { Pairing::Adjacent };
            let rope = ops::rope(x, pairing, theta).positions(positions);
            if inverse == 0.0 { rope.into() } else { rope.inverse().into() }
        }
        ("gather", [], &[table, indices]) => {
            ops::gather(with_batch(table, 2)?, -2, with_batch(indices, 1)?)
                .batch_axes(batch.len())
                .into()
        }
        ("scatter_add", &[rows], &[x, indices]) => {
            ops::scatter_add(with_batch(x, 2)?, -2, with_batch(indices, 1)?, rows as usize)
                .batch_axes(batch.len())
                .into()
        }
        ("attention", _, _) => attention(options, inputs)?.into(),
        ("attention_backward", _, &[ref inputs @ .., out, log_sum_exp, d_out]) => {
            attention(options, inputs)?.backward(d_out).saved(out, log_sum_exp).into()
        }
        _ => return Err(MISMATCH.into()),
    })
}

fn norm(x: View<'_>, epsilon: f64, rms: f64) -> Operator<'_, Norm, Tensor<Any>> {
    if rms == 0.0 { ops::layer_norm(x, -1) } else { ops::rms_norm(x, -1) }.epsilon(epsilon)
}

fn activation(nth: f64) -> Result<Post<'static>> {
    let all = [
        Post::relu(),
        Post::gelu(),
        Post::gelu_tanh(),
        Post::swish(1.0),
        Post::tanh(),
        Post::sigmoid(),
    ];
    Ok(all.into_iter().nth(nth as usize).ok_or(MISMATCH)?)
}

/// An option that is not given is NaN.
fn attention<'a>(
    options: &[f64],
    inputs: &[View<'a>],
) -> Result<Operator<'a, Attention, Tensor<Any>>> {
    let (&[scale, corner, before, after, cap, probability, has_mask], &[q, k, v, ref rest @ ..]) =
        (options, inputs)
    else {
        return Err(MISMATCH.into());
    };
    let (mut operator, mut rest) = (ops::mha_dense(q, k, v).scale(scale), rest.iter().copied());
    if !corner.is_nan() {
        operator =
            operator.causal(if corner == 0.0 { Causal::TopLeft } else { Causal::BottomRight });
    }
    if !before.is_nan() {
        operator = operator.window(before as usize, after as usize);
    }
    if !cap.is_nan() {
        operator = operator.soft_cap(cap);
    }
    if has_mask != 0.0 {
        operator = operator.mask(rest.next().ok_or(MISMATCH)?);
    }
    if probability != 0.0 {
        operator = operator.dropout(probability, rest.next().ok_or(MISMATCH)?);
    }
    Ok(match rest.next().zip(rest.next()) {
        Some((of_queries, of_keys)) => operator.offsets(of_queries, of_keys),
        None => operator,
    })
}
