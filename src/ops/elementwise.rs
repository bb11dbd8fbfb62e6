use super::call::Call;
use super::kind::{Binary, Dropout, Eltwise, EltwiseBackward, Iota, Select};
use super::{Comparison, Input, Operator, Scalar};
use crate::problem::ops::Combine;
use crate::{DType, Error, Tensor, TensorView};

/// Applies any [post-ops](Operator::then) to each element, and converts it to the output's type.
///
/// Without post-ops this is a cast, or an exact strided copy if the types are equal. Casting a float to an integer
/// truncates and saturates, and gives zero for NaN. Casting an integer to a narrower one wraps.
///
/// ```
/// # use manymat::{Device, Tensor, ops::{self, InPlace, Post}};
/// # let queue = Device::best()?.queue()?;
/// let mut x = Tensor::<f32>::from_slice(&queue, [2], &[4., 9.])?;
/// ops::eltwise(InPlace).then(Post::sqrt()).run_into(&queue, &mut x)?;
/// assert_eq!(x.to_vec(&queue)?, [2., 3.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn eltwise<'a, T>(x: impl Into<Input<'a, T>>) -> Operator<'a, Eltwise, Tensor<T>> {
    Operator::new(|call| Eltwise { x: call.input("x", x) })
}

impl<'a, T> Operator<'a, Eltwise, Tensor<T>> {
    /// The gradient of x, given the gradient `dy` of the result of the post-ops. Their tensors count as constants.
    ///
    /// ```
    /// # use manymat::{Device, Tensor, ops::{self, Post}};
    /// # let queue = Device::best()?.queue()?;
    /// let x = Tensor::<f32>::from_slice(&queue, [2], &[-1., 2.])?;
    /// let dy = Tensor::<f32>::from_slice(&queue, [2], &[5., 7.])?;
    /// let dx = ops::eltwise(&x).then(Post::relu()).backward(&dy).run(&queue)?;
    /// assert_eq!(dx.to_vec(&queue)?, [0., 7.]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    pub fn backward<U>(
        self,
        dy: impl Into<Input<'a, U>>,
    ) -> Operator<'a, EltwiseBackward, Tensor<T>> {
        self.becomes(|Eltwise { x }, call| EltwiseBackward { x, dy: call.input("dy", dy) })
    }
}

/// input + [α](Operator::alpha)·other, broadcast together.
///
/// The inputs and the output have the same type. Integer arithmetic is exact, and wraps on overflow.
///
/// ```
/// # use manymat::{Device, Tensor, ops};
/// # let queue = Device::best()?.queue()?;
/// let column = Tensor::<i64>::from_slice(&queue, [2, 1], &[10, 20])?;
/// let row = Tensor::<i64>::from_slice(&queue, [2], &[1, 2])?;
/// assert_eq!(ops::add(&column, &row).alpha(2).run(&queue)?.to_vec(&queue)?, [12, 14, 22, 24]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn add<'a, T, U>(
    input: impl Into<Input<'a, T>>,
    other: impl Into<Input<'a, U>>,
) -> Operator<'a, Binary, Tensor<T>> {
    Operator::new(|call| {
        let (input, other) = (call.input("input", input), call.input("other", other));
        Binary { combine: Combine::Add, input, other, alpha: call.scalar(1) }
    })
}

/// input − other, with the rules of [`add`].
pub fn sub<'a, T, U>(
    input: impl Into<Input<'a, T>>,
    other: impl Into<Input<'a, U>>,
) -> Operator<'a, Binary, Tensor<T>> {
    add(input, other).with(|kind, _| kind.combine = Combine::Sub)
}

/// input·other, with the rules of [`add`].
pub fn mul<'a, T, U>(
    input: impl Into<Input<'a, T>>,
    other: impl Into<Input<'a, U>>,
) -> Operator<'a, Binary, Tensor<T>> {
    add(input, other).with(|kind, _| kind.combine = Combine::Mul)
}

/// input / other, with the rules of [`add`]. An integer quotient is truncated, and is zero if `other` is.
pub fn div<'a, T, U>(
    input: impl Into<Input<'a, T>>,
    other: impl Into<Input<'a, U>>,
) -> Operator<'a, Binary, Tensor<T>> {
    add(input, other).with(|kind, _| kind.combine = Combine::Div)
}

/// Compares `input` with `other`, which have the same type. The result is one where true, and zero elsewhere.
///
/// ```
/// # use manymat::{Device, Tensor, ops::{self, Comparison}};
/// # let queue = Device::best()?.queue()?;
/// let a = Tensor::<f32>::from_slice(&queue, [3], &[1., 5., 2.])?;
/// let b = Tensor::<f32>::from_slice(&queue, [], &[3.])?;
/// let is_less = ops::compare(&a, Comparison::Less, &b).run(&queue)?;
/// assert_eq!(ops::select(&is_less, &a, &b).run(&queue)?.to_vec(&queue)?, [1., 3., 2.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn compare<'a, T, U>(
    input: impl Into<Input<'a, T>>,
    comparison: Comparison,
    other: impl Into<Input<'a, U>>,
) -> Operator<'a, Binary, Tensor<u8>> {
    add(input, other).becomes(|kind, _| Binary { combine: Combine::Compare(comparison), ..kind })
}

impl<R> Operator<'_, Binary, R> {
    /// Sets the α that multiplies `other` before the operation. For integer tensors it must be a whole number.
    pub fn alpha(self, alpha: impl Into<Scalar>) -> Self {
        self.with(|kind, call| call.set(kind.alpha, alpha))
    }
}

/// `input` where the u8 `condition` is not zero and `other` elsewhere: NumPy's `where`.
pub fn select<'a, C, T, U>(
    condition: impl Into<Input<'a, C>>,
    input: impl Into<Input<'a, T>>,
    other: impl Into<Input<'a, U>>,
) -> Operator<'a, Select, Tensor<T>> {
    Operator::new(|call| Select {
        condition: call.input("condition", condition),
        input: call.input("input", input),
        other: call.input("other", other),
    })
}

/// The `len` values start + i·step, of type `dtype`. Integers wrap.
///
/// ```
/// # use manymat::{DType, Device, Tensor, ops};
/// # let queue = Device::best()?.queue()?;
/// let odd: Tensor<i32> = ops::iota(DType::I32, 3, 1, 2).run_as(&queue)?;
/// assert_eq!(odd.to_vec(&queue)?, [1, 3, 5]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn iota(
    dtype: DType,
    len: usize,
    start: impl Into<Scalar>,
    step: impl Into<Scalar>,
) -> Operator<'static, Iota, Tensor<crate::Any>> {
    Operator::new(|call| Iota { dtype, len, start: call.scalar(start), step: call.scalar(step) })
}

/// Zeroes each element with `probability`, and divides the rest by 1 − probability. All devices draw the same mask.
///
/// Element i, in row-major order, is dropped if word i mod 4 of Philox4x32-10 is less than
/// ⌊probability·2³²⌋. The key is `seed`. The counter is ⌊i / 4⌋ then the [stream](Operator::stream),
/// low words first.
///
/// ```
/// # use manymat::{Device, Tensor, ops};
/// # let queue = Device::best()?.queue()?;
/// let x = Tensor::<f32>::from_slice(&queue, [4], &[1.; 4])?;
/// assert_eq!(ops::dropout(&x, 0.5, 0).run(&queue)?.to_vec(&queue)?, [0., 2., 2., 2.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn dropout<'a, T>(
    x: impl Into<Input<'a, T>>,
    probability: f64,
    seed: u64,
) -> Operator<'a, Dropout, Tensor<T>> {
    Operator::new(|call| {
        let threshold = drop_threshold(call, probability);
        let [threshold, seed, stream] = [threshold, seed, 0].map(|value| call.scalar(value));
        let scale = call.scalar(1.0 / (1.0 - probability));
        Dropout { x: call.input("x", x), mask: None, scale, threshold, seed, stream }
    })
}

/// The number of 32-bit words that drop an element.
pub(super) fn drop_threshold(call: &mut Call<'_>, probability: f64) -> u64 {
    if !(0.0..=1.0).contains(&probability) {
        let reason = format!("{probability} is not from 0 to 1");
        call.fault = Some(Error::argument("probability", reason));
    }
    (probability * 2f64.powi(32)) as u64
}

/// Gives zero where `mask` is positive, and x·scale elsewhere. The mask broadcasts to x, and may have any real
/// type.
pub fn dropout_with_mask<'a, T, M>(
    x: impl Into<Input<'a, T>>,
    mask: impl Into<TensorView<'a, M>>,
    scale: f64,
) -> Operator<'a, Dropout, Tensor<T>> {
    dropout(x, 0.0, 0).with(|kind, call| {
        kind.mask = Some(call.tensor("mask", mask));
        call.set(kind.scale, scale);
    })
}

impl<R> Operator<'_, Dropout, R> {
    /// Selects one of the seed's 2⁶⁴ independent random streams, for example one for each layer and training step.
    pub fn stream(self, stream: u64) -> Self {
        self.with(|kind, call| call.set(kind.stream, stream))
    }
}
