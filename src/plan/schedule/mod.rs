//! A schedule: the steps that run one implementation of a problem, and the workspace that they share.
//!
//! A family lowers a candidate to a [`Schedule`] without compiling anything. The steps hold no buffer and no
//! scalar, so one compiled schedule, an [`Executable`], serves every call of the problem.

mod argument;
mod load;
mod run;

use std::cell::Cell;

pub(crate) use argument::{Argument, Arguments, Word};
use arrayvec::ArrayVec;
use bytemuck::Pod;
pub(crate) use load::Load;
use manymat_device::{Buffer, Source};
use run::{Action, WorkspaceLayout};
pub(crate) use run::{Executable, Launcher, MAX_GROUPS, launch};

use super::fit::compile_fitted;
use super::{Hardware, Request};
use crate::problem::call::{Call, Chunk, Operand, Slot};
use crate::problem::ops::{PACKET_BYTES, Scalar};
use crate::{DType, Queue, Result};

/// The most operands and scalars of a nested schedule.
const MAX_NESTED_ARGUMENTS: usize = 5;

type Enqueue = Box<dyn Fn(&Chunk<'_>, Launcher<'_>) -> Result<()> + Send + Sync>;
type Lower = Box<dyn Fn(&Hardware) -> Result<Schedule>>;

enum Step {
    Launch { source: Source, avoids_spills: bool, enqueue: Enqueue },
    Nested(Nested),
    Host(Action),
}

/// A step that is a schedule of its own, such as a product within a blocked factorisation.
pub(crate) struct Nested {
    /// It is called again if the compiler's report asks for another choice. The outer schedule is not affected by that.
    pub(crate) lower: Lower,
    /// Its operands. Each offset counts from the chunk's first item in that slot.
    pub(crate) operands: Vec<Operand<Slot>>,
    pub(crate) scalars: Vec<Word>,
    /// The number of items to reserve its workspace for. More items run in chunks.
    pub(crate) usual_count: usize,
}

/// The part of a call that a step sees.
#[derive(Clone, Copy, Default)]
pub(crate) struct Scope {
    /// The step numbers its scalars from this one on.
    pub(crate) first_scalar: usize,
    /// Whether its result is the same for all items, so that it runs for the first one only.
    pub(crate) is_shared: bool,
}

#[derive(Default)]
pub(crate) struct Schedule {
    steps: Vec<(Step, Scope)>,
    tables: Vec<Vec<u8>>,
    pub(crate) workspace: WorkspaceLayout,
    /// Those of its launches whose work is known, which are the products and the solvers.
    pub(crate) loads: Vec<Load>,
    /// The scope of the steps that are added from now on.
    pub(crate) scope: Scope,
}

impl Schedule {
    /// Adds a kernel, which `enqueue` launches with the arguments for a chunk. If the kernel `avoids_spills` and
    /// the compiler spills its registers, the candidate is chosen again with more registers to spare.
    pub(crate) fn launch(
        &mut self,
        source: Source,
        avoids_spills: bool,
        enqueue: impl Fn(&Chunk<'_>, Launcher<'_>) -> Result<()> + Send + Sync + 'static,
    ) {
        let step = Step::Launch { source, avoids_spills, enqueue: Box::new(enqueue) };
        self.steps.push((step, self.scope));
    }

    /// Adds a kernel whose number of groups does not depend on the call.
    pub(crate) fn launch_fixed(
        &mut self,
        source: Source,
        avoids_spills: bool,
        groups: usize,
        arguments: Arguments,
    ) {
        self.launch(source, avoids_spills, move |chunk, launcher| {
            arguments.launch(chunk, launcher, groups, &[])
        });
    }

    pub(crate) fn nest(&mut self, nested: Nested) {
        self.steps.push((Step::Nested(nested), self.scope));
    }

    /// Adds work for the host's cores. The step returns when that is done.
    pub(crate) fn on_host(
        &mut self,
        work: impl Fn(&Chunk<'_>) -> Result<()> + Send + Sync + 'static,
    ) {
        self.steps.push((Step::Host(Box::new(move |_, chunk| work(chunk))), self.scope));
    }

    /// Reserves `len` elements of the workspace for each item. The array is aligned to a packet.
    pub(crate) fn temporary(&mut self, dtype: DType, len: usize) -> Slot {
        let before = self.workspace.item_bytes;
        let bytes = len.saturating_mul(dtype.size()).checked_next_multiple_of(PACKET_BYTES);
        self.workspace.item_bytes = before.saturating_add(bytes.unwrap_or(usize::MAX));
        Slot::Temporary { before, dtype }
    }

    /// Adds a table that is uploaded once, when the schedule is compiled.
    pub(crate) fn table<T: Pod>(&mut self, entries: &[T]) -> Slot {
        self.tables.push(bytemuck::cast_slice(entries).to_vec());
        Slot::Table(self.tables.len() - 1)
    }

    /// The sources of its own kernels, in the order of their launches.
    pub(crate) fn sources(&self) -> impl Iterator<Item = &Source> {
        self.steps.iter().filter_map(|(step, _)| match step {
            Step::Launch { source, .. } => Some(source),
            Step::Nested(_) | Step::Host(_) => None,
        })
    }

    /// Its nested schedules in their order, as they are first lowered for `hardware`.
    pub(crate) fn nested(&self, hardware: &Hardware) -> Result<Vec<Self>> {
        let lower = |(step, _): &(Step, Scope)| match step {
            Step::Nested(nested) => Some((nested.lower)(hardware)),
            Step::Launch { .. } | Step::Host(_) => None,
        };
        self.steps.iter().filter_map(lower).collect()
    }

    /// Compiles every kernel for the device of `queue`, in parallel, or finds it in that device's caches.
    pub(crate) fn compile(self, queue: &Queue) -> Result<Executable> {
        let (device, inner) = (&queue.device().raw, self.nested(queue.device().hardware())?);
        device.load_kernels(inner.iter().chain([&self]).flat_map(Self::sources))?;
        let mut inner = inner.into_iter();
        let mut executable =
            Executable { workspace: self.workspace, loads: self.loads, ..Executable::default() };
        for (step, scope) in self.steps {
            let action: Action = match step {
                Step::Launch { source, avoids_spills, enqueue } => {
                    let kernel = device.kernel(&source)?;
                    executable.spills |= avoids_spills && kernel.spills();
                    let max_groups = super::watchdog::max_groups(
                        &source,
                        &executable.loads,
                        queue.device().hardware(),
                    );
                    executable.kernels.push(source.entry);
                    Box::new(move |queue, chunk| {
                        enqueue(chunk, Launcher { queue, kernel: &kernel, max_groups })
                    })
                }
                Step::Nested(nested) => {
                    nested.compile_into(inner.next(), &mut executable, queue)?
                }
                Step::Host(action) => action,
            };
            executable.actions.push((action, scope));
        }
        for table in self.tables {
            let buffer = Buffer::new(device, table.len())?;
            queue.raw.upload(&table, &buffer, 0)?;
            executable.tables.push(buffer);
        }
        Ok(executable)
    }
}

impl Nested {
    /// `lowered` is its schedule for the device of `queue`, if that has been made already.
    fn compile_into(
        self,
        lowered: Option<Schedule>,
        outer: &mut Executable,
        queue: &Queue,
    ) -> Result<Action> {
        let (Self { lower, operands, scalars, usual_count }, lowered) = (self, Cell::new(lowered));
        let ((), inner) = compile_fitted(queue, Request::default(), |hardware| {
            Ok(((), lowered.take().map_or_else(|| lower(hardware), Ok)?))
        })?;
        let at = outer.workspace.reserve_nested(inner.workspace_bytes(usual_count));
        outer.kernels.extend(inner.kernels.iter().cloned());
        outer.loads.extend(&inner.loads);
        Ok(Box::new(move |queue, chunk| {
            let locate = |operand: &Operand<Slot>| {
                let (buffer, start) = chunk.locate(operand.memory);
                Operand { offset: start.wrapping_add(operand.offset), ..operand.in_memory(buffer) }
            };
            let operands: ArrayVec<_, MAX_NESTED_ARGUMENTS> = operands.iter().map(locate).collect();
            let scalars: ArrayVec<_, MAX_NESTED_ARGUMENTS> =
                scalars.iter().map(|word| Scalar::complex(word.value(chunk))).collect();
            let call = Call { operands: &operands, scalars: &scalars, batch: chunk.call.batch };
            inner.run_within(queue, call, chunk.workspace, at..chunk.temporaries_at)
        }))
    }
}
