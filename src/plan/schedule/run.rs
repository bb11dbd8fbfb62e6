//! Running a compiled schedule: dividing a call into chunks that fit the workspace, and launching kernels.

use std::borrow::Cow;
use std::ops::Range;

use arrayvec::ArrayVec;
use manymat_device::{Arg, Buffer, Kernel};

use super::{Load, Scope};
use crate::problem::call::{Call, Chunk, MAX_CALL_AXES};
use crate::problem::ops::PACKET_BYTES;
use crate::{Error, Queue, Result};

/// The most groups of one launch. Some devices count the work-items of a launch in 32 bits.
pub(crate) const MAX_GROUPS: usize = 1 << 21;
/// A batch whose temporaries would take more memory than this runs in chunks.
const MAX_TEMPORARY_BYTES: usize = 256 << 20;

pub(super) type Action = Box<dyn Fn(&Queue, &Chunk<'_>) -> Result<()> + Send + Sync>;

/// How a schedule divides its workspace: first the fixed part, then the workspace of nested schedules, and then
/// the temporaries of one chunk.
#[derive(Clone, Copy, Default)]
pub(crate) struct WorkspaceLayout {
    /// The size of [`Slot::Workspace`](crate::problem::call::Slot::Workspace). A nested schedule has none.
    pub(crate) fixed_bytes: usize,
    /// `None` if no step is nested. Nested schedules run one after another, so they share this part.
    nested_bytes: Option<usize>,
    pub(super) item_bytes: usize,
    /// The most items of a chunk, if that is not as many as [`MAX_TEMPORARY_BYTES`] allows.
    pub(crate) max_chunk: Option<usize>,
    /// The limit on the temporaries of a chunk, if it is to be above [`MAX_TEMPORARY_BYTES`].
    pub(crate) max_bytes: usize,
    /// The number of items to each step along the call's first axis, if that is more than one. No chunk ends
    /// within a step.
    pub(crate) items_per_step: usize,
}

impl WorkspaceLayout {
    /// Makes the nested part at least so many bytes long, and returns its position.
    pub(super) fn reserve_nested(&mut self, bytes: usize) -> usize {
        self.nested_bytes = self.nested_bytes.max(Some(bytes));
        self.fixed_bytes.next_multiple_of(PACKET_BYTES)
    }

    fn temporaries_at(&self) -> usize {
        let parts = [self.fixed_bytes, self.nested_bytes.unwrap_or(0)];
        let aligned = parts.map(|bytes| bytes.checked_next_multiple_of(PACKET_BYTES));
        aligned.into_iter().fold(0, |sum, bytes| sum.saturating_add(bytes.unwrap_or(usize::MAX)))
    }

    fn step(&self) -> usize {
        self.items_per_step.max(1)
    }

    /// The size that runs `count` items in as few chunks as is allowed. Zero stands for very many items.
    pub(crate) fn bytes(&self, count: usize) -> usize {
        let max_bytes = self.max_bytes.max(MAX_TEMPORARY_BYTES);
        let most = self.max_chunk.unwrap_or(max_bytes / self.item_bytes.max(1)).max(1);
        let items = if count == 0 { most } else { count.min(most) }.next_multiple_of(self.step());
        self.temporaries_at().saturating_add(self.item_bytes.saturating_mul(items))
    }
}

/// A schedule whose kernels are compiled and whose tables are on the device.
#[derive(Default)]
pub(crate) struct Executable {
    pub(super) actions: Vec<(Action, Scope)>,
    pub(super) tables: Vec<Buffer>,
    pub(super) workspace: WorkspaceLayout,
    /// The name of each kernel that it launches.
    pub(crate) kernels: Vec<Cow<'static, str>>,
    pub(crate) loads: Vec<Load>,
    /// Whether a kernel spills registers, although another choice might not.
    pub(crate) spills: bool,
}

impl Executable {
    /// The workspace that suits `count` items, or very many if that is zero. It runs any number of items.
    pub(crate) fn workspace_bytes(&self, count: usize) -> usize {
        self.workspace.bytes(count)
    }

    /// Enqueues all steps. It refuses a workspace that is too small for one chunk.
    pub(crate) fn run(
        &self,
        queue: &Queue,
        call: Call<'_>,
        workspace: Option<&Buffer>,
    ) -> Result<()> {
        let (found, needed) = (workspace.map_or(0, Buffer::bytes), self.workspace_bytes(1));
        Error::check_length("workspace", found.min(needed), needed)?;
        self.run_within(queue, call, workspace, 0..found)
    }

    /// The same, within a range of `bytes` of the workspace that is known to be long enough.
    pub(super) fn run_within(
        &self,
        queue: &Queue,
        call: Call<'_>,
        workspace: Option<&Buffer>,
        bytes: Range<usize>,
    ) -> Result<()> {
        let (layout, tables) = (&self.workspace, &self.tables);
        let temporaries_at = bytes.start + layout.temporaries_at();
        let run = |batch: &[usize], start, capacity| {
            self.actions.iter().try_for_each(|(action, scope)| {
                let batch = if scope.is_shared { &[1] } else { batch };
                let call = Call { scalars: &call.scalars[scope.first_scalar..], batch, ..call };
                action(queue, &Chunk { call, start, workspace, temporaries_at, capacity, tables })
            })
        };
        if layout.item_bytes == 0 && layout.nested_bytes.is_none() {
            return run(call.batch, [0; MAX_CALL_AXES], 0);
        }
        // Temporaries and nested schedules have one batch axis, so the host loops over any others.
        let (len, other_axes, step) = (call.batch[0], &call.batch[1..], layout.step());
        let fitting = (bytes.end - temporaries_at).checked_div(layout.item_bytes);
        let capacity = (fitting.unwrap_or(usize::MAX) / step).min(len.div_ceil(step)).max(1) * step;
        for mut index in 0..other_axes.iter().product() {
            let mut start = [0; MAX_CALL_AXES];
            for (at, len) in start[1..].iter_mut().zip(other_axes) {
                (*at, index) = (index % len, index / len);
            }
            for first in (0..len).step_by(capacity) {
                start[0] = first / step;
                run(&[capacity.min(len - first)], start, capacity)?;
            }
        }
        Ok(())
    }
}

/// A step's compiled kernel, and the queue that it is to run on.
#[derive(Clone, Copy)]
pub(crate) struct Launcher<'a> {
    pub(super) queue: &'a Queue,
    pub(super) kernel: &'a Kernel,
    /// The most groups of one launch.
    pub(super) max_groups: usize,
}

impl Launcher<'_> {
    pub(crate) fn launch(self, groups: usize, args: &[Arg<'_>]) -> Result<()> {
        launch_in_parts(self, groups, args)
    }
}

/// Launches a kernel, in several parts if it has very many groups. Its last parameter is the index of a part's first
/// group. The kernel is either the library's, with arguments made from checked views, or one that its user answers for.
pub(crate) fn launch(
    queue: &Queue,
    kernel: &Kernel,
    groups: usize,
    args: &[Arg<'_>],
) -> Result<()> {
    launch_in_parts(Launcher { queue, kernel, max_groups: MAX_GROUPS }, groups, args)
}

#[allow(unsafe_code)]
fn launch_in_parts(launcher: Launcher<'_>, groups: usize, args: &[Arg<'_>]) -> Result<()> {
    let Launcher { queue, kernel, max_groups } = launcher;
    for first in (0..groups).step_by(max_groups) {
        let first_group = (first as i64).to_ne_bytes();
        let mut all = ArrayVec::<_, { Arg::MAX_COUNT }>::new();
        all.extend(args.iter().copied());
        all.push(Arg::Value(&first_group));
        // SAFETY: a kernel touches only the elements of the views that its arguments were made from. Views
        // lie within their buffers, and those that are written were borrowed uniquely.
        unsafe { queue.raw.launch(kernel, max_groups.min(groups - first) as u32, &all) }?;
    }
    Ok(())
}
