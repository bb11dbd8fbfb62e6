//! The candidate kernels for a fused program, best first.

use std::fmt;

use itertools::iproduct;

use super::Problem;
use super::allocation::{Allocation, Mapping};
use super::cost::{Weights, Work};
use crate::DeviceKind;
use crate::plan::team::{GroupShape, Needs};
use crate::plan::{Hardware, Path};
use crate::problem::fused::Role;

/// More operands or scalars than this would not fit in a kernel's parameters.
const MAX_OPERANDS: usize = 16;
const MAX_SCALARS: usize = 24;
/// Fully unrolled code with more instructions than this takes too long to compile, for a GPU and for a CPU.
const MAX_UNROLLED: [f64; 2] = [6000.0, 1500.0];
/// The 32-bit registers that a work-item's intermediates may take.
const MAX_PRIVATE_WORDS: usize = 200;
const MAX_TEAM_SIZE: usize = 256;
const GROUP_SIZE: usize = 64;

/// One candidate for running a whole program as a single kernel.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fusion {
    pub(super) group_shape: GroupShape,
    pub(super) mapping: Mapping,
    pub(super) needs: Needs,
}

impl Fusion {
    pub(super) fn path(&self) -> Path {
        if self.mapping.in_registers { Path::Item } else { Path::Packed }
    }
}

impl fmt::Display for Fusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = if self.mapping.in_registers { "registers" } else { "local memory" };
        write!(f, "one kernel, {}, with intermediates in {place}", self.group_shape)
    }
}

/// The candidates that fit the device, or the reason why none does.
pub(super) fn fusions(problem: &Problem, device: &Hardware) -> Result<Vec<Fusion>, String> {
    let (graph, local_memory) = (&*problem.graph, device.limits.local_memory);
    if graph.operands.len() > MAX_OPERANDS || graph.scalars.len() > MAX_SCALARS {
        return Err(format!(
            "one kernel takes only {MAX_OPERANDS} operands and {MAX_SCALARS} scalars"
        ));
    }
    // A team of one needs no staging if the items are interleaved, because its accesses are then coalesced.
    let mut of_items =
        graph.operands.iter().zip(&problem.forms).filter(|(it, _)| it.role != Role::Shared);
    let is_cpu = device.kind == DeviceKind::Cpu;
    let is_direct = is_cpu || of_items.all(|(_, form)| form.is_interleaved);
    let sizes = (0..=MAX_TEAM_SIZE.ilog2()).map(|power| 1 << power);
    let fusion = |(in_registers, team_size)| {
        let wanted = GroupShape::filling(GROUP_SIZE, team_size, device);
        let mapping = Mapping { team_size, in_registers, is_staged: team_size > 1 || !is_direct };
        if wanted.team_size != team_size || (in_registers && team_size > 1) {
            return None;
        }
        let Allocation { team_len, peak_private, .. } = Allocation::new(graph, mapping);
        let fits_registers = || {
            peak_private * graph.dtype.size() / 4 + device.spare_registers <= MAX_PRIVATE_WORDS
                && Work::of(graph, mapping, device, &Weights::FITTED).instructions
                    <= MAX_UNROLLED[usize::from(is_cpu)]
        };
        let needs = Needs { dtype: graph.dtype, team_len, spans_group: false };
        let fits = |shape: &GroupShape| {
            shape.group_size() >= device.arch.simd_width.min(wanted.group_size())
                && shape.local_bytes(needs, device) <= local_memory
        };
        let group_shape = wanted.and_fewer().find(fits)?;
        (!in_registers || fits_registers()).then_some(Fusion { group_shape, mapping, needs })
    };
    let mut all: Vec<_> = iproduct!([true, false], sizes).filter_map(fusion).collect();
    all.sort_by_cached_key(|fusion| fusion.cost(graph, device, &Weights::FITTED) as u64);
    if all.is_empty() {
        return Err(format!("an item needs more than the {local_memory} bytes of local memory"));
    }
    Ok(all)
}
