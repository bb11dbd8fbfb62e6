use std::convert::identity;

use super::rules::{FLOAT, FLOAT_OR_I8, FLOAT_OR_MASK, INDEX, Output, Rules, Types, replaced};
use super::{Id, Op, Place, Scalar, ScalarId, Stage};
use crate::view::Shape;
use crate::{DType, Error, Result};

/// How the causal mask is aligned when the numbers of queries and keys differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Causal {
    /// Query i attends to keys j ≤ i, as with PyTorch's `is_causal`.
    TopLeft,
    /// Query i sees keys j ≤ i + keys − queries: the queries are the last positions, as in decoding.
    /// With key counts, `keys` is the count.
    BottomRight,
}

/// The layout of the heads in Q, K, V and the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Heads {
    /// [.., H, S, D]. Every layout is normalised to this one.
    Separate,
    /// [.., H, D, S]
    Transposed,
    /// [.., S, H·D], with these numbers of query heads and key heads.
    Merged([usize; 2]),
}

/// The kind of [`mha_dense`](crate::ops::mha_dense), [`transpose_mha`](crate::ops::transpose_mha) and
/// [`attention_block`](crate::ops::attention_block).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Attention {
    pub(crate) heads: Heads,
    /// Whether the result is [.., S, H·D], whatever `heads` is.
    pub(crate) merges_heads: bool,
    /// Once normalised, K and V have Q's batch axes.
    pub(crate) qkv: [Id; 3],
    /// The softmax scale, which defaults to 1/√D.
    pub(crate) scale: Option<ScalarId>,
    /// Once normalised, [.., Hq, queries, keys].
    pub(crate) mask: Option<Id>,
    /// Once normalised, it has Q's batch axes. Each count is clamped to the number of keys.
    pub(crate) key_counts: Option<Id>,
    pub(crate) causal: Option<Causal>,
    /// Once normalised, these have the shapes of Q, K and V, except for a last axis of length one.
    pub(crate) scales: Option<[Id; 3]>,
    /// How many keys before and after its own position a query may attend to.
    pub(crate) window: Option<[usize; 2]>,
    pub(crate) soft_cap: Option<ScalarId>,
    /// Where each packed sequence starts among the queries and among the keys, and where the last one ends.
    pub(crate) offsets: Option<[Id; 2]>,
    pub(crate) dropout: Option<WeightDropout>,
}

/// Dropout of the attention weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct WeightDropout {
    /// [.., Hkv]
    pub(crate) seeds: Id,
    pub(crate) scale: ScalarId,
    /// A weight is dropped if its random word is less than this, which is below 2³².
    pub(crate) threshold: ScalarId,
}

impl Heads {
    /// Views `place` as [.., H, S, D]. `is_query` is true for Q and the result, which have the query heads.
    fn separate(self, name: &'static str, place: Place, is_query: bool) -> Result<Place> {
        let (rank, min_rank) = (place.rank(), if matches!(self, Self::Merged(_)) { 2 } else { 3 });
        if rank < min_rank {
            let requirement = format!("must have at least {min_rank} axes");
            return Err(Error::shape(name, &place.shape(), requirement));
        }
        match self {
            Self::Separate => Ok(place),
            Self::Transposed => Ok(place.t()),
            Self::Merged(counts) => {
                let (heads, channels) = (counts[usize::from(!is_query)], place.back(1).len);
                if heads == 0 || !channels.is_multiple_of(heads) {
                    let reason = format!(
                        "the {channels} channels of `{name}` do not split into {heads} heads"
                    );
                    return Err(Error::argument("heads", reason));
                }
                Ok(place.split(rank - 1, [heads, channels / heads])?.swapped(rank - 2, rank - 1))
            }
        }
    }

    /// Converts a shape of [.., H, S, D] back to this layout.
    fn restore_shape(self, mut shape: Shape) -> Shape {
        let rank = shape.len();
        match self {
            Self::Separate => {}
            Self::Transposed => shape.swap(rank - 2, rank - 1),
            Self::Merged(_) => {
                let heads = shape.remove(rank - 3);
                shape[rank - 2] = shape[rank - 2].saturating_mul(heads);
            }
        }
        shape
    }
}

impl Attention {
    /// Q, K and V as [.., H, S, D], with Q's batch axes.
    fn operands(&self, stage: &Stage) -> Result<[Place; 3]> {
        let [q, k, v] =
            self.qkv.map(|id| self.heads.separate(id.name, stage[id], id == self.qkv[0]));
        let (q, k, v) = (q?, k?, v?);
        let (q_heads, k_heads, keys) = (q.back(3).len, k.back(3).len, k.back(2).len);
        let unfit = |index: usize, requirement: String| stage.unfit(self.qkv[index], requirement);
        if k_heads == 0 && q_heads > 0 || !q_heads.is_multiple_of(k_heads) {
            return unfit(1, format!("its {k_heads} heads must divide the {q_heads} of `q`"));
        }
        if k.back(1).len != q.back(1).len {
            return unfit(1, format!("its head size must be {}, like that of `q`", q.back(1).len));
        }
        if [v.back(3).len, v.back(2).len] != [k_heads, keys] {
            return unfit(2, format!("must have {k_heads} heads of {keys} positions, like `k`"));
        }
        let batch = &q.shape()[..q.rank() - 3];
        let with_batch = |name, place: Place| {
            place.broadcast(name, &[batch, &place.shape()[place.rank() - 3..]].concat())
        };
        Ok([q, with_batch("k", k)?, with_batch("v", v)?])
    }

    /// The layout of the result, given `q` as [.., H, S, D].
    fn result_heads(&self, q: Place) -> Heads {
        if self.merges_heads { Heads::Merged([q.back(3).len.max(1); 2]) } else { self.heads }
    }

    /// The optional operands, each with its types and the shape that it broadcasts to.
    fn options(&self, qkv: [Place; 3]) -> impl Iterator<Item = (Id, Types, Shape)> {
        let (shape, last) = (qkv[0].shape(), qkv[0].rank() - 1);
        let mask =
            self.mask.map(|id| (id, FLOAT_OR_MASK, replaced(&shape, last, &[qkv[1].back(2).len])));
        let counts =
            self.key_counts.map(|id| (id, INDEX, shape[..last - 2].iter().copied().collect()));
        let scales = self.scales.into_iter().flatten().zip(qkv);
        mask.into_iter()
            .chain(counts)
            .chain(scales.map(move |(id, of)| (id, FLOAT, replaced(&of.shape(), last, &[1]))))
    }

    /// Checks the options that do not broadcast, given K as [.., H, S, D].
    fn check_options(&self, stage: &Stage, scalars: &[Scalar], k: Place) -> Result<()> {
        let cap = self.soft_cap.map_or(1.0, |id| scalars[id.0].real());
        // The kernels divide by it in single precision.
        if !(cap > 0.0 && (cap as f32).is_normal()) {
            let reason = format!("it must be positive and within the range of f32, but is {cap}");
            return Err(Error::argument("soft_cap", reason));
        }
        if let Some(WeightDropout { seeds, .. }) = self.dropout {
            stage.typed(seeds, INDEX)?;
            stage.check_shape(seeds, &k.shape()[..k.rank() - 2])?;
        }
        let Some(offsets @ [of_queries, of_keys]) = self.offsets else { return Ok(()) };
        if self.key_counts.is_some() {
            let reason = "packed sequences have their lengths from the offsets";
            return Err(Error::argument("key_counts", reason));
        }
        offsets.into_iter().try_for_each(|id| stage.typed(id, INDEX).map(drop))?;
        if stage[of_queries].rank() != 1 || stage[of_queries].layout.is_empty() {
            return stage.unfit(
                of_queries,
                "must be a vector with one more element than there are sequences",
            );
        }
        stage.check_shape(of_keys, &stage[of_queries].shape())
    }

    fn normalize_operands(&self, stage: &mut Stage) -> Result<Self> {
        let qkv = self.operands(stage)?;
        for (id, _, shape) in self.options(qkv) {
            stage.operands[id.index] = stage.broadcast(id, &shape)?;
        }
        self.qkv.into_iter().zip(qkv).for_each(|(id, place)| stage.operands[id.index] = place);
        Ok(Self { heads: Heads::Separate, merges_heads: false, ..*self })
    }
}

impl Rules for Attention {
    fn check(&self, stage: &Stage, scalars: &[Scalar]) -> Result<Vec<Output>> {
        let dtype = stage.typed(self.qkv[0], FLOAT_OR_I8)?;
        self.qkv.into_iter().try_for_each(|id| stage.check_same_type(id, self.qkv[0]))?;
        let qkv @ [q, k, v] = self.operands(stage)?;
        self.check_options(stage, scalars, k)?;
        if dtype == DType::I8 && q.back(1).len >= 1 << 17 {
            let requirement = "dot products of that length could overflow i32";
            return Err(Error::shape("q", &q.shape(), requirement.into()));
        }
        self.options(qkv)
            .try_for_each(|(id, types, shape)| stage.check_broadcasts(Some(id), types, &shape))?;
        let (shape, last) = (q.shape(), q.rank() - 1);
        let separate = replaced(&shape, last, &[v.back(1).len]);
        let out = Output::float("out", &self.result_heads(q).restore_shape(separate), dtype);
        let log_sum_exp = Output::float("log_sum_exp", &shape[..last], dtype.scalar());
        let outputs = [stage.after_post(out, scalars)?, log_sum_exp.optional()];
        Ok(outputs.into_iter().chain(self.offsets.map(|_| Output::flag())).collect())
    }

    fn normalize(&self, stage: &mut Stage) -> Result<()> {
        stage.op = Op::Attention(self.normalize_operands(stage)?);
        let heads = self.result_heads(stage[self.qkv[0]]);
        for id in stage.post.iter().filter_map(|step| step.tensor) {
            stage.operands[id.index] = heads.separate(id.name, stage.operands[id.index], true)?;
        }
        stage.outputs[0] = heads.separate("out", stage.outputs[0], true)?;
        Ok(())
    }
}

/// The kind of [attention's gradients](crate::ops::Operator::backward).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AttentionBackward {
    pub(crate) forward: Attention,
    pub(crate) d_out: Id,
    /// The result and the log-sum-exp of the forward pass.
    pub(crate) saved: Option<[Id; 2]>,
}

impl Rules for AttentionBackward {
    fn check(&self, stage: &Stage, scalars: &[Scalar]) -> Result<Vec<Output>> {
        let Attention { qkv, scales, heads, merges_heads, .. } = self.forward;
        stage.check_no_post("the backward pass does not support post-ops")?;
        if scales.is_some() || merges_heads || heads != Heads::Separate {
            let reason = "it is supported only for mha_dense without scales or merged heads";
            return Err(Error::argument("backward", reason));
        }
        let dtype = stage.typed(qkv[0], FLOAT)?;
        stage.typed(self.d_out, FLOAT)?;
        let results = self.forward.check(stage, scalars)?;
        stage.check_shape(self.d_out, &results[0].shape)?;
        if let Some(saved @ [out, log_sum_exp]) = self.saved {
            saved
                .into_iter()
                .zip(&results)
                .try_for_each(|(id, it)| stage.check_shape(id, &it.shape))?;
            stage.typed(out, FLOAT)?;
            Error::check_type(
                log_sum_exp.name,
                stage[log_sum_exp].dtype,
                results[1].dtype,
                identity,
            )?;
        }
        let operands = itertools::izip!(["dq", "dk", "dv"], qkv, self.forward.operands(stage)?);
        let gradients = operands.map(|(name, id, place)| {
            stage.check_shape(id, &place.shape())?;
            Ok(Output::float(name, &place.shape(), dtype))
        });
        let bias = self.forward.mask.map(|id| stage[id]).filter(|mask| mask.dtype != DType::U8);
        let d_mask = bias.map(|bias| Output::float("d_mask", &bias.shape(), bias.dtype).optional());
        gradients.chain(d_mask.map(Ok)).collect()
    }

    /// Gives the mask's gradient as many axes as the scores have.
    fn normalize(&self, stage: &mut Stage) -> Result<()> {
        let (forward, rank) = (self.forward.normalize_operands(stage)?, stage.outputs[0].rank());
        if let Some(d_mask) = stage.outputs.get_mut(3) {
            *d_mask = (d_mask.rank()..rank).try_fold(*d_mask, |place, _| place.unsqueezed(0))?;
        }
        stage.op = Op::AttentionBackward(Self { forward, ..*self });
        Ok(())
    }
}
