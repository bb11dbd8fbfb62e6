//! The arguments of a solver's kernel: `Task` of `lapack/task.h`.

use arrayvec::ArrayVec;
use bytemuck::{Pod, Zeroable, bytes_of};
use manymat_device::Arg;

use super::block::Block;
use super::routine::Routine;
use super::task::Task;
use crate::Result;
use crate::plan::schedule::Launcher;
use crate::problem::call::{Chunk, Slot};
use crate::view::{Axes, Axis};

/// The parts of an item for which one launch repeats a task, with the distance between them in each of its blocks. A task
/// with several slices has only one part.
pub(super) type Parts = Axis<6>;
pub(super) const WHOLE: Parts = Axis { len: 1, strides: [0; 6] };

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct OperandWords {
    offset: i64,
    outer_stride: i64,
    item_stride: i64,
    shape: [i64; 2],
    strides: [i64; 2],
    conjugate: i64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct TaskWords {
    count: i64,
    groups: i64,
    has_status: i64,
    pivot_base: i64,
    is_lower: i64,
    is_unit: i64,
    rule: i64,
    rank_tolerance: i64,
    slices: i64,
    kind: i64,
    level: i64,
    subdiagonals: i64,
    operands: [OperandWords; 6],
}

impl Task {
    /// Launches the task for each item of `chunk`, and for each of the `parts` of an item.
    pub(super) fn launch(
        &self,
        chunk: &Chunk<'_>,
        launcher: Launcher<'_>,
        teams_per_group: usize,
        parts: Parts,
    ) -> Result<()> {
        let blocks = self.blocks();
        let along = |(axis, &len): (usize, &usize)| {
            let stride = |block: Block| match block.slot {
                Some(Slot::Operand(index)) => chunk.call.operands[index].strides[axis],
                _ => block.form.item_stride,
            };
            Axis { len, strides: blocks.map(|block| block.map_or(0, stride)) }
        };
        // The kernel takes the two longest axes, and the host loops over any others.
        let mut axes: Axes<6> =
            chunk.call.batch.iter().enumerate().map(along).chain([parts]).collect();
        // Adjacent work-items of a kernel in memory must take the items that it was planned for.
        let kept = usize::from(matches!(self.routine, Routine::Unblocked(_)));
        axes[kept..].sort_by_key(|axis| std::cmp::Reverse(axis.len));
        if self.slices > 1 {
            axes.pop();
            axes.insert(1, Axis { len: self.slices, strides: [0; 6] });
        }
        let (items, outer, rest) = (axes[0], axes[1], &axes[2..]);
        let groups = items.len.div_ceil(teams_per_group);

        let (alpha, writes) = (self.alpha.bytes(self.dtype(), chunk), self.writes());
        let slots = blocks.map(|block| block?.slot);
        let buffers: [_; 6] = std::array::from_fn(|index| match slots[index] {
            Some(slot) => chunk.argument(slot, writes[index]),
            None => chunk.argument(Slot::Operand(0), false),
        });
        (0..Axis::count(rest)).try_for_each(|position| {
            let shifts = Axis::offsets(rest, position);
            let operand = |index: usize| {
                let start = slots[index]
                    .map(|slot| chunk.locate(slot).1.wrapping_add_signed(shifts[index]));
                blocks[index].map_or(OperandWords::zeroed(), |block| OperandWords {
                    offset: start.map_or(0, |start| start.wrapping_add_signed(block.offset) as i64),
                    outer_stride: outer.strides[index] as i64,
                    item_stride: items.strides[index] as i64,
                    shape: block.shape().map(|len| len as i64),
                    strides: block.form.axes.map(|axis| axis.stride() as i64),
                    conjugate: block.form.conjugate.into(),
                })
            };
            let words = TaskWords {
                count: items.len as i64,
                groups: groups as i64,
                has_status: self.status.is_some().into(),
                pivot_base: self.pivot_base as i64,
                is_lower: self.is_lower.into(),
                is_unit: self.is_unit.into(),
                rule: self.rule as i64,
                rank_tolerance: self.rank_tolerance as i64,
                slices: self.slices as i64,
                kind: self.routine.kind_argument() as i64,
                level: if let Routine::Merge { level, .. } = self.routine {
                    level as i64
                } else {
                    0
                },
                subdiagonals: self.subdiagonals() as i64,
                operands: std::array::from_fn(operand),
            };
            let values = [Arg::Value(bytes_of(&words)), Arg::Value(&alpha)];
            let args: ArrayVec<_, 8> = values.into_iter().chain(buffers).collect();
            launcher.launch(groups * outer.len, &args)
        })
    }
}
