use super::call::Origin;
use super::kind::{Attention, AttentionBackward, Matmul, SparseMatmul};
use super::rows::Gradients;
use super::{Causal, Operator};
use crate::problem::ops::{Heads, Id};
use crate::{Any, Tensor, TensorView};

fn attention_of(heads: Heads, qkv: [Id; 3]) -> Attention {
    Attention {
        heads,
        merges_heads: false,
        qkv,
        scale: None,
        mask: None,
        key_counts: None,
        causal: None,
        scales: None,
    }
}

/// Scaled dot-product attention, softmax(scale·Q·Kᵀ + mask)·V, fused so that the scores are never stored.
///
/// Q is `[.., Hq, queries, D]`, K is `[.., Hkv, keys, D]` and V is `[.., Hkv, keys, Dv]`, with any strides. Query
/// head h uses key head h / (Hq / Hkv), as in grouped-query attention. All three have the same float type, or are
/// i8, for which Q·Kᵀ is exact. The optional second output is each row's log-sum-exp, `[.., Hq, queries]`.
///
/// On [tensor cores](crate::Path::Tensor), the attention weights are rounded before they multiply V: to f16 for f16
/// inputs, and to bf16 for bf16 and i8.
///
/// A query whose keys are all masked gives zeros. A key that is hidden by a u8 mask, the causal mask or a key count
/// cannot affect the result, even if it is NaN, and neither can a value beyond the key count. Every other value is
/// multiplied by its weight, so a NaN in V may reach the result even where that weight is zero.
///
/// ```
/// # use manymat::{Device, Tensor, ops::{self, Causal}};
/// # let queue = Device::best()?.queue()?;
/// let zeros = Tensor::<f32>::zeros(&queue, [1, 1, 2, 1])?; // batch, heads, positions, head size
/// let v = Tensor::<f32>::from_slice(&queue, [1, 1, 2, 1], &[2., 4.])?;
/// let out = ops::mha_dense(&zeros, &zeros, &v).causal(Causal::TopLeft).run(&queue)?;
/// assert_eq!(out.to_vec(&queue)?, [2., 3.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn mha_dense<'a, T>(
    q: impl Into<TensorView<'a, T>>,
    k: impl Into<TensorView<'a, T>>,
    v: impl Into<TensorView<'a, T>>,
) -> Operator<'a, Attention, Tensor<T>> {
    Operator::new(|call| {
        let qkv = [call.tensor("q", q), call.tensor("k", k), call.tensor("v", v)];
        attention_of(Heads::Separate, qkv)
    })
}

/// [`mha_dense`] where Q, K, V and the result are `[.., H, D, positions]`.
///
/// Masks and scales keep their shapes, so a key mask of `[B, S]` is given as `[B, 1, 1, S]`.
pub fn transpose_mha<'a, T>(
    q: impl Into<TensorView<'a, T>>,
    k: impl Into<TensorView<'a, T>>,
    v: impl Into<TensorView<'a, T>>,
) -> Operator<'a, Attention, Tensor<T>> {
    mha_dense(q, k, v).with(|kind, _| kind.heads = Heads::Transposed)
}

/// A dense or sparse product with its options and post-ops, made by conversion from that operator.
#[derive(Clone, Debug)]
pub struct Projection<'a>(Origin<'a>);

impl<'a, R> From<Operator<'a, Matmul, R>> for Projection<'a> {
    fn from(product: Operator<'a, Matmul, R>) -> Self {
        Self(Origin::Result(product.kind.into(), product.call))
    }
}

impl<'a, R> From<Operator<'a, SparseMatmul, R>> for Projection<'a> {
    fn from(product: Operator<'a, SparseMatmul, R>) -> Self {
        Self(Origin::Result(product.kind.into(), product.call))
    }
}

/// The Q, K and V projections, followed by [`mha_dense`] with `heads` query heads and `key_heads` key heads.
///
/// Each projection gives `[.., positions, heads·D]`, and the result has that form too. A projection is stored in
/// the workspace in its default output type, which is i8 if its post-ops quantise.
///
/// ```
/// # use manymat::{Device, Tensor, ops};
/// # let queue = Device::best()?.queue()?;
/// let x = Tensor::<f32>::from_slice(&queue, [1, 2, 1], &[1., 3.])?;
/// let zero = Tensor::<f32>::zeros(&queue, [2, 1])?;
/// let to_values = Tensor::<f32>::from_slice(&queue, [2, 1], &[1., 10.])?;
/// let [q, k, v] = [&zero, &zero, &to_values].map(|weight| ops::linear(&x, weight));
/// let out: Tensor<f32> = ops::attention_block(q, k, v, 2, 2).run_as(&queue)?;
/// assert_eq!(out.to_vec(&queue)?, [2., 20., 2., 20.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn attention_block<'a>(
    q: impl Into<Projection<'a>>,
    k: impl Into<Projection<'a>>,
    v: impl Into<Projection<'a>>,
    heads: usize,
    key_heads: usize,
) -> Operator<'a, Attention, Tensor<Any>> {
    let projections = [("q", q.into()), ("k", k.into()), ("v", v.into())];
    Operator::new(|call| {
        let qkv = projections.map(|(name, projection)| call.origin(name, projection.0));
        attention_of(Heads::Merged([heads, key_heads]), qkv)
    })
}

impl<'a, T> Operator<'a, Attention, Tensor<T>> {
    /// Sets the factor that multiplies Q·Kᵀ. The default is 1/√D.
    pub fn scale(self, scale: f64) -> Self {
        self.with(|kind, call| kind.scale = Some(call.scalar(scale)))
    }

    /// Sets a mask that broadcasts to `[.., Hq, queries, keys]`. A float mask is added to the scores. A u8 mask
    /// hides a key where it is zero.
    pub fn mask<M>(self, mask: impl Into<TensorView<'a, M>>) -> Self {
        self.with(|kind, call| kind.mask = Some(call.tensor("mask", mask)))
    }

    /// Gives the result as `[.., queries, Hq·Dv]`, which is what an output projection takes.
    ///
    /// ```
    /// # use manymat::{Device, Tensor, ops};
    /// # let queue = Device::best()?.queue()?;
    /// let x = Tensor::<f32>::zeros(&queue, [5, 3, 8])?; // batch, positions, channels
    /// let heads = x.view().unflatten(-1, [2, 4])?.transpose(1, 2)?;
    /// assert_eq!(ops::mha_dense(heads, heads, heads).merge_heads().run(&queue)?.shape(), [5, 3, 8]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    pub fn merge_heads(self) -> Self {
        self.with(|kind, _| kind.merges_heads = true)
    }

    /// Applies a causal mask, which hides later keys from each query.
    pub fn causal(self, alignment: Causal) -> Self {
        self.with(|kind, _| kind.causal = Some(alignment))
    }

    /// Sets the number of valid keys for each batch item, as an i32 or i64 tensor over the axes before the heads.
    /// Each count is clamped to the number of keys.
    pub fn key_counts<I>(self, counts: impl Into<TensorView<'a, I>>) -> Self {
        self.with(|kind, call| kind.key_counts = Some(call.tensor("key_counts", counts)))
    }

    /// Sets dequantisation scales, which multiply Q, K and V. Each broadcasts to `[.., H, positions, 1]`, so it can
    /// be per tensor, per head or per token.
    pub fn scales<S>(
        self,
        q: impl Into<TensorView<'a, S>>,
        k: impl Into<TensorView<'a, S>>,
        v: impl Into<TensorView<'a, S>>,
    ) -> Self {
        let scales = [("q_scales", q.into()), ("k_scales", k.into()), ("v_scales", v.into())];
        self.with(|kind, call| kind.scales = Some(scales.map(|(name, it)| call.tensor(name, it))))
    }

    /// The backward pass of [`mha_dense`] on floats: the gradients of Q, K and V, given the gradient of the result.
    ///
    /// It recomputes the scores in the workspace, which therefore grows with queries times keys.
    pub fn backward<U>(
        self,
        d_out: impl Into<TensorView<'a, U>>,
    ) -> Operator<'a, AttentionBackward, Gradients<T>> {
        self.becomes(|forward, call| AttentionBackward {
            forward,
            d_out: call.tensor("d_out", d_out),
        })
    }
}
