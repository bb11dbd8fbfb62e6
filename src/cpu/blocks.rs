//! Dividing a batch into blocks of items, and giving the kernels their operands.

use manymat_cpu::{Block, Format, Items, Mapping, Operand, Stored, in_parallel};
use manymat_device::InstructionSet;

use crate::problem::matrices::Matrices;
use crate::view::{Axis, split_position};
use crate::{DType, Result};

/// The size of a block that should stay in the L1 cache.
pub(super) const L1_BLOCK_BYTES: usize = 24 << 10;
/// The size of a block whose steps are so short that starting them costs more than reading the L2 cache.
pub(super) const L2_BLOCK_BYTES: usize = 384 << 10;
/// Larger matrices than this, for all operands of an item, are not offered a lane each.
pub(super) const MAX_LANE_ELEMENTS: usize = 1 << 16;

/// What one item takes.
#[derive(Clone, Copy)]
pub(crate) struct Cost {
    /// The elements of its matrices that are in use at once.
    pub(crate) elements: usize,
    /// An estimate of its multiply-adds.
    pub(crate) terms: usize,
    /// The mapping that is expected to be faster. It depends only on the item's own shapes, so that the item gets the
    /// same bits in any batch.
    pub(crate) mapping: Mapping,
    /// The size of a block with a matrix in each lane, and of one with a row in each. It has at least one group.
    pub(crate) block_bytes: [usize; 2],
}

/// How the items of a batch are computed.
#[derive(Clone, Copy)]
pub(crate) struct Blocking {
    pub(crate) format: Format,
    /// The most items of a block.
    pub(crate) items: usize,
    /// An estimate of the cycles that one item takes.
    pub(crate) cycles: usize,
}

impl Cost {
    /// The ways to compute such items in the arithmetic of `dtype`, best first.
    pub(crate) fn blockings(
        self,
        set: InstructionSet,
        dtype: DType,
    ) -> impl Iterator<Item = Blocking> {
        let other = match self.mapping {
            Mapping::MatrixPerLane => Some(Mapping::RowPerLane),
            Mapping::RowPerLane => {
                (self.elements <= MAX_LANE_ELEMENTS).then_some(Mapping::MatrixPerLane)
            }
        };
        [self.mapping]
            .into_iter()
            .chain(other)
            .map(move |mapping| Self { mapping, ..self }.blocking(set, dtype))
    }

    pub(crate) fn blocking(self, instruction_set: InstructionSet, dtype: DType) -> Blocking {
        let (is_double, is_complex) = (dtype.real() == DType::F64, dtype.is_complex());
        let format = Format { instruction_set, mapping: self.mapping, is_double, is_complex };
        let group_bytes =
            self.elements.max(1).saturating_mul(format.element_bytes() * format.group_items());
        let groups = (self.block_bytes[self.mapping as usize] / group_bytes).max(1);
        let real_terms = self.terms.saturating_mul(if is_complex { 4 } else { 1 });
        let cycles = (real_terms / format.vector_lanes()).saturating_add(self.elements).max(1);
        Blocking { format, items: groups * format.group_items(), cycles }
    }
}

/// The items of one block, which are consecutive along one batch axis.
pub(super) struct Run {
    axis: usize,
    first: usize,
    len: usize,
    /// Its position among all the other axes.
    outer: usize,
}

impl Run {
    /// Its positions along its batch axis.
    pub(super) fn items(&self) -> std::ops::Range<usize> {
        self.first..self.first + self.len
    }

    pub(super) fn of<'a>(&self, matrices: &Matrices<'a>) -> Operand<'a> {
        let mut others = matrices.batch.clone();
        let stride = others.pop_at(self.axis).map_or(0, stride_of);
        let [outer] = Axis::offsets(&others, self.outer);
        let offset = outer + self.first as isize * stride;
        match matrices.is_indirect {
            true => indirect_operand(matrices, offset, stride == 0, self.len),
            false => operand(matrices, offset, Items::Strided(stride), self.len),
        }
    }
}

impl Blocking {
    /// Runs `work` on each block of a batch, whose axes are those of any one operand.
    pub(super) fn run(
        self,
        batch: &[Axis],
        work: impl Fn(&Block, &Run) -> manymat_cpu::Result + Sync,
    ) -> Result<()> {
        let longest = batch.iter().enumerate().rev().max_by_key(|(_, axis)| axis.len);
        let (axis, len) = longest.map_or((0, 1), |(index, axis)| (index, axis.len));
        let runs = len.div_ceil(self.items);
        let blocks = Axis::count(batch) / len.max(1) * runs;
        Ok(in_parallel(blocks, self.cycles.saturating_mul(self.items.min(len)), &|index| {
            let first = index % runs * self.items;
            let run = Run { axis, first, len: self.items.min(len - first), outer: index / runs };
            work(&Block::new(self.format, run.len, blocks), &run)
        })?)
    }
}

/// The stride of an axis of length one is arbitrary, and could overflow when it is converted to bytes.
fn stride_of(axis: Axis) -> isize {
    if axis.len > 1 { axis.stride() } else { 0 }
}

pub(super) fn stored_as(dtype: DType) -> Stored {
    match dtype {
        DType::F16 => Stored::F16,
        DType::BF16 => Stored::BF16,
        DType::F32 => Stored::F32,
        DType::F64 => Stored::F64,
        DType::C32 => Stored::C32,
        DType::C64 => Stored::C64,
        DType::U8 => Stored::Boolean,
        _ => Stored::Integer,
    }
}

/// So many `items` of `matrices`, which count from `offset` elements after its own offset.
pub(super) fn operand<'a>(
    matrices: &Matrices<'a>,
    offset: isize,
    items: Items<'a>,
    count: usize,
) -> Operand<'a> {
    let bytes = matrices.offset.wrapping_add_signed(offset).wrapping_mul(matrices.dtype.size());
    operand_at(matrices, start_of(matrices).wrapping_add(bytes), items, count)
}

/// The same for the matrices of `count` consecutive pointers of an array, or of one if that `is_shared`.
#[allow(unsafe_code)]
fn indirect_operand<'a>(
    matrices: &Matrices<'a>,
    offset: isize,
    is_shared: bool,
    count: usize,
) -> Operand<'a> {
    let len = if is_shared { 1 } else { count };
    let (first, within) = split_position(matrices.offset.wrapping_add_signed(offset));
    // SAFETY: the buffer has a pointer for each item of the view, and no call writes them.
    let addresses =
        unsafe { std::slice::from_raw_parts(start_of(matrices).cast::<usize>().add(first), len) };
    let data = std::ptr::with_exposed_provenance_mut(addresses[0] + within * matrices.dtype.size());
    let items = if len == 1 { Items::Strided(0) } else { Items::Addresses(addresses) };
    operand_at(matrices, data, items, count)
}

fn start_of(matrices: &Matrices<'_>) -> *mut u8 {
    matrices.buffer.host_address().expect("a call checks that its operands are on its device")
}

#[allow(unsafe_code)]
fn operand_at<'a>(
    matrices: &Matrices<'a>,
    data: *mut u8,
    items: Items<'a>,
    count: usize,
) -> Operand<'a> {
    let &Matrices { dtype, axes, .. } = matrices;
    let (shape, strides) = (axes.map(|axis| axis.len), axes.map(stride_of));
    // SAFETY: these are elements of a view, which lies within its buffer or at its pointers. A view that is written was
    // borrowed uniquely, its items do not overlap, and each item is in only one block.
    unsafe { Operand::new(data, stored_as(dtype), shape, strides, items, count) }
        .conj_if(matrices.conjugate)
}
