//! The operands of an attention, and the iteration space of `ops/attention.h`.

use manymat_device::Source;

use crate::plan::ops::chain::{Step, map_tensors};
use crate::plan::ops::space::{IterSpace, Width, number_for};
use crate::plan::schedule::Word;
use crate::problem::ops::{Attention, Causal, Place, Stage};
use crate::view::Axis;
use crate::{DType, Result};

// The leading axes of the iteration space.
pub(super) const VALUE: usize = 0;
pub(super) const DIM: usize = 1;
pub(super) const KEY: usize = 2;
pub(super) const HEAD: usize = 3;
pub(super) const QUERY: usize = 4;
pub(super) const PART: usize = 5;
/// The first axis that numbers sequences. These are the batch axes, the key heads, and the sets of packed query
/// heads.
const BATCH: usize = 6;
/// The operand number of the mask.
const MASK: usize = 3;

/// The operands of an attention. Each head axis is split in two: the key head, and the query head among those that
/// share it. In K, V and their scales, the second axis has length one.
#[derive(Clone, Copy)]
pub(super) struct Sequences {
    pub(super) qkv: [Place; 3],
    pub(super) mask: Option<Place>,
    pub(super) key_counts: Option<Place>,
    pub(super) scales: Option<[Place; 3]>,
    pub(super) offsets: Option<[Place; 2]>,
    pub(super) seeds: Option<Place>,
    /// The first key of each query's range, which the end of that range follows. Earlier launches compute it from the
    /// offsets.
    pub(super) key_ranges: Option<Place>,
    /// The summary of each block of the mask, if an earlier launch computes that.
    pub(super) mask_blocks: Option<Place>,
    pub(super) scale: Word,
    pub(super) soft_cap: Option<Word>,
    /// The scale and the threshold of dropout.
    dropout: [Word; 2],
    pub(super) causal: Option<Causal>,
    window: Option<[usize; 2]>,
}

/// Where a forward kernel's results go.
#[derive(Clone, Copy)]
pub(super) struct Destination<'a> {
    pub(super) out: Place,
    /// The axes of the iteration space that the last two axes of `out` lie on.
    pub(super) on: [usize; 2],
    pub(super) log_sum_exp: Option<Place>,
    /// Whether `out` and `log_sum_exp` have an axis of KV splits after the axis of queries.
    pub(super) is_split_kv: bool,
    pub(super) chain: &'a [Step],
    pub(super) width: Width,
}

impl<'a> Destination<'a> {
    pub(super) fn rows(out: Place, log_sum_exp: Option<Place>, chain: &'a [Step]) -> Self {
        let (on, width) = ([QUERY, VALUE], Width::Vector(VALUE));
        Self { out, on, log_sum_exp, is_split_kv: false, chain, width }
    }
}

/// The further operands of the backward kernels of `ops/attention_gradient.h`.
#[derive(Clone, Copy)]
pub(super) struct Gradients {
    pub(super) d_out: Place,
    /// The result and the log-sum-exp of the forward pass.
    pub(super) saved: [Place; 2],
    /// Where each sequence's `RowStatistics` start.
    pub(super) statistics: Place,
    pub(super) dq: Place,
    /// Only one of the two, if they have a launch each.
    pub(super) dk_dv: [Option<Place>; 2],
    /// dS. It has one row for each sequence if it is summed over the rows.
    pub(super) d_scores: Option<Place>,
}

/// What a kernel of tiles computes.
#[derive(Clone, Copy)]
pub(super) enum Pass<'a> {
    Forward(&'a Destination<'a>),
    /// dQ, by tiles that own rows.
    Queries(&'a Gradients),
    /// The other gradients, by tiles that own keys.
    Keys(&'a Gradients),
}

impl Pass<'_> {
    pub(super) fn owns_keys(self) -> bool {
        matches!(self, Self::Keys(_))
    }

    pub(super) fn gradients(&self) -> Option<&Gradients> {
        match self {
            Self::Forward(_) => None,
            Self::Queries(gradients) | Self::Keys(gradients) => Some(gradients),
        }
    }

    /// Whether it accumulates a result with the head size of K, and one with that of V.
    pub(super) fn accumulates(self) -> [bool; 2] {
        match self {
            Self::Forward(_) => [false, true],
            Self::Queries(_) => [true, false],
            Self::Keys(gradients) => gradients.dk_dv.map(|it| it.is_some()),
        }
    }
}

/// Splits the head axis of `place` into the key heads of `k` and the heads that share each.
pub(super) fn by_key_head(place: Place, k: Place) -> Result<Place> {
    let (axis, key_heads) = (k.rank() - 3, k.back(3).len);
    place.split(axis, [key_heads, place.axes()[axis].len / key_heads.max(1)])
}

impl Sequences {
    pub(super) fn new(stage: &Stage, op: Attention) -> Result<Self> {
        let [q, k, _] = op.qkv.map(|id| stage[id]);
        let by_key_head = |place: Place| by_key_head(place, k);
        let three = |ids: [_; 3]| -> Result<_> {
            let [q, k, v] = ids.map(|id| by_key_head(stage[id]));
            Ok([q?, k?, v?])
        };
        let default_scale = 1.0 / (q.back(1).len.max(1) as f64).sqrt();
        let per_head = |counts: Place| counts.spliced(counts.rank(), 0, &[Axis::new(1, 0); 2]);
        let dropout = op.dropout.map(|it| [Word::Scalar(it.scale), Word::Integer(it.threshold)]);
        // A wider window hides nothing more, and might overflow the kernels' indices.
        let widest = q.back(2).len.max(k.back(2).len);
        Ok(Self {
            qkv: three(op.qkv)?,
            mask: op.mask.map(|id| by_key_head(stage[id])).transpose()?,
            key_counts: op.key_counts.map(|id| per_head(stage[id])).transpose()?,
            scales: op.scales.map(three).transpose()?,
            offsets: op.offsets.map(|ids| ids.map(|id| stage[id])),
            seeds: op.dropout.map(|it| by_key_head(stage[it.seeds])).transpose()?,
            key_ranges: None,
            mask_blocks: None,
            scale: op.scale.map_or(Word::Constant(default_scale), Word::Scalar),
            soft_cap: op.soft_cap.map(Word::Scalar),
            dropout: dropout.unwrap_or([Word::Fixed(0); 2]),
            causal: op.causal,
            window: op.window.map(|window| window.map(|len| len.min(widest))),
        })
    }

    pub(super) fn dtype(&self) -> DType {
        self.qkv[0].dtype
    }

    /// The number of query heads that share each key head, which is above one in grouped-query attention.
    pub(super) fn gqa_ratio(&self) -> usize {
        self.qkv[0].back(3).len
    }

    pub(super) fn queries(&self) -> usize {
        self.qkv[0].back(2).len
    }

    /// The rows of a sequence: one for each query of each head that shares its keys.
    pub(super) fn rows(&self) -> usize {
        self.queries() * self.gqa_ratio()
    }

    pub(super) fn keys(&self) -> usize {
        self.qkv[1].back(2).len
    }

    /// The lines of a sequence that the tiles of `pass` own, and those that they stream.
    pub(super) fn lines(&self, pass: Pass<'_>) -> [usize; 2] {
        if pass.owns_keys() { [self.keys(), self.rows()] } else { [self.rows(), self.keys()] }
    }

    /// The head sizes of K and V.
    pub(super) fn head_dims(&self) -> [usize; 2] {
        [1, 2].map(|operand| self.qkv[operand].back(1).len)
    }

    pub(super) fn has_window(&self) -> bool {
        self.window.is_some()
    }

    /// The number of sequences, which is the batch size times the key heads.
    pub(super) fn count(&self) -> usize {
        Axis::count(&self.qkv[0].axes()[..self.qkv[0].rank() - 3])
    }

    /// The window as the two scalars that `ops/attention_band.h` needs.
    pub(super) fn window_words(&self) -> [Word; 2] {
        self.window.unwrap_or_default().map(|len| Word::Fixed(len as i64))
    }

    /// The iteration space of a kernel of tiles, in which each sequence is divided into `parts`.
    pub(super) fn space(&self, parts: usize, pass: Pass<'_>) -> Result<IterSpace> {
        self.packed_space(self.gqa_ratio().max(1), parts, pass)
    }

    /// The same, where each sequence packs only `packed_heads` query heads.
    pub(super) fn packed_space(
        &self,
        packed_heads: usize,
        parts: usize,
        pass: Pass<'_>,
    ) -> Result<IterSpace> {
        let ([q, k, v], [head_dim, value_dim]) = (self.qkv, self.head_dims());
        let (leading, sets) = (q.rank() - 3, self.gqa_ratio() / packed_heads);
        let fixed = [value_dim, head_dim, self.keys(), packed_heads, self.queries(), parts];
        let lens = [&fixed[..], &q.shape()[..leading], &[sets]].concat();
        let factors = [self.scale, self.soft_cap.unwrap_or(Word::Constant(1.0))];
        let scalars = [factors, self.window_words(), self.dropout].concat();
        let space = IterSpace::over(&lens, number_for(q.dtype), scalars);
        let mut operands = Operands { space, leading, heads: [sets, packed_heads] };

        operands.read(q, Width::Vector(DIM), &[QUERY, DIM])?;
        operands.read(k, Width::Vector(DIM), &[KEY, DIM])?;
        operands.read(v, Width::Vector(VALUE), &[KEY, VALUE])?;
        operands.read(self.mask, Width::Scalar, &[QUERY, KEY])?;
        match self.key_ranges {
            Some(ranges) => _ = operands.space.add(Some(ranges), false, Width::Scalar, &[QUERY]),
            None => operands.read(self.key_counts, Width::Scalar, &[])?,
        }
        operands.read(self.seeds, Width::Scalar, &[])?;
        operands.read(self.mask_blocks, Width::Scalar, &[QUERY, KEY])?;
        match pass {
            Pass::Forward(to) => operands.add_forward(self.scales, to)?,
            Pass::Queries(gradients) | Pass::Keys(gradients) => {
                operands.add_backward(gradients, pass.owns_keys())?
            }
        }
        let mut space = operands.space;
        // Sequences that share a mask with many rows are neighbours, so that they find it in L2.
        let moves_mask = |axis: usize| space.axes[axis].strides[MASK] != 0;
        let mut order = Vec::from_iter((BATCH..lens.len()).rev());
        order.sort_by_key(|&axis| moves_mask(QUERY) && moves_mask(axis));
        space.axes = [space.axes[..BATCH].to_vec(), space.merged(order)].concat();
        Ok(space)
    }

    /// Defines the macros of `ops/attention_band.h`.
    pub(super) fn define_band(&self, source: &mut Source) {
        let causal = self.causal.map_or(0, |causal| causal as usize + 1);
        source.define_all([("CAUSAL", causal), ("HAS_WINDOW", self.window.is_some().into())]);
    }

    pub(super) fn define(&self, source: &mut Source, space: &IterSpace, pass: Pass<'_>) {
        let [head_dim, value_dim] = self.head_dims();
        self.define_band(source);
        source.define_all([
            ("HEAD_DIM", head_dim),
            ("VALUE_DIM", value_dim),
            ("IS_GQA", (space.axes[HEAD].len > 1).into()),
            ("HAS_SCALES", self.scales.is_some().into()),
            ("HAS_SOFT_CAP", self.soft_cap.is_some().into()),
            ("HAS_OFFSETS", self.offsets.is_some().into()),
            ("OWNS_KEYS", pass.owns_keys().into()),
        ]);
        if let Some(gradients) = pass.gradients() {
            let is_summed = |it: Place| it.back(2).len * it.back(3).len < self.rows();
            let sums_rows = pass.owns_keys() && gradients.d_scores.is_some_and(is_summed);
            source.define_all([("SUMS_ROWS", sums_rows.into())]);
        }
    }
}

/// An iteration space whose operands are being added, in the order of the kernels' operand numbers.
struct Operands {
    space: IterSpace,
    /// The number of axes before that of the query heads which share a key head.
    leading: usize,
    /// How that axis is split: into sets, and the heads that a sequence packs.
    heads: [usize; 2],
}

impl Operands {
    /// The axes of the space for an operand whose axes after the heads lie on `last`.
    fn on(&self, last: &[usize]) -> Vec<usize> {
        (BATCH..self.space.axes.len()).chain([HEAD]).chain(last.iter().copied()).collect()
    }

    fn in_sets(&self, place: Place) -> Result<Place> {
        let is_shared = place.axes()[self.leading].len == 1;
        place.split(self.leading, if is_shared { [1, 1] } else { self.heads })
    }

    fn add(
        &mut self,
        place: Option<Place>,
        is_written: bool,
        width: Width,
        last: &[usize],
    ) -> Result<()> {
        let (place, on) = (place.map(|it| self.in_sets(it)).transpose()?, self.on(last));
        self.space.add(place, is_written, width, &on);
        Ok(())
    }

    fn read(
        &mut self,
        place: impl Into<Option<Place>>,
        width: Width,
        last: &[usize],
    ) -> Result<()> {
        self.add(place.into(), false, width, last)
    }

    fn add_forward(&mut self, scales: Option<[Place; 3]>, to: &Destination<'_>) -> Result<()> {
        for (operand, along) in [QUERY, KEY, KEY].into_iter().enumerate() {
            self.read(scales.map(|scales| scales[operand]), Width::Scalar, &[along])?;
        }
        let splits: &[usize] = if to.is_split_kv { &[PART] } else { &[] };
        self.add(Some(to.out), true, to.width, &[&to.on[..1], splits, &to.on[1..]].concat())?;
        self.add(to.log_sum_exp, true, Width::Scalar, &[QUERY, PART])?;
        let (chain, on) = (map_tensors(to.chain, |place| self.in_sets(place))?, self.on(&to.on));
        self.space.then(&chain, to.width, &on);
        Ok(())
    }

    fn add_backward(&mut self, gradients: &Gradients, owns_keys: bool) -> Result<()> {
        let Gradients {
            d_out,
            saved: [out, log_sum_exp],
            statistics,
            dq,
            dk_dv: [dk, dv],
            d_scores,
        } = *gradients;
        let (d_owned, along) = if owns_keys { (dk, KEY) } else { (Some(dq), QUERY) };
        self.read(d_out, Width::Vector(VALUE), &[QUERY, VALUE])?;
        self.add(Some(statistics), !owns_keys, Width::Scalar, &[])?;
        self.add(d_owned, true, Width::Vector(DIM), &[along, DIM])?;
        self.read((!owns_keys).then_some(out), Width::Vector(VALUE), &[QUERY, VALUE])?;
        self.read((!owns_keys).then_some(log_sum_exp), Width::Scalar, &[QUERY])?;
        self.add(dv.filter(|_| owns_keys), true, Width::Vector(VALUE), &[KEY, VALUE])?;
        self.add(d_scores.filter(|_| owns_keys), true, Width::Scalar, &[QUERY, KEY])
    }
}
