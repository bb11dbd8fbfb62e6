use super::call::Call;
use super::kind::{Matmul, MatmulBackward};
use super::rows::Gradients;
use super::{Input, Operator};
use crate::problem::ops::Id;
use crate::{Error, Tensor, TensorView};

fn product(call: &mut Call<'_>, [a, b]: [Id; 2]) -> Matmul {
    let (alpha, zero_points) = (call.scalar(1.0), [0, 0].map(|zero| call.scalar(zero)));
    Matmul { a, b, alpha, zero_points, scales: None, bias: None, addend: None, is_linear: false }
}

/// α·A·B + bias + β·C, for A of `[.., M, K]` or `[K]`, and B of `[.., K, N]`, over up to four batch axes.
///
/// To transpose or permute an operand or the output, pass a view. A and B have the same float type, or each is i8
/// or u8, in which case products accumulate exactly in i32. The result is a float unless post-ops quantise it, so
/// 8-bit inputs need [`run_as`](Operator::run_as). With two outputs, it is quantised row by row, as by
/// [`dynamic_quant`](super::dynamic_quant).
///
/// ```
/// # use manymat::{Device, Tensor, ops};
/// # let queue = Device::best()?.queue()?;
/// let a = Tensor::<f32>::from_slice(&queue, [2, 2], &[1., 2., 3., 4.])?;
/// let gram = ops::transpose_matmul(a.view().transpose(0, 1)?, &a).alpha(0.5).run(&queue)?;
/// assert_eq!(gram.to_vec(&queue)?, [5., 7., 7., 10.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn transpose_matmul<'a, T, U>(
    a: impl Into<TensorView<'a, T>>,
    b: impl Into<TensorView<'a, U>>,
) -> Operator<'a, Matmul, Tensor<T>> {
    Operator::new(|call| {
        let factors = [call.tensor("a", a), call.tensor("b", b)];
        product(call, factors)
    })
}

/// x·weightᵀ, for x of `[.., K]` and a weight of `[N, K]`: the common case of [`transpose_matmul`].
pub fn linear<'a, T, U>(
    x: impl Into<TensorView<'a, T>>,
    weight: impl Into<TensorView<'a, U>>,
) -> Operator<'a, Matmul, Tensor<T>> {
    Operator::new(|call| {
        let weight = weight.into();
        let transposed = match weight.strided.rank() {
            2 => weight.transpose(0, 1),
            _ => Err(Error::shape("weight", &weight.shape(), "must be [N, K]".into())),
        };
        let transposed = call.or_fault(transposed, weight);
        let factors = [call.tensor("x", x), call.tensor("weightᵀ", transposed)];
        Matmul { is_linear: true, ..product(call, factors) }
    })
}

/// [`transpose_matmul`] of i8 A and B of `[K, N]`, with the [scales](Operator::scales) of A's rows as
/// [`dynamic_quant`](super::dynamic_quant) gives them, and those of B's columns. For a weight of
/// [`linear`], B is its transpose.
///
/// ```
/// # use manymat::{Device, Tensor, ops};
/// # let queue = Device::best()?.queue()?;
/// let x = Tensor::<f32>::from_slice(&queue, [1, 2], &[254., -4.])?;
/// let b = Tensor::<i8>::from_slice(&queue, [2, 1], &[1, 100])?;
/// let b_scales = Tensor::<f32>::from_slice(&queue, [1], &[0.5])?;
/// let (a, a_scales) = ops::dynamic_quant(&x).run(&queue)?;
/// let y = ops::dynamic_quant_matmul(&a, &a_scales, &b, &b_scales).run(&queue)?;
/// assert_eq!(y.to_vec(&queue)?, [-73.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn dynamic_quant_matmul<'a, T, S, U, V>(
    a: impl Into<TensorView<'a, T>>,
    a_scales: impl Into<TensorView<'a, S>>,
    b: impl Into<TensorView<'a, U>>,
    b_scales: impl Into<TensorView<'a, V>>,
) -> Operator<'a, Matmul, Tensor<f32>> {
    transpose_matmul(a, b).scales(a_scales, b_scales).becomes(|kind, _| kind)
}

impl<'a, R> Operator<'a, Matmul, R> {
    /// Sets α. If it is zero, A and B do not affect the result, even if they hold NaN.
    pub fn alpha(self, alpha: f64) -> Self {
        self.with(|kind, call| call.set(kind.alpha, alpha))
    }

    /// Sets the zero points, which are subtracted from each element of 8-bit A and B.
    pub fn zero_points(self, a: i32, b: i32) -> Self {
        self.with(|kind, call| {
            kind.zero_points.into_iter().zip([a, b]).for_each(|(id, zero)| call.set(id, zero))
        })
    }

    /// Multiplies the product by two scales that broadcast to it, for example of shapes `[.., M, 1]` and `[N]`.
    pub fn scales<U, V>(
        self,
        a: impl Into<TensorView<'a, U>>,
        b: impl Into<TensorView<'a, V>>,
    ) -> Self {
        self.with(|kind, call| {
            kind.scales = Some([call.tensor("a_scales", a), call.tensor("b_scales", b)])
        })
    }

    /// Adds a bias, which broadcasts to the result.
    pub fn bias<U>(self, bias: impl Into<TensorView<'a, U>>) -> Self {
        self.with(|kind, call| kind.bias = Some(call.tensor("bias", bias)))
    }

    /// Adds β·C, where C broadcasts to the result. If β is zero, C does not affect the result.
    pub fn plus<U>(self, beta: f64, c: impl Into<Input<'a, U>>) -> Self {
        self.with(|kind, call| kind.addend = Some((call.scalar(beta), call.input("c", c))))
    }
}

impl<'a, T> Operator<'a, Matmul, Tensor<T>> {
    /// The gradients of x, the weight and the bias, given the gradient `dy` of the result of the post-ops. The last
    /// two outputs are optional. In [`transpose_matmul`], x is A and the weight is B, which must have no batch axes.
    ///
    /// The weight's gradient is one product over all rows of the batch. The gradient before the post-ops is rounded
    /// to the type of x. If there are post-ops, the product is computed again unless it was [saved](Operator::saved).
    ///
    /// ```
    /// # use manymat::{Device, Tensor, ops::{self, Post}};
    /// # let queue = Device::best()?.queue()?;
    /// let x = Tensor::<f32>::from_slice(&queue, [2, 1], &[3., -4.])?;
    /// let weight = Tensor::<f32>::from_slice(&queue, [1, 1], &[2.])?;
    /// let dy = Tensor::<f32>::from_slice(&queue, [2, 1], &[1., 1.])?;
    /// let layer = ops::linear(&x, &weight).then(Post::relu());
    /// let (dx, dweight, dbias) = layer.backward(&dy).run(&queue)?;
    /// assert_eq!(dx.to_vec(&queue)?, [2., 0.]);
    /// assert_eq!([dweight.to_vec(&queue)?, dbias.to_vec(&queue)?], [[3.], [1.]]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    pub fn backward<U>(
        self,
        dy: impl Into<TensorView<'a, U>>,
    ) -> Operator<'a, MatmulBackward, Gradients<T>> {
        self.becomes(|forward, call| MatmulBackward {
            forward,
            dy: call.tensor("dy", dy),
            saved: None,
        })
    }
}

impl<'a, R> Operator<'a, MatmulBackward, R> {
    /// Takes the result of the forward pass before its post-ops, so that it need not be computed again.
    pub fn saved<U>(self, before_post: impl Into<TensorView<'a, U>>) -> Self {
        self.with(|kind, call| kind.saved = Some(call.tensor("before_post", before_post)))
    }
}
