use super::call::Origin;
use super::elementwise::drop_threshold;
use super::kind::{Attention, AttentionBackward, Matmul, SparseMatmul};
use super::rows::Gradients;
use super::{Causal, Operator};
use crate::problem::ops::{Heads, Id, WeightDropout};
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
        window: None,
        soft_cap: None,
        offsets: None,
        dropout: None,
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
/// A query whose keys are all masked gives zeros. A key that is hidden by anything but a float mask cannot affect
/// the result, even if it is NaN, and neither can a value beyond the key count or the last offset. Every other value
/// may be multiplied by its weight, so a NaN in V may reach the result even where that weight is zero.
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

    /// Lets each query attend only to the keys from `before` positions before its own to `after` positions after it.
    /// A query's position is the last key that a [causal](Self::causal) mask shows it, or else its own index.
    ///
    /// ```
    /// # use manymat::{Device, Tensor, ops};
    /// # let queue = Device::best()?.queue()?;
    /// let zeros = Tensor::<f32>::zeros(&queue, [1, 3, 1])?; // heads, positions, head size
    /// let v = Tensor::<f32>::from_slice(&queue, [1, 3, 1], &[2., 4., 8.])?;
    /// let out = ops::mha_dense(&zeros, &zeros, &v).window(1, 0).run(&queue)?;
    /// assert_eq!(out.to_vec(&queue)?, [2., 3., 6.]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    pub fn window(self, before: usize, after: usize) -> Self {
        self.with(|kind, _| kind.window = Some([before, after]))
    }

    /// Replaces each scaled dot product s with cap·tanh(s / cap), before the mask is added.
    pub fn soft_cap(self, cap: f64) -> Self {
        self.with(|kind, call| kind.soft_cap = Some(call.scalar(cap)))
    }

    /// Packs sequences of mixed lengths end to end along the positions. Sequence i has the queries from
    /// `of_queries[i]` up to `of_queries[i + 1]`, and likewise the keys. Both are i32 or i64 vectors.
    ///
    /// A causal mask and a window apply within each sequence. A query that is in no sequence gives zeros. If any offset
    /// is negative, decreases or passes the end, then all queries give zeros. That also sets the optional third output,
    /// a flag like that of [`gather`](super::gather).
    ///
    /// ```
    /// # use manymat::{Device, Tensor, ops};
    /// # let queue = Device::best()?.queue()?;
    /// let zeros = Tensor::<f32>::zeros(&queue, [1, 3, 1])?; // heads, tokens, head size
    /// let v = Tensor::<f32>::from_slice(&queue, [1, 3, 1], &[2., 4., 8.])?;
    /// let offsets = Tensor::<i32>::from_slice(&queue, [3], &[0, 2, 3])?;
    /// let out = ops::mha_dense(&zeros, &zeros, &v).offsets(&offsets, &offsets).run(&queue)?;
    /// assert_eq!(out.to_vec(&queue)?, [3., 3., 8.]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    pub fn offsets<I>(
        self,
        of_queries: impl Into<TensorView<'a, I>>,
        of_keys: impl Into<TensorView<'a, I>>,
    ) -> Self {
        self.with(|kind, call| {
            let of_queries = call.tensor("query_offsets", of_queries);
            kind.offsets = Some([of_queries, call.tensor("key_offsets", of_keys)]);
        })
    }

    /// Zeroes each attention weight with `probability`, and divides the rest by 1 − probability. `seeds` is an i32 or
    /// i64 tensor of `[.., Hkv]`, which should have a new seed for every head, layer and training step.
    ///
    /// All devices draw the same mask, and the backward pass draws it again. With g query heads for each key head, query
    /// i of the h-th of them is row r = i·g + h. Its weight for key j is dropped if [`dropout`](super::dropout) would
    /// drop element 4·(j − 8b) + 2a + b of the stream r − 8a, where a and b are the bits of value 8 in r and j.
    pub fn dropout<I>(self, probability: f64, seeds: impl Into<TensorView<'a, I>>) -> Self {
        self.with(|kind, call| {
            // The threshold has 32 bits, so at a probability of one it is the scale that drops the last weights.
            let threshold = drop_threshold(call, probability).min(u32::MAX.into());
            let scale = if probability < 1.0 { 1.0 / (1.0 - probability) } else { 0.0 };
            let (scale, threshold) = (call.scalar(scale), call.scalar(threshold));
            kind.dropout =
                Some(WeightDropout { seeds: call.tensor("seeds", seeds), scale, threshold });
        })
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
    /// The optional fourth output is the gradient of a float mask, in the mask's own shape.
    ///
    /// It recomputes the scores tile by tile. It first repeats the forward pass, unless that was
    /// [saved](Operator::saved). A query or a key that is hidden entirely gets zeros.
    pub fn backward<U>(
        self,
        d_out: impl Into<TensorView<'a, U>>,
    ) -> Operator<'a, AttentionBackward, Gradients<T>> {
        self.becomes(|forward, call| AttentionBackward {
            forward,
            d_out: call.tensor("d_out", d_out),
            saved: None,
        })
    }
}

impl<'a, R> Operator<'a, AttentionBackward, R> {
    /// Takes both outputs of the forward pass, so that it need not be repeated. The log-sum-exp must be in f32, or in
    /// f64 if Q is.
    ///
    /// ```
    /// # use manymat::{Device, Tensor, ops};
    /// # let queue = Device::best()?.queue()?;
    /// let zeros = Tensor::<f32>::zeros(&queue, [1, 2, 1])?;
    /// let d_out = Tensor::<f32>::from_slice(&queue, [1, 2, 1], &[1., 3.])?;
    /// let attention = ops::mha_dense(&zeros, &zeros, &zeros);
    /// let (out, log_sum_exp): (Tensor<f32>, Tensor<f32>) = attention.run_as(&queue)?;
    /// let (_dq, _dk, dv) = attention.backward(&d_out).saved(&out, &log_sum_exp).run(&queue)?;
    /// assert!(dv.to_vec(&queue)?.iter().all(|dv| (dv - 2.0).abs() < 1e-6));
    /// # Ok::<(), manymat::Error>(())
    /// ```
    pub fn saved<U, L>(
        self,
        out: impl Into<TensorView<'a, U>>,
        log_sum_exp: impl Into<TensorView<'a, L>>,
    ) -> Self {
        self.with(|kind, call| {
            kind.saved = Some([call.tensor("out", out), call.tensor("log_sum_exp", log_sum_exp)])
        })
    }
}
