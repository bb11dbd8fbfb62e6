//! The memory and the arithmetic of one call.

use std::ops::Range;

use arrayvec::ArrayVec;
use manymat_cpu::ops::{Element, Grid, Tile};
use manymat_cpu::{Block, Format, Mapping, Stored, in_parallel};
use manymat_device::InstructionSet;

use crate::DType;
use crate::problem::call::{Chunk, Slot};
use crate::problem::ops::Place;
use crate::view::{MAX_LEAVES, Shape};

/// The result of a task, which can only run out of memory or be interrupted.
pub(in crate::cpu) type TaskResult<T = ()> = manymat_cpu::Result<T>;

/// Indices of a tensor's axes, with the one that varies fastest first.
pub(in crate::cpu) type AxisList = Shape;

#[derive(Clone, Copy)]
pub(in crate::cpu) struct Context<'a> {
    chunk: &'a Chunk<'a>,
    pub(super) format: Format,
}

impl<'a> Context<'a> {
    /// It computes in `f64` if that is the real type of `dtype`, and otherwise in `f32`.
    pub(in crate::cpu) fn new(
        chunk: &'a Chunk<'a>,
        instruction_set: InstructionSet,
        dtype: DType,
    ) -> Self {
        let (mapping, is_double) = (Mapping::RowPerLane, dtype.real() == DType::F64);
        Self { chunk, format: Format { instruction_set, mapping, is_double, is_complex: false } }
    }

    /// `place` as lines that go `along` some of its axes and are numbered by the others.
    #[allow(unsafe_code)]
    pub(in crate::cpu) fn grid(&self, place: Place, along: &[usize], across: &[usize]) -> Grid {
        let (buffer, base) = self.chunk.locate(place.memory);
        let start = buffer.host_address().expect("the call's buffers belong to the host");
        // A place may have the real or the imaginary parts of a complex operand.
        let whole = if let Slot::Operand(index) = place.memory {
            self.chunk.call.operands[index].dtype
        } else {
            place.dtype
        };
        let data = start
            .wrapping_add(base.wrapping_mul(whole.size()))
            .wrapping_add(place.offset.wrapping_mul(place.dtype.size()));
        let axis = |&index: &usize| (place.axes()[index].len, place.axes()[index].stride());
        let [along, across] =
            [along, across].map(|axes| axes.iter().map(axis).collect::<ArrayVec<_, MAX_LEAVES>>());
        // SAFETY: a place lies within its buffer, which the call borrows. An output is borrowed uniquely and has no
        // element twice, and each of its tiles is read and written by only one task at a time.
        unsafe { Grid::new(data, element(place.dtype), &along, &across) }
    }

    /// `place` as lines along its last axis, in row-major order.
    pub(super) fn rows(&self, place: Place) -> Grid {
        let last = place.rank() - 1;
        self.grid(place, &[last], &row_major(0..last))
    }

    /// `place` as lines of one element each, in row-major order.
    pub(super) fn elements(&self, place: Place) -> Grid {
        self.grid(place, &[], &row_major(0..place.rank()))
    }

    /// Runs `count` tasks of about so many `cycles` each, which get an index and a block of their own.
    pub(in crate::cpu) fn run(
        &self,
        count: usize,
        cycles: usize,
        task: &(dyn Fn(&Block, usize) -> TaskResult + Sync),
    ) -> TaskResult {
        in_parallel(count, cycles.max(1), &|index| task(&Block::new(self.format, 1, count), index))
    }

    /// Overwrites a tensor that has a single integer.
    pub(in crate::cpu) fn set_integer(&self, place: Place, value: i64) -> TaskResult {
        let grid = self.elements(place);
        self.run(1, 1, &|block, _| {
            Tile { block, along: 0..1, lines: 0..1 }.write_words(&grid, &[value])
        })
    }
}

/// These axes, with the last one varying fastest.
pub(super) fn row_major(axes: Range<usize>) -> AxisList {
    axes.rev().collect()
}

/// Part `index` of `len` elements that are divided into parts of `part_len`.
pub(in crate::cpu) fn part(len: usize, part_len: usize, index: usize) -> Range<usize> {
    len.min(index * part_len)..len.min((index + 1) * part_len)
}

/// Divides `range` into parts of `part_len`, of which the last may be shorter.
pub(super) fn parts(range: Range<usize>, part_len: usize) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(part_len).map(move |start| start..end.min(start + part_len))
}

/// `range`, moved up by `offset`.
pub(super) fn shifted(range: &Range<usize>, offset: usize) -> Range<usize> {
    range.start + offset..range.end + offset
}

fn element(dtype: DType) -> Element {
    match dtype {
        DType::F16 => Element::Float(Stored::F16),
        DType::BF16 => Element::Float(Stored::BF16),
        DType::F32 => Element::Float(Stored::F32),
        DType::F64 => Element::Float(Stored::F64),
        DType::C32 => Element::Float(Stored::C32),
        DType::C64 => Element::Float(Stored::C64),
        DType::I8 => Element::I8,
        DType::U8 => Element::U8,
        DType::I16 => Element::I16,
        DType::U16 => Element::U16,
        DType::I32 => Element::I32,
        DType::U32 => Element::U32,
        DType::I64 => Element::I64,
        DType::U64 => Element::U64,
    }
}
