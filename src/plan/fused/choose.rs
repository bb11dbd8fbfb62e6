//! The kernels that can run a program, best first.

use std::fmt;

use itertools::iproduct;

use super::Problem;
use super::homes::{Homes, Manner};
use super::work::Work;
use crate::DeviceKind;
use crate::plan::Hardware;
use crate::plan::Path;
use crate::plan::hardware::{LOCKSTEP, RESERVED_LOCAL_BYTES, SCHEDULERS, local_memory_per_unit};
use crate::plan::search::bottleneck;
use crate::plan::team::{Needs, Seats};
use crate::problem::fused::{Graph, Role};

/// A kernel's parameters have room for no more.
const MAX_OPERANDS: usize = 16;
const MAX_SCALARS: usize = 24;
/// Straight code of more instructions takes too long to compile, on a GPU and on a CPU.
const MAX_UNROLLED: [usize; 2] = [6000, 1500];
const MAX_PRIVATE_WORDS: usize = 200;
const LARGEST_TEAM: usize = 256;
const GROUP_SIZE: usize = 64;

/// Of an H100's multiprocessor.
const BYTES_PER_CYCLE: f64 = 14.0;
const MAX_RESIDENT: usize = 1024;
/// The cycles that a team waits: for its operands, for each instruction, and at each barrier.
const START_WAIT: f64 = 5000.0;
const INSTRUCTION_WAIT: f64 = 4.0;
const BARRIER_WAIT: f64 = 40.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Fusion {
    pub(super) seats: Seats,
    pub(super) manner: Manner,
    pub(super) team_len: usize,
}

impl Fusion {
    pub(super) fn path(&self) -> Path {
        if self.manner.in_registers { Path::Item } else { Path::Packed }
    }

    pub(super) fn needs(&self, graph: &Graph) -> Needs {
        Needs { dtype: graph.dtype, team_len: self.team_len, spans_group: false }
    }

    /// A multiprocessor's cycles for one item.
    fn cost(&self, graph: &Graph, device: &Hardware) -> f64 {
        let Work { instructions, on_cores, barriers } = Work::of(graph, self.manner, device);
        let (limits, size) = (&device.limits, self.seats.team_size);
        let moved = graph.operands.iter().map(|operand| {
            let times = [operand.role != Role::Shared, operand.role == Role::State];
            operand.shape[0] * operand.shape[1] * times.into_iter().map(usize::from).sum::<usize>()
        });
        let memory = (moved.sum::<usize>() * graph.dtype.size()) as f64 / BYTES_PER_CYCLE;
        let issue = (instructions * size) as f64 / (LOCKSTEP * SCHEDULERS) as f64;
        let bytes = self.seats.local_bytes(self.needs(graph), limits) + RESERVED_LOCAL_BYTES;
        let resident =
            (local_memory_per_unit(limits) / bytes * self.seats.teams).min(MAX_RESIDENT / size);
        let awaited = (instructions - on_cores / 2) as f64;
        let lifetime = START_WAIT + INSTRUCTION_WAIT * awaited + BARRIER_WAIT * barriers as f64;
        bottleneck([memory, issue, lifetime / resident.max(1) as f64, 0.0])
    }
}

impl fmt::Display for Fusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = if self.manner.in_registers { "registers" } else { "local memory" };
        write!(f, "one kernel, {}, with intermediates in {place}", self.seats)
    }
}

/// Those that fit the device, or why none does.
pub(super) fn fusions(problem: &Problem, device: &Hardware) -> Result<Vec<Fusion>, String> {
    let (graph, limits, is_cpu) = (&*problem.graph, &device.limits, device.kind == DeviceKind::Cpu);
    if graph.operands.len() > MAX_OPERANDS || graph.scalars.len() > MAX_SCALARS {
        return Err(format!(
            "one kernel takes only {MAX_OPERANDS} operands and {MAX_SCALARS} scalars"
        ));
    }
    // A work-item's own accesses are coalesced if the items are interleaved.
    let mut of_items =
        graph.operands.iter().zip(&problem.forms).filter(|(it, _)| it.role != Role::Shared);
    let is_direct = is_cpu || of_items.all(|(_, form)| form.is_interleaved);
    let sizes = (0..=LARGEST_TEAM.ilog2()).map(|power| 1 << power);
    let fusion = |(in_registers, team_size)| {
        let wanted = Seats::filling(GROUP_SIZE, team_size, device);
        let manner = Manner { team_size, in_registers, is_staged: team_size > 1 || !is_direct };
        if wanted.team_size != team_size || (in_registers && team_size > 1) {
            return None;
        }
        let Homes { team_len, most_private, .. } = Homes::new(graph, manner);
        let fits_registers = || {
            most_private * graph.dtype.size() / 4 + limits.spare_registers <= MAX_PRIVATE_WORDS
                && Work::of(graph, manner, device).instructions <= MAX_UNROLLED[usize::from(is_cpu)]
        };
        let fits = |fusion: &Fusion| {
            let fills_subgroup = fusion.seats.group_size() >= LOCKSTEP.min(wanted.group_size());
            fills_subgroup
                && fusion.seats.local_bytes(fusion.needs(graph), limits) <= limits.local_memory
        };
        let fusion = wanted.and_fewer().map(|seats| Fusion { seats, manner, team_len }).find(fits);
        fusion.filter(|_| !in_registers || fits_registers())
    };
    let mut all: Vec<_> = iproduct!([true, false], sizes).filter_map(fusion).collect();
    all.sort_by_cached_key(|fusion| fusion.cost(graph, device) as u64);
    if all.is_empty() {
        return Err(format!(
            "an item needs more than the {} bytes of local memory",
            limits.local_memory
        ));
    }
    Ok(all)
}
