//! Tensors laid over common axes: `common/frame.h`.

mod bind;
mod runs;

pub(super) use self::runs::Edges;
use super::chain::Step;
use super::launch::Word;
use crate::DType;
use crate::problem::ops::{Place, Slot};
use crate::view::{Axis, merge};

const MAX_OPERANDS: usize = 14;

pub(super) type FrameAxis = Axis<MAX_OPERANDS>;

pub(super) fn idle_axis(len: usize) -> FrameAxis {
    Axis { len, strides: [0; MAX_OPERANDS] }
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
    /// Whether it has whole, aligned runs, no post-ops and no second operand, which is a row kernel's residual or mask.
    pub(super) fn is_plain(&self) -> bool {
        let has_second =
            self.operands.get(1).is_some_and(|(content, _)| !matches!(content, Content::Absent));
        !(has_second || self.is_ragged || self.has_shifted_runs()) && self.chain.is_empty()
    }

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
}
