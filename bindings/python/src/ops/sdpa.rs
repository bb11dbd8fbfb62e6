//! Scaled dot-product attention, with PyTorch's broadcasting rules.

use manymat::ops::kind::Attention;
use manymat::ops::{self, Causal, Operator};
use manymat::{Any, DType, Tensor};
use pyo3::prelude::*;

use super::Object;
use crate::argument::Argument;
use crate::call::Call;
use crate::error::{Error, Result};
use crate::geometry::{Shape, broadcast, joined};
use crate::library::real_scalar;
use crate::operand::Operand;

/// Q, K, V, the mask, `is_causal`, whether causality is aligned to the lower right, and `scale`.
type RawArguments<'py> =
    (Object<'py>, Object<'py>, Object<'py>, Option<Object<'py>>, bool, bool, Option<Object<'py>>);

struct Arguments {
    qkv: [Argument<'static>; 3],
    mask: Option<Argument<'static>>,
    causal: Option<Causal>,
    scale: Option<f64>,
}

struct Operands<'a> {
    qkv: [Operand<'a>; 3],
    /// The shapes that Q, K and V broadcast to. Each includes an axis for the heads.
    shapes: [Shape; 3],
    result_shape: Shape,
    dtype: DType,
    mask: Option<Operand<'a>>,
    given: &'a Arguments,
}

impl Arguments {
    fn new((q, k, v, mask, is_causal, is_lower_right, scale): RawArguments<'_>) -> Result<Self> {
        let qkv = [Argument::new("q", &q)?, Argument::new("k", &k)?, Argument::new("v", &v)?];
        let mask = Argument::optional("attn_mask", mask.as_ref())?;
        let corner = if is_lower_right { Causal::BottomRight } else { Causal::TopLeft };
        let scale = scale.as_ref().map(real_scalar).transpose()?;
        Ok(Self { qkv, mask, causal: is_causal.then_some(corner), scale })
    }

    fn all(&self) -> impl Iterator<Item = &Argument<'_>> {
        self.qkv.iter().chain(&self.mask)
    }

    fn operands<'a>(&'a self, call: &Call<'a, '_>) -> Result<Operands<'a>> {
        let [q, k, v] = self.qkv.each_ref().map(|argument| argument.matrices(Error::of_value));
        let [(q_axes, q), (k_axes, k), (v_axes, v)] = [q?, k?, v?];
        let kv_axes = broadcast([k_axes, v_axes, &[1]])?;
        let (kv_batch, kv_heads) = (&kv_axes[..kv_axes.len() - 1], kv_axes[kv_axes.len() - 1]);
        // If Q has several heads, their number need not match that of K and V, because groups of them may share a
        // key head.
        let heads = if q_axes.last().is_some_and(|&heads| heads != 1) { 1 } else { kv_heads };
        let q_axes = broadcast([q_axes, &joined(kv_batch, &[heads])])?;
        let kv_axes = joined(&q_axes[..q_axes.len() - 1], &[kv_heads]);
        let shapes = [joined(&q_axes, &q), joined(&kv_axes, &k), joined(&kv_axes, &v)];
        call.include_in_size(&joined(&q_axes, &[q[0], k[0]]));

        let dtype = call.promoted(self.qkv.iter().map(Argument::dtype))?;
        let [own_q, own_k, own_v] = self.qkv.each_ref().map(|it| call.input(it, dtype));
        let mask = self.mask.as_ref().map(|mask| call.input(mask, mask.dtype())).transpose()?;
        let result_shape = joined(&q_axes, &[q[0], v[1]]);
        Ok(Operands {
            qkv: [own_q?, own_k?, own_v?],
            shapes,
            result_shape,
            dtype,
            mask,
            given: self,
        })
    }
}

impl Operands<'_> {
    fn operator(&self) -> Result<Operator<'_, Attention, Tensor<Any>>> {
        let view =
            |at: usize| Ok::<_, Error>(self.qkv[at].tensor()?.broadcast_to(&self.shapes[at])?);
        let mut operator = ops::mha_dense(view(0)?, view(1)?, view(2)?);
        if let Some(mask) = &self.mask {
            operator = operator.mask(mask.tensor()?);
        }
        if let Some(scale) = self.given.scale {
            operator = operator.scale(scale);
        }
        Ok(if let Some(corner) = self.given.causal { operator.causal(corner) } else { operator })
    }
}

#[pyfunction]
pub fn attention<'py>(py: Python<'py>, given: RawArguments<'py>) -> Result<Object<'py>> {
    let given = Arguments::new(given)?;
    let call = Call::new(py, given.all())?;
    let operands @ Operands { result_shape: shape, .. } = &given.operands(&call)?;
    let has_heads = given.qkv.iter().any(|argument| argument.shape().len() > 2);
    let mut out = call.tensor(operands.dtype, &shape[usize::from(!has_heads)..])?;
    call.run(|queue| {
        Ok(operands.operator()?.run_into(queue, out.tensor_mut()?.reshape(shape)?)?)
    })?;
    call.result(out)
}
