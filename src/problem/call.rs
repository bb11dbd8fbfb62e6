//! What changes from one call of a problem to the next: the buffers, the scalars and the number of items.
//!
//! A problem holds none of these, so that it can be the key of its plan. A schedule refers to memory by [`Slot`],
//! and finds it in the [`Chunk`] that it is running.

use manymat_device::{Arg, Buffer};

use super::ops::Scalar;
use crate::view::MAX_BATCH_AXES;
use crate::{Any, DType, Queue, Result, View};

/// A plan's own batch axis may be added to those of the views, with length one.
pub(crate) const MAX_CALL_AXES: usize = MAX_BATCH_AXES + 1;

/// Where one operand of a call is. Its shape and the strides within an item belong to the problem.
#[derive(Clone, Copy)]
pub(crate) struct Operand<M> {
    /// What error messages call it.
    pub(crate) name: &'static str,
    pub(crate) memory: M,
    pub(crate) dtype: DType,
    /// The position of the first item in `memory`, in elements.
    pub(crate) offset: usize,
    /// The stride along each axis of the call's batch.
    pub(crate) strides: [isize; MAX_CALL_AXES],
    pub(crate) is_written: bool,
}

impl<M> Operand<M> {
    /// An input at the start of `memory`, which is the same for all items.
    pub(crate) fn new(name: &'static str, memory: M, dtype: DType) -> Self {
        Self { name, memory, dtype, offset: 0, strides: [0; MAX_CALL_AXES], is_written: false }
    }

    pub(crate) fn written_if(self, is_written: bool) -> Self {
        Self { is_written, ..self }
    }

    pub(crate) fn with_strides(mut self, strides: impl IntoIterator<Item = isize>) -> Self {
        self.strides.iter_mut().zip(strides).for_each(|(own, stride)| *own = stride);
        self
    }

    /// The same operand at the same position of other memory.
    pub(crate) fn in_memory<N>(&self, memory: N) -> Operand<N> {
        let Self { name, dtype, offset, strides, is_written, .. } = *self;
        Operand { name, memory, dtype, offset, strides, is_written }
    }
}

impl<'a> Operand<&'a Buffer> {
    pub(crate) fn of_view(name: &'static str, view: &View<'a, Any>) -> Self {
        Self { offset: view.offset(), ..Self::new(name, view.memory(), view.dtype()) }
    }
}

/// The arguments of one call, in the order that its family defines.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub(crate) operands: &'a [Operand<&'a Buffer>],
    pub(crate) scalars: &'a [Scalar],
    /// The length of each batch axis. A problem that fixes all of its sizes has a single item.
    pub(crate) batch: &'a [usize],
}

impl Call<'_> {
    pub(crate) fn count(&self) -> usize {
        self.batch.iter().product()
    }

    /// Refuses an operand that is on another device than `queue`, or has a type that the device lacks.
    pub(crate) fn check(&self, queue: &Queue) -> Result<()> {
        self.operands.iter().try_for_each(|operand| {
            queue.device().raw.check_owns(operand.name, &operand.memory.device().info().id)?;
            queue.device().check_supports(operand.dtype)
        })
    }
}

/// Memory that a schedule refers to before it knows the buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Slot {
    /// An entry of [`Call::operands`].
    Operand(usize),
    /// The start of the workspace, whose size does not depend on the number of items.
    Workspace,
    /// An array in the workspace with an entry for each item of a chunk. The arrays that come `before` it
    /// take so many bytes for each item.
    Temporary { before: usize, dtype: DType },
    /// One of the read-only tables that the schedule keeps on the device.
    Table(usize),
}

/// The items of a call that go through all steps of its schedule together.
#[derive(Clone, Copy)]
pub(crate) struct Chunk<'a> {
    /// The call, with the chunk's own lengths as its batch.
    pub(crate) call: Call<'a>,
    /// The index of the first item along each axis of the whole batch.
    pub(crate) start: [usize; MAX_CALL_AXES],
    pub(crate) workspace: Option<&'a Buffer>,
    /// The byte of the workspace at which the temporaries begin.
    pub(crate) temporaries_at: usize,
    /// The number of items that each temporary has space for.
    pub(crate) capacity: usize,
    pub(crate) tables: &'a [Buffer],
}

impl<'a> Chunk<'a> {
    /// The buffer of `slot`, and the element at which the chunk's first item begins.
    pub(crate) fn locate(&self, slot: Slot) -> (&'a Buffer, usize) {
        // Without a workspace, everything in it is empty. A kernel still needs some buffer as its argument.
        let workspace = || self.workspace.unwrap_or(self.call.operands[0].memory);
        match slot {
            Slot::Operand(index) => {
                let Operand { memory, offset, strides, .. } = &self.call.operands[index];
                let steps =
                    self.start.iter().zip(strides).map(|(&at, stride)| at as isize * stride);
                (memory, offset.wrapping_add_signed(steps.sum()))
            }
            Slot::Workspace => (workspace(), 0),
            Slot::Temporary { before, dtype } => {
                (workspace(), (self.temporaries_at + before * self.capacity) / dtype.size())
            }
            Slot::Table(index) => (&self.tables[index], 0),
        }
    }

    /// The buffer of `slot` as an argument of a kernel.
    pub(crate) fn argument(&self, slot: Slot, is_written: bool) -> Arg<'a> {
        let exists = matches!(slot, Slot::Operand(_)) || self.workspace.is_some();
        (if is_written && exists { Arg::Write } else { Arg::Read })(self.locate(slot).0)
    }
}
