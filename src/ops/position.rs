//! Operators that depend on where tokens are in their sequence.

use super::call::Call;
use super::kind::{KvAppend, Rope};
use super::{Input, Operator, Pairing};
use crate::problem::ops::{Angles, Positions};
use crate::{Tensor, TensorView};

fn from_zero(call: &mut Call<'_>) -> Positions {
    Positions { start: call.scalar(0), given: None, is_per_token: false }
}

fn rope_of<'a, T>(call: &mut Call<'a>, x: Input<'a, T>, pairing: Pairing, angles: Angles) -> Rope {
    Rope { x: call.input("x", x), pairing, angles, positions: from_zero(call), is_inverse: false }
}

/// Rotary position embedding (RoPE): rotates pair i of each head of `[.., H, S, D]` by position·θ^(−2i/D).
///
/// Token s is at position s, unless an option says otherwise. Angles are reduced in 64-bit fixed point,
/// so they stay accurate at any position that a model reaches.
///
/// ```
/// # use manymat::{Device, Tensor, ops::{self, InPlace, Pairing}};
/// # let queue = Device::best()?.queue()?;
/// let mut q = Tensor::<f32>::from_slice(&queue, [1, 1, 1, 2], &[1., 0.])?;
/// ops::rope(InPlace, Pairing::Halves, 10_000.0).start(1).run_into(&queue, &mut q)?;
/// assert!((q.to_vec(&queue)?[1] - 1f32.sin()).abs() < 1e-6);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn rope<'a, T>(
    x: impl Into<Input<'a, T>>,
    pairing: Pairing,
    theta: f64,
) -> Operator<'a, Rope, Tensor<T>> {
    Operator::new(|call| {
        let angles = Angles::Theta(call.scalar(theta));
        rope_of(call, x.into(), pairing, angles)
    })
}

/// [`rope`] with each angle's cosine and sine from tables of `[positions, D/2]`.
///
/// If a position in device memory is outside the tables, its token is left unwritten. That also sets the optional
/// second output, a flag like that of [`gather`](super::gather).
pub fn rope_with_tables<'a, T, U>(
    x: impl Into<Input<'a, T>>,
    pairing: Pairing,
    cos: impl Into<TensorView<'a, U>>,
    sin: impl Into<TensorView<'a, U>>,
) -> Operator<'a, Rope, Tensor<T>> {
    Operator::new(|call| {
        let angles = Angles::Tables([call.tensor("cos", cos), call.tensor("sin", sin)]);
        rope_of(call, x.into(), pairing, angles)
    })
}

impl<'a, R> Operator<'a, Rope, R> {
    /// Adds this to every position.
    pub fn start(self, start: usize) -> Self {
        self.with(|kind, call| call.set(kind.positions.start, start))
    }

    /// Adds an offset to each batch item's positions, from an i32 or i64 tensor over the axes before the heads.
    pub fn starts<I>(self, starts: impl Into<TensorView<'a, I>>) -> Self {
        self.with(|kind, call| kind.positions.set(call.tensor("starts", starts), false))
    }

    /// Takes each token's position from these, which broadcast to `[.., H, S]`. It replaces
    /// [`starts`](Self::starts).
    pub fn positions<I>(self, given: impl Into<TensorView<'a, I>>) -> Self {
        self.with(|kind, call| kind.positions.set(call.tensor("positions", given), true))
    }

    /// Rotates the other way. Applied to the gradient of the result, that gives the gradient of x.
    pub fn inverse(self) -> Self {
        self.with(|kind, _| kind.is_inverse = true)
    }
}

/// Writes new keys and values of `[.., H, S, D]` into two outputs, caches of `[.., H, capacity, D]`.
///
/// They are written from the [start](Operator::start) position on, and it is an error if they do not fit. With
/// [starts](Operator::starts) in device memory, a batch item that does not fit is left unwritten instead, and sets
/// the optional third output, a flag like that of [`gather`](super::gather).
///
/// ```
/// # use manymat::{Device, Tensor, ops};
/// # let queue = Device::best()?.queue()?;
/// let mut keys = Tensor::<f32>::zeros(&queue, [1, 1, 3, 1])?;
/// let mut values = Tensor::<f32>::zeros(&queue, [1, 1, 3, 1])?;
/// let new = Tensor::<f32>::from_slice(&queue, [1, 1, 1, 1], &[5.])?;
/// ops::kv_append(&new, &new).start(1).run_into(&queue, (&mut keys, &mut values))?;
/// assert_eq!(keys.to_vec(&queue)?, [0., 5., 0.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn kv_append<'a, T>(
    keys: impl Into<TensorView<'a, T>>,
    values: impl Into<TensorView<'a, T>>,
) -> Operator<'a, KvAppend, (Tensor<T>, Tensor<T>)> {
    Operator::new(|call| KvAppend {
        new: [call.tensor("keys", keys), call.tensor("values", values)],
        positions: from_zero(call),
    })
}

impl<'a, R> Operator<'a, KvAppend, R> {
    /// The position of the first new token. By default it is zero.
    pub fn start(self, start: usize) -> Self {
        self.with(|kind, call| call.set(kind.positions.start, start))
    }

    /// Adds an offset to each batch item's start, from an i32 or i64 tensor over the axes before the heads.
    pub fn starts<I>(self, starts: impl Into<TensorView<'a, I>>) -> Self {
        self.with(|kind, call| kind.positions.set(call.tensor("starts", starts), false))
    }
}
