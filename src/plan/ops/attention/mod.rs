//! Attention: the choice among its paths, and the iteration space of `ops/attention.h`.

mod composed;
mod decode;
mod tensor;
mod tiled;

use manymat_device::Source;

use self::decode::Decode;
use self::tensor::Tensor;
use self::tiled::Tiled;
use super::builder::Builder;
use super::chain::{Step, map_tensors};
use super::space::{IterSpace, Width, number_for};
use crate::plan::hardware::Footprint;
use crate::plan::schedule::Word;
use crate::plan::{Hardware, Path};
use crate::problem::ops::{Attention, Causal, Place, Stage};
use crate::view::Axis;
use crate::{Backend, DType, Result};

// The leading axes of the iteration space.
const VALUE: usize = 0;
const DIM: usize = 1;
const KEY: usize = 2;
const HEAD: usize = 3;
const QUERY: usize = 4;
const PART: usize = 5;
/// The first axis that numbers sequences. These are the batch axes, the key heads, and the sets of packed query
/// heads.
const BATCH: usize = 6;

/// The operands of an attention. Each head axis is split in two: the key head, and the query head among those that
/// share it. In K, V and their scales, the second axis has length one.
struct Sequences {
    qkv: [Place; 3],
    mask: Option<Place>,
    key_counts: Option<Place>,
    scales: Option<[Place; 3]>,
    scale: Word,
    causal: Option<Causal>,
}

/// Where a kernel's results go.
struct Destination<'a> {
    out: Place,
    /// The axes of the iteration space that the last two axes of `out` lie on.
    on: [usize; 2],
    log_sum_exp: Option<Place>,
    /// Whether `out` and `log_sum_exp` have an axis of KV splits after the axis of queries.
    is_split_kv: bool,
    chain: &'a [Step],
    width: Width,
}

enum Candidate {
    Tensor(Tensor),
    Tiled(Tiled),
    Decode(Decode),
    Composed,
}

impl Sequences {
    fn new(stage: &Stage, op: Attention) -> Result<Self> {
        let [q, k, _] = op.qkv.map(|id| stage[id]);
        let by_key_head = |place: Place| by_key_head(place, k);
        let three = |ids: [_; 3]| -> Result<_> {
            let [q, k, v] = ids.map(|id| by_key_head(stage[id]));
            Ok([q?, k?, v?])
        };
        let default_scale = 1.0 / (q.back(1).len.max(1) as f64).sqrt();
        Ok(Self {
            qkv: three(op.qkv)?,
            mask: op.mask.map(|id| by_key_head(stage[id])).transpose()?,
            key_counts: op.key_counts.map(|id| stage[id]),
            scales: op.scales.map(three).transpose()?,
            scale: op.scale.map_or(Word::Constant(default_scale), Word::Scalar),
            causal: op.causal,
        })
    }

    fn dtype(&self) -> DType {
        self.qkv[0].dtype
    }

    /// The number of query heads that share each key head, which is above one in grouped-query attention.
    fn gqa_ratio(&self) -> usize {
        self.qkv[0].back(3).len
    }

    fn queries(&self) -> usize {
        self.qkv[0].back(2).len
    }

    /// The rows of a sequence: one for each query of each head that shares its keys.
    fn rows(&self) -> usize {
        self.queries() * self.gqa_ratio()
    }

    fn keys(&self) -> usize {
        self.qkv[1].back(2).len
    }

    /// The head sizes of K and V.
    fn head_dims(&self) -> [usize; 2] {
        [1, 2].map(|operand| self.qkv[operand].back(1).len)
    }

    /// The number of sequences, which is the batch size times the key heads.
    fn count(&self) -> usize {
        Axis::count(&self.qkv[0].axes()[..self.qkv[0].rank() - 3])
    }

    /// The iteration space in which each sequence packs `packed_heads` query heads, and is divided into `parts`.
    fn space(&self, packed_heads: usize, parts: usize, to: &Destination<'_>) -> Result<IterSpace> {
        let ([q, k, v], [head_dim, value_dim]) = (self.qkv, self.head_dims());
        let (leading, sets) = (q.rank() - 3, self.gqa_ratio() / packed_heads);
        let fixed = [value_dim, head_dim, self.keys(), packed_heads, self.queries(), parts];
        let lens = [&fixed[..], &q.shape()[..leading], &[sets]].concat();
        let mut space = IterSpace::over(&lens, number_for(q.dtype), [self.scale]);

        let on = |last: &[usize]| {
            (BATCH..lens.len()).chain([HEAD]).chain(last.iter().copied()).collect::<Vec<_>>()
        };
        let in_sets = |place: Place| {
            let is_shared = place.axes()[leading].len == 1;
            place.split(leading, if is_shared { [1, 1] } else { [sets, packed_heads] })
        };
        let mut add = |place: Option<Place>, is_written, width, last: &[usize]| -> Result<()> {
            space.add(place.map(in_sets).transpose()?, is_written, width, &on(last));
            Ok(())
        };
        add(Some(q), false, Width::Vector(DIM), &[QUERY, DIM])?;
        add(Some(k), false, Width::Vector(DIM), &[KEY, DIM])?;
        add(Some(v), false, Width::Vector(VALUE), &[KEY, VALUE])?;
        add(self.mask, false, Width::Scalar, &[QUERY, KEY])?;
        let per_head = |counts: Place| counts.spliced(leading - 1, 0, &[Axis::new(1, 0); 2]);
        add(self.key_counts.map(per_head).transpose()?, false, Width::Scalar, &[])?;
        for (operand, along) in [QUERY, KEY, KEY].into_iter().enumerate() {
            add(self.scales.map(|scales| scales[operand]), false, Width::Scalar, &[along])?;
        }
        let splits: &[usize] = if to.is_split_kv { &[PART] } else { &[] };
        add(Some(to.out), true, to.width, &[&to.on[..1], splits, &to.on[1..]].concat())?;
        add(to.log_sum_exp, true, Width::Scalar, &[QUERY, PART])?;
        space.then(&map_tensors(to.chain, in_sets)?, to.width, &on(&to.on));
        space.axes =
            [space.axes[..BATCH].to_vec(), space.merged((BATCH..lens.len()).rev())].concat();
        Ok(space)
    }

    fn define(&self, source: &mut Source, space: &IterSpace) {
        let ([head_dim, value_dim], causal) =
            (self.head_dims(), self.causal.map_or(0, |causal| causal as usize + 1));
        source.define_all([("HEAD_DIM", head_dim), ("VALUE_DIM", value_dim), ("CAUSAL", causal)]);
        source.define_all([("IS_GQA", (space.axes[HEAD].len > 1).into())]);
    }
}

/// Splits the head axis of `place` into the key heads of `k` and the heads that share each.
fn by_key_head(place: Place, k: Place) -> Result<Place> {
    let (axis, key_heads) = (k.rank() - 3, k.back(3).len);
    place.split(axis, [key_heads, place.axes()[axis].len / key_heads.max(1)])
}

/// The local memory beyond which more resident groups are assumed not to help through OpenCL. This is a fitted limit:
/// without it, the tilings that rank first for long `f32` sequences are up to 6% slower on Hopper.
const USEFUL_OPENCL_LOCAL_BYTES: usize = 160 << 10;

/// The occupancy of a kernel whose registers are an estimate that is not yet rounded. It is at least one.
fn resident_groups(device: &Hardware, footprint: Footprint) -> usize {
    let registers = footprint.registers.next_multiple_of(device.arch.register_granule);
    let resident = device.occupancy(Footprint { registers, ..footprint });
    let useful =
        USEFUL_OPENCL_LOCAL_BYTES / (footprint.local_bytes + device.arch.reserved_local_bytes);
    if device.backend == Backend::OpenCl { resident.min(useful) } else { resident }.max(1)
}

impl Builder<'_> {
    pub(super) fn attention(&mut self, stage: &Stage, op: Attention) -> Result<()> {
        let (sequences, k) = (Sequences::new(stage, op)?, stage[op.qkv[1]]);
        let to = Destination {
            out: by_key_head(stage.outputs[0], k)?,
            on: [QUERY, VALUE],
            log_sum_exp: stage.outputs.get(1).map(|&place| by_key_head(place, k)).transpose()?,
            is_split_kv: false,
            chain: &map_tensors(&stage.chain(), |place| by_key_head(place, k))?,
            width: Width::Vector(VALUE),
        };
        let tiled = self.tiled_attentions(&sequences, &to)?.into_iter();
        let tiled = tiled.map(|tiled| (tiled.path(), Candidate::Tiled(tiled)));
        let decode = self.decodes(&sequences).into_iter();
        let decode = decode.map(|decode| (Path::Decode, Candidate::Decode(decode)));
        let mut candidates: Vec<_> = match self.is_cpu() || decode::suits(&sequences) {
            true => decode.chain(tiled).collect(),
            false => tiled.chain(decode).collect(),
        };
        let tensor = self.tensor_attentions(&sequences, &to)?;
        let is_preferred =
            tensor.first().is_some_and(|best| self.suits_tensor_cores(&sequences, best));
        let at = if is_preferred { 0 } else { candidates.len() };
        candidates
            .splice(at..at, tensor.into_iter().map(|it| (Path::Tensor, Candidate::Tensor(it))));
        candidates.push((Path::Composed, Candidate::Composed));
        let describe = |candidate: &Candidate| match candidate {
            Candidate::Tensor(tensor) => tensor.to_string(),
            Candidate::Tiled(tiled) => tiled.to_string(),
            Candidate::Decode(decode) => decode.to_string(),
            Candidate::Composed => "a product, a softmax and a product".into(),
        };
        match self.choose_with(candidates, describe)? {
            Candidate::Tensor(tensor) => self.launch_tensor(&sequences, &to, tensor),
            Candidate::Tiled(tiled) => self.launch_tiled(&sequences, &to, tiled),
            Candidate::Decode(decode) => self.launch_decode(&sequences, to, decode),
            Candidate::Composed => self.composed_attention(&sequences, &to),
        }
    }
}
