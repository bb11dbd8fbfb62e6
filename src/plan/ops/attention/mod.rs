//! Attention: choosing among its paths, and the frame of `ops/attention.h`.

mod composed;
mod decode;
mod tensor;
mod tiled;

use std::fmt;

use manymat_device::Source;

use self::decode::Decode;
use self::tensor::Tensor;
use self::tiled::Tiled;
use super::builder::{Builder, define};
use super::chain::{Step, reviewed};
use super::frame::{Frame, Taken, number_for};
use super::launch::Word;
use crate::plan::Path;
use crate::problem::ops::{Attention, Causal, Place, Stage};
use crate::view::Axis;
use crate::{DType, Limits, Result};

// The frame's first axes.
const VALUE: usize = 0;
const DEPTH: usize = 1;
const KEY: usize = 2;
const HEAD: usize = 3;
const QUERY: usize = 4;
const PART: usize = 5;
/// Those of the sequences follow: the batch axes, the key heads, and the sets of a key head's query heads.
const BATCH: usize = 6;

/// Those of a multiprocessor.
const REGISTERS: usize = 1 << 16;

/// A checked attention. What has query heads has them as two axes: the key head, and which of those that
/// share it. What has key heads has a second axis of one.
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
    /// The frame's axes that are the last two of `out`.
    on: [usize; 2],
    log_sum_exp: Option<Place>,
    /// Whether both have an axis of slices after that of the queries.
    is_sliced: bool,
    chain: &'a [Step],
    taken: Taken,
}

enum Way {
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
        Ok(Self {
            qkv: three(op.qkv)?,
            mask: op.mask.map(|id| by_key_head(stage[id])).transpose()?,
            key_counts: op.key_counts.map(|id| stage[id]),
            scales: op.scales.map(three).transpose()?,
            scale: op
                .scale
                .map_or(Word::Constant(1.0 / (q.back(1).len.max(1) as f64).sqrt()), Word::Real),
            causal: op.causal,
        })
    }

    fn dtype(&self) -> DType {
        self.qkv[0].dtype
    }

    /// The query heads to each key head.
    fn sharing(&self) -> usize {
        self.qkv[0].back(3).len
    }

    fn queries(&self) -> usize {
        self.qkv[0].back(2).len
    }

    /// Those of a sequence: each query, for all the heads that share its keys.
    fn rows(&self) -> usize {
        self.queries() * self.sharing()
    }

    fn keys(&self) -> usize {
        self.qkv[1].back(2).len
    }

    /// The head sizes of K and V.
    fn depths(&self) -> [usize; 2] {
        [1, 2].map(|operand| self.qkv[operand].back(1).len)
    }

    /// The batch items times the key heads.
    fn count(&self) -> usize {
        Axis::count(&self.qkv[0].axes()[..self.qkv[0].rank() - 3])
    }

    /// The frame in which `together` query heads take their keys as one sequence, which has `parts`.
    fn frame(&self, together: usize, parts: usize, to: &Destination<'_>) -> Result<Frame> {
        let ([q, k, v], [depth, value_depth]) = (self.qkv, self.depths());
        let (leading, sets) = (q.rank() - 3, self.sharing() / together);
        let fixed = [value_depth, depth, self.keys(), together, self.queries(), parts];
        let lens = [&fixed[..], &q.shape()[..leading], &[sets]].concat();
        let mut frame = Frame::over(&lens, number_for(q.dtype), [self.scale]);

        let on = |last: &[usize]| {
            (BATCH..lens.len()).chain([HEAD]).chain(last.iter().copied()).collect::<Vec<_>>()
        };
        let in_sets = |place: Place| {
            place.split(
                leading,
                if place.axes()[leading].len == 1 { [1, 1] } else { [sets, together] },
            )
        };
        let mut add = |place: Option<Place>, is_written, taken, last: &[usize]| -> Result<()> {
            frame.add(place.map(in_sets).transpose()?, is_written, taken, &on(last));
            Ok(())
        };
        add(Some(q), false, Taken::Runs(DEPTH), &[QUERY, DEPTH])?;
        add(Some(k), false, Taken::Runs(DEPTH), &[KEY, DEPTH])?;
        add(Some(v), false, Taken::Runs(VALUE), &[KEY, VALUE])?;
        add(self.mask, false, Taken::Singly, &[QUERY, KEY])?;
        let per_head = |counts: Place| counts.spliced(leading - 1, 0, &[Axis::new(1, 0); 2]);
        add(self.key_counts.map(per_head).transpose()?, false, Taken::Singly, &[])?;
        for (operand, along) in [QUERY, KEY, KEY].into_iter().enumerate() {
            add(self.scales.map(|scales| scales[operand]), false, Taken::Singly, &[along])?;
        }
        let slices: &[usize] = if to.is_sliced { &[PART] } else { &[] };
        add(Some(to.out), true, to.taken, &[&to.on[..1], slices, &to.on[1..]].concat())?;
        add(to.log_sum_exp, true, Taken::Singly, &[QUERY, PART])?;
        frame.then(&reviewed(to.chain, in_sets)?, to.taken, &on(&to.on));
        frame.axes =
            [frame.axes[..BATCH].to_vec(), frame.merged((BATCH..lens.len()).rev())].concat();
        Ok(frame)
    }

    fn define(&self, source: &mut Source, frame: &Frame) {
        let ([depth, value_depth], causal) =
            (self.depths(), self.causal.map_or(0, |causal| causal as usize + 1));
        define(source, [("DEPTH", depth), ("VALUE_DEPTH", value_depth), ("CAUSAL", causal)]);
        define(source, [("SHARES_KEYS", (frame.axes[HEAD].len > 1).into())]);
    }
}

/// `place`, whose heads are on the same axis as those of the keys `k`, with that axis as two.
fn by_key_head(place: Place, k: Place) -> Result<Place> {
    let (axis, key_heads) = (k.rank() - 3, k.back(3).len);
    place.split(axis, [key_heads, place.axes()[axis].len / key_heads.max(1)])
}

/// The groups that share a multiprocessor, where each work-item has so many `registers`.
fn resident_groups(
    limits: &Limits,
    group_size: usize,
    registers: usize,
    local_bytes: usize,
) -> usize {
    const MAX_ITEMS: usize = 2048;
    let by_registers = REGISTERS / (registers.next_multiple_of(8) * group_size.max(32));
    // A group of NVIDIA's OpenCL may use only a part of what the multiprocessor has.
    let local_memory = if limits.ptx_arch >= Some(80) {
        limits.local_memory.max(160 << 10)
    } else {
        limits.local_memory
    };
    let by_memory = local_memory / (local_bytes + 1024);
    by_registers.min(by_memory).min(MAX_ITEMS / group_size).clamp(1, 32)
}

impl Builder<'_> {
    pub(super) fn attention(&mut self, stage: &Stage, op: Attention) -> Result<()> {
        let (sequences, k) = (Sequences::new(stage, op)?, stage[op.qkv[1]]);
        let to = Destination {
            out: by_key_head(stage.outputs[0], k)?,
            on: [QUERY, VALUE],
            log_sum_exp: stage.outputs.get(1).map(|&place| by_key_head(place, k)).transpose()?,
            is_sliced: false,
            chain: &reviewed(&stage.chain(), |place| by_key_head(place, k))?,
            taken: Taken::Runs(VALUE),
        };
        let tiled = self
            .tiled_attentions(&sequences, &to)?
            .into_iter()
            .map(|tiled| (tiled.path(), Way::Tiled(tiled)));
        let decode =
            self.decodes(&sequences).into_iter().map(|decode| (Path::Decode, Way::Decode(decode)));
        let mut ways: Vec<_> = match self.is_cpu() || decode::suits(&sequences) {
            true => decode.chain(tiled).collect(),
            false => tiled.chain(decode).collect(),
        };
        let tensor = self.tensor_attentions(&sequences, &to)?;
        let leads = tensor.first().is_some_and(|best| self.suits_tensor_cores(&sequences, best));
        let at = if leads { 0 } else { ways.len() };
        ways.splice(at..at, tensor.into_iter().map(|tensor| (Path::Tensor, Way::Tensor(tensor))));
        ways.push((Path::Composed, Way::Composed));
        match self.choose(ways)? {
            Way::Tensor(tensor) => self.launch_tensor(&sequences, &to, tensor),
            Way::Tiled(tiled) => self.launch_tiled(&sequences, &to, tiled),
            Way::Decode(decode) => self.launch_decode(&sequences, to, decode),
            Way::Composed => self.composed_attention(&sequences, &to),
        }
    }
}

impl fmt::Display for Way {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tensor(tensor) => tensor.fmt(f),
            Self::Tiled(tiled) => tiled.fmt(f),
            Self::Decode(decode) => decode.fmt(f),
            Self::Composed => f.write_str("a product, a softmax and a product"),
        }
    }
}
