//! Tensors laid over common axes: the argument and constants of `group/frame.h`, `run.h` and `post.h`.

use manymat_device::Source;

use super::builder::define;
use super::launch::{Argument, Word};
use crate::DType;
use crate::operation::{PACKET_BYTES, Place, PostKind, Slot, Stage};
use crate::plan::library::{power_of_two_in, type_code};
use crate::view::{Axis, merge};

const MOST_OPERANDS: usize = 14;
/// Indices and offsets below this leave an `int` room for the tiles past an edge.
const NARROW_POSITIONS: usize = 1 << 30;
const COUNTER_CODE: i64 = 14;

pub(super) type FrameAxis = Axis<MOST_OPERANDS>;

pub(super) fn idle_axis(len: usize) -> FrameAxis {
    Axis { len, strides: [0; MOST_OPERANDS] }
}

/// One post-op.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) kind: PostKind,
    pub(super) scalars: [Word; 2],
    pub(super) tensor: Option<Place>,
}

impl Step {
    pub(super) fn new(kind: PostKind, a: Word, tensor: Option<Place>) -> Self {
        Self { kind, scalars: [a, Word::Fixed(0)], tensor }
    }

    pub(super) fn with_tensor(kind: PostKind, tensor: Place) -> Self {
        Self::new(kind, Word::Constant(1.0), Some(tensor))
    }

    fn code(&self) -> i64 {
        match self.kind {
            PostKind::Exp => 0,
            PostKind::Sqrt => 1,
            PostKind::Tanh => 2,
            PostKind::Sigmoid => 3,
            PostKind::Gelu => 4,
            PostKind::GeluTanh => 5,
            PostKind::Relu => 6,
            PostKind::Linear => 7,
            PostKind::Swish => 8,
            PostKind::Quantize(DType::I8) => 9,
            PostKind::Quantize(_) => 10,
            PostKind::Dequantize => 11,
            PostKind::Add => 12,
            PostKind::Mul => 13,
            PostKind::Scale => 14,
            PostKind::Finite => 15,
        }
    }
}

impl Stage {
    pub(super) fn chain(&self) -> Vec<Step> {
        let steps = self.post.iter().map(|step| Step {
            kind: step.kind,
            scalars: step.scalars.map(Word::Real),
            tensor: step.tensor.map(|id| self[id]),
        });
        steps.collect()
    }
}

/// `chain` with each of its tensors viewed another way.
pub(super) fn reviewed(
    chain: &[Step],
    view: impl Fn(Place) -> crate::Result<Place>,
) -> crate::Result<Vec<Step>> {
    chain
        .iter()
        .map(|step| Ok(Step { tensor: step.tensor.map(&view).transpose()?, ..*step }))
        .collect()
}

/// How a kernel takes an operand's elements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Taken {
    /// In runs along this axis.
    Runs(usize),
    /// One for a whole run, so that runs are single elements if it varies along them.
    PerRun,
    Singly,
}

pub(super) const RUNS: Taken = Taken::Runs(0);

#[derive(Clone, Copy)]
enum Content {
    Absent,
    Counter,
    Memory { slot: Slot, dtype: DType, offset: usize, is_written: bool },
}

/// What a kernel can do where a row is not whole, aligned runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Edges {
    /// Nothing, so that its runs get shorter.
    Whole,
    /// Cut the first run and the last.
    Skewed,
}

impl Edges {
    /// The most that `run_at` can do for a row of so many axes.
    pub(super) fn of_row(axes: usize) -> Self {
        if axes == 1 { Self::Skewed } else { Self::Whole }
    }
}

#[derive(Clone)]
pub(super) struct Frame {
    pub(super) number: DType,
    pub(super) axes: Vec<FrameAxis>,
    operands: Vec<(Content, Taken)>,
    scalars: Vec<Word>,
    /// Each with its tensor's operand.
    chain: Vec<(Step, Option<usize>)>,
    pub(super) run_len: usize,
    pub(super) skews: bool,
    is_ragged: bool,
}

/// The type that an operator on `dtype` computes in.
pub(super) fn real_for(dtype: DType) -> DType {
    if dtype == DType::F64 { DType::F64 } else { DType::F32 }
}

/// The same for one that only moves elements, and so must lose none of the output's digits either.
pub(super) fn real_between(input: DType, output: DType) -> DType {
    real_for(if output == DType::F64 { output } else { input })
}

/// The type of a product's sums.
pub(super) fn number_for(dtype: DType) -> DType {
    if dtype.is_integer() { DType::I32 } else { real_for(dtype) }
}

impl Frame {
    /// Axes of these lengths, which are numbered in this order until they are arranged.
    pub(super) fn over(
        lens: &[usize],
        number: DType,
        scalars: impl IntoIterator<Item = Word>,
    ) -> Self {
        Self {
            number,
            axes: lens.iter().map(|&len| idle_axis(len)).collect(),
            operands: Vec::new(),
            scalars: scalars.into_iter().collect(),
            chain: Vec::new(),
            run_len: 1,
            skews: false,
            is_ragged: false,
        }
    }

    pub(super) fn real(&self) -> DType {
        real_for(self.number)
    }

    /// Adds an input that broadcasts to the frame, and gives its number.
    pub(super) fn read(&mut self, place: impl Into<Option<Place>>, taken: Taken) -> usize {
        let place = place.into();
        self.add(place, false, taken, &self.last_axes(place))
    }

    pub(super) fn write(&mut self, place: impl Into<Option<Place>>, taken: Taken) -> usize {
        let place = place.into();
        self.add(place, true, taken, &self.last_axes(place))
    }

    /// Adds a tensor whose axes are those that `on` numbers.
    pub(super) fn add(
        &mut self,
        place: Option<Place>,
        is_written: bool,
        taken: Taken,
        on: &[usize],
    ) -> usize {
        let operand = self.operands.len();
        for (own, &axis) in place.iter().flat_map(Place::axes).zip(on) {
            self.axes[axis].strides[operand] = if own.len > 1 { own.stride() } else { 0 };
        }
        self.operands.push((
            place.map_or(Content::Absent, |Place { memory: slot, dtype, offset, .. }| {
                Content::Memory { slot, dtype, offset, is_written }
            }),
            taken,
        ));
        operand
    }

    /// Adds an operand whose value is its offset: the sum of these axes' indices times their strides.
    pub(super) fn count(
        &mut self,
        strides: impl IntoIterator<Item = (usize, isize)>,
        taken: Taken,
    ) {
        strides
            .into_iter()
            .for_each(|(axis, stride)| self.axes[axis].strides[self.operands.len()] = stride);
        self.operands.push((Content::Counter, taken));
    }

    /// Adds the post-ops, whose tensors' last axes are those that `on` numbers.
    pub(super) fn then(&mut self, chain: &[Step], taken: Taken, on: &[usize]) {
        for &step in chain {
            let operand = step
                .tensor
                .map(|place| self.add(Some(place), false, taken, &on[on.len() - place.rank()..]));
            self.chain.push((step, operand));
        }
    }

    pub(super) fn take(&mut self, operand: usize, taken: Taken) {
        self.operands[operand].1 = taken;
    }

    pub(super) fn push_scalar(&mut self, scalar: Word) {
        self.scalars.push(scalar);
    }

    /// Forgets the operands from `first` on, which only served to keep axes from merging.
    pub(super) fn truncate(&mut self, first: usize) {
        self.operands.truncate(first);
    }

    pub(super) fn all_axes(&self) -> Vec<usize> {
        (0..self.axes.len()).collect()
    }

    fn last_axes(&self, place: Option<Place>) -> Vec<usize> {
        (self.axes.len() - place.map_or(0, |place| place.rank())..self.axes.len()).collect()
    }

    /// These axes, fastest first, as few as their strides allow. There is at least one.
    pub(super) fn merged(&self, axes: impl IntoIterator<Item = usize>) -> Vec<FrameAxis> {
        let merged = merge(axes.into_iter().map(|axis| self.axes[axis]));
        if merged.is_empty() { vec![idle_axis(1)] } else { merged.to_vec() }
    }

    /// The same for axes that may be taken in any order: follows the memory of operand `lead`.
    pub(super) fn in_memory_order(
        &self,
        axes: impl IntoIterator<Item = usize>,
        lead: usize,
    ) -> Vec<FrameAxis> {
        let mut axes: Vec<_> = axes.into_iter().collect();
        axes.sort_by_key(|&axis| (self.axes[axis].strides[lead].unsigned_abs(), usize::MAX - axis));
        self.merged(axes)
    }

    /// The longest runs, up to `most`, that are one packet of every operand.
    pub(super) fn longest_runs(&self, most: usize) -> usize {
        let limit =
            |(operand, &(content, taken)): (usize, &(Content, Taken))| match (content, taken) {
                (Content::Memory { place, .. }, Taken::Runs(_)) => {
                    PACKET_BYTES / place.dtype.size()
                }
                (_, Taken::PerRun) if self.axes[0].strides[operand] != 0 => 1,
                _ => most,
            };
        self.operands.iter().enumerate().map(limit).fold(most, usize::min)
    }

    /// Sets the length of runs along axis 0 to what the operands allow. They are single elements if no
    /// operand would gain packets.
    pub(super) fn fit_runs(&mut self, edges: Edges) {
        let longest = self.longest_runs(PACKET_BYTES);
        let longest = if edges == Edges::Whole {
            power_of_two_in(self.axes[0].len, longest)
        } else {
            longest
        };
        for run_len in (0..=longest.ilog2()).rev().map(|power| 1 << power) {
            (self.run_len, self.skews) = (run_len, false);
            self.skews =
                edges == Edges::Skewed && self.axes[0].strides[0] == 1 && !self.is_packed(0);
            if (0..self.operands.len()).any(|operand| self.is_packed(operand)) {
                break;
            }
        }
        self.set_runs(self.run_len);
    }

    /// Turns runs to lie along `axis`, if the first operand has whole packets of `run_len` there.
    pub(super) fn turn_runs(&mut self, axis: usize, run_len: usize) -> bool {
        let mut turned = self.clone();
        turned.run_len = self.longest_runs(power_of_two_in(self.axes[axis].len, run_len));
        for (_, taken) in turned.operands.iter_mut().filter(|(_, taken)| *taken == RUNS) {
            *taken = Taken::Runs(axis);
        }
        let gains = turned.run_len > 1 && turned.is_packed(0);
        if gains {
            *self = turned;
        }
        gains
    }

    pub(super) fn set_runs(&mut self, run_len: usize) {
        let is_cut = |(_, taken): &(Content, Taken)| match *taken {
            Taken::Runs(axis) => !self.axes[axis].len.is_multiple_of(run_len),
            _ => false,
        };
        (self.run_len, self.is_ragged) = (run_len, self.skews || self.operands.iter().any(is_cut));
    }

    /// The most runs in a row of the first `axes` axes.
    pub(super) fn runs(&self, axes: usize) -> usize {
        let skew = if self.skews { self.run_len - 1 } else { 0 };
        (Axis::count(&self.axes[..axes]) + skew).div_ceil(self.run_len)
    }

    /// The size of an operand's elements.
    pub(super) fn element_bytes(&self, operand: usize) -> usize {
        match self.operands[operand].0 {
            Content::Memory { dtype, .. } => dtype.size(),
            _ => 0,
        }
    }

    /// Whether each whole run is an aligned packet: everywhere, or with skews where the first operand's is.
    fn is_packed(&self, operand: usize) -> bool {
        let offset = |operand: usize| match self.operands[operand].0 {
            Content::Memory { offset, .. } => Some(offset as isize),
            _ => None,
        };
        let (Some(own_offset), Taken::Runs(along)) = (offset(operand), self.operands[operand].1)
        else {
            return false;
        };
        let agrees = |own: isize, lead: isize| {
            own.wrapping_sub(if self.skews { lead } else { 0 }) % self.run_len as isize == 0
        };
        let mut axes = self.axes.iter().enumerate();
        agrees(own_offset, offset(0).unwrap_or(0))
            && axes.all(|(index, axis)| match index == along {
                true => axis.strides[operand] == 1,
                false => axis.len < 2 || agrees(axis.strides[operand], axis.strides[0]),
            })
    }

    /// The code of `group/frame.h` for how the operand lies along its runs.
    fn access(&self, operand: usize) -> i64 {
        let (Content::Memory { dtype, is_written, .. }, Taken::Runs(axis)) = self.operands[operand]
        else {
            return 0;
        };
        match self.axes[axis].strides[operand] {
            0 => 1,
            _ if self.is_packed(operand) => 2,
            1 if !is_written && self.run_len * dtype.size() == PACKET_BYTES => 3,
            _ => 0,
        }
    }

    /// Defines its constants, and gives its arguments. The kernel numbers its work below `indices`.
    pub(super) fn bind(&self, source: &mut Source, indices: usize) -> Vec<Argument> {
        let operands = || self.operands.iter().enumerate();
        let reach = |operand: usize| {
            let ends = self
                .axes
                .iter()
                .map(|axis| axis.len.saturating_mul(axis.strides[operand].unsigned_abs()));
            ends.fold(0, usize::saturating_add)
        };
        let extents =
            (0..self.operands.len()).map(reach).chain(self.axes.iter().map(|axis| axis.len));
        let is_wide = extents.chain([indices]).any(|extent| extent >= NARROW_POSITIONS);
        let scalars = self
            .scalars
            .iter()
            .copied()
            .chain(self.chain.iter().flat_map(|(step, _)| step.scalars));
        // C has no empty arrays.
        let scalars: Vec<_> = scalars.chain([Word::Fixed(0)]).collect();
        define(
            source,
            [
                ("AXES", self.axes.len()),
                ("OPERANDS", self.operands.len()),
                ("SCALARS", scalars.len()),
                ("WIDE_POSITIONS", is_wide.into()),
                ("RUN_LEN", self.run_len),
                ("SKEWS", self.skews.into()),
                ("RAGGED", self.is_ragged.into()),
                ("POST_STEPS", self.chain.len()),
                ("POST_SCALAR", self.scalars.len()),
            ],
        );
        let types = operands().map(|(_, (content, _))| match content {
            Content::Absent => 0,
            Content::Counter => COUNTER_CODE + 1,
            Content::Memory { dtype, .. } => type_code(*dtype) + 1,
        });
        let run_axis = |taken| if let Taken::Runs(axis) = taken { axis } else { 0 };
        source.define("", "TYPES", digits(types));
        source.define(
            "",
            "ACCESSES",
            digits((0..self.operands.len()).map(|operand| self.access(operand))),
        );
        source.define(
            "",
            "RUN_AXES",
            digits(operands().map(|(_, &(_, taken))| run_axis(taken) as i64)),
        );
        source.define("", "POST_KINDS", digits(self.chain.iter().map(|(step, _)| step.code())));
        let tensors =
            self.chain.iter().map(|(_, operand)| operand.map_or(0, |operand| operand as i64 + 1));
        source.define("", "POST_TENSORS", digits(tensors));

        self.arguments(scalars, is_wide)
    }

    /// `Geometry`, then each operand's memory.
    fn arguments(&self, scalars: Vec<Word>, is_wide: bool) -> Vec<Argument> {
        let bind = |&(content, _): &(Content, Taken)| match content {
            Content::Memory { slot, offset, is_written, .. } => {
                let access = if is_written { Argument::Write } else { Argument::Read };
                (Word::Offset(slot, offset), access(slot))
            }
            _ => (Word::Fixed(0), Argument::Read(Slot::Bound(0))),
        };
        let (mut words, memory): (Vec<_>, Vec<_>) = self.operands.iter().map(bind).unzip();
        words.extend(scalars);
        let strides = |operand| self.axes.iter().map(move |axis| axis.strides[operand] as i64);
        let lens = self.axes.iter().flat_map(|axis| divisor(axis.len));
        let positions: Vec<_> = lens.chain((0..self.operands.len()).flat_map(strides)).collect();
        // Some devices take only 1 KiB of arguments, which narrow positions keep far from.
        let pack = |word: &[i64]| match *word {
            [low, high] => high << 32 | low & 0xffff_ffff,
            _ => word[0],
        };
        words.extend(positions.chunks(if is_wide { 1 } else { 2 }).map(pack).map(Word::Fixed));
        [Argument::Words(words)].into_iter().chain(memory).collect()
    }
}

/// The first is the lowest.
fn digits(values: impl DoubleEndedIterator<Item = i64>) -> i64 {
    values.rev().fold(0, |packed, digit| packed << 4 | digit)
}

/// The length, and the multiplier and shift that divide by it (Granlund and Montgomery, 1994).
fn divisor(len: usize) -> [i64; 3] {
    let narrow = len.clamp(1, NARROW_POSITIONS) as u64;
    let shift = narrow.next_power_of_two().ilog2();
    [len as i64, (1u64 << (31 + shift)).div_ceil(narrow) as i64, shift.into()]
}
