//! The iteration space of a kernel, built much as PyTorch builds a `TensorIterator`: operands are broadcast to
//! shared axes, which are then reordered and coalesced. `common/iter_space.h` is the device's side.

mod bind;
mod vector;

pub(super) use self::vector::Edges;
use super::chain::Step;
use crate::DType;
use crate::plan::schedule::Word;
use crate::problem::ops::{Place, Slot};
use crate::view::{Axis, merge};

const MAX_OPERANDS: usize = 16;

pub(super) type SpaceAxis = Axis<MAX_OPERANDS>;

pub(super) fn broadcast_axis(len: usize) -> SpaceAxis {
    Axis { len, strides: [0; MAX_OPERANDS] }
}

/// An axis along which only `operand` moves.
pub(super) fn axis_of(operand: usize, len: usize, stride: isize) -> SpaceAxis {
    Axis { len, strides: std::array::from_fn(|own| if own == operand { stride } else { 0 }) }
}

/// How many elements of an operand a kernel accesses at once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Width {
    /// A vector along this axis.
    Vector(usize),
    /// One element for each vector. If the operand varies along the vectorised axis, vectors must have length one.
    PerVector,
    Scalar,
}

pub(super) const VECTORS: Width = Width::Vector(0);

#[derive(Clone, Copy)]
enum Content {
    Absent,
    Counter,
    Memory { slot: Slot, dtype: DType, offset: usize, is_written: bool },
}

#[derive(Clone)]
pub(super) struct IterSpace {
    pub(super) number: DType,
    pub(super) axes: Vec<SpaceAxis>,
    operands: Vec<(Content, Width)>,
    pub(super) scalars: Vec<Word>,
    /// The post-ops, each with the operand number of its tensor.
    chain: Vec<(Step, Option<usize>)>,
    pub(super) vec_len: usize,
    pub(super) peels: bool,
    is_predicated: bool,
}

/// The type that an operator on `dtype` computes in.
pub(super) fn real_for(dtype: DType) -> DType {
    if dtype.real() == DType::F64 { DType::F64 } else { DType::F32 }
}

/// The type that a copy or cast computes in, which must not lose precision for either side.
pub(super) fn real_between(input: DType, output: DType) -> DType {
    real_for(if output == DType::F64 { output } else { input })
}

/// The type of a product's accumulators.
pub(super) fn number_for(dtype: DType) -> DType {
    if dtype.is_integer() { DType::I32 } else { real_for(dtype) }
}

impl IterSpace {
    /// Whether all vectors are full and aligned, and there are no post-ops and no second operand. In a row kernel,
    /// the second operand is the residual or the mask.
    pub(super) fn is_plain(&self) -> bool {
        let has_second =
            self.operands.get(1).is_some_and(|(content, _)| !matches!(content, Content::Absent));
        !(has_second || self.is_predicated || self.has_unaligned_loads()) && self.chain.is_empty()
    }

    /// A space with axes of these lengths and no operands. Axes are numbered in this order until they are
    /// reordered.
    pub(super) fn over(
        lens: &[usize],
        number: DType,
        scalars: impl IntoIterator<Item = Word>,
    ) -> Self {
        Self {
            number,
            axes: lens.iter().map(|&len| broadcast_axis(len)).collect(),
            operands: Vec::new(),
            scalars: scalars.into_iter().collect(),
            chain: Vec::new(),
            vec_len: 1,
            peels: false,
            is_predicated: false,
        }
    }

    pub(super) fn real(&self) -> DType {
        real_for(self.number)
    }

    /// Adds an input that broadcasts to the space, and returns its operand number.
    pub(super) fn read(&mut self, place: impl Into<Option<Place>>, width: Width) -> usize {
        let place = place.into();
        self.add(place, false, width, &self.last_axes(place))
    }

    pub(super) fn write(&mut self, place: impl Into<Option<Place>>, width: Width) -> usize {
        let place = place.into();
        self.add(place, true, width, &self.last_axes(place))
    }

    /// Adds a tensor whose axis `i` lies on axis `on[i]` of the space, and returns its operand number.
    pub(super) fn add(
        &mut self,
        place: Option<Place>,
        is_written: bool,
        width: Width,
        on: &[usize],
    ) -> usize {
        let operand = self.operands.len();
        for (own, &axis) in place.iter().flat_map(Place::axes).zip(on) {
            self.axes[axis].strides[operand] = if own.len > 1 { own.stride() } else { 0 };
        }
        let content =
            place.map_or(Content::Absent, |Place { memory: slot, dtype, offset, .. }| {
                Content::Memory { slot, dtype, offset, is_written }
            });
        self.operands.push((content, width));
        operand
    }

    /// Adds a counter: an operand with no memory, whose value is the sum of each axis's index times its stride.
    pub(super) fn add_counter(
        &mut self,
        strides: impl IntoIterator<Item = (usize, isize)>,
        width: Width,
    ) {
        for (axis, stride) in strides {
            self.axes[axis].strides[self.operands.len()] = stride;
        }
        self.operands.push((Content::Counter, width));
    }

    /// Adds the post-ops. The axes of their tensors lie on the last of the axes in `on`.
    pub(super) fn then(&mut self, chain: &[Step], width: Width, on: &[usize]) {
        for &step in chain {
            let operand = step
                .tensor
                .map(|place| self.add(Some(place), false, width, &on[on.len() - place.rank()..]));
            self.chain.push((step, operand));
        }
    }

    pub(super) fn set_width(&mut self, operand: usize, width: Width) {
        self.operands[operand].1 = width;
    }

    /// Removes the operands from `first` on, which were added only to constrain how axes coalesce.
    pub(super) fn truncate(&mut self, first: usize) {
        self.operands.truncate(first);
    }

    pub(super) fn all_axes(&self) -> Vec<usize> {
        (0..self.axes.len()).collect()
    }

    fn last_axes(&self, place: Option<Place>) -> Vec<usize> {
        (self.axes.len() - place.map_or(0, |place| place.rank())..self.axes.len()).collect()
    }

    /// Coalesces these axes, given fastest first, as far as the strides allow. At least one axis remains.
    pub(super) fn merged(&self, axes: impl IntoIterator<Item = usize>) -> Vec<SpaceAxis> {
        let merged = merge(axes.into_iter().map(|axis| self.axes[axis]));
        if merged.is_empty() { vec![broadcast_axis(1)] } else { merged.to_vec() }
    }

    /// Sorts these axes by the strides of operand `lead`, and then coalesces them.
    pub(super) fn in_memory_order(
        &self,
        axes: impl IntoIterator<Item = usize>,
        lead: usize,
    ) -> Vec<SpaceAxis> {
        let mut axes: Vec<_> = axes.into_iter().collect();
        axes.sort_by_key(|&axis| (self.axes[axis].strides[lead].unsigned_abs(), usize::MAX - axis));
        self.merged(axes)
    }
}
