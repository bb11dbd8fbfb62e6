//! Factorisations and solves as programs: one kernel, or for large matrices a sequence with products.

mod banded;
mod block;
mod blocked;
mod choose;
mod cost;
mod failures;
mod least_squares;
mod local_layout;
mod lower;
pub(super) mod padded;
mod problem;
mod rescale;
mod run;
mod task;
mod teams;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub(crate) use failures::any_failure;
use manymat_device::{Buffer, Kernel};
pub(crate) use problem::{Call, Problem};

use self::lower::{Launch, Lowering, Step, Update};
use self::run::{Turn, Workspace};
use self::teams::Placement;
use super::blas::Prepared;
use super::fit::fitted;
use super::{Implementation, Request};
use crate::plan::Hardware;
use crate::problem::ops::PACKET_BYTES;
use crate::view::Axis;
use crate::{Device, Queue, Result, c64};

/// Items take turns rather than have more temporaries than this.
const MAX_WORKSPACE_BYTES: usize = 256 << 20;

enum Compiled {
    Launch(Kernel, Box<Launch>),
    Update(Arc<Prepared>, Box<Update>),
}

/// A problem's chosen implementation, compiled.
pub(crate) struct Program {
    pub(crate) implementation: Implementation,
    /// None on the host.
    steps: Vec<Compiled>,
    /// Of workspace: for products, and then for each item's temporaries.
    reserved_bytes: usize,
    item_bytes: usize,
}

impl Problem {
    /// The implementations that `request`'s policy and path allow, best first.
    pub(crate) fn implementations(
        &self,
        device: &Hardware,
        request: Request,
    ) -> Vec<Implementation> {
        lower::candidates(self, device, request).into_iter().map(lower::describe).collect()
    }

    /// The implementation that `request` picks, from the device's cache if it is there.
    pub(crate) fn prepare(&self, device: &Device, request: Request) -> Result<Arc<Program>> {
        let compile = |step| {
            Ok(match step {
                Step::Launch(launch) => {
                    Compiled::Launch(device.raw.kernel(&launch.source)?, launch)
                }
                Step::Update(update) => {
                    Compiled::Update(update.product.prepare(device, Request::default())?, update)
                }
            })
        };
        let program = |info: &Hardware| {
            let (implementation, Lowering { steps, item_bytes, .. }) =
                Lowering::of(self, info, request)?;
            let steps = steps.into_iter().map(compile).collect::<Result<Vec<_>>>()?;
            let reserved = steps.iter().map(|step| match step {
                Compiled::Update(prepared, _) => prepared.workspace_bytes,
                Compiled::Launch(..) => 0,
            });
            let reserved_bytes = reserved.max().unwrap_or(0).next_multiple_of(PACKET_BYTES);
            Ok(Arc::new(Program { implementation, steps, reserved_bytes, item_bytes }))
        };
        // Spare registers change only the kernels that hold their matrices in them.
        let spills = |program: &Arc<Program>| {
            program.steps.iter().any(|step| match step {
                Compiled::Launch(kernel, launch) => {
                    launch.teams.placement == Placement::Registers && kernel.spills()
                }
                Compiled::Update(..) => false,
            })
        };
        device
            .plans
            .solvers
            .get_or_make(&(*self, request), || fitted(device.hardware(), request, program, spills))
    }
}

impl Program {
    /// What it needs for `count` items, or for very many if that is zero. With that it runs any number.
    pub(crate) fn workspace_bytes(&self, count: usize) -> usize {
        let most = (MAX_WORKSPACE_BYTES / self.item_bytes.max(1)).max(1);
        let items = if count == 0 { most } else { count.min(most) };
        self.reserved_bytes.saturating_add(self.item_bytes.saturating_mul(items))
    }

    /// Enqueues it, with a `workspace` of some count's [`workspace_bytes`](Self::workspace_bytes).
    pub(crate) fn launch(
        &self,
        queue: &Queue,
        call: &Call<'_>,
        alpha: c64,
        workspace: Option<&Buffer>,
    ) -> Result<()> {
        let workspace = workspace.map(|memory| {
            let items = (memory.bytes() - self.reserved_bytes).checked_div(self.item_bytes);
            Workspace { memory, reserved: self.reserved_bytes, items: items.unwrap_or(usize::MAX) }
        });
        let run = |shifts, axes: &[Axis<5>]| {
            let turn = Turn { queue, call, alpha, workspace, shifts, axes };
            self.steps.iter().try_for_each(|step| match step {
                Compiled::Launch(kernel, launch) => turn.launch(kernel, launch),
                Compiled::Update(prepared, update) => {
                    prepared.kernel.iter().try_for_each(|kernel| turn.update(kernel, update))
                }
            })
        };
        if workspace.is_none() && self.steps.iter().all(|step| matches!(step, Compiled::Launch(..)))
        {
            return run([0; 5], &call.axes);
        }
        let (items, others) = (call.axes[0], &call.axes[1..]);
        let at_once = workspace.map_or(usize::MAX, |workspace| workspace.items);
        for other in 0..Axis::count(others) {
            for first in (0..items.len).step_by(at_once) {
                let mut shifts = Axis::offsets(others, other);
                shifts
                    .iter_mut()
                    .zip(items.strides)
                    .for_each(|(shift, stride)| *shift += first as isize * stride);
                run(shifts, &[Axis { len: at_once.min(items.len - first), ..items }])?;
            }
        }
        Ok(())
    }
}
