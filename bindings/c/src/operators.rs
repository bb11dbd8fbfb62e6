//! The operators of neural networks: softmax, norms and attention.

use manymat::ops::{self, Operator, kind};
use manymat::{Any, DType, Tensor, TensorView};

use crate::argument::{Double, In, Pointer, Size, Stride, UntypedIn, UntypedOut};
use crate::call::{Call, Operand};
use crate::export::export;
use crate::handle::Handle;
use crate::options::{Causality, DataType};
use crate::status::{Failure, Result, Status};

/// The axis of a vector's elements, in an operand of `[count, n, 1]`.
const ELEMENTS: isize = 1;

fn check_is_real(dtype: DType) -> Result {
    if dtype.is_integer() || dtype.is_complex() {
        let message = format!("`dtype` is {dtype}, but must be a real floating-point type");
        return Err(Failure::new(Status::NotSupported, message));
    }
    Ok(())
}

/// One vector that all items share, or `None` for a null pointer.
fn optional_vector(call: &Call, pointer: Pointer, len: usize) -> Result<Option<Operand<2>>> {
    (pointer.address != 0).then(|| call.array(pointer, [len, 1], [1, 0])).transpose()
}

fn as_vector(column: &Operand<2>) -> manymat::Result<TensorView<'_, Any>> {
    column.tensor()?.select(1, 0)
}

type Norm<'a> = Operator<'a, kind::Norm, Tensor<Any>>;

fn with_affine<'a>(
    mut norm: Norm<'a>,
    [weight, bias]: &'a [Option<Operand<2>>; 2],
) -> Result<Norm<'a>> {
    if let Some(weight) = weight {
        norm = norm.weight(as_vector(weight)?);
    }
    if let Some(bias) = bias {
        norm = norm.bias(as_vector(bias)?);
    }
    Ok(norm)
}

export! {
    /// y = softmax(scale x), for count vectors of n contiguous elements. In all operators, dtype is the type of every
    /// floating-point operand: MANYMAT_R_16F, MANYMAT_R_16BF, MANYMAT_R_32F or MANYMAT_R_64F.
    fn Softmax(
        handle: Handle, dtype: DataType, n: Size, scale: Double, x: UntypedIn, stride_x: Stride,
        y: UntypedOut, stride_y: Stride, count: Size,
    ) {
        let call = check_is_real(dtype).and(handle.call(count))?;
        let x = call.vectors(x.of(dtype), n, 1, stride_x)?;
        let mut y = call.vectors(y.of(dtype), n, 1, stride_y)?;
        Ok(ops::softmax(x.tensor()?, ELEMENTS).scale(scale).run_into(&call.queue, y.tensor_mut()?)?)
    }

    /// The logarithm of manymatSoftmax, computed so that it does not underflow.
    fn LogSoftmax(
        handle: Handle, dtype: DataType, n: Size, scale: Double, x: UntypedIn, stride_x: Stride,
        y: UntypedOut, stride_y: Stride, count: Size,
    ) {
        let call = check_is_real(dtype).and(handle.call(count))?;
        let x = call.vectors(x.of(dtype), n, 1, stride_x)?;
        let mut y = call.vectors(y.of(dtype), n, 1, stride_y)?;
        Ok(ops::log_softmax(x.tensor()?, ELEMENTS).scale(scale).run_into(&call.queue, y.tensor_mut()?)?)
    }

    /// y = (x - mean) / sqrt(variance + epsilon) weight + bias, for count vectors of n contiguous elements. All
    /// items share the vectors weight and bias, either of which may be null.
    fn LayerNorm(
        handle: Handle, dtype: DataType, n: Size, epsilon: Double, x: UntypedIn, stride_x: Stride,
        weight: UntypedIn, bias: UntypedIn, y: UntypedOut, stride_y: Stride, count: Size,
    ) {
        let call = check_is_real(dtype).and(handle.call(count))?;
        let x = call.vectors(x.of(dtype), n, 1, stride_x)?;
        let affine = [optional_vector(&call, weight.of(dtype), n)?, optional_vector(&call, bias.of(dtype), n)?];
        let mut y = call.vectors(y.of(dtype), n, 1, stride_y)?;
        let norm = with_affine(ops::layer_norm(x.tensor()?, ELEMENTS).epsilon(epsilon), &affine)?;
        Ok(norm.run_into(&call.queue, y.tensor_mut()?)?)
    }

    /// The same for y = x / sqrt(mean of x^2 + epsilon) weight + bias.
    fn RmsNorm(
        handle: Handle, dtype: DataType, n: Size, epsilon: Double, x: UntypedIn, stride_x: Stride,
        weight: UntypedIn, bias: UntypedIn, y: UntypedOut, stride_y: Stride, count: Size,
    ) {
        let call = check_is_real(dtype).and(handle.call(count))?;
        let x = call.vectors(x.of(dtype), n, 1, stride_x)?;
        let affine = [optional_vector(&call, weight.of(dtype), n)?, optional_vector(&call, bias.of(dtype), n)?];
        let mut y = call.vectors(y.of(dtype), n, 1, stride_y)?;
        let norm = with_affine(ops::rms_norm(x.tensor()?, ELEMENTS).epsilon(epsilon), &affine)?;
        Ok(norm.run_into(&call.queue, y.tensor_mut()?)?)
    }

    /// Scaled dot-product attention. Each query's result in O is the sum of the values, weighted by the softmax of
    /// scale times its dot products with the keys. A query or key has d contiguous elements, and a value or result
    /// has dv. Each tensor has three strides: between positions, between heads and between items. Query head h uses
    /// key head h / (heads / key_heads). key_counts is null, or has the number of valid keys of each item.
    fn Attention(
        handle: Handle, dtype: DataType, causal: Causality,
        heads: Size, key_heads: Size, queries: Size, keys: Size, d: Size, dv: Size, scale: Double,
        q: UntypedIn, position_stride_q: Stride, head_stride_q: Stride, stride_q: Stride,
        k: UntypedIn, position_stride_k: Stride, head_stride_k: Stride, stride_k: Stride,
        v: UntypedIn, position_stride_v: Stride, head_stride_v: Stride, stride_v: Stride,
        key_counts: In<i32>,
        o: UntypedOut, position_stride_o: Stride, head_stride_o: Stride, stride_o: Stride, count: Size,
    ) {
        let call = check_is_real(dtype).and(handle.call(count))?;
        let [q, k, v, o] = [q, k, v, o].map(|pointer| pointer.of(dtype));
        let q = call.array(q, [count, heads, queries, d], [stride_q, head_stride_q, position_stride_q, 1])?;
        let k = call.array(k, [count, key_heads, keys, d], [stride_k, head_stride_k, position_stride_k, 1])?;
        let v = call.array(v, [count, key_heads, keys, dv], [stride_v, head_stride_v, position_stride_v, 1])?;
        let key_counts = optional_vector(&call, key_counts, count)?;
        let mut o = call.array(o, [count, heads, queries, dv], [stride_o, head_stride_o, position_stride_o, 1])?;
        let mut attention = ops::mha_dense(q.tensor()?, k.tensor()?, v.tensor()?).scale(scale);
        if let Some(alignment) = causal {
            attention = attention.causal(alignment);
        }
        if let Some(counts) = &key_counts {
            attention = attention.key_counts(as_vector(counts)?);
        }
        Ok(attention.run_into(&call.queue, o.tensor_mut()?)?)
    }
}
