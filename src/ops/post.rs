use super::Input;
use super::call::{Call, Origin};
use crate::problem::ops::{PostKind, PostStep};
use crate::{DType, TensorView};

/// An elementwise step that [`Operator::then`](super::Operator::then) fuses into an operator's epilogue.
///
/// Below, x is an element of the result. Steps are computed in `f32`, or in `f64` if the operator is. A step's
/// tensor may have any float type, and broadcasts to the result.
///
/// ```
/// # use manymat::{DType, Device, Tensor, ops::{self, Post}};
/// # let queue = Device::best()?.queue()?;
/// let x = Tensor::<f32>::from_slice(&queue, [3], &[-1., 1.25, 900.])?;
/// let chain = ops::eltwise(&x).then(Post::relu()).then(Post::quantize(DType::U8, 0.5, 10));
/// assert_eq!(chain.run_as::<Tensor<u8>>(&queue)?.to_vec(&queue)?, [10, 12, 255]);
/// # Ok::<(), manymat::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Post<'a> {
    kind: PostKind,
    scalars: [f64; 2],
    tensor: Option<Origin<'a>>,
}

impl<'a> Post<'a> {
    /// eˣ
    pub fn exp() -> Self {
        Self::of(PostKind::Exp, 1.0, 0.0)
    }

    /// √x
    pub fn sqrt() -> Self {
        Self::of(PostKind::Sqrt, 1.0, 0.0)
    }

    /// tanh x
    pub fn tanh() -> Self {
        Self::of(PostKind::Tanh, 1.0, 0.0)
    }

    /// 1 / (1 + e⁻ˣ)
    pub fn sigmoid() -> Self {
        Self::of(PostKind::Sigmoid, 1.0, 0.0)
    }

    /// x·(1 + erf(x/√2)) / 2
    pub fn gelu() -> Self {
        Self::of(PostKind::Gelu, 1.0, 0.0)
    }

    /// x·(1 + tanh(√(2/π)·(x + 0.044715·x³))) / 2
    pub fn gelu_tanh() -> Self {
        Self::of(PostKind::GeluTanh, 1.0, 0.0)
    }

    /// max(x, 0), which propagates NaN.
    pub fn relu() -> Self {
        Self::leaky_relu(0.0)
    }

    /// x, or slope·x below zero.
    pub fn leaky_relu(slope: f64) -> Self {
        Self::of(PostKind::Relu, slope, 0.0)
    }

    /// α·x + β
    pub fn linear(alpha: f64, beta: f64) -> Self {
        Self::of(PostKind::Linear, alpha, beta)
    }

    /// x·sigmoid(α·x). At α = 1 it is SiLU.
    pub fn swish(alpha: f64) -> Self {
        Self::of(PostKind::Swish, alpha, 0.0)
    }

    /// x / scale + zero point, rounded half to even and clamped to `dtype`, which is i8 or u8. A NaN
    /// gives the zero point. As the last step, it lets the output have that type.
    pub fn quantize(dtype: DType, scale: f64, zero_point: i32) -> Self {
        Self::of(PostKind::Quantize(dtype), scale, zero_point.into())
    }

    /// Like [`quantize`](Self::quantize), with a tensor of scales.
    pub fn quantize_per_channel<T>(
        dtype: DType,
        scales: impl Into<TensorView<'a, T>>,
        zero_point: i32,
    ) -> Self {
        Self::quantize(dtype, 1.0, zero_point).with(scales.into())
    }

    /// (x − zero point)·scale
    pub fn dequantize(scale: f64, zero_point: i32) -> Self {
        Self::of(PostKind::Dequantize, scale, zero_point.into())
    }

    /// Like [`dequantize`](Self::dequantize), with a tensor of scales.
    pub fn dequantize_per_channel<T>(
        scales: impl Into<TensorView<'a, T>>,
        zero_point: i32,
    ) -> Self {
        Self::dequantize(1.0, zero_point).with(scales.into())
    }

    /// x + other. `add(InPlace)` adds the result to the output, as a residual connection does.
    pub fn add<T>(other: impl Into<Input<'a, T>>) -> Self {
        Self::of(PostKind::Add, 1.0, 0.0).with(other)
    }

    /// x − other
    pub fn sub<T>(other: impl Into<Input<'a, T>>) -> Self {
        Self::of(PostKind::Add, -1.0, 0.0).with(other)
    }

    /// x·other
    pub fn mul<T>(other: impl Into<Input<'a, T>>) -> Self {
        Self::of(PostKind::Mul, 1.0, 0.0).with(other)
    }

    fn of(kind: PostKind, a: f64, b: f64) -> Self {
        Self { kind, scalars: [a, b], tensor: None }
    }

    fn with<T>(self, tensor: impl Into<Input<'a, T>>) -> Self {
        Self { tensor: Some(tensor.into().0), ..self }
    }

    pub(super) fn append_to(self, call: &mut Call<'a>) {
        let scalars = self.scalars.map(|value| call.scalar(value));
        let tensor = self.tensor.map(|origin| call.origin("a post-op's tensor", origin));
        call.post.push(PostStep { kind: self.kind, scalars, tensor });
    }
}
