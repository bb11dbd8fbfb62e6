//! Enqueueing a program's steps.

use arrayvec::ArrayVec;
use bytemuck::{Pod, Zeroable, bytes_of};
use manymat_device::{Arg, Buffer, Kernel};

use super::block::{Block, Storage};
use super::lower::{Launch, Update};
use super::problem::Call;
use crate::plan::blas::ProductKernel;
use crate::plan::schedule::launch;
use crate::plan::source::scalar_bytes;
use crate::view::{Axes, Axis};
use crate::{Queue, Result, c64};

/// `Operand` of `lapack/task.h`.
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

/// Its `Task`.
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
    operands: [OperandWords; 6],
}

#[derive(Clone, Copy)]
pub(super) struct Workspace<'a> {
    pub(super) memory: &'a Buffer,
    /// The bytes at its start that products use.
    pub(super) reserved: usize,
    /// How many have their temporaries in it at once.
    pub(super) items: usize,
}

/// Items that go through all steps together. If any step is a product or has a temporary, they have one axis.
pub(super) struct Turn<'a> {
    pub(super) queue: &'a Queue,
    pub(super) call: &'a Call<'a>,
    pub(super) alpha: c64,
    pub(super) workspace: Option<Workspace<'a>>,
    /// From the call's first item.
    pub(super) shifts: [isize; 5],
    pub(super) axes: &'a [Axis<5>],
}

impl<'a> Turn<'a> {
    /// The block's memory, if it has any, and where its first item is.
    fn find(&self, block: &Block) -> Option<(&'a Buffer, usize)> {
        let (memory, start) = match block.home {
            Storage::Operand(slot) => (
                self.call.memory[slot]?,
                self.call.offsets[slot].wrapping_add_signed(self.shifts[slot]),
            ),
            Storage::Workspace(before) => {
                let Workspace { memory, reserved, items } = self.workspace?;
                (memory, (reserved + before * items) / block.form.dtype.size())
            }
            Storage::Scratch => return None,
        };
        Some((memory, start.wrapping_add_signed(block.offset)))
    }

    pub(super) fn launch(
        &self,
        kernel: &Kernel,
        Launch { task, teams, panels, .. }: &Launch,
    ) -> Result<()> {
        let blocks = task.blocks();
        let places = blocks.map(|block| block.and_then(|block| self.find(&block)));
        let along = |axis: &Axis<5>| {
            let stride = |block: Block| match block.home {
                Storage::Operand(slot) => axis.strides[slot],
                _ => block.form.item_stride,
            };
            Axis { len: axis.len, strides: blocks.map(|block| block.map_or(0, stride)) }
        };
        let mut across = Axis { len: *panels, strides: [0; 6] };
        across.strides[1] =
            task.b.map_or(0, |b| b.form.axes[1].stride().wrapping_mul(b.cols() as isize));
        // The kernel takes the two longest axes.
        let mut axes: Axes<6> = self.axes.iter().map(along).chain([across]).collect();
        axes.sort_by_key(|axis| std::cmp::Reverse(axis.len));
        let (items, outer, rest) = (axes[0], axes[1], &axes[2..]);
        let groups = items.len.div_ceil(teams.per_group);

        let Some(any) = self.call.memory[0] else { return Ok(()) };
        let alpha = scalar_bytes(task.dtype(), task.alpha.value(self.alpha));
        let writes = task.writes();
        let buffers: [_; 6] = std::array::from_fn(|slot| match places[slot] {
            Some((memory, _)) if writes[slot] => Arg::Write(memory),
            place => Arg::Read(place.map_or(any, |(memory, _)| memory)),
        });
        (0..Axis::count(rest)).try_for_each(|index| {
            let shifts = Axis::offsets(rest, index);
            let operand = |slot: usize| {
                blocks[slot].map_or(OperandWords::zeroed(), |block| OperandWords {
                    offset: places[slot]
                        .map_or(0, |(_, start)| start.wrapping_add_signed(shifts[slot]))
                        as i64,
                    outer_stride: outer.strides[slot] as i64,
                    item_stride: items.strides[slot] as i64,
                    shape: block.shape().map(|len| len as i64),
                    strides: block.form.axes.map(|axis| axis.stride() as i64),
                    conjugate: block.form.conjugate.into(),
                })
            };
            let words = TaskWords {
                count: items.len as i64,
                groups: groups as i64,
                has_status: places[5].is_some().into(),
                pivot_base: task.pivot_base as i64,
                is_lower: task.is_lower.into(),
                is_unit: task.is_unit.into(),
                rule: task.rule as i64,
                rank_tolerance: task.rank_tolerance as i64,
                operands: std::array::from_fn(operand),
            };
            let values = [Arg::Value(bytes_of(&words)), Arg::Value(&alpha)];
            let args: ArrayVec<_, 8> = values.into_iter().chain(buffers).collect();
            launch(self.queue, kernel, groups * outer.len, &args)
        })
    }

    pub(super) fn update(
        &self,
        kernel: &ProductKernel,
        Update { product, blocks, scalars }: &Update,
    ) -> Result<()> {
        let [Some(a), Some(b), Some(c)] = blocks.map(|block| self.find(&block)) else {
            return Ok(());
        };
        let call = product.call(self.axes[0].len, [a, b, c]);
        let scalars = scalars.map(|scalar| scalar.value(self.alpha));
        kernel.launch(
            self.queue,
            product,
            &call,
            scalars,
            self.workspace.map(|workspace| workspace.memory),
        )
    }
}
