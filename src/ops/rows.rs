//! Operators that work along an axis.

use super::call::Call;
use super::kind::{DynamicQuant, Norm, NormBackward, Reduce, Softmax, SoftmaxBackward};
use super::{Operator, Reduction};
use crate::problem::ops::{Id, NormKind};
use crate::{Tensor, TensorView};

/// The sum, product, minimum or maximum along `axis`. The result does not have that axis.
///
/// ```
/// # use manymat::{Device, Tensor, ops::{self, Reduction}};
/// # let queue = Device::best()?.queue()?;
/// let x = Tensor::<f32>::from_slice(&queue, [2, 2], &[1., 7., 5., 2.])?;
/// assert_eq!(ops::reduce(&x, 0, Reduction::Sum).run(&queue)?.to_vec(&queue)?, [6., 9.]);
/// assert_eq!(ops::argmax(&x, -1).run(&queue)?.to_vec(&queue)?, [1, 0]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn reduce<'a, T>(
    x: impl Into<TensorView<'a, T>>,
    axis: isize,
    reduction: Reduction,
) -> Operator<'a, Reduce, Tensor<T>> {
    Operator::new(|call| {
        let (x, axis) = call.along("x", x, axis);
        Reduce { x, axis, reduction: Some(reduction) }
    })
}

/// The index along `axis` of the first NaN, or else of the first maximum, as i64 or i32.
pub fn argmax<'a, T>(
    x: impl Into<TensorView<'a, T>>,
    axis: isize,
) -> Operator<'a, Reduce, Tensor<i64>> {
    reduce(x, axis, Reduction::Max).becomes(|max, _| Reduce { reduction: None, ..max })
}

/// eˣ divided by its sum along `axis`. A row that is entirely masked or −∞ gives zeros.
///
/// x may be i8 or u8. Pass its quantisation scale as the [scale](Operator::scale); a zero point has no effect. Use
/// [`run_as`](Operator::run_as) to get floats, or [`Post::quantize`](super::Post::quantize) to get 8-bit results.
///
/// ```
/// # use manymat::{Device, Tensor, ops};
/// # let queue = Device::best()?.queue()?;
/// let x = Tensor::<f32>::from_slice(&queue, [3], &[2., 2., 9.])?;
/// let keep = Tensor::<u8>::from_slice(&queue, [3], &[1, 1, 0])?;
/// assert_eq!(ops::softmax(&x, -1).mask(&keep).run(&queue)?.to_vec(&queue)?, [0.5, 0.5, 0.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn softmax<'a, T>(
    x: impl Into<TensorView<'a, T>>,
    axis: isize,
) -> Operator<'a, Softmax, Tensor<T>> {
    Operator::new(|call| {
        let (x, axis) = call.along("x", x, axis);
        Softmax { x, axis, is_log: false, scale: call.scalar(1.0), mask: None }
    })
}

/// The logarithm of [`softmax`], computed directly so that it does not underflow.
pub fn log_softmax<'a, T>(
    x: impl Into<TensorView<'a, T>>,
    axis: isize,
) -> Operator<'a, Softmax, Tensor<T>> {
    softmax(x, axis).with(|kind, _| kind.is_log = true)
}

impl<'a, R> Operator<'a, Softmax, R> {
    /// Multiplies x by `scale` before the softmax.
    pub fn scale(self, scale: f64) -> Self {
        self.with(|kind, call| call.set(kind.scale, scale))
    }

    /// A float mask is added after the scale. A u8 mask hides elements where it is zero, even NaNs.
    pub fn mask<M>(self, mask: impl Into<TensorView<'a, M>>) -> Self {
        self.with(|kind, call| kind.mask = Some(call.tensor("mask", mask)))
    }
}

/// The gradient of [`softmax`]'s input, given its result `y` and the gradient `dy` of that result.
///
/// ```
/// # use manymat::{Device, Tensor, ops};
/// # let queue = Device::best()?.queue()?;
/// let y = Tensor::<f32>::from_slice(&queue, [2], &[0.5, 0.5])?;
/// let dy = Tensor::<f32>::from_slice(&queue, [2], &[1., 0.])?;
/// assert_eq!(ops::softmax_backward(&y, &dy, 0).run(&queue)?.to_vec(&queue)?, [0.25, -0.25]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn softmax_backward<'a, T, U>(
    y: impl Into<TensorView<'a, T>>,
    dy: impl Into<TensorView<'a, U>>,
    axis: isize,
) -> Operator<'a, SoftmaxBackward, Tensor<T>> {
    Operator::new(|call| {
        let ((y, axis), dy) = (call.along("y", y, axis), call.tensor("dy", dy));
        SoftmaxBackward { y, dy, axis, is_log: false, scale: call.scalar(1.0) }
    })
}

/// The gradient of [`log_softmax`]'s input, given its result `y` and the gradient `dy` of that result.
pub fn log_softmax_backward<'a, T, U>(
    y: impl Into<TensorView<'a, T>>,
    dy: impl Into<TensorView<'a, U>>,
    axis: isize,
) -> Operator<'a, SoftmaxBackward, Tensor<T>> {
    softmax_backward(y, dy, axis).with(|kind, _| kind.is_log = true)
}

impl<R> Operator<'_, SoftmaxBackward, R> {
    /// The scale that the forward operator had.
    pub fn scale(self, scale: f64) -> Self {
        self.with(|kind, call| call.set(kind.scale, scale))
    }
}

/// A layer norm with no options.
pub(super) fn norm_of(call: &mut Call<'_>, x: Id, axis: usize) -> Norm {
    let (kind, epsilon) = (NormKind::Layer, call.scalar(1e-5));
    Norm { kind, x, axis, epsilon, residual: None, weight: None, bias: None, statistics: None }
}

/// (x − mean) / √(variance + ε)·weight + bias along `axis`, with the biased (population) variance.
///
/// The axis need not be the last: it may be axis 1 of `[B, C, S]`. With two outputs, the post-ops apply only to the
/// second, so one pass can give both a float and a quantised result.
///
/// ```
/// # use manymat::{Device, Tensor, ops};
/// # let queue = Device::best()?.queue()?;
/// let x = Tensor::<f32>::from_slice(&queue, [1, 2], &[3., 7.])?;
/// let bias = Tensor::<f32>::from_slice(&queue, [2], &[10., 20.])?;
/// let y = ops::layer_norm(&x, -1).epsilon(0.0).bias(&bias).run(&queue)?;
/// assert_eq!(y.to_vec(&queue)?, [9., 21.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn layer_norm<'a, T>(
    x: impl Into<TensorView<'a, T>>,
    axis: isize,
) -> Operator<'a, Norm, Tensor<T>> {
    Operator::new(|call| {
        let (x, axis) = call.along("x", x, axis);
        norm_of(call, x, axis)
    })
}

/// x / √(mean of x² + ε)·weight + bias along `axis`, with the outputs of [`layer_norm`].
pub fn rms_norm<'a, T>(
    x: impl Into<TensorView<'a, T>>,
    axis: isize,
) -> Operator<'a, Norm, Tensor<T>> {
    layer_norm(x, axis).with(|norm, _| norm.kind = NormKind::Rms)
}

/// Splits the channels into `groups`, and normalises each group of each sample as [`layer_norm`] does a row.
///
/// Samples are along the first axis. `channel_axis` is 1 for NCHW and −1 for NHWC. The weight and
/// bias have an element for each channel.
pub fn group_norm<'a, T>(
    x: impl Into<TensorView<'a, T>>,
    channel_axis: isize,
    groups: usize,
) -> Operator<'a, Norm, Tensor<T>> {
    layer_norm(x, channel_axis).with(|norm, _| norm.kind = NormKind::Group(groups))
}

impl<'a, T> Operator<'a, Norm, Tensor<T>> {
    /// Sets ε. The default is 10⁻⁵.
    pub fn epsilon(self, epsilon: f64) -> Self {
        self.with(|kind, call| call.set(kind.epsilon, epsilon))
    }

    /// A vector as long as the axis, often called γ.
    pub fn weight<U>(self, weight: impl Into<TensorView<'a, U>>) -> Self {
        self.with(|kind, call| kind.weight = Some(call.tensor("weight", weight)))
    }

    /// A vector as long as the axis, often called β.
    pub fn bias<U>(self, bias: impl Into<TensorView<'a, U>>) -> Self {
        self.with(|kind, call| kind.bias = Some(call.tensor("bias", bias)))
    }

    /// Normalises x + residual in place of x.
    pub fn residual<U>(self, residual: impl Into<TensorView<'a, U>>) -> Self {
        self.with(|kind, call| kind.residual = Some(call.tensor("residual", residual)))
    }

    /// Makes [`layer_norm`] use these statistics. They broadcast to the shape of x with `axis` reduced to length
    /// one.
    pub fn statistics<U, V>(
        self,
        mean: impl Into<TensorView<'a, U>>,
        variance: impl Into<TensorView<'a, V>>,
    ) -> Self {
        self.with(|kind, call| {
            kind.statistics = Some([call.tensor("mean", mean), call.tensor("variance", variance)])
        })
    }

    /// The backward pass of [`layer_norm`] or [`rms_norm`]: the gradients of x, the weight and the bias, given that
    /// of the result. The last two outputs are optional. The gradient of a residual equals that of x.
    ///
    /// ```
    /// # use manymat::{Device, Tensor, ops};
    /// # let queue = Device::best()?.queue()?;
    /// let x = Tensor::<f32>::from_slice(&queue, [1, 2], &[3., 7.])?;
    /// let dy = Tensor::<f32>::from_slice(&queue, [1, 2], &[1., 2.])?;
    /// let (_dx, dweight, _dbias) = ops::layer_norm(&x, -1).epsilon(0.0).backward(&dy).run(&queue)?;
    /// assert_eq!(dweight.to_vec(&queue)?, [-1., 2.]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    pub fn backward<U>(
        self,
        dy: impl Into<TensorView<'a, U>>,
    ) -> Operator<'a, NormBackward, Gradients<T>> {
        self.becomes(|forward, call| NormBackward { forward, dy: call.tensor("dy", dy) })
    }
}

pub(super) type Gradients<T> = (Tensor<T>, Tensor<T>, Tensor<T>);

/// Quantises each row along the last axis to i8, with a scale that is the row's largest magnitude divided by 127.
///
/// Each value is x / scale, rounded half to even. The scales keep a last axis of length one. A row of zeros gives
/// zeros. So does a row with a NaN or an infinity, whose scale is then not finite.
///
/// ```
/// # use manymat::{Device, Tensor, ops};
/// # let queue = Device::best()?.queue()?;
/// let x = Tensor::<f32>::from_slice(&queue, [1, 3], &[254., -5., 8.])?;
/// let (values, scales) = ops::dynamic_quant(&x).run(&queue)?;
/// assert_eq!((values.to_vec(&queue)?, scales.to_vec(&queue)?), (vec![127, -2, 4], vec![2.]));
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn dynamic_quant<'a, T>(
    x: impl Into<TensorView<'a, T>>,
) -> Operator<'a, DynamicQuant, (Tensor<i8>, Tensor<f32>)> {
    Operator::new(|call| DynamicQuant { x: call.tensor("x", x) })
}
